"""Writing and reading a generation: a folder that holds one model or checkpoint, and is never changed.

It has two files. `arrays.bin` holds all the arrays. `contents.json` has the keys "tree", which is the value
as JSON with a name in place of each array, "arrays", with an entry for each such name, and "size", the length
of `arrays.bin`. An entry has its array's dtype, shape, place in the file and checksums. In the old format 1
each array was a `.npy` file of its own, and their entries were under "files".
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import xxhash

from plsa_cli import TYPE_CHECKING
from plsa_cli.runtime.arrays import LazyArray
from plsa_cli.runtime.ledger import Readers
from plsa_cli.runtime.writing import naming_write_errors, sync, write_durably
from plsa_cli.store.arrays import BLOCK, ArrayEntry, CheckedArray, DamagedError, append_array, mapped
from plsa_cli.store.stored_types import Type

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_CONTENTS_FILE = "contents.json"
_ARRAYS_FILE = "arrays.bin"
# After an array of more bytes than this, a sync begins, so that the disk takes it while the next is written.
_EARLY_SYNC_BYTES = 4 * BLOCK


def write_generation(folder: Path, stored_type: Type, value: object, root_name: str, readers: Readers) -> str:
    """Make `folder`, write `value` into it durably, and return the checksum of its `contents.json`.

    `stored_type` turns `value` into JSON. An array is named by its path in that tree, from `root_name`.
    `readers` says who may read what is written, beside its owner: everybody, one group, or nobody.
    """
    from concurrent.futures import ThreadPoolExecutor

    with naming_write_errors(folder), ThreadPoolExecutor(1) as syncer:
        folder.mkdir()
        readers.restrict(folder)
        with write_durably(folder / _ARRAYS_FILE) as file:
            readers.restrict(file.fileno())
            arrays = _ArraysWriter(file, folder / _ARRAYS_FILE, syncer)
            tree = stored_type.write(value, root_name, arrays.put)
            size = file.tell()
            arrays.wait_for_syncs()
        contents = json.dumps({"tree": tree, "arrays": arrays.entries, "size": size}).encode()
        with write_durably(folder / _CONTENTS_FILE) as file:
            readers.restrict(file.fileno())
            file.write(contents)
        sync(folder)
    return xxhash.xxh3_64_hexdigest(contents)


class _ArraysWriter:
    """Appends arrays to `file`, which is open at `path`, and keeps an entry for each."""

    def __init__(self, file: IO[bytes], path: Path, syncer: Executor) -> None:
        self.entries: dict[str, ArrayEntry] = {}
        self._file = file
        self._path = path
        self._syncer = syncer
        self._syncs: list[Future[None]] = []
        self._name_by_identity: dict[int, str] = {}

    def put(self, name: str, array: LazyArray) -> str:
        """Write `array` and return its name. If it was written already, return the name that it got then."""
        if id(array) in self._name_by_identity:
            return self._name_by_identity[id(array)]
        self._name_by_identity[id(array)] = name
        self.entries[name] = append_array(self._file, array)
        if self.entries[name]["size"] > _EARLY_SYNC_BYTES:
            self._syncs.append(self._syncer.submit(sync, self._path))
        return name

    def wait_for_syncs(self) -> None:
        """Wait for the syncs that have begun, and raise the error of any that failed."""
        for pending in self._syncs:
            pending.result()


class Generation(NamedTuple):
    """A generation to be read. A missing file raises FileNotFoundError.

    The fields come from the manifest, the small file that says which generation is the current one.
    """

    folder: Path
    format_version: int
    contents_checksum: str

    def read(self, stored_type: Type, *, verify: bool) -> Any:
        """The stored value. Its arrays are verified as they are used or, with `verify`, now."""
        contents = self._contents()
        checked_arrays = self._map_arrays(contents)
        arrays: dict[str, LazyArray] = dict(checked_arrays)
        if verify:
            arrays = {name: array.verified() for name, array in checked_arrays.items()}
        if self.format_version == 1:
            from plsa_cli.store.version_1 import replace_direction_marks

            # This replaces, in `arrays`, strings that hold characters which are no longer allowed.
            replace_direction_marks(contents["tree"], arrays)
        return value_of_tree(stored_type, contents["tree"], arrays, self.folder / _CONTENTS_FILE)

    def tree(self) -> Any:
        """The value as JSON, in the present format. This opens none of the arrays."""
        return self._contents()["tree"]

    def readers(self) -> Readers:
        """Who may read the generation, going by the permissions of its `contents.json`."""
        return Readers.of(self.folder / _CONTENTS_FILE)

    def _contents(self) -> dict[str, Any]:
        """`contents.json`, verified, and with its tree converted to the present format."""
        path = self.folder / _CONTENTS_FILE
        data = path.read_bytes()
        if xxhash.xxh3_64_hexdigest(data) != self.contents_checksum:
            raise DamagedError(path, "its checksum does not match")
        contents = json.loads(data)
        if self.format_version == 1:
            from plsa_cli.store.version_1 import migrated

            contents["tree"] = migrated(contents["tree"])
        return contents

    def _map_arrays(self, contents: dict[str, Any]) -> dict[str, CheckedArray]:
        if self.format_version == 1:
            return {name: self._map_npy_file(name, entry) for name, entry in contents["files"].items()}
        path = self.folder / _ARRAYS_FILE
        file = mapped(path, contents["size"])
        return {name: CheckedArray(path, file, entry) for name, entry in contents["arrays"].items()}

    def _map_npy_file(self, name: str, entry: ArrayEntry) -> CheckedArray:
        path = self.folder / name
        # An array of format 1 has the whole of its file, so its entry gives no offset.
        entry["offset"] = 0
        return CheckedArray(path, mapped(path, entry["size"]), entry)


def value_of_tree(stored_type: Type, tree: Any, arrays: Mapping[str, LazyArray], path: Path) -> Any:
    """The value that `tree` stands for. If it does not fit `stored_type`, `path` is reported as damaged."""
    try:
        return stored_type.read(tree, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(path, f"it does not fit the format: {error!r}") from error
