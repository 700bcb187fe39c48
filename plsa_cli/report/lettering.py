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

    @classmethod
    def of(cls, words: Sequence[str]) -> "Lettering":
        is_chinese = sum(bool(_HAN.search(word)) for word in words) > len(words) / 3
        has_phrases = any(" " in word or "," in word for word in words)
        return cls("zh-Hans" if is_chinese else "", " · " if has_phrases else "、" if is_chinese else ", ")


def corpus_name(path: str) -> str:
    return "Standard input" if path == "-" else PurePath(path).name or path


def distinct_labels(word_lists: Sequence[Sequence[str]]) -> list[str]:
    """The first word of each list that no earlier list took, or else its very first."""
    labels: list[str] = []
    for words in word_lists:
        labels.append(next((word for word in words[:3] if word not in labels), words[0]))
    return labels


def fitting(text: str, ems: float) -> str:
    """`text` if it is no wider than about `ems`; else its start, if enough of it fits to be read."""
    widths = [1 if unicodedata.east_asian_width(letter) in "WF" else 0.55 for letter in text[:100]]
    if sum(widths) <= ems:
        return text
    n = max((n for n in range(len(widths)) if sum(widths[:n]) + 0.8 <= ems), default=0)
    return text[:n].rstrip() + "…" if sum(widths[:n]) >= 2.7 else ""
