"""Generations (immutable folders) and the manifests that name them. To commit is to rename a manifest."""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.model import Checkpoint, Model, Provenance, Recipe
from plsa_cli.runtime.arrays import LazyArray
from plsa_cli.runtime.ledger import Readers
from plsa_cli.runtime.writing import naming_write_errors, sync, write_atomically, write_durably
from plsa_cli.store.arrays import BLOCK, CheckedArray, DamagedError, append_array, mapped
from plsa_cli.store.names import read_naming
from plsa_cli.store.schema import CHECKPOINT_TYPE, FORMAT_VERSION, MODEL_TYPE, RECIPE_TYPE, Type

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
    except PermissionError as error:
        cause = "only those who could read its corpus may read the model"
        raise PlsaError(f"{path}: cannot be read: {cause}; its owner can widen that with chmod") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(path, "it is not a manifest") from error
    return manifest


def base_of(manifest: Manifest | None) -> str | None:
    """A string that identifies a committed model. A checkpoint is stale once its base is not the model's."""
    return manifest["generation"] + manifest["contents"] if manifest else None


def write_stored(
    folder: Path, name: str, value: Model | Checkpoint, manifest: Manifest, readers: Readers
) -> None:
    """Write `value` as the generation that `manifest` names, then commit `manifest` as the file `name`."""
    contents = _write_generation(folder / PRIVATE / manifest["generation"], name, value, readers)
    saved = time.strftime("%Y-%m-%dT%H:%M:%S%z")
    manifest = {"format_version": FORMAT_VERSION, "contents": contents, "saved": saved, **manifest}
    with naming_write_errors(folder / PRIVATE):
        sync(folder / PRIVATE)
        with write_atomically(folder / PRIVATE / name, inherits=False) as file:
            readers.restrict(file.fileno())
            file.write(json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1).encode())
        sync(folder / PRIVATE)


def _write_generation(generation: Path, name: str, value: Model | Checkpoint, readers: Readers) -> str:
    """Write `value` into the new folder `generation`, for the manifest `name`, and return its checksum."""
    from concurrent.futures import ThreadPoolExecutor

    entries, names, syncs = dict[str, Any](), dict[int, str](), []
    with naming_write_errors(generation), ThreadPoolExecutor(1) as syncer:
        generation.mkdir()
        readers.restrict(generation)
        with write_durably(generation / _ARRAYS) as file:
            readers.restrict(file.fileno())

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
            readers.restrict(file.fileno())
            file.write(contents)
        sync(generation)
    return xxhash.xxh3_64_hexdigest(contents)


def read_stored(folder: Path, name: str, *, verify: bool = False) -> tuple[Manifest, Any] | None:
    """The manifest `name` and its Model or Checkpoint, or None. Arrays are verified lazily, or `verify` now.

    It takes no lock: if a retrain commits meanwhile, it reads that one. Every array is mapped at once, so
    the result stays readable after a retrain has removed its files.
    """
    return _read_latest(folder, name, partial(_read_generation, stored_type=_TYPES[name], verify=verify))


def read_recipe(folder: Path) -> Recipe | None:
    """How the folder's model was made, which can be read even if its arrays are damaged."""

    def read(folder: Path, manifest: Manifest) -> Recipe:
        recipe = _typed(RECIPE_TYPE, _contents(folder, manifest)["tree"], {}, folder)
        return recipe._replace(provenance=_relocated(recipe, folder))

    found = _read_latest(folder, MODEL, read)
    return found[1] if found else None


def open_model(folder: Path, *, verify: bool = False) -> Model:
    if (found := read_stored(folder, MODEL, verify=verify)) is None:
        raise no_model(folder)
    return found[1]


def no_model(folder: Path) -> NoModelError:
    if (folder / PRIVATE / CHECKPOINT).exists():
        return NoModelError(f"{folder}: training has not finished here; wait, or run `plsa train --resume`")
    return NoModelError(f"{folder}: there is no model here; run `plsa train`, or name a folder with --model")


def _read_latest(
    folder: Path, name: str, read: Callable[[Path, Manifest], Any]
) -> tuple[Manifest, Any] | None:
    manifest = read_manifest(folder, name)
    while manifest is not None:
        try:
            return manifest, read(folder, manifest)
        except FileNotFoundError as error:
            manifest, stale = read_manifest(folder, name), manifest
            if manifest == stale:
                raise DamagedError(Path(error.filename), "the file is missing") from error
    return None


def _contents(folder: Path, manifest: Manifest) -> dict[str, Any]:
    data = (path := folder / PRIVATE / manifest["generation"] / _CONTENTS).read_bytes()
    if xxhash.xxh3_64_hexdigest(data) != manifest["contents"]:
        raise DamagedError(path, "its checksum does not match")
    contents = json.loads(data)
    if manifest["format_version"] == 1:
        from plsa_cli.store.version_1 import migrated

        contents["tree"] = migrated(contents["tree"])
    return contents


def _read_generation(folder: Path, manifest: Manifest, stored_type: Type, verify: bool) -> Any:
    generation, contents = folder / PRIVATE / manifest["generation"], _contents(folder, manifest)
    arrays, readers = dict[str, Any](), Readers.of(generation / _CONTENTS)
    if manifest["format_version"] == 1:
        for name, entry in contents["files"].items():
            file = mapped(generation / name, entry["size"])
            arrays[name] = CheckedArray(generation / name, file, entry | {"offset": 0})
    else:
        file = mapped(path := generation / _ARRAYS, contents["size"])
        arrays = {name: CheckedArray(path, file, entry) for name, entry in contents["arrays"].items()}
    if verify:
        arrays = {name: array.verified() for name, array in arrays.items()}
    if manifest["format_version"] == 1:
        from plsa_cli.store.version_1 import without_reversals

        without_reversals(contents["tree"], arrays)
    value = _typed(stored_type, contents["tree"], arrays, generation / _CONTENTS)
    if isinstance(value, Model):
        return value._replace(
            provenance=_relocated(value.recipe, folder), readers=readers, naming=read_naming(folder)
        )
    return value


def _typed(stored_type: Type, tree: Any, arrays: dict[str, Any], place: Path) -> Any:
    try:
        return stored_type.read(tree, arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(place, f"it does not fit the format: {error!r}") from error


def _relocated(recipe: Recipe, folder: Path) -> Provenance:
    """The provenance, with the directory in which its relative paths are found now that it is in `folder`."""
    source = recipe.provenance
    paths = [source.corpus, recipe.reading.item_labels]
    if not (
        probe := next((path for path in paths if path and path != "-" and not os.path.isabs(path)), None)
    ):
        return source
    # Format 1 recorded no directory. It was probably the one around the model, or else the present one.
    places = folder / (source.directory_from_model or ".."), source.directory or "."
    found = list(dict.fromkeys(os.path.realpath(p) for p in places if os.path.exists(os.path.join(p, probe))))
    if not found:
        return source
    # Of two, the one that came along with a copied model is meant by someone who works in it.
    return source._replace(directory=found[0] if len(found) == 1 or found[0] == os.getcwd() else None)


def _checksum(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())
