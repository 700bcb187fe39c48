"""A user-item log: a user is a document, an item a word, and a rating or count its weight."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.errors import notes
from plsa_cli.readers import times
from plsa_cli.readers.columns import Columns
from plsa_cli.readers.request import Cells, Request
from plsa_cli.readers.sheet import FrameJob, Sheet

# How databases, R and pandas write a missing value.
_NOBODY = ["", "\\N", "NULL", "NA", "NaN", "N/A", "#N/A", "<NA>"]


def read(sheet: Sheet, columns: Columns, request: Request) -> Cells:
    frames = sheet.frames(columns.for_log())
    return Cells(f"as a log in {sheet.format} ({columns.described()})", _jobs(frames, sheet, request), "log")


def _jobs(frames: Iterator[FrameJob], sheet: Sheet, request: Request) -> Iterator[Job]:
    if (job := next(frames, None)) is None:
        return
    first = job()
    order = _date_order(first["time"], request) if "time" in first else None
    for job in chain([lambda: first], frames):
        yield partial(_batch, job, sheet.separator, order, request)


def _date_order(cells: pl.Series, request: Request) -> str | None:
    order = request.options.date_order or times.date_order(cells.cast(pl.String))
    if order == "unclear" and not (order := request.earlier.get("date_order")):
        notes.warning(
            f"{request.path}: its dates could be day/month or month/day, so they are not used; "
            "pass --date-order dmy or --date-order mdy"
        )
        return "unclear"
    return order


def _batch(job: FrameJob, separator: str | None, order: str | None, request: Request) -> Batch:
    frame = job()
    if frame["user"].dtype == pl.String and (anonymous := frame["user"].is_in(_NOBODY)).any():
        request.faults.count("anonymous", int(anonymous.sum()))
        frame = frame.filter(~anonymous)
    seconds = times.seconds(frame["time"], order) if "time" in frame else None
    if seconds is not None and order != "unclear" and (unread := np.isnan(seconds)).any():
        request.faults.count("time", int((frame["time"].filter(unread).cast(pl.String) != "").sum()))
    return Batch(
        names=frame["user"],
        words=frame["item"],
        weights=_weights(frame["weight"], separator) if "weight" in frame else None,
        files=request.path,
        lines=frame["line"].to_numpy(),
        times=seconds,
        labels=frame.get_column("label", default=None),
    )


def _weights(cells: pl.Series, separator: str | None) -> pl.Series:
    """Numbers if all are, else text, in which the builder will name what is not a number."""
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers if numbers.is_finite().all() else cells
    # 1,234 may be over a thousand or about one, except between semicolons, which go with decimal commas.
    thousands = cells.str.contains(r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$") & (separator != ";")
    decimal = cells.str.contains(r"^[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?$") & ~thousands
    return cells.str.replace(",", ".", literal=True).zip_with(decimal, cells)
