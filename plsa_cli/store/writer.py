"""Changing a model folder so that, whenever the process dies, it holds the old model or the new."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli.errors import PlsaError, listed, notes
from plsa_cli.files import naming_write_errors, sync
from plsa_cli.model import Model
from plsa_cli.store.checked import DamagedError
from plsa_cli.store.generation import write_generation
from plsa_cli.store.manifest import (
    CHECKPOINT,
    MODEL,
    PRIVATE,
    Manifest,
    base_of,
    read_manifest,
    write_manifest,
)

SNAPSHOT_NAME = re.compile(r"(doc_topic|topic_word)\.([0-9]+)")
_OUR_NAME = re.compile(r"(?:model|checkpoint|staged)-([0-9]+)|\..*\.partial")


class Writer:
    """The holder of the lock. Making one finishes what a killed run left undone and clears its leftovers."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.private = folder, folder / PRIVATE
        for path in folder.iterdir():
            if SNAPSHOT_NAME.fullmatch(path.name) and path.is_dir():
                raise PlsaError(f"{path}: a folder has the name of a snapshot; move it away")
        self._model_is_damaged = False
        self.tidy()

    def new_name(self, prefix: str) -> str:
        named = [manifest["generation"] for manifest in map(self._manifest, (MODEL, CHECKPOINT)) if manifest]
        found = (_OUR_NAME.fullmatch(name) for name in os.listdir(self.private) + named)
        return f"{prefix}-{1 + max((int(match[1]) for match in found if match and match[1]), default=0)}"

    def save_checkpoint(self, tree: Any, staged: str, summary: Manifest) -> None:
        """`staged` is the folder of the snapshots written so far, which the checkpoint keeps alive."""
        previous = self._manifest(CHECKPOINT)
        self._save(
            CHECKPOINT,
            "checkpoint",
            tree,
            {**summary, "base": base_of(self._manifest(MODEL)), "staged": staged},
        )
        if previous:
            shutil.rmtree(self.private / previous["generation"], ignore_errors=True)

    def commit(self, model: Model, staged: str, snapshots: dict[str, str]) -> None:
        """Make `model` the folder's. `snapshots` has the checksum of each staged file, the final one last."""
        previous = self._manifest(MODEL) or {"snapshots": {}}
        retired = {name: digest for name, digest in previous["snapshots"].items() if name not in snapshots}
        self._save(MODEL, "model", model, {"staged": staged, "snapshots": snapshots, "retired": retired})
        self._model_is_damaged = False
        self.tidy()
        names = filter(SNAPSHOT_NAME.fullmatch, os.listdir(self.folder))
        if foreign := sorted(name for name in names if name not in snapshots):
            notes.warning(f"{self.folder}: left snapshots that are not from this run: {listed(foreign)}")

    def tidy(self) -> None:
        """Finish the last commit, then remove whatever neither the model nor the checkpoint needs."""
        model, checkpoint = self._manifest(MODEL), self._manifest(CHECKPOINT)
        with naming_write_errors(self.folder):
            if model and (self.private / model["staged"]).exists():
                self._publish(model)
            if not checkpoint or checkpoint["base"] != base_of(model):
                (self.private / CHECKPOINT).unlink(missing_ok=True)
                checkpoint = None
            needed = [
                model and model["generation"],
                *(checkpoint and checkpoint[key] for key in ("generation", "staged")),
            ]
            for path in self.private.iterdir():
                salvageable = self._model_is_damaged and path.name.startswith("model-")
                if _OUR_NAME.fullmatch(path.name) and path.name not in needed and not salvageable:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _save(self, name: str, prefix: str, tree: Any, manifest: Manifest) -> None:
        generation = self.new_name(prefix)
        contents = write_generation(self.private / generation, tree)
        saved = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        write_manifest(
            self.folder, name, {"generation": generation, "contents": contents, "saved": saved, **manifest}
        )

    def _publish(self, manifest: Manifest) -> None:
        staged = self.private / manifest["staged"]
        for name in manifest["snapshots"]:
            with suppress(FileNotFoundError):
                os.replace(staged / name, self.folder / name)
        for name, digest in manifest["retired"].items():
            # Another program may have written its own file under that name since.
            if file_checksum(self.folder / name) == digest:
                (self.folder / name).unlink()
        sync(self.folder)

    def _manifest(self, name: str) -> Manifest | None:
        try:
            return read_manifest(self.folder, name)
        except DamagedError:
            self._model_is_damaged |= name == MODEL
            return None


def file_checksum(path: Path) -> str | None:
    digest = xxhash.xxh3_64()
    try:
        with open(path, "rb") as file:
            while data := file.read(1 << 20):
                digest.update(data)
    except FileNotFoundError:
        return None
    return digest.hexdigest()
