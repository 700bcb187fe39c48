"""The options of the command line and of the library: their types, and the one check of their values.

An option has the same name in both, with `_` for `-`. This module imports no numpy, so `--help` can use it.
"""

import codecs
import math
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from plsa_cli.errors import UsageError, logger, quoted

_LOG_FORMATS = "log", "baskets", "user-baskets"
_BAG_OF_WORDS_FORMATS = "dtm", "uci", "mm", "lda-c", "svmlight", "vw"
FORMATS = (
    "java",
    "text",
    "jsonl",
    "json",
    "csv",
    "tsv",
    "mallet",
    "parquet",
    *_LOG_FORMATS,
    *_BAG_OF_WORDS_FORMATS,
)
TEXT_COLUMNS = ("id_column", "title_column", "text_column")
LOG_COLUMNS = ("user_column", "item_column", "weight_column", "time_column", "event_column")
LOG_OPTIONS = *LOG_COLUMNS, "event_weights", "item_separator"
MATCH_BY = "topics", "words", "both"
SCORERS = "blend", "topics", "neighbours", "minhash", "covisitation", "together", "items"
CHOICES = {"format": FORMATS, "title": ("first-line",), "date_order": ("dmy", "mdy")}
CHOICES |= {"weights": ("raw", "log", "binary")}
WORKSPACE_OPTIONS = "threads", "memory", "scratch"
# The options that say how a file is laid out. The rest of ReadOptions is fixed by the model that it trained.
_LAYOUT = "format", "encoding", "skip_invalid", "vocab", "index_base", "title", "date_order", "sheet"
FILE_OPTIONS = *_LAYOUT, "trust_dates", *TEXT_COLUMNS, *LOG_OPTIONS
# A warm start inherits these switches, so turning one off is not the same as leaving it out.
INHERITED_SWITCHES = "auto", "skip_invalid", "trust_dates", "tokenized", "no_builtin_stopwords", "no_excerpts"
TOKENIZER_VERSION = 2
# What a text's language decides, and what else a model keeps in order to tokenize later text alike.
_BY_LANGUAGE = "languages turkish_case stemmer stemmer_version stop_list stop_lists negations"
_TOKENIZING = "tokenizer title_weight tokenized no_builtin_stopwords no_excerpts user_stop_list user_words"
BY_LANGUAGE = _BY_LANGUAGE.split()
TOKENIZING = *BY_LANGUAGE, *_TOKENIZING.split(), "phrase_list"


class Files(list[str]):
    """Strings that are paths, as a command's arguments are, and not texts."""


class Settings(NamedTuple):
    """What `train` was asked for. None leaves the value to a default, or to `auto`."""

    topics: int | None = None
    iterations: int = 100
    seed: int = 0
    snapshots: int = 10
    tolerance: float = 0.0
    beta: float | None = None
    document_smoothing: float | None = None
    word_smoothing: float | None = None
    auto: bool = False
    ratings: bool = False
    # Each theme's words, by its name.
    seed_words: dict[str, list[str]] | None = None

    def n_topics(self, default: int) -> int:
        """The number asked for, or else `default`, raised to leave room beside the seeded topics."""
        return self.topics or max(default, len(self.seed_words) + 2 if self.seed_words else 0)

    def given_rule(self) -> dict[str, Any]:
        """The parameters of the update rule that the user fixed, by name."""
        names = "beta", "document_smoothing", "word_smoothing"
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class ReadOptions(NamedTuple):
    """How a corpus is read. None is an option that was not given.

    A corpus keeps the options that it was read with. They then have the fields from `stop_list` on.
    """

    format: str | None = None
    encoding: str | None = None
    skip_invalid: bool | None = None
    vocab: str | list[str] | None = None
    index_base: int | None = None
    sheet: str | None = None
    id_column: str | None = None
    title_column: str | None = None
    text_column: str | list[str] | None = None
    title: str | None = None
    title_weight: float | None = None
    tokenized: bool | None = None
    language: str | None = None
    tokenizer: int | None = None
    phrases: str | list[str] | None = None
    passages: int | None = None
    stemmer: str | None = None
    no_builtin_stopwords: bool | None = None
    no_excerpts: bool | None = None
    stopwords: str | list[str] | None = None
    user_dict: str | list[str] | None = None
    user_column: str | None = None
    item_column: str | None = None
    weight_column: str | None = None
    time_column: str | None = None
    event_column: str | None = None
    event_weights: dict[str, float] | None = None
    item_separator: str | None = None
    date_order: str | None = None
    trust_dates: bool | None = None
    item_labels: str | None = None
    metadata: list[str] | None = None
    weights: str | None = None
    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None
    # The built-in stop words of the day, and the contents of `stopwords` and `user_dict`.
    stop_list: list[str] | None = None
    user_stop_list: list[str] | None = None
    user_words: list[str] | None = None
    # The languages found or named, the commonest first; the stop words of each one's own documents, if they
    # must be kept apart; the words that negate; and whether the capital of i is İ.
    languages: list[str] | None = None
    stop_lists: dict[str, list[str]] | None = None
    negations: list[str] | None = None
    turkish_case: bool | None = None
    stemmer_version: str | None = None
    # Each phrase's spelling, by its stems with spaces between them.
    phrase_list: dict[str, str] | None = None
    # What the reader worked out, for later input that is too short to show it.
    found_vocab: str | None = None
    found_index_base: int | None = None
    # If an option chose a column: the table's header, which is empty if it had none.
    header: list[str] | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def any_of(self, names: tuple[str, ...]) -> bool:
        return any(getattr(self, name) is not None for name in names)


