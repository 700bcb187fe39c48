"""What a corpus stores of how it was read: enough to cut later text alike when every file is gone."""

from importlib import resources
from typing import Any

import Stemmer

from plsa_cli.errors import UsageError, quoted
from plsa_cli.readers.options import CUTTING, ReadOptions
from plsa_cli.readers.side_files import side_lines
from plsa_cli.text.cutter import folded

TITLE_WEIGHT = 1.5


def reading_of(options: ReadOptions, kind: str) -> dict[str, Any]:
    reading: dict[str, Any] = {
        name: value for name, value in options.given().items() if name not in ("stopwords", "user_dict")
    }
    if kind != "text":
        return {name: value for name, value in reading.items() if name not in CUTTING}
    reading.setdefault("title_weight", TITLE_WEIGHT)
    reading.setdefault("stemmer", "english")
    if reading["stemmer"] not in (languages := [*Stemmer.algorithms(), "none"]):
        raise UsageError(f"--stemmer {quoted(reading['stemmer'])} is not one of {', '.join(languages)}")
    if options.no_builtin_stopwords:
        reading["stop_list"] = []
    elif options.stop_list is None:
        lists = resources.files("plsa_cli.text") / "stopwords"
        texts = [(lists / name).read_text("utf-8") for name in ("english.txt", "chinese.txt")]
        reading["stop_list"] = sorted({word for text in texts for word in text.split()})
    if options.stopwords is not None:
        lines = _word_lines(options.stopwords, options.encoding)
        reading["user_stop_list"] = sorted(
            {word for line in lines for word in line.replace(",", " ").split()}
        )
    if options.user_dict is not None:
        # Jieba's own dictionaries have a frequency and a tag after the word.
        reading["user_words"] = sorted(
            {line.split()[0] for line in _word_lines(options.user_dict, options.encoding)}
        )
    return reading


def _word_lines(path: str, encoding: str | None) -> list[str]:
    lines = (folded(line.replace("\0", " ")).strip() for _, line in side_lines(path, encoding))
    return [line for line in lines if line and not line.startswith("#")]
