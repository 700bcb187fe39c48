"""A query is written once. It serves as a method that returns rows, and as a stream that a command prints."""

import inspect
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator
from functools import cache, wraps
from itertools import chain
from typing import Any, ParamSpec

from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.options import FILE_OPTIONS, WORKSPACE_OPTIONS, checked, flag, subset, warn_unused
from plsa_cli.runtime.libraries import one_blas_thread

_LAYOUT = tuple(name for name in FILE_OPTIONS if name != "encoding")
# For each query, the options that have an effect only beside one of some others.
_NEEDS: dict[str, dict[tuple[str, ...], tuple[str, ...]]] = {
    "topics": {("every",): ("by",)},
    "similar": {("recall",): ("all",)},
    "search": {("encoding",): ("queries",)},
    "cluster": {("seed",): ("clusters",), ("top",): ("summary", "explain")},
    "recommend": {
        ("fallback",): ("users",),
        ("encoding",): ("history", "exclude", "only", "exclude_pairs", "item_labels", "where", "new_items"),
        _LAYOUT: ("history",),
    },
    "evaluate": {
        ("top", "include_seen"): ("test",),
        ("encoding",): ("held_out", "test", "queries"),
        _LAYOUT: ("held_out", "test"),
    },
}
P = ParamSpec("P")
# A named tuple, with the fields of the command's --json rows.
Row = Any


def query(method: Callable[P, Iterator[Columns]]) -> Callable[P, list[Row]]:
    """Make a method that yields blocks of columns return a list of rows."""

    @wraps(method)
    def listing(*arguments: Any, **options: Any) -> list[Row]:
        with one_blas_thread():
            return as_rows(arguments[0].stream(method.__name__, *arguments[1:], **options))

    return listing


def as_rows(results: Iterable[Columns]) -> list[Row]:
    blocks = (map(_row_type(tuple(columns)), *columns.values()) for columns in results)
    return list(chain.from_iterable(blocks))


def checked_call(method: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call to `method`, after its first, by name and each as its proper type.

    A method's `**options` are those of FILE_OPTIONS. Every method also takes WORKSPACE_OPTIONS.
    """
    code = method.__code__
    names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
    if len(arguments) >= code.co_argcount or options.keys() & names[: len(arguments)]:
        raise UsageError(f"{method.__name__} got too many arguments by position; give the options by name")
    more = FILE_OPTIONS if code.co_flags & inspect.CO_VARKEYWORDS else ()
    return checked(dict(zip(names, arguments, strict=False)) | options, (*names, *more, *WORKSPACE_OPTIONS))


def warn_of_idle_options(query_name: str, options: dict[str, Any]) -> None:
    given = {name: value for name, value in options.items() if value is not False}
    for names, needed in _NEEDS.get(query_name, {}).items():
        if not subset(given, needed):
            flags = ("a USER" if name == "users" else flag(name) for name in needed)
            warn_unused(subset(given, names), f"without {' or '.join(flags)}")


@cache
def _row_type(fields: tuple[str, ...]) -> Any:
    """The fields depend on the options, so each set of them gets a type, whose rows can be pickled."""
    methods = {"__slots__": (), "__reduce__": lambda row: (_unpickled, (fields, tuple(row)))}
    return type("Row", (namedtuple("Row", fields, rename=True),), methods)


def _unpickled(fields: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return _row_type(fields)._make(values)