READ_OPTIONS = ReadOptions._fields[: ReadOptions._fields.index("stop_list")]
# A function that converts a value, or its text, and raises to refuse it; and what is expected, in words.
Check = tuple[Callable[[Any], Any], str]


def checked(options: Mapping[str, Any], known: Sequence[str] | None = None) -> dict[str, Any]:
    """The options that were given, each as its proper type. With `known`, any other name is refused."""
    for name in options:
        if known is not None and name not in known:
            import difflib

            close = "".join(f"; did you mean {other}?" for other in difflib.get_close_matches(name, known, 1))
            raise UsageError(f"there is no option {name} here{close}")
    given = {}
    for name, value in options.items():
        if value is not None and (value is not False or name in INHERITED_SWITCHES):
            given[name] = check(flag(name), value, _CHECKS[name]) if name in _CHECKS else value
    return given


def check(label: str, value: Any, expected: Check) -> Any:
    try:
        return expected[0](value)
    except (ValueError, TypeError, LookupError, OverflowError):
        raise UsageError(f"{label} is {quoted(str(value))}, expected {expected[1]}") from None


def at_most_one(**options: Any) -> None:
    """Refuse options that exclude each other. An argument's name is in capitals."""
    given = [name if name.isupper() else flag(name) for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise UsageError(f"give {given[0]} or {given[1]}, not both")


def warn_unused(names: Iterable[str], why: str) -> None:
    """Say that the options `names`, if there are any, were given in vain."""
    if flags := ", ".join(map(flag, names)):
        logger.warning(f"no effect {why}: {flags}")


def subset(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def one_of(choices: Sequence[str]) -> Check:
    return lambda value: choices[choices.index(str(value).lower())], "one of " + ", ".join(choices)


def _number(kind: type, allowed: Callable[[Any], bool], description: str) -> Check:
    def convert(value: Any) -> Any:
        number = kind(str(value))
        if not (math.isfinite(number) and allowed(number)):
            raise ValueError
        return number

    return convert, description


def _quantity(units: dict[str, int], suffix: str, description: str) -> Check:
    def convert(value: Any) -> float:
        found = re.fullmatch(rf"(.*?)\s*([{''.join(units)}]?){suffix}", str(value).strip().lower())
        return _ABOVE_ZERO[0](found and found[1]) * units.get(found[2] if found else "", 1)

    return convert, description


def _encoding(name: str) -> str:
    # Codecs for escapes and host names are not for files, and can yield what no text may hold.
    "".encode(name)
    if re.search("escape|utf-7|idna|punycode", name := codecs.lookup(name).name):
        raise ValueError
    return name


def _text(value: Any) -> str:
    """Ids and columns are strings, and a whole number stands for its plain spelling."""
    return value if isinstance(value, str) else str(operator.index(value))


def _path_or_list(value: Any) -> str | list[str]:
    return os.fspath(value) if isinstance(value, str | os.PathLike) else _ids(value)


def _ids(values: Iterable[Any]) -> list[str]:
    return list(map(_text, values))


def _listed_ids(value: Any) -> list[str]:
    """A list, or one string with commas."""
    return _ids(re.split(" *, *", value) if isinstance(value, str) else value)


def _one_or_more_ids(value: Any) -> list[str]:
    return _ids(value if isinstance(value, Iterable) and not isinstance(value, str) else [value])


def _one_or_several(value: Any) -> str | list[str]:
    first, *more = _one_or_more_ids(value)
    return [first, *more] if more else first


def _event_weights(value: Any) -> dict[str, float]:
    pairs = (
        (pair.rsplit("=", 1) for pair in value.split(",") if pair.strip())
        if isinstance(value, str)
        else dict(value).items()
    )
    return {_text(name).strip(): _SIGNED[0](weight) for name, weight in pairs} or {"": _SIGNED[0](None)}


def _path_or_themes(value: Any) -> str | dict[str, list[str]]:
    if not isinstance(value, Mapping):
        return os.fspath(value)
    themes = {_text(name): own.split() if isinstance(own, str) else _ids(own) for name, own in value.items()}
    if not themes or not all(themes.values()):
        raise ValueError
    return themes


def _sizes(value: Any) -> list[int]:
    sizes = re.findall(r"[^\s,]+", value) if isinstance(value, str) else value
    return sorted({POSITIVE[0](size) for size in sizes} or {POSITIVE[0](0)})


POSITIVE = _number(int, lambda n: n >= 1, "a whole number from 1")
SWITCH: Check = {False: False, True: True}.__getitem__, "True or False"
PATH: Check = os.fspath, "a path"
SIZES: Check = _sizes, "whole numbers from 1, such as 20,50,100"
_ABOVE_ZERO = _number(float, lambda x: x > 0, "a number above 0")
_SIGNED = _number(float, lambda x: abs(x) <= 1e6, "a number from -1e6 to 1e6")
_WEIGHT = _number(float, lambda x: 0 <= x <= 1e6, "a number from 0 to 1e6")
_SWITCHES = "auto ratings skip_invalid tokenized no_builtin_stopwords no_excerpts all labels explain"
_SWITCHES += " distinctive summary include_seen fallback force hide all_items new_items trust_dates"
_NAMES = "language sheet item_separator stemmer to word document user text name audience"
_STRINGS = *TEXT_COLUMNS, *LOG_COLUMNS, *_NAMES.split()
_LISTS = "phrases", "vocab", "stopwords", "user_dict", "exclude", "only"
_BYTES = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_CHECKS: dict[str, Check] = {
    **dict.fromkeys(["topics", "iterations", "top", "keep", "clusters", "threads", "max_words"], POSITIVE),
    **dict.fromkeys(["tolerance", "min_df"], _number(float, lambda x: x >= 0, "a number from 0")),
    **dict.fromkeys(["document_smoothing", "word_smoothing", "title_weight"], _WEIGHT),
    **dict.fromkeys(_SWITCHES.split(), SWITCH),
    **dict.fromkeys(_STRINGS, (_text, "a string")),
    **dict.fromkeys(_LISTS, (_path_or_list, "a path or a list")),
    **dict.fromkeys(["item_labels", "scratch", "qrels"], PATH),
    **{name: one_of(choices) for name, choices in CHOICES.items()},
    "seed": _number(int, lambda n: 0 <= n < 2**32, "a whole number from 0 to 4294967295"),
    "tokenizer": _number(int, lambda n: 1 <= n <= TOKENIZER_VERSION, "1 or 2"),
    "passages": _number(int, lambda n: n == 0 or n >= 5, "a whole number from 5, or 0 for whole documents"),
    "snapshots": _number(int, lambda n: n >= 0, "a whole number from 0"),
    "index_base": _number(int, lambda n: n in (0, 1), "0 or 1"),
    "beta": _number(float, lambda x: 0 < x <= 1, "a number above 0 and up to 1"),
    "fraction": _number(float, lambda x: 0 < x < 1, "a number between 0 and 1"),
    "recall": _number(float, lambda x: 0 < x <= 1, "a share such as 0.95"),
    "max_df": _ABOVE_ZERO,
    "memory": _quantity(_BYTES, "(?:i?b)?", "a size such as 600M or 2G"),
    "time_limit": _quantity(_SECONDS, "", "a duration such as 90s, 50m or 2h"),
    "encoding": (_encoding, "an encoding for files, such as utf-8, gb18030 or cp1252"),
    "basket": (_listed_ids, "a list of ids"),
    "text_column": (_one_or_several, "a column or a list"),
    "event_weights": (_event_weights, "types and their weights, such as view=1,cart=3,purchase=10"),
    "seed_words": (_path_or_themes, "a path, or a dict of each theme's words"),
    "metadata": (_listed_ids, "columns"),
    "where": (_one_or_more_ids, "a condition or a list"),
    "every": (str, "a unit or a width"),
    "min_share": _number(float, lambda x: 0 <= x <= 1, "a number from 0 to 1"),
    "min_score": _number(float, lambda x: True, "a number"),
    "topic": _number(int, lambda n: n >= 0, "a topic's number"),
    "users": (_one_or_more_ids, "one id or a list"),
}
