"""A column of values for documents or items, grouping rows by it (--by), and selecting them (--where)."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UnknownNameError, UsageError, listed, logger, quoted
from plsa_cli.runtime.arrays import Array, LazyArray

T = TypeVar("T")

# For each unit of --every, the numpy unit in which a bin's start is shown. A week is shown by its Monday.
_DATE_UNITS = {"day": "D", "week": "D", "month": "M", "year": "Y"}
_DAYS_IN_WEEK = 7
# Day 0, the first of January 1970, was a Thursday. Monday is weekday 0.
_WEEKDAY_OF_DAY_ZERO = 3
# 0.3 / 0.1 is a little under 3, and yet 0.3 belongs to the bin that starts there.
_BIN_TOLERANCE = 1e-9

_CONDITION = re.compile(r"\s*(?P<name>.+?)\s*(?P<relation>==|!=|<=|>=|=|<|>)\s*(?P<value>.*?)\s*", re.DOTALL)
# A year, a month, a day or a moment, such as 2024, 2024-03, 2024-03-31 or 2024-03-31 12:00.
_ISO_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9:]+)?)?)?")


class MetadataColumn(NamedTuple):
    """Row i has the value values[codes[i]]. The distinct `values` are sorted, with "" for missing last."""

    # "text", "number" or "date".
    kind: str
    codes: LazyArray
    values: Strings
    # Unless they are text, each of `values` as a number, or as seconds since 1970. NaN is missing.
    numbers: LazyArray | None = None

    def groups(self, every: str | None, name: str) -> tuple[Array, list[str]]:
        """Each row's group, and the groups' labels in order. The column's `name` is for messages.

        `every` is the text of --every: a unit of time such as "month", or the width of a bin of numbers.
        Without it each value is a group, and dates are grouped by day.
        """
        if every is None and self.kind != "date":
            return self.codes[:], self.values.tolist()
        if self.numbers is None:
            raise UsageError(f"--every needs dates or numbers, and {quoted(name)} holds text; leave it out")
        bin_of_value, labels = binned(self.numbers[:], self.kind, every or "day", name)
        return bin_of_value[self.codes[:]], labels


def binned(numbers: Array, kind: str, every: str, name: str) -> tuple[Array, list[str]]:
    """The bin of each of `numbers`, and the bins' labels in order. The column's `name` is for messages.

    If `kind` is "date", the numbers are seconds and `every` is a unit of time. Otherwise it is a width.
    A bin is labelled by its start. If any number is NaN, a last bin with the label "" holds those.
    """
    is_known = ~np.isnan(numbers)
    bins_of = _date_bins if kind == "date" else _number_bins
    known_bins, labels = bins_of(numbers[is_known], every.lower(), name)
    bins = np.full(len(numbers), len(labels))
    bins[is_known] = known_bins
    if not is_known.all():
        labels.append("")
    return bins, labels


def _date_bins(seconds: Array, unit: str, name: str) -> tuple[Array, list[str]]:
    if unit not in _DATE_UNITS:
        raise UsageError(f"{quoted(name)} holds dates, so --every must be one of {', '.join(_DATE_UNITS)}")
    days = np.floor(seconds / DAY).astype(np.int64)
    if unit == "week":
        days -= (days + _WEEKDAY_OF_DAY_ZERO) % _DAYS_IN_WEEK
    dates = days.astype("datetime64[D]").astype(f"datetime64[{_DATE_UNITS[unit]}]")
    starts, bins = np.unique(dates, return_inverse=True)
    return bins, np.datetime_as_string(starts).tolist()


def _number_bins(numbers: Array, typed_width: str, name: str) -> tuple[Array, list[str]]:
    width = _parsed_number(typed_width)
    if np.isnan(width) or width <= 0:
        raise UsageError(f"{quoted(name)} holds numbers, so --every must be a width above 0, such as 10")
    multiples, bins = np.unique(np.floor(numbers / width + _BIN_TOLERANCE), return_inverse=True)
    # Adding 0.0 turns -0.0 into 0.0, and twelve digits hide the error of the product.
    return bins, [f"{multiple * width + 0.0:.12g}" for multiple in multiples.tolist()]


def column_of(columns: Mapping[str, T], name: str, remedy: str) -> tuple[str, T]:
    """The column called `name` in any letter case, with its name as `columns` spells it.

    `remedy` is the advice to give if there are no columns at all.
    """
    if name in columns:
        return name, columns[name]
    for column_name in columns:
        if column_name.casefold() == name.casefold():
            return column_name, columns[column_name]
    if columns:
        remedy = f"choose among {listed(list(columns))}"
    raise UnknownNameError(f"there is no column {quoted(name)}; {remedy}")


def matching(columns: Mapping[str, MetadataColumn], conditions: Sequence[str], remedy: str) -> Array:
    """A mask of the rows that meet all `conditions`, such as "party=Whig" and "year>=1950".

    Of several conditions with = on one column, any will do. `remedy` is the advice if there are no columns.
    """
    row_masks = []
    # For each column, and each value that was typed after =, a mask of the column's values that equal it.
    alternatives: dict[str, dict[str, Array]] = {}
    for condition in conditions:
        typed_name, relation, typed = _parsed_condition(condition)
        name, column = column_of(columns, typed_name, remedy)
        if relation == "=":
            alternatives.setdefault(name, {})[typed] = _values_where(column, name, "=", typed)
        elif relation == "!=":
            row_masks.append(_values_other_than(column, name, typed)[column.codes[:]])
        else:
            row_masks.append(_values_where(column, name, relation, typed)[column.codes[:]])
    for name, equal_values in alternatives.items():
        column = columns[name]
        row_masks.append(_values_among(column, name, equal_values)[column.codes[:]])
    return np.logical_and.reduce(row_masks)


def _parsed_condition(condition: str) -> tuple[str, str, str]:
    """The column's name, the relation and the value."""
    match = _CONDITION.fullmatch(condition)
    if match is None:
        remedy = "write it as party=Whig or 'year>=1950', in quotes if it has < or >"
        raise UsageError(f"--where {quoted(condition)} is not a condition; {remedy}")
    return match["name"], match["relation"].replace("==", "="), match["value"]


