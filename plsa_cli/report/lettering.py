"""How topics' words are set on a model's page: in lists, and as labels that fit the circles of the map.

The map has a circle for each topic. Radii and font sizes are in the units of its SVG. The numbers here are
heuristic.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

_HAN = re.compile("[\u3400-\u9fff]")
# A page is in Chinese if more than one word in so many has a Chinese character.
_WORDS_PER_CHINESE_WORD = 3
# A topic is named by so many of its words, unless they are phrases or titles.
_NAMING_WORDS = 3

# A label's font size is its circle's radius divided by this, up to a largest size.
_RADIUS_TO_SIZE = 3.6
_LARGEST_SIZE = 15
# A label may be so many radii wide, which leaves a little of the circle on either side.
_LABEL_WIDTH = 1.75
# A circle needs a radius of so many times the least font size for a label, and so many for its number alone.
_RADIUS_FOR_LABEL = 1.7
_RADIUS_FOR_NUMBER = 0.65
# A label is one of its topic's first few words.
_CANDIDATE_WORDS = 4

# Rough widths in ems, since the reader's font is not known.
_NARROW_LETTERS = "ijlrtf .,:'"
_BROAD_LETTERS = "mwMW"
_NARROW_EMS = 0.3
_USUAL_EMS = 0.6
_CAPITAL_EMS = 0.68
_BROAD_EMS = 0.85
_ELLIPSIS_EMS = 0.8
# Less of a shortened word than this cannot be recognised.
_FEWEST_EMS = 2.7
# No circle holds so many letters, so no more are measured.
_MOST_LETTERS = 100


class Typography(NamedTuple):
    """How a topic's words are listed, which depends on their script and on whether they are titles."""

    # HTML's `lang`, or empty if it is unknown. Without it a browser may draw Chinese with Japanese glyphs.
    language: str
    separator: str
    # How many words name a topic.
    n_naming: int

    @classmethod
    def of(cls, words: Sequence[str]) -> "Typography":
        n_chinese = sum(1 for word in words if _HAN.search(word))
        is_chinese = n_chinese > len(words) / _WORDS_PER_CHINESE_WORD
        language = "zh-Hans" if is_chinese else ""
        # Titles and phrases are long, and a comma would not set them apart.
        has_phrases = any(" " in word or "," in word for word in words)
        if has_phrases:
            return cls(language, separator="\u00a0· ", n_naming=1)
        return cls(language, separator="、" if is_chinese else ", ", n_naming=_NAMING_WORDS)


class MapLabel(NamedTuple):
    """What a circle shows beside its topic's number. At a font size of 0 it shows not even the number."""

    font_size: float
    text: str


def map_labels(
    words_by_topic: Sequence[Sequence[str]], radii: Sequence[float], least_size: float
) -> list[MapLabel]:
    """A label for each circle, in a font of `least_size` or more. No two circles get the same text."""
    labels = []
    taken_texts: set[str] = set()
    for words, radius in zip(words_by_topic, radii, strict=True):
        label = _map_label(words, radius, least_size, taken_texts)
        labels.append(label)
        taken_texts.add(label.text)
    return labels


def _map_label(words: Sequence[str], radius: float, least_size: float, taken_texts: set[str]) -> MapLabel:
    """The first of `words` that, cut to fit the circle, is not among `taken_texts`. Or else no text."""
    if radius < _RADIUS_FOR_NUMBER * least_size:
        return MapLabel(font_size=0, text="")
    if radius >= _RADIUS_FOR_LABEL * least_size:
        font_size = round(min(max(radius / _RADIUS_TO_SIZE, least_size), _LARGEST_SIZE), 1)
        texts = (fitting(word, _LABEL_WIDTH * radius / font_size) for word in words[:_CANDIDATE_WORDS])
        text = next((text for text in texts if text not in taken_texts), "")
        if text:
            return MapLabel(font_size=font_size, text=text)
    return MapLabel(font_size=least_size, text="")


def fitting(text: str, ems: float) -> str:
    """`text` without any bracketed tail, shortened to about `ems`. Empty if too little fits to be read."""
    text = re.sub(r" \(.*", "", text)
    widths = [_ems_of(letter) for letter in text[:_MOST_LETTERS]]
    if sum(widths) <= ems:
        return text
    fitting_lengths = [length for length in range(len(widths)) if sum(widths[:length]) + _ELLIPSIS_EMS <= ems]
    length = max(fitting_lengths, default=0)
    if sum(widths[:length]) < _FEWEST_EMS:
        return ""
    return text[:length].rstrip() + "…"


def _ems_of(letter: str) -> float:
    is_full_width = unicodedata.east_asian_width(letter) in ("W", "F")
    if is_full_width:
        return 1
    if letter in _NARROW_LETTERS:
        return _NARROW_EMS
    if letter in _BROAD_LETTERS:
        return _BROAD_EMS
    return _CAPITAL_EMS if letter.isupper() else _USUAL_EMS
