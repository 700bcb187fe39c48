"""How users' words are set on the page."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

_HAN = re.compile("[\u3400-\u9fff]")


@dataclass(frozen=True)
class Lettering:
    # Empty where it is unknown. Without it a browser may draw Chinese with Japanese glyphs.
    language: str
    separator: str
    # How many words name a topic: fewer where they are titles.
    n_naming: int

    @classmethod
    def of(cls, words: Sequence[str]) -> "Lettering":
        is_chinese = sum(bool(_HAN.search(word)) for word in words) > len(words) / 3
        has_phrases = any(" " in word or "," in word for word in words)
        language = "zh-Hans" if is_chinese else ""
        if has_phrases:
            return cls(language, "\u00a0· ", 1)
        return cls(language, "、" if is_chinese else ", ", 3)


def corpus_name(path: str) -> str:
    return "Standard input" if path == "-" else PurePath(path).name or path


def distinct_labels(word_lists: Sequence[Sequence[str]]) -> list[str]:
    """The first word of each list that no earlier list took, or else its very first."""
    labels: list[str] = []
    for words in word_lists:
        labels.append(next((word for word in words[:3] if word not in labels), words[0]))
    return labels


def fitting(text: str, ems: float) -> str:
    """`text`, less any bracketed tail, cut to about `ems`. Empty if too little fits to be read."""
    text = re.sub(r" \(.*", "", text)
    widths = [_width(letter) for letter in text[:100]]
    if sum(widths) <= ems:
        return text
    n = max((n for n in range(len(widths)) if sum(widths[:n]) + 0.8 <= ems), default=0)
    return text[:n].rstrip() + "…" if sum(widths[:n]) >= 2.7 else ""


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1
    return 0.3 if letter in "ijlrtf .,:'" else 0.85 if letter in "mwMW" else 0.68 if letter.isupper() else 0.6
