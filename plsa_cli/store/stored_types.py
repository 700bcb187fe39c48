"""The kinds of value that a stored tree is made of, each with the way to write it and to read it back.

A tree is JSON. Its arrays are kept apart from it, and it refers to each by a name. For example,

    record(Strings, utf8=array("uint8"), offsets=array("int64"))

writes a `Strings` as {"utf8": name, "offsets": name}, and reads that as `Strings(utf8=..., offsets=...)`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import LazyArray

# Stores an array, given its path in the tree (the keys that lead to it, joined by dots), and
# returns the name that the tree is to hold for it.
PutArray = Callable[[str, LazyArray], str]
Arrays = Mapping[str, LazyArray]


class Type(NamedTuple):
    """How one kind of value is turned into JSON, and back."""

    # `write(value, path, put_array)` returns the JSON for the value at this path of the tree.
    write: Callable[[Any, str, PutArray], Any]
    # `read(json, arrays)` is its inverse. It raises KeyError, TypeError or ValueError for what does not fit.
    read: Callable[[Any, Arrays], Any]
    # A record leaves out the key of an optional value that is None.
    is_optional: bool = False
    # The attribute that a record fills from it, if that is not named as its key is.
    attribute: str | None = None

    def into(self, attribute: str) -> "Type":
        """This type, for a key of a record whose value goes into an `attribute` of another name."""
        return self._replace(attribute=attribute)


def scalar(*python_types: type) -> Type:
    """A value that JSON holds as it is. It must have one of these types exactly, so True is no int."""

    def checked(value: Any, *_: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if type(value) not in python_types:
            raise TypeError(f"{value!r} is not a {python_types[0].__name__}")
        return value

    return Type(write=checked, read=checked)


def array(dtype: str, n_axes: int = 1) -> Type:
    def checked(values: LazyArray) -> LazyArray:
        if values.dtype != dtype or len(values.shape) != n_axes:
            raise TypeError(f"an array of {values.dtype} and shape {values.shape} is not one of {dtype}")
        return values

    return Type(
        write=lambda values, path, put_array: put_array(path, checked(values)),
        read=lambda name, arrays: checked(arrays[name]),
    )


def optional(inner: Type) -> Type:
    return inner._replace(is_optional=True)


def list_of(inner: Type) -> Type:
    def write(values: list[Any], path: str, put_array: PutArray) -> list[Any]:
        return [inner.write(value, f"{path}.{i}", put_array) for i, value in enumerate(values)]

    def read(stored: list[Any], arrays: Arrays) -> list[Any]:
        return [inner.read(value, arrays) for value in stored]

    return Type(write, read)


def one_or_list_of(inner: Type) -> Type:
    def type_of(value: Any) -> Type:
        return list_of(inner) if isinstance(value, list) else inner

    return Type(
        write=lambda value, path, put_array: type_of(value).write(value, path, put_array),
        read=lambda stored, arrays: type_of(stored).read(stored, arrays),
    )


def map_of(inner: Type, key_type: type = str) -> Type:
    def write(values: Mapping[Any, Any], path: str, put_array: PutArray) -> dict[str, Any]:
        return {str(key): inner.write(value, f"{path}.{key}", put_array) for key, value in values.items()}

    def read(stored: dict[str, Any], arrays: Arrays) -> dict[Any, Any]:
        return {key_type(key): inner.read(stored[key], arrays) for key in stored}

    return Type(write, read)


def converted(inner: Type, to_stored: Callable[[Any], Any], from_stored: Callable[[Any], Any]) -> Type:
    """A value that is stored in another shape, which has the type `inner`."""
    return Type(
        write=lambda value, path, put_array: inner.write(to_stored(value), path, put_array),
        read=lambda stored, arrays: from_stored(inner.read(stored, arrays)),
    )


def dict_record(**keys: Type) -> Type:
    """A JSON object with these keys, read as a plain dict.

    The dict has each value under its type's `attribute`, or else its key. An absent optional one is None.
    """

    def write(values: Mapping[str, Any], path: str, put_array: PutArray) -> dict[str, Any]:
        stored = {}
        for key, value_type in keys.items():
            value = values.get(value_type.attribute or key)
            if value is not None or not value_type.is_optional:
                stored[key] = value_type.write(value, f"{path}.{key}", put_array)
        return stored

    def read(stored: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
        values = {}
        for key, value_type in keys.items():
            is_absent = value_type.is_optional and stored.get(key) is None
            values[value_type.attribute or key] = None if is_absent else value_type.read(stored[key], arrays)
        return values

    return Type(write, read)


def record(make: Callable[..., Any], /, **keys: Type) -> Type:
    """A JSON object with these keys, as the object that `make` builds from their attributes."""
    attributes = [value_type.attribute or key for key, value_type in keys.items()]
    return converted(
        dict_record(**keys),
        to_stored=lambda value: {attribute: getattr(value, attribute) for attribute in attributes},
        from_stored=lambda values: make(**values),
    )


INTEGER = scalar(int)
NUMBER = scalar(float, int)
TEXT = scalar(str)
FLAG = scalar(bool)
