"""A user-item log: a user is a document, an item a word, and a rating or count its weight."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import chain

import numpy as np

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.vocabulary import without_controls
from plsa_cli.errors import logger, quoted
from plsa_cli.io.columns import ColumnChooser
from plsa_cli.io.source import CountInput, ReadContext
from plsa_cli.io.table import FrameJob, Roles, Table
from plsa_cli.io.times import date_style_of, to_seconds
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

# How databases, R and pandas write a missing value.
_MISSING = ["", "\\N", "NULL", "NA", "NaN", "N/A", "#N/A", "<NA>"]
_THOUSANDS = "^[-+]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_FRACTION = "^[-+]?[0-9]*[%s][0-9]+([eE][-+]?[0-9]+)?$"


def read_log(table: Table, columns: ColumnChooser, context: ReadContext) -> CountInput:
    jobs = _jobs(table, columns.for_log(), context)
    return CountInput(f"as a log in {table.format} ({columns.described()})", jobs, "log")


def _jobs(table: Table, roles: Roles, context: ReadContext) -> Iterator[Job]:
    frames = table.frames(roles)
    if (job := next(frames, None)) is None:
        return
    first, style = job(), None
    if "time" in roles:
        style = _date_style(first["time"], table.header[roles["time"]] if table.header else "", context)
    for job in chain([lambda: first], frames):
        yield partial(_batch, job, table.separator, style, context)


def _date_style(cells: pl.Series, name: str, context: ReadContext) -> str | None:
    style = context.options.date_order or date_style_of(cells.cast(pl.String), name)
    if style == "unclear" and not (style := context.defaults.date_order):
        cause = "its dates could be day/month or month/day, so they are not used"
        logger.warning(f"{context.path}: {cause}; pass --date-order dmy or --date-order mdy")
        return "unclear"
    return style


def _batch(job: FrameJob, separator: str | None, style: str | None, context: ReadContext) -> Batch:
    frame = job()
    if frame["user"].dtype == pl.String and (anonymous := frame["user"].is_in(_MISSING)).any():
        context.errors.count("anonymous", int(anonymous.sum()))
        frame = frame.filter(~anonymous)
    if "weight" in frame and frame["weight"].dtype == pl.String:
        frame = _with_plain_weights(frame, separator, context)
    seconds = to_seconds(frame["time"], style) if "time" in frame else None
    if seconds is not None and style != "unclear" and (unread := np.isnan(seconds)).any():
        context.errors.count("time", int((frame["time"].filter(unread).cast(pl.String) != "").sum()))
    weights, labels = (frame.get_column(role, default=None) for role in ("weight", "label"))
    lines = frame["line"].to_numpy()
    return Batch(frame["user"], frame["item"], weights, context.path, lines, times=seconds, labels=labels)


def _with_plain_weights(frame: pl.DataFrame, separator: str | None, context: ReadContext) -> pl.DataFrame:
    """Turn decimal commas into points, and reject a weight such as 1,234 that could be read two ways."""
    # A file split by semicolons is expected to have decimal commas, and any other to have points.
    cells, foreign = frame["weight"], "." if separator == ";" else ","
    if cells.str.contains(foreign, literal=True).any():
        unclear = cells.str.contains(_THOUSANDS % foreign)
        if unclear.any() and not (cells.str.contains(_FRACTION % foreign) & ~unclear).any():
            cell, line = frame.filter(unclear).select("weight", "line").row(0)
            cause = f"the weight {quoted(cell)} could be a fraction or {cell.replace(foreign, '')}"
            context.reject(line, cause, int(unclear.sum()))
            frame, cells = frame.filter(~unclear), cells.filter(~unclear)
    if not cells.str.contains(",", literal=True).any():
        return frame
    pointed = cells.str.replace(",", ".", literal=True)
    return frame.with_columns(pointed.zip_with(cells.str.contains(_FRACTION % ","), cells))


class Events:
    """Records a log's rows as they are read, before repeats are added up, within the memory budget."""

    def __init__(self, workspace: Workspace) -> None:
        self._bytes, self._appending = ArrayBuilder(workspace, np.uint8), threading.Lock()
        # Where each batch's frame is in those bytes, by the batch's place in the input.
        self._spans: dict[int, slice] = {}

    def recording(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (partial(self._record, place, job) for place, job in enumerate(jobs))

    def frames(self) -> Iterator[pl.DataFrame]:
        """The valid rows in the file's order, under column names that `read_log` knows."""
        for _, span in sorted(self._spans.items()):
            frame = pl.read_ipc_stream(self._recorded[span].tobytes())
            yield frame.filter(pl.col("weight").is_finite()) if "weight" in frame else frame

    @cached_property
    def _recorded(self) -> Array:
        return self._bytes.finish()

    def _record(self, place: int, job: Job) -> Batch:
        batch = job()
        columns = {"user": without_controls(batch.names), "item": without_controls(batch.words)}
        if batch.weights is not None:
            columns["weight"] = batch.weights.cast(pl.Float64, strict=False)
        if batch.times is not None:
            columns["timestamp"] = pl.Series(batch.times).fill_nan(None)
        if batch.labels is not None:
            columns["title"] = without_controls(batch.labels)
        data = np.frombuffer(
            pl.DataFrame(columns).write_ipc_stream(None, compression="lz4").getvalue(), np.uint8
        )
        with self._appending:
            self._spans[place] = slice(len(self._bytes), len(self._bytes) + len(data))
            self._bytes.append(data)
        return batch
