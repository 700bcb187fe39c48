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
from plsa_cli.io.formats import java, numbered, vowpal
from plsa_cli.io.formats.delimited import delimited_table
from plsa_cli.io.formats.folder import files_below, read_groups
from plsa_cli.io.formats.jsonl import JSON_SUFFIXES, is_json, json_table
from plsa_cli.io.lists import is_frame, is_path, open_data
from plsa_cli.io.source import CountInput, ReadContext, Source, TextInput, suffix_of
from plsa_cli.io.table import Table

Input = CountInput | TextInput | Table
_BY_SUFFIX = {".lda-c": "lda-c", ".ldac": "lda-c", ".blei": "lda-c", ".uci": "uci", ".vw": "vw"}
_BY_SUFFIX |= {".svmlight": "svmlight", ".libsvm": "svmlight", ".mm": "mm", ".mtx": "mm"}
_CORPUS_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, *_BY_SUFFIX, ".parquet")
_READERS: dict[str, Callable[[Source, ReadContext], Input]]
_READERS = {"java": java.read_java_file, "text": read_text_lines, "jsonl": json_table}
_READERS |= {"uci": numbered.read_uci, "mm": numbered.read_matrix_market, "lda-c": numbered.read_lda_c}
_READERS |= {"svmlight": numbered.read_svmlight, "vw": vowpal.read_vowpal}


@contextmanager
def open_corpus(data: Any, context: ReadContext, scratch: Path | None = None) -> Iterator[Input]:
    """`data` is a path, a frame, a matrix, or an iterable of strings."""
    if is_path(data) and context.path != "-" and Path(data).is_dir():
        yield _folder(context)
    elif is_path(data) or is_frame(data):
        with open_data(data, context, scratch) as found:
            yield _file(found, context) if isinstance(found, Source) else found
    elif getattr(data, "ndim", None) == 2 and data.dtype.kind in "iubf":
        yield numbered.read_matrix(data, context)
    else:
        texts = list(data) if isinstance(data, Iterable) and not isinstance(data, Mapping) else [data]
        if wrong_types := [type(text).__name__ for text in texts if not isinstance(text, str)]:
            remedy = "give a path, a list of strings, a pandas or polars frame, or a matrix of numbers"
            raise UsageError(f"the data holds a value of type {wrong_types[0]}; {remedy}")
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
    is_name = (len(line.split()) == 1 or line[-1] == "\t" for line in source.sample)
    return _READERS["java" if context.kind == "counts" and all(is_name) else "text"](source, context)


def _by_content(source: Source, context: ReadContext) -> str | None:
    sample = source.sample
    if numbered.is_matrix_market(sample):
        return "mm"
    if numbered.is_uci(sample):
        return "uci"
    if is_json(source, context) and not re.fullmatch(r"\S+(\s+[^\s:]+:[-+.0-9eE]+)+", sample[0]):
        return "jsonl"
    other = numbered.format_of(sample)
    if other and context.options.vocab:
        return other
    if vowpal.is_vowpal(sample) and not all(":" in f for line in sample[:200] for f in line.split()[1:]):
        return "vw"
    if not java.is_java_file(sample):
        return None
    if other == "lda-c" or (other and 2 * len({line.split()[0] for line in sample}) < len(sample)):
        remedy = f"else pass --format {other}"
        logger.warning(f"{context.path}: the first number of a line is read as its name; {remedy}")
    return "java"


def _folder(context: ReadContext) -> Input:
    name = context.options.format
    if name not in (None, "java", "text"):
        raise UsageError(f"{context.path} is a folder, and --format {name} is for one file; name the file")
    files = sorted(files_below(context.path))
    tables = [file for file in files if suffix_of(file) in _CORPUS_SUFFIXES]
    groups = read_groups(files, context)
    if name is None and 2 * len(tables) > len(files) and not _starts_as_java(tables[:20], context):
        remedy = "name one of them, or pass --format text to read each file as one document"
        raise PlsaError(f"{context.path}: the folder holds corpus files such as {tables[0]}; {remedy}")
    first = next(groups, [])
    groups = chain([first] if first else [], groups)
    if name == "java" or (name is None and java.is_java_folder(first[:200])):
        return java.read_java_folder(groups)
    return read_text_folder(groups, context)


def _starts_as_java(files: list[str], context: ReadContext) -> bool:
    try:
        return java.is_java_folder(next(read_groups(files, context), []))
    except PlsaError:
        return False
