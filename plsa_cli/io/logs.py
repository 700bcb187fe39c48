"""A user-item log: a user is a document, an item a word, and a rating or count its weight."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.series import without_controls
from plsa_cli.errors import logger, quoted
from plsa_cli.io.events import EventTypes
from plsa_cli.io.layout import Layout
from plsa_cli.io.source import MISSING, MISSING_ITEM, CountInput, ReadContext
from plsa_cli.io.spool import Spool
from plsa_cli.io.table import LIST_SEPARATOR, FrameJob
from plsa_cli.io.times import date_style_of, to_seconds
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace

_THOUSANDS = "^[-+]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_FRACTION = "^[-+]?[0-9]*[%s][0-9]+([eE][-+]?[0-9]+)?$"


class LogReader:
    """Reads the tables of one log, with one way of writing dates and one count of its events' types."""

    def __init__(self, layout: Layout, context: ReadContext) -> None:
        self._layout = layout
        self._types = EventTypes(layout, context) if "event" in layout.roles else None
        self._styles: list[str | None] = []

    def read(self, layout: Layout, context: ReadContext) -> CountInput:
        """The table of `layout`, which is the first one or has the same roles."""
        what = "a log" if layout.kind == "log" else "counts"
        how = f"as {what} in {layout.table.format} ({layout.described()})"
        counts = CountInput(how, self._jobs(layout, context), layout.kind, has_row_per_word=True)
        return counts._replace(finish=self._types.finish) if self._types else counts

    def _jobs(self, layout: Layout, context: ReadContext) -> Iterator[Job]:
        for job in layout.frames():
            if "time" in layout.roles and not self._styles:
                first = job()
                name, job = layout.table.names[layout.roles["time"]], first.clone
                self._styles += [_date_style(first["time"], name, context)] if len(first) else []
            yield partial(self._batch, job, layout.table.separator, context)

    def _batch(self, job: FrameJob, separator: str | None, context: ReadContext) -> Batch:
        frame, style = (
            _with_one_item_a_row(job(), self._layout.item_separator),
            next(iter(self._styles), None),
        )
        for role, missing in ("user", MISSING), ("item", MISSING_ITEM):
            if frame[role].dtype == pl.String and (lacks := frame[role].is_in(missing)).any():
                context.errors.count(role, int(lacks.sum()))
                frame = frame.filter(~lacks)
        if "weight" in frame and frame["weight"].dtype == pl.String:
            if self._layout.has_events and not context.values.are_explicit:
                frame = frame.with_columns(pl.col("weight").replace(dict.fromkeys(MISSING, "1")))
            frame = _with_plain_weights(frame, separator, context)
        frame = self._types.weighed(frame) if self._types else frame
        seconds = to_seconds(frame["time"], style) if "time" in frame else None
        if seconds is not None and style != "unclear" and (unread := np.isnan(seconds)).any():
            context.errors.count("time", int((frame["time"].filter(unread).cast(pl.String) != "").sum()))
        weights, labels = (frame.get_column(role, default=None) for role in ("weight", "label"))
        lines = frame["line"].to_numpy()
        typed = frame.select(pl.col("^(event|quantity)$")) if "is_typed" in frame else None
        return Batch(
            frame["user"],
            frame["item"],
            weights,
            context.place,
            lines,
            times=seconds,
            labels=labels,
            typed=typed,
        )


def _with_one_item_a_row(frame: pl.DataFrame, separator: str | None) -> pl.DataFrame:
    """A list of items becomes a row for each. So do equally long lists beside it, such as ratings."""
    if frame["item"].dtype != pl.String:
        return frame
    if separator:
        # As Python and JSON spell a list: ['a', 'b'].
        items = frame["item"].str.replace(r"^\[(.*)\]$", "$1").str.split(separator)
        items = items.list.eval(
            pl.element().str.strip_chars().str.replace(r"""^(?:'(.*)'|"(.*)")$""", "$1$2")
        )
        frame = frame.with_columns(items.list.filter(pl.element() != "").list.join(LIST_SEPARATOR))
    if not frame["item"].str.contains(LIST_SEPARATOR, literal=True).any():
        return frame
    lists = [column.str.split(LIST_SEPARATOR) for column in frame.drop("user") if column.dtype == pl.String]
    lengths = frame["item"].str.split(LIST_SEPARATOR).list.len()
    parallel = [column for column in lists if (column.list.len() == lengths).all()]
    return frame.with_columns(parallel).explode([column.name for column in parallel])


def _date_style(cells: pl.Series, name: str, context: ReadContext) -> str | None:
    style = context.options.date_order or date_style_of(cells.cast(pl.String), name)
    if style == "unclear" and not (style := context.defaults.date_order):
        cause = "its dates could be day/month or month/day, so they are not used"
        logger.warning(f"{context.path}: {cause}; pass --date-order dmy or --date-order mdy")
        return "unclear"
    return style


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


class RecordedRows:
    """Records a log's rows as they are read, before repeats are added up, within the memory budget."""

    def __init__(self, workspace: Workspace) -> None:
        self._spool = Spool(workspace)

    def recording(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (partial(self._record, place, job) for place, job in enumerate(jobs))

    def frames(self) -> Iterator[pl.DataFrame]:
        """The valid rows in the file's order, under column names that a log's reader knows."""
        for frame in map(self._spool.take, range(len(self._spool))):
            yield frame.filter(pl.col("weight").is_finite()) if "weight" in frame else frame

    def _record(self, place: int, job: Job) -> Batch:
        batch = job()
        columns = {"user": without_controls(batch.names), "item": without_controls(batch.words)}
        if batch.typed is not None:
            columns |= batch.typed.rename({"quantity": "weight"}, strict=False).to_dict()
        elif batch.weights is not None:
            columns["weight"] = batch.weights.cast(pl.Float64, strict=False)
        if batch.times is not None:
            columns["timestamp"] = pl.Series(batch.times).fill_nan(None)
        if batch.labels is not None:
            columns["title"] = without_controls(batch.labels)
        self._spool.put(place, pl.DataFrame(columns))
        return batch
