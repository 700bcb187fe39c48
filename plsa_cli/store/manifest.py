"""Storing and opening a model or a checkpoint by way of its manifest.

The value itself lies in a generation, a folder that is never changed. A manifest is a small JSON file that
names the current generation. To commit is to rename a new manifest into place, so reading needs no lock.
A checkpoint is the saved state of an unfinished run. A parameter `name` is either MODEL or CHECKPOINT.
"""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.model.checkpoint import Checkpoint
from plsa_cli.model.provenance import Recipe
from plsa_cli.model.trained import Model
from plsa_cli.runtime.ledger import Readers
from plsa_cli.runtime.writing import naming_write_errors, sync, write_atomically
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.generation import Generation, value_of_tree, write_generation
from plsa_cli.store.names import read_naming
from plsa_cli.store.relocation import relocated_provenance
from plsa_cli.store.schema import CHECKPOINT_TYPE, FORMAT_VERSION, MODEL_TYPE, RECIPE_TYPE

# The folder, within a model folder, that holds the manifests and the generations.
PRIVATE = ".plsa"
# The file names of the two manifests, and what the generation of each holds.
MODEL = "manifest.json"
CHECKPOINT = "checkpoint.json"
_STORED_TYPES = {MODEL: MODEL_TYPE, CHECKPOINT: CHECKPOINT_TYPE}

# Every manifest has "format_version", the time it was "saved", its "generation", and the checksum of that
# one's "contents". docs/formats.md lists the further keys of a model's and of a checkpoint's.
Manifest = dict[str, Any]
T = TypeVar("T")


class NoModelError(PlsaError):
    """The folder holds no committed model."""


def open_model(folder: Path, *, verify: bool = False) -> Model:
    """The model in `folder`. Its checksums are verified as its arrays are used or, with `verify`, all now."""
    stored = read_stored(folder, MODEL, verify=verify)
    if stored is None:
        raise no_model(folder)
    _, model = stored
    return model


def no_model(folder: Path) -> NoModelError:
    """The error for a folder that has no model, with advice that suits it."""
    if (folder / PRIVATE / CHECKPOINT).exists():
        return NoModelError(f"{folder}: training has not finished here; wait, or run `plsa train --resume`")
    return NoModelError(f"{folder}: there is no model here; run `plsa train`, or name a folder with --model")


def read_stored(folder: Path, name: str, *, verify: bool = False) -> tuple[Manifest, Any] | None:
    """The manifest `name` and its Model or Checkpoint, or None if the folder has no such manifest.

    Every array is mapped at once, so the result stays readable after a retrain has removed its files. Each is
    verified as it is used or, with `verify`, now.
    """

    def read_value(generation: Generation) -> Model | Checkpoint:
        readers = generation.readers()
        value = generation.read(_STORED_TYPES[name], verify=verify)
        if not isinstance(value, Model):
            return value
        # These depend on where the model lies now: the directory in which its corpus is found, who may read
        # its files, and the names of its topics, which are in a file beside it.
        return value._replace(
            provenance=relocated_provenance(value.recipe, folder),
            readers=readers,
            naming=read_naming(folder),
        )

    return _read_latest(folder, name, read_value)


def read_recipe(folder: Path) -> Recipe | None:
    """The options and paths that the folder's model was made with. Damage to its arrays does not matter."""

    def read_without_arrays(generation: Generation) -> Recipe:
        recipe = value_of_tree(RECIPE_TYPE, generation.tree(), arrays={}, path=folder)
        return recipe._replace(provenance=relocated_provenance(recipe, folder))

    stored = _read_latest(folder, MODEL, read_without_arrays)
    if stored is None:
        return None
    _, recipe = stored
    return recipe


def _read_latest(folder: Path, name: str, read: Callable[[Generation], T]) -> tuple[Manifest, T] | None:
    """The manifest `name`, and what `read` makes of its generation.

    A retrain may commit meanwhile, and remove that generation. Then the new one is read instead.
    """
    manifest = read_manifest(folder, name)
    while manifest is not None:
        generation = Generation(
            folder=folder / PRIVATE / manifest["generation"],
            format_version=manifest["format_version"],
            contents_checksum=manifest["contents"],
        )
        try:
            return manifest, read(generation)
        except FileNotFoundError as error:
            latest_manifest = read_manifest(folder, name)
            if latest_manifest == manifest:
                raise DamagedError(Path(error.filename), "the file is missing") from error
            manifest = latest_manifest
    return None


def read_manifest(folder: Path, name: str = MODEL) -> Manifest | None:
    """The manifest `name` of a model folder, verified, or None if there is none."""
    path = folder / PRIVATE / name
    try:
        manifest = json.loads(path.read_bytes())
        # The version comes first, since a later format may have another kind of checksum.
        version = manifest["format_version"]
        if version > FORMAT_VERSION:
            versions = f"format version {version}, and this plsa reads up to version {FORMAT_VERSION}"
            raise PlsaError(f"{path}: the model has {versions}; upgrade plsa, or use another model folder")
        stored_checksum = manifest.pop("checksum")
        if stored_checksum != _checksum(manifest):
            raise DamagedError(path, "its checksum does not match")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError as error:
        cause = "only those who could read its corpus may read the model"
        raise PlsaError(f"{path}: cannot be read: {cause}; its owner can widen that with chmod") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(path, "it is not a manifest") from error
    return manifest


def write_stored(
    folder: Path, name: str, value: Model | Checkpoint, manifest: Manifest, readers: Readers
) -> None:
    """Write `value` as the generation that `manifest` names, then commit `manifest` as the file `name`.

    This adds the keys "format_version", "contents", "saved" and "checksum". `readers` says who may read the
    files beside their owner: everybody, one group, or nobody.
    """
    private = folder / PRIVATE
    contents_checksum = write_generation(
        private / manifest["generation"],
        _STORED_TYPES[name],
        value,
        root_name=Path(name).stem,
        readers=readers,
    )
    saved = time.strftime("%Y-%m-%dT%H:%M:%S%z")
    manifest = {"format_version": FORMAT_VERSION, "contents": contents_checksum, "saved": saved, **manifest}
    text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1)
    with naming_write_errors(private):
        # The generation's name must be on the disk before a manifest that refers to it is.
        sync(private)
        # The new manifest takes its permissions from `readers`, and not from the old one.
        with write_atomically(private / name, inherits=False) as file:
            readers.restrict(file.fileno())
            file.write(text.encode())
        sync(private)


def base_of(manifest: Manifest | None) -> str | None:
    """A string that identifies the model of `manifest`, or None if there is no model.

    A checkpoint records this as its "base", and is stale once the folder's model has another.
    """
    if manifest is None:
        return None
    return manifest["generation"] + manifest["contents"]


def _checksum(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())
