"""A column that an option chose for training is the same column in later files: it is known by its name.

A model stores the name, even if the option gave a number, and the header that the name stood in. So a later
file with a header is read by the names, and one that has lost its header by their places.
"""

from plsa_cli.corpus.reading import Reading
from plsa_cli.io.layout import Layout
from plsa_cli.io.names import FIRST_GENERIC, is_known, likeliest, rank_of, simplified
from plsa_cli.io.source import ReadContext
from plsa_cli.io.table import Table
from plsa_cli.options.reading import LOG_COLUMNS, TEXT_COLUMNS, ReadOptions

_OPTIONS = *TEXT_COLUMNS, *LOG_COLUMNS
# For each option, such as "text_column", the names or numbers that it gives.
ColumnsByOption = dict[str, list[str]]


def with_column_names(reading: Reading, layout: Layout) -> Reading:
    """`reading` as a model stores it, given the `layout` of the first table that it was used on."""
    chosen = _chosen_columns(reading.options)
    if not chosen:
        return reading
    header = layout.table.names
    if layout.table.header is None:
        return reading._replace(layout=reading.layout._replace(header=reading.layout.header or []))
    for option, columns in chosen.items():
        role = option.removesuffix("_column")
        if len(columns) == 1 and columns[0].isdigit() and role in layout.roles:
            # The header may have overruled an inherited number.
            columns = [str(layout.roles[role] + 1)] if columns[0] not in header else columns
        chosen[option] = [name_for_number(column, header) for column in columns]
    options = _with_columns(reading.options, chosen)
    return reading._replace(options=options, layout=reading.layout._replace(header=header))


def options_by_names(stored: Reading, today: Reading) -> ReadOptions:
    """The `stored` options, with the names in `today`'s header for columns that they know only by number."""
    header = today.layout.header or []
    named = {
        option: [name_for_number(column, header) for column in columns]
        for option, columns in _chosen_columns(stored.options).items()
    }
    return _with_columns(stored.options, named)


def name_for_number(given: str, header: list[str]) -> str:
    """The name of the column whose number is `given`, if it has one of its own, and otherwise `given`."""
    simple_names = list(map(simplified, header))
    if simplified(given) in simple_names or not _is_number_within(given, len(header)):
        return given
    name = header[int(given) - 1]
    is_usable = name and name.lower() != "none" and simple_names.count(simplified(name)) == 1
    return name if is_usable else given


def with_remembered_columns(context: ReadContext, table: Table) -> ReadContext:
    """`context`, with options that give the model's columns by number where `table` lacks their names."""
    if table.header is not None and context.inherited_header == []:
        # A warm start has inherited the numbers of a corpus that had no header. This table's says more.
        overruled = {option: None for option in _OPTIONS if _is_named_in(option, table)}
        return context._replace(options=context.options.replace(**overruled))
    if table.header is not None:
        numbers = _numbers_for_header(context, table)
    elif context.inherited_header:
        # A warm start has inherited the names as its own options.
        numbers = _names_as_numbers(context.options, context.inherited_header, table)
    else:
        numbers = _numbers_for_no_header(context, table)
    return context._replace(options=_with_columns(context.options, numbers))


def _numbers_for_no_header(context: ReadContext, table: Table) -> ColumnsByOption:
    """The numbers that the model's columns had, unless one does not fit or columns are now given anew."""
    numbers = _names_as_numbers(context.defaults, context.trained.layout.header, table)
    fits = not context.options.any_of(_OPTIONS) and _are_numbers_within(numbers, table.width)
    return numbers if fits else {}


def _numbers_for_header(context: ReadContext, table: Table) -> ColumnsByOption:
    """The columns that the model knows only by number, if `table` seems to be laid out as its corpus was."""
    trained_header = context.trained.layout.header
    numbers = {
        option: columns
        for option, columns in _chosen_columns(context.defaults).items()
        if getattr(context.options, option) is None and any(map(str.isdigit, columns))
    }
    if trained_header == []:
        numbers = {option: columns for option, columns in numbers.items() if not _is_named_in(option, table)}
    elif trained_header is not None:
        # Those columns had no name of their own.
        return numbers if trained_header == table.names else {}
    # Training saw no header, or was by release 2.0.0, which stored none.
    fits = _are_numbers_within(numbers, table.width) and not _point_at_other_roles(numbers, table)
    return numbers if fits else {}


def _names_as_numbers(options: ReadOptions, header: list[str] | None, table: Table) -> ColumnsByOption:
    """The chosen columns, with numbers for names if `table` is as wide as their stored `header`."""
    chosen = _chosen_columns(options)
    if header is None or len(header) != table.width:
        return chosen
    number_of: dict[str, str] = {}
    for number, name in enumerate(header, 1):
        number_of.setdefault(simplified(name), str(number))
    return {
        option: [number_of.get(simplified(name), name) for name in names] for option, names in chosen.items()
    }


def _is_named_in(option: str, table: Table) -> bool:
    """Whether the header of `table` plainly names a column for the role of `option`."""
    role = option.removesuffix("_column")
    rank, columns = likeliest(role, table.names, set())
    return bool(columns) and rank < FIRST_GENERIC.get(role, rank + 1)


def _point_at_other_roles(numbers: ColumnsByOption, table: Table) -> bool:
    """Whether a numbered column has a name that suits only other roles, as "weight" does for the item."""
    for option, columns in numbers.items():
        role = option.removesuffix("_column")
        names = [table.names[int(number) - 1] for number in columns]
        if any(is_known(name) and rank_of(name, role) is None for name in names):
            return True
    return False


def _are_numbers_within(chosen: ColumnsByOption, width: int) -> bool:
    names = (name for of_option in chosen.values() for name in of_option)
    return all(name.lower() == "none" or _is_number_within(name, width) for name in names)


def _is_number_within(given: str, width: int) -> bool:
    return given.isascii() and given.isdigit() and 1 <= int(given[:9]) <= width


def _chosen_columns(options: ReadOptions) -> ColumnsByOption:
    """The columns that each option names. Only --text-column may have several."""
    return {
        option: [names] if isinstance(names, str) else names
        for option, names in options.given().items()
        if option in _OPTIONS
    }


def _with_columns(options: ReadOptions, chosen: ColumnsByOption) -> ReadOptions:
    values = {option: names if len(names) > 1 else names[0] for option, names in chosen.items()}
    return options.replace(**values)
