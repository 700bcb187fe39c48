"""A log's times as seconds since 1970. What cannot be read is NaN, never an error or a guess."""

from __future__ import annotations

import re

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl

_SPREADSHEET_EPOCH = 25569
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/]([0-9]{1,2})[-/](?:[0-9]{4}|[0-9]{2})\b"
_CLOCK = (
    r"(?:[t ,]+(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
_D, _M, _Y = "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})", "(?P<year>[0-9]{4}|[0-9]{2})"
_DATES = [
    f"(?P<year>[0-9]{{4}})[-/.年]{_M}[-/.月]{_D}日?",
    rf"{_D}\.{_M}\.{_Y}",
    rf"(?:[a-z]+, )?{_D}[- ](?P<month>{_MONTH})[- ,]+{_Y}",
    rf"(?:[a-z]+, )?(?P<month>{_MONTH})\.? {_D},? {_Y}",
]
_ORDERED = {"dmy": f"{_D}[-/]{_M}[-/]{_Y}", "mdy": f"{_M}[-/]{_D}[-/]{_Y}"}
COMPACT_DATE = r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:([0-2][0-9])([0-5][0-9])([0-5][0-9]))?$"
# The commonest spelling, which polars reads several times faster than the patterns do.
_PLAIN_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:.]{8,}Z?")
_LIKE_A_TIME = re.compile(
    rf"[0-9]{{9,19}}([.,][0-9]+)?$|[0-9][.,][0-9]+e\+?(09|1[0-9]|9)$|{COMPACT_DATE}|[0-9]{{1,2}}:[0-9]{{2}}|"
    + "|".join(re.sub(r"\?P<\w+>", "", date) for date in [*_DATES, _ORDERED["dmy"]])
)


def look_like_times(cells: list[str]) -> bool:
    return 2 * sum(bool(_LIKE_A_TIME.match(cell[:50].lower())) for cell in cells) > len(cells)


def date_style_of(cells: pl.Series, name: str) -> str | None:
    """How a column of times is written, where one value cannot show it.

    Returns "days" for a spreadsheet's day numbers. For dates such as 01/02/2024 it returns "dmy" or "mdy" if
    some date settles that, and otherwise "unclear". For anything else it returns None.
    """
    if "date" in name.lower() and _numbers(cells).is_between(25_000, 60_000).mean() == 1:
        return "days"
    first, second = (cells.str.extract(_DAY_AND_MONTH, group).cast(pl.Int8) for group in (1, 2))
    if first.is_null().all():
        return None
    day_first, month_first = (first > 12).any(), (second > 12).any()
    return "unclear" if day_first == month_first else "dmy" if day_first else "mdy"


def to_seconds(cells: pl.Series, style: str | None) -> Array:
    if cells.dtype == pl.String and len(cells) and _PLAIN_ISO.fullmatch(cells[0]):
        layout = f"%Y-%m-%d{cells[0][10]}%H:%M:%S%.f{'Z' if cells[0].endswith('Z') else ''}"
        parsed = cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        if not parsed.has_nulls():
            return parsed.to_physical().to_numpy() / 1e6
    numbers = _numbers(cells).to_numpy(writable=True)
    if style == "days":
        return np.where(np.abs(numbers) < 1e6, np.round((numbers - _SPREADSHEET_EPOCH) * 86400), np.nan)
    compact = ((numbers > 1.9e7) & (numbers < 2.1e7)) | ((numbers > 1.9e13) & (numbers < 2.1e13))
    worded = np.flatnonzero(np.isnan(numbers) | compact)
    numbers = epoch_seconds(numbers)
    if len(worded):
        written = cells.gather(worded).cast(pl.String).str.strip_suffix(".0")
        distinct = written.unique()
        dates = written.replace_strict(distinct, _dates(distinct, style), return_dtype=pl.Float64).to_numpy()
        numbers[worded] = np.where(np.isnan(dates), numbers[worded], dates)
    return numbers


def epoch_seconds(numbers: Array) -> Array:
    """As seconds. A number that would be after the year 5000 is of milli-, micro- or nanoseconds."""
    for _ in range(3):
        numbers = np.where(np.abs(numbers) > 1e11, numbers / 1000, numbers)
    return np.where(np.abs(numbers) > 1e11, np.nan, numbers)


def _numbers(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _dates(cells: pl.Series, order: str | None) -> Array:
    cells = cells.str.to_lowercase().str.replace(COMPACT_DATE, "$1-$2-$3 $4:$5:$6").str.strip_suffix(" ::")
    found = np.full(len(cells), np.nan)
    for date in [*_DATES, *([_ORDERED[order]] if order in _ORDERED else [])]:
        if len(unread := np.flatnonzero(np.isnan(found))):
            parts = cells.gather(unread).str.extract_groups(f"^{date}{_CLOCK}").struct.unnest()
            found[unread] = parts.select(_seconds_of_parts()).to_series().to_numpy()
    return found


def _seconds_of_parts() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    year = pl.col("year").cast(pl.Int32)
    year = pl.when(year < 69).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.col("month").str.slice(0, 3).replace({name: str(i) for i, name in enumerate(_MONTHS, 1)})
    date = pl.concat_str(year, month, "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    hour = (number("hour") % 12 + 12 * (pl.col("half") == "pm")).fill_null(number("hour"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = sign * (number("zone_hour") * 60 + number("zone_minute"))
    minutes = date.cast(pl.Int32).cast(pl.Float64) * 1440 + hour * 60 + number("minute") - zone
    return minutes * 60 + number("second")
