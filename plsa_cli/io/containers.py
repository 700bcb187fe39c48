"""What a file is, by its first bytes: text, Parquet, a workbook, a document or an archive."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from plsa_cli.errors import PlsaError
from plsa_cli.io.foreign import ForeignError, refuse_foreign_text, refuse_foreign_zip
from plsa_cli.io.formats import office
from plsa_cli.io.formats.frames import is_parquet
from plsa_cli.io.formats.workbook import check_extent
from plsa_cli.io.members import ZIP, is_tar, open_zip
from plsa_cli.io.source import Document, ReadContext, suffix_of
from plsa_cli.runtime.reading import MAX_LINE_CHARACTERS, Stream, decoded_chunks

# The kinds that hold documents, and neither a table nor other files.
DOCUMENTS = "pdf", "word", "mbox", "message"
_SIGNS = ("pdf", office.is_pdf), ("mbox", office.is_mbox), ("parquet", is_parquet), ("tar", is_tar)
# The container of Office files before 2007, and of any that has a password.
_COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_COMPOUNDS = {".doc": "an old Word document", ".ppt": "an old PowerPoint file", ".msg": "an Outlook message"}
_COMPOUNDS[".docx"] = "a Word document with a password"


def kind_of(stream: Stream) -> str:
    """One of DOCUMENTS, "text", "parquet", "workbook", "tar", or "zip" for whatever is packed in one."""
    if (head := stream.head).startswith(ZIP):
        return "zip"
    if head.startswith(_COMPOUND):
        if what := _COMPOUNDS.get(suffix_of(stream.path)):
            raise ForeignError(stream.path, what, "save it as .docx, .eml or PDF, with no password")
        return "workbook"
    for kind, fits in _SIGNS:
        if fits(head):
            return kind
    return "message" if stream.path.lower().endswith((".eml", ".eml.gz")) else "text"


@contextmanager
def identified(stream: Stream, scratch: Path | None) -> Iterator[tuple[str, Any]]:
    """The kind of `stream`, and what to read it from: itself, a real file or, for a "zip", the archive."""
    if (kind := kind_of(stream)) in ("text", "message", "parquet", "tar"):
        yield kind, stream
        return
    with stream.seekable(scratch) as file:
        yield _zipped(file, stream.path) if kind == "zip" else (kind, file)


def documents_in(stream: Stream, name: str, context: ReadContext, scratch: Path | None) -> Iterator[Document]:
    # Most files of a large folder are short texts, for which every step counts.
    with (
        nullcontext(("text", stream)) if kind_of(stream) == "text" else identified(stream, scratch) as (
            kind,
            opened,
        )
    ):
        yield from documents_of(kind, opened, name, stream.path, context)


def documents_of(kind: str, opened: Any, name: str, path: str, context: ReadContext) -> Iterator[Document]:
    """The one document of a file, or one for each message of a mailbox."""
    name = name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
    if kind == "text":
        text = _whole((chunk.text for chunk in decoded_chunks(opened, context.options.encoding)), "", path)
        if context.options.format != "text" or text.startswith("{\\rtf"):
            refuse_foreign_text(text, path, is_document=True)
        yield Document(name, path, text)
    elif kind == "mbox":
        for number, data in enumerate(office.messages_of(opened), 1):
            yield _message(data, f"{name}/{number}", f"{path}/{number}")
    elif kind == "message":
        yield _message(_whole(_rest(opened), b"", path), name, path)
    elif kind in ("pdf", "word"):
        opened.seek(0)
        text = (office.pdf_text if kind == "pdf" else office.word_text)(opened, path)
        if kind == "pdf" and not text.strip():
            context.errors.scans.append(name)
        yield Document(name, path, text.encode(errors="replace").decode())
    else:
        raise ForeignError(path, "a table or an archive among documents", "move it out of the folder")


def _rest(stream: Stream) -> Iterator[bytes]:
    yield stream.head
    yield from iter(stream.read, b"")


def _zipped(file: IO[bytes], path: str) -> tuple[str, Any]:
    names = set((archive := open_zip(file, path)).namelist())
    is_sheets = "mimetype" in names and suffix_of(path) == ".ods"
    if "xl/workbook.xml" in names or is_sheets:
        check_extent(archive, path)
        return "workbook", file
    if "[Content_Types].xml" in names and any(name.startswith("word/document") for name in names):
        return "word", file
    refuse_foreign_zip(names, path)
    return "zip", archive


def _message(data: bytes, name: str, path: str) -> Document:
    subject, body = (text.encode(errors="replace").decode() for text in office.message_text(data, path))
    return Document(name, path, body.replace("\r\n", "\n"), subject)


def _whole(parts: Any, empty: Any, path: str) -> Any:
    kept, size = [], 0
    for part in parts:
        kept.append(part)
        if (size := size + len(part)) > MAX_LINE_CHARACTERS:
            cause = f"the document is longer than {MAX_LINE_CHARACTERS:,} characters"
            raise PlsaError(f"{path}: {cause}; split it, or move it out of the folder")
    return empty.join(kept)
