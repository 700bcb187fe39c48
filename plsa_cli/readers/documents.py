"""Documents of raw text: from a sheet's rows, a file's lines or a folder's files."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from plsa_cli.files import Chunk
from plsa_cli.readers.columns import Columns
from plsa_cli.readers.folder import Document
from plsa_cli.readers.request import Prose, Request, Texts
from plsa_cli.readers.sheet import FrameJob, Sheet
from plsa_cli.readers.source import Source, filled_lines


def read_sheet(sheet: Sheet, columns: Columns, request: Request) -> Prose:
    jobs = (partial(_of_frame, job, request) for job in sheet.frames(columns.for_text()))
    return Prose(f"as text in {sheet.format} ({columns.described()})", jobs)


def read_lines(source: Source, request: Request) -> Prose:
    return Prose(
        "as text, one document a line", (partial(_of_lines, c, request.path) for c in source.chunks())
    )


def read_folder(groups: Iterable[list[Document]], request: Request) -> Prose:
    return Prose("as a folder of text files", (partial(_of_files, group, request) for group in groups))


def _of_frame(job: FrameJob, request: Request) -> Texts:
    frame = job()
    names = frame["id"].replace("", None) if "id" in frame else _unnamed(len(frame))
    titles, bodies = _titles_and_bodies(frame["text"], request)
    if "title" in frame:
        untitled = frame["title"] == ""
        titles = frame["title"] if titles is None else titles.zip_with(untitled, frame["title"])
        bodies = bodies.zip_with(untitled, frame["text"])
    return Texts(names, titles, bodies, request.path, frame["line"].to_numpy())


def _of_lines(chunk: Chunk, path: str) -> Texts:
    lines, numbers = filled_lines(chunk)
    return Texts(_unnamed(len(lines)), None, lines, path, numbers)


def _of_files(group: list[Document], request: Request) -> Texts:
    titles, bodies = _titles_and_bodies(pl.Series([document.text for document in group]), request)
    names, paths = [document.name for document in group], [document.path for document in group]
    return Texts(pl.Series(names), titles, bodies, paths, np.ones(len(group), np.int64))


def _titles_and_bodies(texts: pl.Series, request: Request) -> tuple[pl.Series | None, pl.Series]:
    if (request.options.title or request.earlier.get("title")) != "first-line":
        return None, texts
    titles, bodies = texts.str.strip_chars_start().str.splitn("\n", 2).struct.unnest()
    return titles, bodies.fill_null("")


def _unnamed(count: int) -> pl.Series:
    return pl.Series(dtype=pl.String).extend_constant(None, count)
