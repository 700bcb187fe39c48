"""Open any input with its reader: chosen by --format, then by a suffix that names one, then by content."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from plsa_cli.errors import PlsaError, UsageError, logger
from plsa_cli.io.dialect import TABLE_SUFFIXES, dialect_of
from plsa_cli.io.documents import read_strings, read_text_folder, read_text_lines
from plsa_cli.io.formats.delimited import delimited_table
from plsa_cli.io.formats.folder import list_files, read_groups
from plsa_cli.io.formats.java import is_java_file, is_java_folder, read_java_file, read_java_folder
from plsa_cli.io.formats.jsonl import JSON_SUFFIXES, is_json, json_table
from plsa_cli.io.formats.numbered import (
    is_matrix_market,
    is_uci,
    numbered_format_of,
    read_lda_c,
    read_matrix,
    read_matrix_market,
    read_svmlight,
    read_uci,
)
from plsa_cli.io.formats.vowpal import is_vowpal, read_vowpal
from plsa_cli.io.lists import is_frame, is_path, open_table_or_text
from plsa_cli.io.source import CountInput, ReadContext, Source, TextInput, suffix_of
from plsa_cli.io.table import Table

Input = CountInput | TextInput | Table
_BY_SUFFIX = {
    ".lda-c": "lda-c",
    ".ldac": "lda-c",
    ".blei": "lda-c",
    ".svmlight": "svmlight",
    ".libsvm": "svmlight",
}
_BY_SUFFIX |= {".mm": "mm", ".mtx": "mm", ".uci": "uci", ".vw": "vw"}
_READERS: dict[str, Callable[[Source, ReadContext], Input]] = {
    "java": read_java_file,
    "text": read_text_lines,
    "jsonl": json_table,
    "uci": read_uci,
    "mm": read_matrix_market,
    "lda-c": read_lda_c,
    "svmlight": read_svmlight,
    "vw": read_vowpal,
}


@contextmanager
def open_corpus(data: Any, context: ReadContext, scratch: Path | None = None) -> Iterator[Input]:
    """`data` is a path, a frame, a matrix, or an iterable of strings."""
    if is_path(data) and context.path != "-" and Path(data).is_dir():
        yield _folder(context)
    elif is_path(data) or is_frame(data):
        with open_table_or_text(data, context, scratch) as found:
            yield _file(found, context) if isinstance(found, Source) else found
    elif getattr(data, "ndim", None) == 2 and data.dtype.kind in "iubf":
        yield read_matrix(data, context)
    else:
        texts = list(data) if isinstance(data, Iterable) and not isinstance(data, Mapping) else [data]
        if strangers := [type(text).__name__ for text in texts if not isinstance(text, str)]:
            raise UsageError(
                f"the data holds a value of type {strangers[0]}; give a path, a list of strings, "
                "a pandas or polars frame, or a matrix of numbers"
            )
        yield read_strings(texts, context.path)


def _file(source: Source, context: ReadContext) -> Input:
    if not source.sample:
        return CountInput("as an empty file", [], context.kind or "counts")
    name = context.options.format or _BY_SUFFIX.get(suffix_of(context.path)) or _by_content(source, context)
    if name == "log" and is_json(source, context):
        name = "jsonl"
    if name in _READERS:
        return _READERS[name](source, context)
    if (dialect := dialect_of(source, context)) is not None:
        return delimited_table(source, dialect, context)
    # Names alone, for a model that knows no text, are documents with no words.
    only_names = context.kind == "counts" and all(
        len(line.split()) == 1 or line[-1] == "\t" for line in source.sample
    )
    return _READERS["java" if only_names else "text"](source, context)


def _by_content(source: Source, context: ReadContext) -> str | None:
    sample = source.sample
    if is_matrix_market(sample):
        return "mm"
    if is_uci(sample):
        return "uci"
    if is_json(source, context) and not re.fullmatch(r"\S+(\s+[^\s:]+:[-+.0-9eE]+)+", sample[0]):
        return "jsonl"
    other = numbered_format_of(sample)
    if other and context.options.vocab:
        return other
    if is_vowpal(sample) and not all(map(_all_entries, sample[:200])):
        return "vw"
    if not is_java_file(sample):
        return None
    if other == "lda-c" or (other and 2 * len({line.split()[0] for line in sample}) < len(sample)):
        logger.warning(
            f"{context.path}: the first number of a line is read as its name; else pass --format {other}"
        )
    return "java"


def _all_entries(line: str) -> bool:
    return all(":" in field for field in line.split()[1:])


def _folder(context: ReadContext) -> Input:
    name = context.options.format
    if name not in (None, "java", "text"):
        raise UsageError(f"{context.path} is a folder, and --format {name} is for one file; name the file")
    files = list_files(context.path)
    tables = [
        file
        for file in files
        if suffix_of(file) in (*TABLE_SUFFIXES, *JSON_SUFFIXES, *_BY_SUFFIX, ".parquet")
    ]
    groups = read_groups(files, context)
    if name is None and 2 * len(tables) > len(files) and not _starts_as_java(tables[:20], context):
        raise PlsaError(
            f"{context.path}: the folder holds corpus files such as {tables[0]}; name one of them, "
            "or pass --format text to read each file as one document"
        )
    first = next(groups, [])
    groups = chain([first] if first else [], groups)
    if name == "java" or (name is None and is_java_folder(first[:200])):
        return read_java_folder(groups)
    return read_text_folder(groups, context)


def _starts_as_java(files: list[str], context: ReadContext) -> bool:
    try:
        return is_java_folder(next(read_groups(files, context), []))
    except PlsaError:
        return False
