"""The checks that turn an option's value, typed in a shell or passed from Python, into its proper type."""

import codecs
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, Generic, NamedTuple, TypeVar

from plsa_cli.errors import UsageError, quoted

T = TypeVar("T")
Number = TypeVar("Number", int, float)

_BYTES_BY_UNIT = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class Check(NamedTuple, Generic[T]):
    """`convert` raises ValueError, TypeError or LookupError for a value that is not what is `expected`."""

    convert: Callable[[Any], T]
    # Completes the message "--top is "x", expected ...".
    expected: str
    # All the values that pass, if they are few. The shell completes these.
    choices: Sequence[str] = ()

    def apply(self, label: str, value: Any) -> T:
        """`value` as its proper type, or else an error about the option or argument `label`."""
        try:
            return self.convert(value)
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UsageError(f"{label} is {quoted(str(value))}, expected {self.expected}") from None


def one_of(*choices: str) -> Check[str]:
    """Any letter case passes."""

    def convert(value: Any) -> str:
        return choices[choices.index(str(value).lower())]

    return Check(convert, "one of " + ", ".join(choices), choices)


def number(kind: type[Number], is_allowed: Callable[[Number], bool], expected: str) -> Check[Number]:
    def convert(value: Any) -> Number:
        # Through its text, so that 2.5 is no whole number and True no number.
        converted = kind(str(value))
        if not math.isfinite(converted) or not is_allowed(converted):
            raise ValueError
        return converted

    return Check(convert, expected)


POSITIVE = number(int, lambda n: n >= 1, "a whole number from 1")
NOT_NEGATIVE = number(float, lambda x: x >= 0, "a number from 0")
ABOVE_ZERO = number(float, lambda x: x > 0, "a number above 0")
# The bound leaves float32 room for the sums that such a weight goes into.
WEIGHT = number(float, lambda x: 0 <= x <= 1e6, "a number from 0 to 1e6")
_SIGNED_WEIGHT = number(float, lambda x: abs(x) <= 1e6, "a number from -1e6 to 1e6")


def _quantity(factors: dict[str, int], ending: str, expected: str) -> Check[float]:
    """A number, then perhaps one of the units in `factors`, then the pattern `ending`."""
    pattern = rf"(?P<amount>.*?)\s*(?P<unit>[{''.join(factors)}]?){ending}"

    def convert(value: Any) -> float:
        parts = re.fullmatch(pattern, str(value).strip().lower())
        if parts is None:
            raise ValueError
        return ABOVE_ZERO.convert(parts["amount"]) * factors.get(parts["unit"], 1)

    return Check(convert, expected)


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError
    return bool(value)


def _text(value: Any) -> str:
    """Ids and columns are strings, and a whole number stands for its plain spelling."""
    return value if isinstance(value, str) else str(operator.index(value))


def _texts(values: Iterable[Any]) -> list[str]:
    return list(map(_text, values))


def _one_or_more_texts(value: Any) -> list[str]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str)
    return _texts(value if is_several else [value])


def _texts_with_commas(value: Any) -> list[str]:
    return re.split(" *, *", value) if isinstance(value, str) else _texts(value)


def _column_or_columns(value: Any) -> str | list[str]:
    first, *others = _one_or_more_texts(value)
    return [first, *others] if others else first


def _path_or_list(value: Any) -> str | list[str]:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else _texts(value)


def _path_or_vocabulary(value: Any) -> str | list[str]:
    """A mapping may be from words to their numbers, as scikit-learn's is, or the other way, as gensim's."""
    if isinstance(value, Set):
        raise TypeError("a set has no order")
    if not isinstance(value, Mapping):
        return _path_or_list(value)
    is_by_word = all(isinstance(key, str) for key in value)
    word_of = {number: word for word, number in value.items()} if is_by_word else value
    return [_text(word_of[number]) for number in range(len(value))]


def _encoding(name: str) -> str:
    # This refuses the codecs that do not turn text into bytes, such as base64.
    "".encode(name)
    standard_name = codecs.lookup(name).name
    # Codecs for escapes and host names are not for files, and can yield what no text may hold.
    if re.search("escape|utf-7|idna|punycode", standard_name):
        raise ValueError
    return standard_name


def _event_weights(value: Any) -> dict[str, float]:
    """From a dict, or from a text such as "view=1,purchase=10"."""
    if isinstance(value, str):
        value = [pair.rsplit("=", 1) for pair in value.split(",") if pair.strip()]
    weights = {_text(event).strip(): _SIGNED_WEIGHT.convert(weight) for event, weight in dict(value).items()}
    if not weights:
        raise ValueError("no event is named")
    return weights


def _path_or_themes(value: Any) -> str | dict[str, list[str]]:
    """A path, or a dict of seed words by the name of the topic, or theme, that they are to guide."""
    if not isinstance(value, Mapping):
        return os.fspath(value)
    themes = {
        _text(name): words.split() if isinstance(words, str) else _texts(words)
        for name, words in value.items()
    }
    if not themes or not all(themes.values()):
        raise ValueError("a theme has no words")
    return themes


def _sizes(value: Any) -> list[int]:
    sizes = re.findall(r"[^\s,]+", value) if isinstance(value, str) else list(value)
    if not sizes:
        raise ValueError("no size is given")
    return sorted(set(map(POSITIVE.convert, sizes)))


SWITCH = Check(_switch, "True or False")
TEXT = Check(_text, "a string")
PATH: Check[str] = Check(os.fspath, "a path")
PATH_OR_LIST = Check(_path_or_list, "a path or a list")
PATH_OR_VOCABULARY = Check(_path_or_vocabulary, "a path, a list, or a dict of words and their numbers from 0")
PATH_OR_THEMES = Check(_path_or_themes, "a path, or a dict of each theme's words")
# A path, a list, a frame or a matrix. Only its reader can tell whether it will do.
DATA: Check[Any] = Check(lambda data: data, "data")
ID_OR_IDS = Check(_one_or_more_texts, "one id or a list")
IDS_WITH_COMMAS = Check(_texts_with_commas, "a list of ids")
COLUMN_OR_COLUMNS = Check(_column_or_columns, "a column or a list")
COLUMNS_WITH_COMMAS = Check(_texts_with_commas, "columns")
CONDITIONS = Check(_one_or_more_texts, "a condition or a list")
SIZES = Check(_sizes, "whole numbers from 1, such as 20,50,100")
MEMORY = _quantity(_BYTES_BY_UNIT, "(?:i?b)?", "a size such as 600M or 2G")
DURATION = _quantity(_SECONDS_BY_UNIT, "", "a duration such as 90s, 50m or 2h")
ENCODING = Check(_encoding, "an encoding for files, such as utf-8, gb18030 or cp1252")
EVENT_WEIGHTS = Check(_event_weights, "types and their weights, such as view=1,cart=3,purchase=10")
