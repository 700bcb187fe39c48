"""A column of values for documents or items, and selecting and grouping by it."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UnknownNameError, UsageError, listed, logger, quoted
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
    # For each column: the mask of its values that each = allows, by what was typed.
    alternatives: dict[str, dict[str, Array]] = {}
    masks = []
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            remedy = "write it as party=Whig or 'year>=1950', in quotes if it has < or >"
            raise UsageError(f"--where {quoted(condition)} is not a condition; {remedy}")
        name, column = column_of(columns, parts[1], remedy)
        relation = parts[2].replace("==", "=")
        typed = parts[3]
        if relation == "=":
            alternatives.setdefault(name, {})[typed] = _values_where(column, name, "=", typed)
        elif relation == "!=":
            masks.append(_values_other_than(column, name, typed)[column.codes[:]])
        else:
            masks.append(_values_where(column, name, relation, typed)[column.codes[:]])
    for name, allowed in alternatives.items():
        masks.append(_any_of(columns[name], name, allowed)[columns[name].codes[:]])
    return np.logical_and.reduce(masks)


def _any_of(column: Column, name: str, allowed: dict[str, Array]) -> Array:
    """A mask of the values that any = allows. It is an error only if none of those occurs."""
    absent = [typed for typed, is_equal in allowed.items() if typed and not is_equal.any()]
    if len(absent) == len(allowed):
        raise UnknownNameError(_never(column, name, absent[0]))
    for typed in absent:
        logger.warning(_never(column, name, typed))
    return np.logical_or.reduce(list(allowed.values()))


def _values_other_than(column: Column, name: str, typed: str) -> Array:
    """A value that does not occur is no error: on a good day, nothing is discontinued."""
    is_word_among_numbers = column.kind == "number" and typed and np.isnan(_number(typed))
    if is_word_among_numbers:
        is_equal = np.zeros(len(column.values), bool)
    else:
        is_equal = _values_where(column, name, "=", typed)
    if typed and not is_equal.any():
        logger.warning(_never(column, name, typed))
    return ~is_equal


def _never(column: Column, name: str, typed: str) -> str:
    values = dict.fromkeys(column.values.close_to(typed) + column.values.tolist())
    return (
        f"{quoted(name)} is never {quoted(typed)}; it has {listed(list(filter(None, values))) or 'no value'}"
    )


def _values_where(column: Column, name: str, relation: str, typed: str) -> Array:
    """A mask of the column's values that are =, <, <=, > or >= what was `typed`."""
    if column.values.tolist(0, 1) == [""] and typed:
        # Only an empty column has the missing value first. It is neither of text nor of numbers.
        logger.warning(f"{quoted(name)} is empty in every row")
        return np.zeros(len(column.values), bool)
    if column.numbers is None or not typed:
        if relation != "=":
            raise UsageError(
                f"{quoted(name)} can be compared only by = or !=, unless with a date or a number"
            )
        return np.array([value.casefold() == typed.casefold() for value in column.values.tolist()])
    if column.kind == "date":
        first, end = _period(typed)
    else:
        first = _number(typed)
        end = np.nextafter(first, np.inf)
    if np.isnan(first):
        example = "a date such as 2024-03-31, 2024-03 or 2024" if column.kind == "date" else "a number"
        raise UsageError(f"{quoted(name)} cannot be compared with {quoted(typed)}; give {example}")
    numbers = column.numbers[:]
    masks = {"<": numbers < first, "<=": numbers < end, ">": numbers >= end, ">=": numbers >= first}
    masks["="] = masks[">="] & masks["<="]
    return masks[relation]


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
