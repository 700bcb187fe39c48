"""Where the records are in a JSON value: an array, an API's page, or a layout that pandas writes."""

from collections.abc import Iterator
from typing import Any

from plsa_cli.io.names import is_known, rank_of, simplified
from plsa_cli.io.table import LIST_SEPARATOR

# An object, or a row of a table that has no header.
Record = dict[str, Any] | list[Any]
_DEPTH = 3
# The keys under which a page of an API, or an order, holds its records.
_PAGE_KEYS = "data results result items lineitems products records rows hits value values documents docs"
_PAGE_KEYS += " entries edges nodes statuses"


def records_of(value: Any, *, is_alone: bool) -> list[Record]:
    """`is_alone` says that `value` is all of its file, and not one line of many."""
    if isinstance(value, list):
        if not is_alone and not any(isinstance(element, dict | list) for element in value):
            return [value]
        return [element if isinstance(element, dict | list) else {"text": element} for element in value]
    if not isinstance(value, dict):
        return [{"text": value}]
    if isinstance(value.get("columns"), list) and _all_are(list, value.get("data")):
        records = [dict(zip(map(as_text, value["columns"]), row, strict=False)) for row in value["data"]]
        return _indexed(records, value.get("index") or [])
    if (is_alone or is_page(value)) and (listed := _listed(value, is_alone)):
        shared = {
            key: inner for key, inner in value.items() if rank_of(key, "user", "time", "event") is not None
        }
        return [shared | record for record in listed]
    return _by_keys(value) if is_alone and value else [value]


def is_page(value: dict[str, Any]) -> bool:
    """Whether a line of JSON Lines holds records, and is not one itself."""
    return _listed(value, is_alone=False) is not None


def flattened(record: dict[str, Any], wanted: set[str], depth: int = _DEPTH) -> dict[str, Any]:
    """An object in `record` gives columns such as `user.id`. It is a column itself only if it is text."""
    if dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        if (
            not isinstance(value, dict)
            or simplified(key) in wanted
            or rank_of(key, "text", "title") is not None
        ):
            flat[key] = value
        if isinstance(value, dict) and depth:
            flat |= {f"{key}.{name}": inner for name, inner in flattened(value, wanted, depth - 1).items()}
    return flat


def as_text(value: Any) -> str:
    """A list or an object is its strings, in order."""
    if type(value) is str and value.isascii():
        return value
    parts, pending = [], [value]
    while pending:
        match pending.pop():
            case str(text):
                parts.append(text)
            case bool(truth):
                parts.append(str(truth).lower())
            case list(values):
                pending += values[::-1]
            case dict(members):
                pending += list(members.values())[::-1]
    return LIST_SEPARATOR.join(parts).encode(errors="replace").decode()


def _listed(value: dict[str, Any], is_alone: bool) -> list[dict[str, Any]] | None:
    """The longest list of objects in `value`, unless that has a text or an item of its own."""
    if any(type(inner) is str and rank_of(key, "text", "item") in (0, 1) for key, inner in value.items()):
        return None
    usual = max(_lists_of_objects(value, _PAGE_KEYS.split(), _DEPTH), key=len, default=None)
    return usual or max(_lists_of_objects(value, None, _DEPTH) if is_alone else (), key=len, default=None)


def _lists_of_objects(value: dict[str, Any], keys: list[str] | None, depth: int) -> Iterator[list[Any]]:
    for key, inner in value.items():
        if _all_are(dict, inner) and (keys is None or simplified(key) in keys):
            yield inner
        elif isinstance(inner, dict) and depth and not key.isdigit():
            yield from _lists_of_objects(inner, keys, depth - 1)


def _by_keys(value: dict[str, Any]) -> list[Record]:
    """An object whose keys name columns or rows, or else one record."""
    keys, inner = list(value), list(value.values())
    names_columns = any(map(is_known, keys))
    if _all_are(dict, inner):
        others = list({key: None for one in inner for key in one})
        # A table has fewer columns than rows, unless the names say otherwise.
        signs = [
            (any(map(is_known, n)) and len(n) < 100, not all(map(str.isdigit, n)), -len(n))
            for n in (keys, others)
        ]
        if signs[0] > signs[1]:
            return _indexed([{key: value[key].get(row) for key in keys} for row in others], others)
        return _indexed(inner, keys)
    if _all_are(list, inner):
        if len(set(map(len, inner))) == 1 and (names_columns or len(keys) < len(inner[0])):
            return [dict(zip(keys, row, strict=True)) for row in zip(*inner, strict=True)]
        if not names_columns:
            return [{"key": key, "values": values} for key, values in value.items()]
    if _all_are(str, inner) and not names_columns and len(keys) > 1:
        return _indexed([{"text": text} for text in inner], keys)
    return [value]


def _indexed(records: list[dict[str, Any]], index: list[Any]) -> list[Record]:
    """The records with their `index` as a column, unless it only numbers them."""
    names = list(map(as_text, index))
    if len(names) != len(records) or names == list(map(str, range(len(names)))):
        return list(records)
    return [{"key": name} | record for name, record in zip(names, records, strict=True)]


def _all_are(kind: type, values: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
