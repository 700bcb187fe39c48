"""Choose a reader: by --format, then by a suffix that names one format, then by content."""

import io
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from plsa_cli.errors import PlsaError, UsageError, notes
from plsa_cli.files import decoded_chunks, naming_damage, open_input
from plsa_cli.readers import coordinates, delimited, documents, folder, java, jsonl, numbered, parquet, vowpal
from plsa_cli.readers.request import Cells, Prose, Request, suffix_of
from plsa_cli.readers.sheet import Sheet
from plsa_cli.readers.source import Source
from plsa_cli.readers.tabular import TABLE_SUFFIXES, dialect_of

Input = Cells | Prose | Sheet

_BY_SUFFIX = {
    ".lda-c": "lda-c",
    ".ldac": "lda-c",
    ".blei": "lda-c",
    ".svmlight": "svmlight",
    ".libsvm": "svmlight",
}
_BY_SUFFIX |= {".mm": "mm", ".mtx": "mm", ".uci": "uci", ".vw": "vw"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_READERS: dict[str, Callable[[Source, Request], Input]] = {
    "java": java.read_file,
    "text": documents.read_lines,
    "jsonl": jsonl.open_sheet,
    "uci": coordinates.read_uci,
    "mm": coordinates.read_matrix_market,
    "lda-c": numbered.read_lda_c,
    "svmlight": numbered.read_svmlight,
    "vw": vowpal.read,
}


@contextmanager
def opened(request: Request, scratch: Path | None = None) -> Iterator[Input]:
    if request.path != "-" and Path(request.path).is_dir():
        yield _folder(request)
        return
    with ExitStack() as stack:
        stream: Any = stack.enter_context(open_input(request.path))
        with naming_damage(f"{request.path}:1"):
            start = stream.peek(5)[:5]
        # Text may begin with the same four letters, and then goes on with another.
        is_parquet = start.startswith(parquet.MAGIC) and (start[4:] < b" " and start[4:] not in b"\t\r\n")
        if request.options.format == "parquet" or (is_parquet and request.options.format in (None, "log")):
            yield parquet.open_sheet(_seekable(stream, request.path, scratch, stack), request.path)
        else:
            yield _file(Source(decoded_chunks(stream, request.path, request.options.encoding)), request)


def _seekable(stream: Any, path: str, scratch: Path | None, stack: ExitStack) -> IO[bytes]:
    if isinstance(stream, io.BufferedReader) and path != "-" and Path(path).is_file():
        # Polars reads by the descriptor, which looking at the start has moved.
        return stack.enter_context(Path(path).open("rb"))
    copy = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    with naming_damage(path):
        shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


def _file(source: Source, request: Request) -> Input:
    if not source.sample:
        return Cells("as an empty file", [], request.kind or "counts")
    name = request.options.format or _BY_SUFFIX.get(suffix_of(request.path)) or _by_content(source, request)
    if name == "log" and _is_json(source, request):
        name = "jsonl"
    if name in _READERS:
        return _READERS[name](source, request)
    if (dialect := dialect_of(source, request)) is not None:
        return delimited.open_sheet(source, dialect, request)
    # Names alone, for a model that knows no text, are documents with no words.
    only_names = request.kind == "counts" and all(
        len(line.split()) == 1 or line[-1] == "\t" for line in source.sample
    )
    return _READERS["java" if only_names else "text"](source, request)


def _by_content(source: Source, request: Request) -> str | None:
    sample = source.sample
    if coordinates.is_matrix_market(sample):
        return "mm"
    if coordinates.is_uci(sample):
        return "uci"
    if _is_json(source, request) and not re.fullmatch(r"\S+(\s+[^\s:]+:[-+.0-9eE]+)+", sample[0]):
        return "jsonl"
    other = numbered.format_of(sample)
    if other and request.options.vocab:
        return other
    if vowpal.is_vowpal(sample) and not all(map(_all_entries, sample[:200])):
        return "vw"
    if not java.is_file(sample):
        return None
    if other == "lda-c" or (other and 2 * len({line.split()[0] for line in sample}) < len(sample)):
        notes.warning(
            f"{request.path}: the first number of a line is read as its name; else pass --format {other}"
        )
    return "java"


def _all_entries(line: str) -> bool:
    return all(":" in field for field in line.split()[1:])


def _is_json(source: Source, request: Request) -> bool:
    """Also an array or an indented object, which the reader refuses with advice."""
    start = "".join(source.sample[:3])
    if suffix_of(request.path) in _JSON_SUFFIXES and any(line[0] in "{[" for line in source.sample):
        return True
    objects = sum(bool(re.match(r'\{\s*"', line)) for line in source.sample)
    return 2 * objects >= len(source.sample) or bool(re.match(r'(\[\s*)?\{\s*"[^"]*"\s*:', start))


def _folder(request: Request) -> Input:
    name = request.options.format
    if name not in (None, "java", "text"):
        raise UsageError(f"{request.path} is a folder, and --format {name} is for one file; name the file")
    files = folder.list_files(request.path)
    tables = [
        file
        for file in files
        if suffix_of(file) in (*TABLE_SUFFIXES, *_JSON_SUFFIXES, *_BY_SUFFIX, ".parquet")
    ]
    groups = folder.read_groups(files, request)
    if name is None and 2 * len(tables) > len(files) and not _starts_as_java(tables[:20], request):
        raise PlsaError(
            f"{request.path}: the folder holds corpus files such as {tables[0]}; name one of them, "
            "or pass --format text to read each file as one document"
        )
    first = next(groups, [])
    groups = chain([first] if first else [], groups)
    if name == "java" or (name is None and java.is_folder(first[:200])):
        return java.read_folder(groups)
    return documents.read_folder(groups, request)


def _starts_as_java(files: list[str], request: Request) -> bool:
    try:
        return java.is_folder(next(folder.read_groups(files, request), []))
    except PlsaError:
        return False
