"""Any data, on disk or in memory, as one input for the builder. Its parts must agree in kind and columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from plsa_cli.errors import PlsaError, UsageError, announce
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
from plsa_cli.runtime.libraries import require_polars

Parts = Iterator[tuple[ReadContext, Input]]
_KINDS = {"text": "text", "log": "a log", "counts": "counts"}


@contextmanager
def open_parts(data: Any, context: ReadContext, scratch: Path | None = None) -> Iterator[Parts]:
    """`data` is a path or several, a frame, a matrix, or an iterable of strings."""
    if paths := paths_of(data):
        require_polars()
        with any_time_zone(), closing(inputs_of(paths, context, scratch)) as parts:  # type: ignore[type-var]
            yield parts
    else:
        yield iter([(context, _in_memory(data, context))])


class PartReader:
    """Reads the parts of one corpus. Each table has the roles that were chosen for the first."""

    def __init__(self, kept: KeptColumns | None) -> None:
        self._kept = kept
        self._log: LogReader | None = None
        self.first_layout: Layout | None = None
        # The paths of a log's tables that have a column of times, and of those that have none.
        self._timed_paths: list[str] = []
        self._untimed_paths: list[str] = []

    def as_one(self, parts: Parts, context: ReadContext) -> CountInput | TextInput:
        """The first part that is not empty, with the jobs of all."""
        inputs = ((own, self._read(own, part)) for own, part in parts if not _is_empty(part))
        if (found := next(inputs, None)) is None:
            return CountInput("as an empty file", [], context.kind or "counts")
        first_context, first = found

        def all_jobs() -> Iterator[Any]:
            yield from first.jobs
            for further_context, further in inputs:
                _require_joinable(first, first_context.path, further, further_context.path)
                yield from further.jobs
            self._warn_of_missing_times()

        return first._replace(jobs=all_jobs())

    def _read(self, context: ReadContext, part: Input) -> CountInput | TextInput:
        if isinstance(part, TextInput) and self._kept is not None:
            return self._kept.from_texts(part)
        if not isinstance(part, Table):
            return part
        if (asked := context.options.format) == "dtm":
            return read_term_matrix(part, context)
        if asked in ("baskets", "user-baskets"):
            part = basket_log(part, has_users=asked == "user-baskets")
        elif self._kept is not None:
            part = self._kept.from_table(part, context.path)
        if self.first_layout is None:
            layout = self.first_layout = ColumnChooser(part, context).layout()
        else:
            layout = ColumnChooser(part, context).like(self.first_layout)
        if layout.kind == "text":
            return read_text_table(layout, context)
        paths = self._timed_paths if "time" in layout.roles else self._untimed_paths
        paths.append(context.path)
        self._log = self._log or LogReader(layout, context)
        return self._log.read(layout, context)

    def _warn_of_missing_times(self) -> None:
        if self._timed_paths and self._untimed_paths:
            fault = f"it has no column of times, as {self._timed_paths[0]} has, so its rows count as old"
            announce(f"{self._untimed_paths[0]}: {fault}; add one, or pass --time-column none")


def _is_empty(part: Input) -> bool:
    """Whether it has no columns, as JSON with no records has."""
    return isinstance(part, Table) and not part.sample and not part.header


def _require_joinable(
    first: CountInput | TextInput, first_path: str, further: CountInput | TextInput, path: str
) -> None:
    if further.kind != first.kind:
        cause = f"it holds {_KINDS[further.kind]}, and {first_path} {_KINDS[first.kind]}"
        raise PlsaError(f"{path}: read {further.how}, {cause}; leave one out, or name the --format")
    if not isinstance(first, CountInput) or not isinstance(further, CountInput):
        return
    if first.n_rows is not None or further.n_rows:
        raise PlsaError(f"{path}: a matrix numbers its own rows, so it cannot be joined; give one file")
    if first.has_row_per_word != further.has_row_per_word:
        by_word, by_document = (first_path, path) if first.has_row_per_word else (path, first_path)
        cause = f"it has a row for each word of a document, and {by_document} a line for each document"
        raise PlsaError(f"{by_word}: {cause}; write it as such lines with `plsa convert`, and train on that")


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
