"""A user-item log: a user is a document, an item a word, and a rating or count its weight."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.errors import notes, quoted
from plsa_cli.readers import times
from plsa_cli.readers.columns import Columns
from plsa_cli.readers.request import Cells, Request
from plsa_cli.readers.sheet import FrameJob, Roles, Sheet

# How databases, R and pandas write a missing value.
_NOBODY = ["", "\\N", "NULL", "NA", "NaN", "N/A", "#N/A", "<NA>"]
_THOUSANDS = "^[-+]?[1-9][0-9]{0,2}[%s][0-9]{3}$"
_FRACTION = "^[-+]?[0-9]*[%s][0-9]+([eE][-+]?[0-9]+)?$"


def read(sheet: Sheet, columns: Columns, request: Request) -> Cells:
    roles = columns.for_log()
    return Cells(f"as a log in {sheet.format} ({columns.described()})", _jobs(sheet, roles, request), "log")


def _jobs(sheet: Sheet, roles: Roles, request: Request) -> Iterator[Job]:
    frames = sheet.frames(roles)
    if (job := next(frames, None)) is None:
        return
    first, style = job(), None
    if "time" in roles:
        style = _date_style(first["time"], sheet.header[roles["time"]] if sheet.header else "", request)
    for job in chain([lambda: first], frames):
        yield partial(_batch, job, sheet.separator, style, request)


def _date_style(cells: pl.Series, name: str, request: Request) -> str | None:
    style = request.options.date_order or times.style_of(cells.cast(pl.String), name)
    if style == "unclear" and not (style := request.earlier.get("date_order")):
        notes.warning(
            f"{request.path}: its dates could be day/month or month/day, so they are not used; "
            "pass --date-order dmy or --date-order mdy"
        )
        return "unclear"
    return style


def _batch(job: FrameJob, separator: str | None, style: str | None, request: Request) -> Batch:
    frame = job()
    if frame["user"].dtype == pl.String and (anonymous := frame["user"].is_in(_NOBODY)).any():
        request.faults.count("anonymous", int(anonymous.sum()))
        frame = frame.filter(~anonymous)
    if "weight" in frame and frame["weight"].dtype == pl.String:
        frame = _with_plain_weights(frame, separator, request)
    seconds = times.seconds(frame["time"], style) if "time" in frame else None
    if seconds is not None and style != "unclear" and (unread := np.isnan(seconds)).any():
        request.faults.count("time", int((frame["time"].filter(unread).cast(pl.String) != "").sum()))
    return Batch(
        names=frame["user"],
        words=frame["item"],
        weights=frame.get_column("weight", default=None),
        files=request.path,
        lines=frame["line"].to_numpy(),
        times=seconds,
        labels=frame.get_column("label", default=None),
    )


def _with_plain_weights(frame: pl.DataFrame, separator: str | None, request: Request) -> pl.DataFrame:
    """Decimal commas become points. Semicolons go with decimal commas, and other separators with points."""
    cells, foreign = frame["weight"], "." if separator == ";" else ","
    if cells.str.contains(foreign, literal=True).any():
        unclear = cells.str.contains(_THOUSANDS % foreign)
        if unclear.any() and not (cells.str.contains(_FRACTION % foreign) & ~unclear).any():
            cell, line = frame.filter(unclear).select("weight", "line").row(0)
            cause = f"the weight {quoted(cell)} could be a fraction or {cell.replace(foreign, '')}"
            request.faults.reject(f"{request.path}:{line}", cause, int(unclear.sum()))
            frame, cells = frame.filter(~unclear), cells.filter(~unclear)
    if not cells.str.contains(",", literal=True).any():
        return frame
    pointed = cells.str.replace(",", ".", literal=True)
    return frame.with_columns(pointed.zip_with(cells.str.contains(_FRACTION % ","), cells))