def _values_among(column: MetadataColumn, name: str, equal_values: dict[str, Array]) -> Array:
    """The union of the masks in `equal_values`, which are of the column's values that equal each typed one.

    A typed value that never occurs gets a warning. If none of them occurs, that is an error.
    """
    absent = [typed for typed, is_equal in equal_values.items() if typed and not is_equal.any()]
    if len(absent) == len(equal_values):
        raise UnknownNameError(_never_occurs(column, name, absent[0]))
    for typed in absent:
        logger.warning(_never_occurs(column, name, typed))
    return np.logical_or.reduce(list(equal_values.values()))


def _values_other_than(column: MetadataColumn, name: str, typed: str) -> Array:
    """A mask of the column's values that differ from what was `typed`.

    A value that never occurs gets only a warning, since a nightly `status!=discontinued` may exclude nothing.
    """
    is_word_among_numbers = column.kind == "number" and typed and np.isnan(_parsed_number(typed))
    if is_word_among_numbers:
        is_equal = np.zeros(len(column.values), bool)
    else:
        is_equal = _values_where(column, name, "=", typed)
    if typed and not is_equal.any():
        logger.warning(_never_occurs(column, name, typed))
    return ~is_equal


def _never_occurs(column: MetadataColumn, name: str, typed: str) -> str:
    """The message for a value that the column lacks. It lists those that it has, the most similar first."""
    distinct = dict.fromkeys(column.values.close_to(typed) + column.values.tolist())
    values = [value for value in distinct if value]
    return f"{quoted(name)} is never {quoted(typed)}; it has {listed(values) or 'no value'}"


def _values_where(column: MetadataColumn, name: str, relation: str, typed: str) -> Array:
    """A mask of the column's distinct values, not of its rows, that are =, <, <=, > or >= what was `typed`.

    Typing nothing asks for the missing value. Text is compared in any letter case.
    """
    # The missing value sorts last, so only a column that is empty in every row has it first.
    is_empty_column = column.values.tolist(first=0, end=1) == [""]
    if is_empty_column and typed:
        logger.warning(f"{quoted(name)} is empty in every row")
        return np.zeros(len(column.values), bool)
    if column.numbers is None or not typed:
        if relation != "=":
            raise UsageError(
                f"{quoted(name)} can be compared only by = or !=, unless with a date or a number"
            )
        return np.array([value.casefold() == typed.casefold() for value in column.values.tolist()])

    interval = _date_interval(typed) if column.kind == "date" else _number_interval(typed)
    if interval is None:
        example = "a date such as 2024-03-31, 2024-03 or 2024" if column.kind == "date" else "a number"
        raise UsageError(f"{quoted(name)} cannot be compared with {quoted(typed)}; give {example}")
    # What was typed stands for all from `start` up to `end`, so `<=2024` includes the whole of that year.
    start, end = interval
    numbers = column.numbers[:]
    masks = {"<": numbers < start, "<=": numbers < end, ">": numbers >= end, ">=": numbers >= start}
    masks["="] = masks[">="] & masks["<="]
    return masks[relation]


def _date_interval(typed: str) -> tuple[float, float] | None:
    """The start of a year, a month, a day or a moment, and that of the next, in seconds. None if invalid."""
    if not _ISO_DATE.fullmatch(typed):
        return None
    try:
        start = np.datetime64(typed)
    except ValueError:
        return None
    # numpy gives `start` the finest unit that was typed, so adding 1 adds a year to 2024.
    return _seconds_of(start), _seconds_of(start + 1)


def _seconds_of(moment: np.datetime64) -> float:
    return float(moment.astype("datetime64[s]").astype(np.int64))


def _number_interval(typed: str) -> tuple[float, float] | None:
    """A number and the next float above it. None if `typed` is no number."""
    number = _parsed_number(typed)
    if np.isnan(number):
        return None
    return number, np.nextafter(number, np.inf)


def _parsed_number(typed: str) -> float:
    """A finite number, with a decimal point or a decimal comma. Anything else is NaN."""
    try:
        number = float(typed.replace(",", "."))
    except ValueError:
        return np.nan
    return number if np.isfinite(number) else np.nan
