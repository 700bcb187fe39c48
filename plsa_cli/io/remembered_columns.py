"""A column that an option chose for training is the same column in later files: it is known by its name.

A model stores the name, even if the option gave a number, and the header that the name stood in. So a later
file with a header is read by the names, and one that has lost its header by their places.
"""

from typing import Any

from plsa_cli.io.names import is_known, rank_of, simplified
from plsa_cli.io.source import ReadContext
from plsa_cli.io.table import Table
from plsa_cli.options import LOG_COLUMNS, TEXT_COLUMNS, ReadOptions, subset

_OPTIONS = *TEXT_COLUMNS, *LOG_COLUMNS


def with_column_names(reading: ReadOptions, table: Table) -> ReadOptions:
    """`reading` as a model stores it, given the first `table` that it was used on."""
    chosen = _chosen_columns(reading)
    if not chosen or table.header is None:
        return reading
    named = {
        option: [name_for_number(name, table.names) for name in names] for option, names in chosen.items()
    }
    return _with_columns(reading, named)._replace(header=table.names)


def name_for_number(given: str, header: list[str]) -> str:
    """The name of the column whose number is `given`, if it has one of its own, and otherwise `given`."""
    simple_names = list(map(simplified, header))
    if simplified(given) in simple_names or not _is_number_within(given, len(header)):
        return given
    name = header[int(given) - 1]
    is_usable = name and name.lower() != "none" and simple_names.count(simplified(name)) == 1
    return name if is_usable else given


def with_remembered_columns(context: ReadContext, table: Table) -> ReadContext:
    """`context`, with numbers for the model's columns where `table` cannot be read by their names."""
    if context.options.header and table.header is None:
        # A warm start has inherited the names as its own options.
        numbered = _as_numbers(context.options, table)
        return context._replace(options=_with_columns(context.options, numbered))
    trained = context.defaults
    remembered = {
        option: names
        for option, names in _as_numbers(trained, table).items()
        if getattr(context.options, option) is None
    }
    if table.header is None:
        fits = not context.options.any_of(_OPTIONS) and _are_numbers_within(remembered, table.width)
        return context._replace(options=_with_columns(context.options, remembered)) if fits else context
    numbers = {option: names for option, names in remembered.items() if any(map(str.isdigit, names))}
    if not _numbers_hold(numbers, trained, table):
        return context
    return context._replace(options=_with_columns(context.options, numbers))


def _as_numbers(reading: ReadOptions, table: Table) -> dict[str, list[str]]:
    """The chosen columns: by their numbers if `table` has no header and is as wide as the one in training."""
    chosen = _chosen_columns(reading)
    if table.header is not None or reading.header is None or len(reading.header) != table.width:
        return chosen
    numbers = {simplified(name): str(number) for number, name in reversed(list(enumerate(reading.header, 1)))}
    return {
        option: [numbers.get(simplified(name), name) for name in names] for option, names in chosen.items()
    }


def _numbers_hold(numbers: dict[str, list[str]], trained: ReadOptions, table: Table) -> bool:
    """Whether the columns that a model knows only by `numbers` have those in a `table` with a header."""
    if trained.header is not None:
        return trained.header == table.names
    if not _are_numbers_within(numbers, table.width):
        return False
    # Training saw no header, or was by release 2.0.0. A name that suits only other roles shows a new layout.
    names_by_role = [
        (option.removesuffix("_column"), table.names[int(number) - 1])
        for option, of_option in numbers.items()
        for number in of_option
    ]
    return not any(is_known(name) and rank_of(name, role) is None for role, name in names_by_role)


def _are_numbers_within(chosen: dict[str, list[str]], width: int) -> bool:
    names = (name for of_option in chosen.values() for name in of_option)
    return all(name.lower() == "none" or _is_number_within(name, width) for name in names)


def _is_number_within(given: str, width: int) -> bool:
    return given.isascii() and given.isdigit() and 1 <= int(given[:9]) <= width


def _chosen_columns(reading: ReadOptions) -> dict[str, list[str]]:
    """The columns that each option names. Only --text-column may have several."""
    chosen = subset(reading.given(), _OPTIONS)
    return {option: [names] if isinstance(names, str) else names for option, names in chosen.items()}


def _with_columns(reading: ReadOptions, chosen: dict[str, list[str]]) -> ReadOptions:
    values: dict[str, Any] = {option: names if names[1:] else names[0] for option, names in chosen.items()}
    return reading._replace(**values)
