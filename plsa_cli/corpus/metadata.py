"""A column of values for documents or items, and selecting and grouping by it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from plsa_cli.corpus.events import DAY
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UnknownNameError, UsageError, listed, quoted
from plsa_cli.runtime.arrays import Array, LazyArray

T = TypeVar("T")
DATE_UNITS = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ISO_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9:]+)?)?)?")


class Column(NamedTuple):
    """Row i has values[codes[i]]. They are in order, and a missing one, which is "", comes last."""

    # "text", "number" or "date".
    kind: str
    codes: LazyArray
    values: Strings
    # Unless they are text, each value as a number, or as seconds since 1970. NaN is missing.
    numbers: LazyArray | None = None

    def groups(self, every: str | None, name: str) -> tuple[Array, list[str]]:
        """Each row's group, and the groups' names in order. `every` is a unit of time, or a width."""
        if every is None and self.kind != "date":
            return self.codes[:], self.values.tolist()
        if self.numbers is None:
            raise UsageError(f"--every needs dates or numbers, and {quoted(name)} holds text; leave it out")
        codes, labels = binned(self.numbers[:], self.kind, every or "day", name)
        return codes[self.codes[:]], labels


def binned(numbers: Array, kind: str, every: str, name: str) -> tuple[Array, list[str]]:
    """The bin of each number or time, and each bin's start. A week starts on Monday."""
    known, every = ~np.isnan(numbers), every.lower()
    if kind == "date":
        if every not in DATE_UNITS:
            raise UsageError(f"{quoted(name)} holds dates, so --every must be one of {', '.join(DATE_UNITS)}")
        days = np.floor(numbers[known] / DAY).astype(np.int64)
        days -= (days + 3) % 7 if every == "week" else 0
        starts, codes = np.unique(
            days.astype("M8[D]").astype(f"M8[{DATE_UNITS[every]}]"), return_inverse=True
        )
        labels = np.datetime_as_string(starts).tolist()
    else:
        if not (width := _number(every)) > 0:
            raise UsageError(f"{quoted(name)} holds numbers, so --every must be a width above 0, such as 10")
        starts, codes = np.unique(np.floor(numbers[known] / width + 1e-9), return_inverse=True)
        labels = [f"{start * width + 0.0:.12g}" for start in starts.tolist()]
    groups = np.full(len(numbers), len(labels))
    groups[known] = codes
    return groups, labels + [""] * (not known.all())


def column_of(columns: Mapping[str, T], name: str, remedy: str) -> tuple[str, T]:
    """A column's own name and the column, in any letter case. `remedy` is for when there are none at all."""
    for own in (name, *columns):
        if own in columns and own.casefold() == name.casefold():
            return own, columns[own]
    raise UnknownNameError(
        f"there is no column {quoted(name)}; {f'choose among {listed([*columns])}' if columns else remedy}"
    )


def matching(columns: Mapping[str, Column], conditions: Sequence[str], remedy: str) -> Array:
    """A mask of the rows that meet all `conditions`. Of several with = on one column, any will do."""
    masks: dict[tuple[str, int], Array] = {}
    for i, condition in enumerate(conditions, 1):
        if not (found := _CONDITION.fullmatch(condition)):
            remedy = "write it as party=Whig or 'year>=1950', in quotes if it has < or >"
            raise UsageError(f"--where {quoted(condition)} is not a condition; {remedy}")
        (name, column), relation = column_of(columns, found[1], remedy), found[2].replace("==", "=")
        key = name, 0 if relation == "=" else i
        masks[key] = masks.get(key, False) | _values_where(column, name, relation, found[3])[column.codes[:]]
    return np.logical_and.reduce(list(masks.values()))


def _values_where(column: Column, name: str, relation: str, typed: str) -> Array:
    if column.numbers is None or not typed:
        if relation not in ("=", "!="):
            raise UsageError(
                f"{quoted(name)} can be compared only by = or !=, unless with a date or a number"
            )
        values = column.values.tolist()
        equal = np.array([value.casefold() == typed.casefold() for value in values])
    else:
        numbers = column.numbers[:]
        first, end = (
            _period(typed) if column.kind == "date" else (x := _number(typed), np.nextafter(x, np.inf))
        )
        if np.isnan(first):
            example = "a date such as 2024-03-31, 2024-03 or 2024" if column.kind == "date" else "a number"
            raise UsageError(f"{quoted(name)} cannot be compared with {quoted(typed)}; give {example}")
        ranges = {"<": numbers < first, "<=": numbers < end, ">": numbers >= end, ">=": numbers >= first}
        if relation in ranges:
            return ranges[relation]
        equal = ranges[">="] & ranges["<="]
    if typed and not equal.any():
        known = column.values.tolist()
        close = [value for value in dict.fromkeys(column.values.close_to(typed) + known) if value]
        raise UnknownNameError(f"{quoted(name)} is never {quoted(typed)}; it has {listed(close)}")
    return equal if relation == "=" else ~equal


def _period(typed: str) -> tuple[float, float]:
    """The start and the end, in seconds, of a year, a month, a day or a moment."""
    try:
        moment = np.datetime64(typed if _ISO_DATE.fullmatch(typed) else "")
    except ValueError:
        return np.nan, np.nan
    if np.isnat(moment):
        return np.nan, np.nan
    first, end = (float(time.astype("M8[s]").astype(np.int64)) for time in (moment, moment + 1))
    return first, end


def _number(typed: str) -> float:
    try:
        return number if np.isfinite(number := float(typed.replace(",", "."))) else np.nan
    except ValueError:
        return np.nan
