"""A generation: an immutable folder that holds a tree of plain data, its arrays as `.npy` files."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings
from plsa_cli.files import naming_write_errors, sync, write_durably
from plsa_cli.model import Member, Model, Plan, Rule, Settings
from plsa_cli.store.checked import CheckedArray, DamagedError, write_checked

_CONTENTS = "contents.json"
# The names of these classes and of their fields are part of the stored format.
_RECORDS = Corpus, Counts, Member, Model, Plan, Rule, Settings, Sparse, Strings


def write_generation(folder: Path, tree: Any) -> str:
    """Write `tree` into the new `folder`, and return the checksum that opens it."""
    files: dict[str, Any] = {}
    written: dict[int, str] = {}
    # The disk takes each file while the next is written.
    syncer, syncs = ThreadPoolExecutor(4), []

    def encode(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray | CheckedArray):
            if id(value) not in written:
                written[id(value)] = name = f"{path[1:]}.npy"
                files[name] = write_checked(folder / name, value)
                syncs.append(syncer.submit(sync, folder / name))
            return {"$array": written[id(value)]}
        if is_dataclass(value):
            members = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"$record": type(value).__name__, **encode(members, path)}
        if isinstance(value, dict):
            return {key: encode(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [encode(item, f"{path}.{i}") for i, item in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    with naming_write_errors(folder), syncer:
        folder.mkdir()
        contents = json.dumps({"tree": encode(tree, ""), "files": files}).encode()
        with write_durably(folder / _CONTENTS) as file:
            file.write(contents)
        for pending in syncs:
            pending.result()
        sync(folder)
    return xxhash.xxh3_64_hexdigest(contents)


def read_generation(
    folder: Path, checksum: str, *, verify: bool = False, records: Sequence[type] = ()
) -> Any:
    """Map every array now, so that the tree stays readable after a retrain has removed the folder.

    A record of a class that is not known here, nor among `records`, comes back as a dict.
    """
    data = (folder / _CONTENTS).read_bytes()
    if xxhash.xxh3_64_hexdigest(data) != checksum:
        raise DamagedError(folder / _CONTENTS, "its checksum does not match")
    contents = json.loads(data)
    arrays = {name: CheckedArray(folder / name, entry) for name, entry in contents["files"].items()}
    for array in arrays.values() if verify else ():
        array.verify()
    classes = {record.__name__: record for record in (*_RECORDS, *records)}

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return arrays[value["$array"]]
        members = {key: decode(item) for key, item in value.items()}
        record = classes.get(members.pop("$record", None))
        return record(**members) if record else members

    return decode(contents["tree"])
