"""The small JSON files that name a generation. Renaming one into place is a commit."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli.errors import PlsaError
from plsa_cli.files import naming_write_errors, sync, write_atomically
from plsa_cli.model import Model
from plsa_cli.store.checked import DamagedError
from plsa_cli.store.generation import read_generation

FORMAT_VERSION = 1
PRIVATE = ".plsa"
MODEL, CHECKPOINT = "manifest.json", "checkpoint.json"

Manifest = dict[str, Any]


class NoModelError(PlsaError):
    """The folder holds no committed model."""


def read_manifest(folder: Path, name: str = MODEL) -> Manifest | None:
    path = folder / PRIVATE / name
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        if version > FORMAT_VERSION:
            raise PlsaError(
                f"{path}: the model has format version {version}, and this plsa reads up to version "
                f"{FORMAT_VERSION}; upgrade plsa, or use another model folder"
            )
        if manifest.pop("checksum") != _checksum(manifest):
            raise DamagedError(path, "its checksum does not match")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(path, "it is not a manifest") from error
    return manifest


def base_of(manifest: Manifest | None) -> str | None:
    """What tells a committed model from any other. A checkpoint is stale once its base has changed."""
    return manifest["generation"] + manifest["contents"] if manifest else None


def write_manifest(folder: Path, name: str, manifest: Manifest) -> None:
    manifest = {"format_version": FORMAT_VERSION, **manifest}
    with naming_write_errors(folder / PRIVATE):
        sync(folder / PRIVATE)
        with write_atomically(folder / PRIVATE / name) as file:
            file.write(json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1).encode())
        sync(folder / PRIVATE)


def read_named(
    folder: Path, name: str, *, verify: bool = False, records: Sequence[type] = ()
) -> tuple[Manifest, Any] | None:
    """A manifest and its generation. Takes no lock: if a retrain gets in between, it reads the new one."""
    manifest = read_manifest(folder, name)
    while manifest is not None:
        try:
            generation = folder / PRIVATE / manifest["generation"]
            return manifest, read_generation(generation, manifest["contents"], verify=verify, records=records)
        except FileNotFoundError as error:
            manifest, stale = read_manifest(folder, name), manifest
            if manifest == stale:
                raise DamagedError(Path(error.filename), "the file is missing") from error
    return None


def open_model(folder: Path, *, verify: bool = False) -> Model:
    found = read_named(folder, MODEL, verify=verify)
    if found is None:
        raise no_model(folder)
    return found[1]


def no_model(folder: Path) -> NoModelError:
    if (folder / PRIVATE / CHECKPOINT).exists():
        return NoModelError(f"{folder}: training has not finished here; wait, or run `plsa train --resume`")
    return NoModelError(f"{folder}: there is no model here; run `plsa train`, or name a folder with --model")


def _checksum(manifest: Manifest) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())
