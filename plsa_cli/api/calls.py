"""Public calls that take keywords, made from functions that take one object of options.

    @query(SearchOptions)
    def search(self, options: SearchOptions) -> Iterator[Columns]: ...

is called as `model.search("apples", top=5)`. Its arguments are checked and become `options`, and the blocks
of columns that it yields are returned as one list of rows. `model.stream("search", ...)` gives the blocks.

A block of columns is a dict with a list for each field. An options class, or `group`, declares the options of
one call as its `fields`, and its constructor checks them.
"""

import inspect
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator
from functools import cache, wraps
from itertools import chain
from typing import Any, Concatenate, ParamSpec, TypeVar

from plsa_cli.io.rows import Columns
from plsa_cli.options.declaration import Options
from plsa_cli.runtime.libraries import one_blas_thread

# A named tuple, with the fields of the command's --json rows.
Row = Any
# An options class is typed as a callable with these parameters, so that an editor completes its keywords.
Keywords = ParamSpec("Keywords")
Group = TypeVar("Group", bound=Options)
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def function_with(
    group: Callable[Keywords, Group],
) -> Callable[[Callable[[Group], Result]], Callable[Keywords, Result]]:
    """Make `function(options)` take the options of the class `group` as its arguments."""

    def decorate(function: Callable[[Group], Result]) -> Callable[Keywords, Result]:
        @wraps(function)
        def call(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(_after_warnings(group(*arguments, **keywords)))

        _show_options(call, group)
        return call

    return decorate


def method_with(
    group: Callable[Keywords, Group],
) -> Callable[[Callable[[Owner, Group], Result]], Callable[Concatenate[Owner, Keywords], Result]]:
    """Make `method(self, options)` take the options of the class `group` as its arguments."""

    def decorate(method: Callable[[Owner, Group], Result]) -> Callable[Concatenate[Owner, Keywords], Result]:
        @wraps(method)
        def call(self: Owner, /, *arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return method(self, _after_warnings(group(*arguments, **keywords)))

        _show_options(call, group, is_method=True)
        return call

    return decorate


# For each query by its name, a method that takes the query's arguments and yields blocks of columns.
STREAMS: dict[str, Callable[..., Iterator[Columns]]] = {}


def query(
    group: Callable[Keywords, Group],
) -> Callable[
    [Callable[[Owner, Group], Iterator[Columns]]], Callable[Concatenate[Owner, Keywords], list[Row]]
]:
    """As `method_with`, for a method that yields blocks of columns. The call returns them as rows.

    The method is also entered in STREAMS.
    """

    def decorate(
        method: Callable[[Owner, Group], Iterator[Columns]],
    ) -> Callable[Concatenate[Owner, Keywords], list[Row]]:
        @wraps(method)
        def list_rows(self: Owner, options: Group) -> list[Row]:
            with one_blas_thread():
                return as_rows(method(self, options))

        STREAMS[method.__name__] = method_with(group)(method)
        return method_with(group)(list_rows)

    return decorate


def as_rows(blocks: Iterable[Columns]) -> list[Row]:
    rows_by_block = (map(_row_type(tuple(columns)), *columns.values()) for columns in blocks)
    return list(chain.from_iterable(rows_by_block))


def _after_warnings(options: Group) -> Group:
    """`options`, after a warning of any that has no effect without another."""
    options.warn_of_unmet_needs()
    return options


def _show_options(call: Any, group: Any, *, is_method: bool = False) -> None:
    """Give `call` the signature that `help` and a notebook show: the options of `group`, with defaults."""
    by_position = group.positional()
    by_keyword = [field for field in group.fields.values() if field not in by_position]
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)] if is_method else []
    for field in by_position + by_keyword:
        kind = (
            inspect.Parameter.KEYWORD_ONLY
            if field.declaration.kw_only
            else inspect.Parameter.POSITIONAL_OR_KEYWORD
        )
        parameters.append(inspect.Parameter(field.name, kind, default=field.default))
    call.__signature__ = inspect.Signature(parameters)


@cache
def _row_type(fields: tuple[str, ...]) -> Any:
    """The fields depend on the options, so each set of them gets a type, whose rows can be pickled."""
    methods = {"__slots__": (), "__reduce__": lambda row: (_unpickled, (fields, tuple(row)))}
    return type("Row", (namedtuple("Row", fields, rename=True),), methods)


def _unpickled(fields: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return _row_type(fields)._make(values)
