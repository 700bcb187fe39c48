"""Documents of raw text, from a table's rows, a file's lines or a folder's files."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from plsa_cli.io.layout import Layout
from plsa_cli.io.source import Document, ReadContext, Source, TextBatch, TextInput, filled_lines, unnamed
from plsa_cli.io.table import FrameJob
from plsa_cli.runtime.arrays import even_bounds, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import CHUNK_CHARACTERS, Chunk


def read_text_table(layout: Layout, context: ReadContext) -> TextInput:
    def batch(job: FrameJob) -> TextBatch:
        frame = job()
        names = frame["id"].replace("", None) if "id" in frame else unnamed(len(frame))
        texts = frame["text"]
        for further in (role for role in layout.roles if role.startswith("text") and role != "text"):
            texts += "\n" + frame[further]
        return _titled(names, frame.get_column("title", default=None), texts, context)

    jobs = (partial(batch, job) for job in layout.frames())
    return TextInput(f"as text in {layout.table.format} ({layout.described()})", jobs)


def read_text_lines(source: Source, context: ReadContext) -> TextInput:
    def batch(chunk: Chunk) -> TextBatch:
        lines = (
            pl.Series(chunk.text.split("\n")[:-1]) if context.keeps_blank_lines else filled_lines(chunk)[0]
        )
        return TextBatch(unnamed(len(lines)), None, lines)

    return TextInput("as text, one document a line", (partial(batch, chunk) for chunk in source.chunks()))


def read_documents(groups: Iterable[list[Document]], how: str, context: ReadContext) -> TextInput:
    def batch(group: list[Document]) -> TextBatch:
        names, texts, titles = map(pl.Series, zip(*((d.name, d.text, d.title) for d in group), strict=True))
        return _titled(names, titles if (titles != "").any() else None, texts, context)

    return TextInput(how, (partial(batch, group) for group in groups))


def _titled(names: pl.Series, titles: pl.Series | None, texts: pl.Series, context: ReadContext) -> TextBatch:
    """Under `--title first-line`, a text that has no title gives up its first line for one."""
    if (context.options.title or context.defaults.title) != "first-line":
        return TextBatch(names, titles, texts)
    firsts, rests = texts.str.strip_chars_start().str.splitn("\n", 2).struct.unnest()
    if titles is None:
        return TextBatch(names, firsts, rests.fill_null(""))
    return TextBatch(
        names, firsts.zip_with(titles == "", titles), rests.fill_null("").zip_with(titles == "", texts)
    )


def read_strings(texts: Sequence[str], context: ReadContext) -> TextInput:
    """Texts in memory, each a document that is named by its position."""

    def batch(first: int, end: int) -> TextBatch:
        bodies = pl.Series([text.encode(errors="replace").decode() for text in texts[first:end]])
        return _titled(unnamed(end - first), None, bodies, context)

    bounds = even_bounds(offsets_of(np.fromiter(map(len, texts), np.int64) + 1), CHUNK_CHARACTERS)
    return TextInput("as text", (partial(batch, *pair) for pair in pairwise(bounds.tolist())))
