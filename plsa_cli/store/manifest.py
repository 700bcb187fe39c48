"""Generations (immutable folders) and the manifests that name them. To commit is to rename a manifest."""

import json
import time
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.model import Checkpoint, Model
from plsa_cli.runtime.arrays import LazyArray
from plsa_cli.runtime.files import naming_write_errors, sync, write_atomically, write_durably
from plsa_cli.store.arrays import BLOCK, CheckedArray, DamagedError, append_array, mapped
from plsa_cli.store.schema import CHECKPOINT_TYPE, FORMAT_VERSION, MODEL_TYPE, Type

PRIVATE = ".plsa"
# The two manifests, and what the generation of each holds.
MODEL, CHECKPOINT = "manifest.json", "checkpoint.json"
_TYPES = {MODEL: MODEL_TYPE, CHECKPOINT: CHECKPOINT_TYPE}
_CONTENTS, _ARRAYS = "contents.json", "arrays.bin"
Manifest = dict[str, Any]


class NoModelError(PlsaError):
    """The folder holds no committed model."""


def read_manifest(folder: Path, name: str = MODEL) -> Manifest | None:
    """The manifest `name` of a model folder, or None if there is none."""
    path = folder / PRIVATE / name
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            found = f"format version {version}, and this plsa reads up to version {FORMAT_VERSION}"
            raise PlsaError(f"{path}: the model has {found}; upgrade plsa, or use another model folder")
        if manifest.pop("checksum") != _checksum(manifest):
            raise DamagedError(path, "its checksum does not match")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(path, "it is not a manifest") from error
    return manifest


def base_of(manifest: Manifest | None) -> str | None:
    """A string that identifies a committed model. A checkpoint is stale once its base is not the model's."""
    return manifest["generation"] + manifest["contents"] if manifest else None


def write_stored(folder: Path, name: str, value: Model | Checkpoint, manifest: Manifest) -> None:
    """Write `value` as the generation that `manifest` names, then commit `manifest` as the file `name`."""
    contents = _write_generation(folder / PRIVATE / manifest["generation"], name, value)
    saved = time.strftime("%Y-%m-%dT%H:%M:%S%z")
    manifest = {"format_version": FORMAT_VERSION, "contents": contents, "saved": saved, **manifest}
    with naming_write_errors(folder / PRIVATE):
        sync(folder / PRIVATE)
        with write_atomically(folder / PRIVATE / name) as file:
            file.write(json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1).encode())
        sync(folder / PRIVATE)


def _write_generation(generation: Path, name: str, value: Model | Checkpoint) -> str:
    """Write `value` into the new folder `generation`, for the manifest `name`, and return its checksum."""
    from concurrent.futures import ThreadPoolExecutor

    entries, names, syncs = dict[str, Any](), dict[int, str](), []
    with naming_write_errors(generation), ThreadPoolExecutor(1) as syncer:
        generation.mkdir()
        with write_durably(generation / _ARRAYS) as file:

            def put(name: str, array: LazyArray) -> str:
                # An array that several records share is written once.
                if names.setdefault(id(array), name) == name:
                    entries[name] = append_array(file, array)
                    # The disk takes a large array while the next is written.
                    if entries[name]["size"] > 4 * BLOCK:
                        syncs.append(syncer.submit(sync, generation / _ARRAYS))
                return names[id(array)]

            tree, size = _TYPES[name].write(value, name.partition(".")[0], put), file.tell()
            for pending in syncs:
                pending.result()
        contents = json.dumps({"tree": tree, "arrays": entries, "size": size}).encode()
        with write_durably(generation / _CONTENTS) as file:
            file.write(contents)
        sync(generation)
    return xxhash.xxh3_64_hexdigest(contents)


def read_stored(folder: Path, name: str, *, verify: bool = False) -> tuple[Manifest, Any] | None:
    """The manifest `name` and its Model or Checkpoint, or None. Arrays are verified lazily, or `verify` now.

    It takes no lock: if a retrain commits meanwhile, it reads that one. Every array is mapped at once, so
    the result stays readable after a retrain has removed its files.
    """
    manifest = read_manifest(folder, name)
    while manifest is not None:
        try:
            return manifest, _read_generation(folder, manifest, _TYPES[name], verify)
        except FileNotFoundError as error:
            manifest, stale = read_manifest(folder, name), manifest
            if manifest == stale:
                raise DamagedError(Path(error.filename), "the file is missing") from error
    return None


def open_model(folder: Path, *, verify: bool = False) -> Model:
    if (found := read_stored(folder, MODEL, verify=verify)) is None:
        raise no_model(folder)
    return found[1]


def no_model(folder: Path) -> NoModelError:
    if (folder / PRIVATE / CHECKPOINT).exists():
        return NoModelError(f"{folder}: training has not finished here; wait, or run `plsa train --resume`")
    return NoModelError(f"{folder}: there is no model here; run `plsa train`, or name a folder with --model")


def _read_generation(folder: Path, manifest: Manifest, stored_type: Type, verify: bool) -> Any:
    generation = folder / PRIVATE / manifest["generation"]
    data = (generation / _CONTENTS).read_bytes()
    if xxhash.xxh3_64_hexdigest(data) != manifest["contents"]:
        raise DamagedError(generation / _CONTENTS, "its checksum does not match")
    contents, arrays = json.loads(data), dict[str, Any]()
    if manifest["format_version"] == 1:
        from plsa_cli.store.version_1 import migrated

        contents["tree"] = migrated(contents["tree"])
        for name, entry in contents["files"].items():
            file = mapped(generation / name, entry["size"])
            arrays[name] = CheckedArray(generation / name, file, entry | {"offset": 0})
    else:
        file = mapped(path := generation / _ARRAYS, contents["size"])
        arrays = {name: CheckedArray(path, file, entry) for name, entry in contents["arrays"].items()}
    if verify:
        arrays = {name: array.verified() for name, array in arrays.items()}
    try:
        return stored_type.read(contents["tree"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(generation / _CONTENTS, f"it does not fit the format: {error!r}") from error


def _checksum(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())
