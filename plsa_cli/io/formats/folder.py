"""The files of a corpus folder, one document each."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from plsa_cli.errors import PlsaError, counted, logger, quoted
from plsa_cli.io.source import ReadContext
from plsa_cli.runtime.reading import CHUNK_CHARACTERS, MAX_LINE_CHARACTERS, UndecodableError, read_chunks

_GROUP_FILES = 5000


class Document(NamedTuple):
    name: str
    path: str
    text: str


def read_groups(names: list[str], context: ReadContext) -> Iterator[list[Document]]:
    """Read the files `names`, in groups of about a chunk. Undecodable ones are reported at the end."""
    group: list[Document] = []
    undecodable, size = [], 0
    for name in names:
        path = os.path.join(context.path, name)
        try:
            text = _text_of(path, context.options.encoding)
        except UndecodableError:
            undecodable.append(name)
            continue
        if undecodable and not context.errors.skip_invalid:
            continue
        group.append(Document(os.fsencode(name).decode(errors="backslashreplace"), path, text))
        size += len(text)
        if size >= CHUNK_CHARACTERS or len(group) == _GROUP_FILES:
            yield group
            group, size = [], 0
    if undecodable:
        _report(undecodable, context)
    if group:
        yield group


def files_below(folder: str, prefix: str = "", ancestors: frozenset[str] = frozenset()) -> Iterator[str]:
    """Relative paths, in no order. Hidden files and folders, and models, are not part of a corpus."""
    ancestors |= {os.path.realpath(folder)}
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise PlsaError(f"{folder}: cannot be read ({error.strerror}); check its permissions") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "Thumbs.db", "desktop.ini"):
            continue
        if entry.is_dir():
            real = os.path.realpath(entry.path)
            if real not in ancestors and not os.path.isdir(os.path.join(entry.path, ".plsa")):
                yield from files_below(entry.path, f"{prefix}{entry.name}/", ancestors)
        elif entry.is_file() or not os.path.exists(entry.path):
            yield prefix + entry.name


def _text_of(path: str, encoding: str | None) -> str:
    parts, size = [], 0
    for chunk in read_chunks(path, encoding):
        parts.append(chunk.text)
        size += len(chunk.text)
        if size > MAX_LINE_CHARACTERS:
            cause = f"the document is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{path}: {cause}; split it, or move it out of the folder")
    return "".join(parts)


def _report(undecodable: list[str], context: ReadContext) -> None:
    encoding = (context.options.encoding or "utf-8").upper()
    files, names = counted(len(undecodable), "file"), ", ".join(quoted(name, 300) for name in undecodable)
    if not context.errors.skip_invalid:
        remedy = "name the encoding with --encoding (such as gb18030, utf-16 or cp1252)"
        remedy += f", or pass --skip-invalid to leave out: {names}"
        raise PlsaError(f"{context.path}: the bytes of {files} are not {encoding}; {remedy}")
    logger.warning(f"skipped {files} whose bytes are not {encoding} (see --encoding): {names}")
