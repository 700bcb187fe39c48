"""Any data, on disk or in memory, as one input for the builder. Its parts must agree in kind and columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from plsa_cli.errors import PlsaError, UsageError
from plsa_cli.io.columns import ColumnChooser
from plsa_cli.io.detect import Input
from plsa_cli.io.documents import read_strings, read_text_table
from plsa_cli.io.formats import numbered
from plsa_cli.io.formats.frames import any_time_zone, frame_table
from plsa_cli.io.formats.wide import basket_log, read_term_matrix
from plsa_cli.io.kept_columns import KeptColumns
from plsa_cli.io.layout import Layout
from plsa_cli.io.logs import LogReader
from plsa_cli.io.parts import inputs_of
from plsa_cli.io.source import CountInput, ReadContext, TextInput, is_frame, paths_of
from plsa_cli.io.table import Table

Parts = Iterator[tuple[ReadContext, Input]]
_KINDS = {"text": "text", "log": "a log", "counts": "counts"}


@contextmanager
def open_parts(data: Any, context: ReadContext, scratch: Path | None = None) -> Iterator[Parts]:
    """`data` is a path or several, a frame, a matrix, or an iterable of strings."""
    if paths := paths_of(data):
        with any_time_zone(), closing(inputs_of(paths, context, scratch)) as parts:  # type: ignore[type-var]
            yield parts
    else:
        yield iter([(context, _in_memory(data, context))])


def as_one(parts: Parts, context: ReadContext, kept: KeptColumns | None = None) -> CountInput | TextInput:
    """The first part, with the jobs of all."""
    reader = _PartReader(kept)
    inputs = ((own, reader.read(own, part)) for own, part in parts)
    if (found := next(inputs, None)) is None:
        return CountInput("as an empty file", [], context.kind or "counts")
    first_context, first = found

    def all_jobs() -> Iterator[Any]:
        yield from first.jobs
        for own, further in inputs:
            if further.kind != first.kind:
                cause = f"it holds {_KINDS[further.kind]}, and {first_context.path} {_KINDS[first.kind]}"
                raise PlsaError(
                    f"{own.path}: read {further.how}, {cause}; leave one out, or name the --format"
                )
            if isinstance(first, CountInput) and (
                first.n_rows is not None or getattr(further, "n_rows", None)
            ):
                raise PlsaError(
                    f"{own.path}: a matrix numbers its own rows, so it cannot be joined; give one file"
                )
            yield from further.jobs

    return first._replace(jobs=all_jobs())


class _PartReader:
    """Reads each table by the layout that was chosen for the first."""

    def __init__(self, kept: KeptColumns | None) -> None:
        self._kept = kept
        self._layout: Layout | None = None
        self._log: LogReader | None = None

    def read(self, context: ReadContext, part: Input) -> CountInput | TextInput:
        if not isinstance(part, Table):
            return (
                self._kept.from_texts(part)
                if self._kept is not None and isinstance(part, TextInput)
                else part
            )
        if not part.width:
            return CountInput("as an empty table", [], context.kind or "counts")
        if (asked := context.options.format) == "dtm":
            return read_term_matrix(part, context)
        if asked in ("baskets", "user-baskets"):
            part = basket_log(part, has_users=asked == "user-baskets")
        elif self._kept is not None:
            part = self._kept.from_table(part, context.path)
        self._layout = self._layout or ColumnChooser(part, context).layout()
        if self._layout.kind == "text":
            return read_text_table(part, self._layout, context)
        self._log = self._log or LogReader(self._layout, context)
        return self._log.read(part, context)


def _in_memory(data: Any, context: ReadContext) -> Input:
    if is_frame(data):
        return frame_table(data, context)
    if getattr(data, "ndim", None) == 2 and data.dtype.kind in "iubf":
        return numbered.read_matrix(data, context)
    texts = list(data) if isinstance(data, Iterable) and not isinstance(data, Mapping) else [data]
    if wrong_types := [type(text).__name__ for text in texts if not isinstance(text, str)]:
        remedy = (
            "give a path, a list of paths or of strings, a pandas or polars frame, or a matrix of numbers"
        )
        raise UsageError(f"the data holds a value of type {wrong_types[0]}; {remedy}")
    return read_strings(texts, context)
