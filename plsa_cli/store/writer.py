"""Changing a model folder so that, whenever the process dies, it holds the old model or the new one.

A model, or a checkpoint of an unfinished run, is stored as a generation: a folder that is never changed. Its
manifest is a small JSON file that names the current one. Both lie in the hidden, private subfolder.
Snapshots are the text files `doc_topic.N` and `topic_word.N`, which show the model at iteration N.

A run writes its snapshots into a folder within the private one, where they are said to be staged. It commits
by renaming the model's manifest into place, and then moves the snapshots into the model folder. If it dies in
between, the next run does that.
"""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import xxhash

from plsa_cli.errors import PlsaError, listed, logger
from plsa_cli.model.checkpoint import Checkpoint
from plsa_cli.model.trained import Model
from plsa_cli.runtime.ledger import Readers
from plsa_cli.runtime.writing import naming_write_errors, sync
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import (
    CHECKPOINT,
    MODEL,
    PRIVATE,
    Manifest,
    NoModelError,
    base_of,
    open_model,
    read_manifest,
    write_stored,
)
from plsa_cli.store.names import carry_names
from plsa_cli.store.relocation import with_way_from_model

SNAPSHOT_NAME = re.compile(r"(doc_topic|topic_word)\.([0-9]+)")
# What a run makes in the private folder, and a later one may remove: generations and folders of staged
# snapshots, which are numbered, and files that were being written.
_NUMBERED_NAME = re.compile(r"(?:model|checkpoint|staged)-(?P<number>[0-9]+)")
_PARTIAL_NAME = re.compile(r"\..*\.partial")
# The bytes that are read at a time for a file's checksum.
_READ_BYTES = 1 << 20


class Writer:
    """Changes a folder whose lock is held. It first finishes a killed run's commit and removes leftovers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private = folder / PRIVATE
        for path in folder.iterdir():
            if SNAPSHOT_NAME.fullmatch(path.name) and path.is_dir():
                raise PlsaError(f"{path}: a folder has the name of a snapshot; move it away")
        self._model_manifest_is_damaged = False
        self.tidy()

    def has_model(self) -> bool:
        """Whether a model was ever committed here, even if it is damaged by now."""
        return (self.private / MODEL).exists()

    def new_name(self, prefix: str) -> str:
        """A name such as "model-7" for the private folder, with a number above all that are in use."""
        # A manifest may name a generation that has been lost, and that name must not come back.
        manifests = (self._manifest(MODEL), self._manifest(CHECKPOINT))
        names = [manifest["generation"] for manifest in manifests if manifest]
        names += os.listdir(self.private)
        numbers = [int(match["number"]) for match in map(_NUMBERED_NAME.fullmatch, names) if match]
        return f"{prefix}-{max(numbers, default=0) + 1}"

    def save_checkpoint(self, checkpoint: Checkpoint, staged: str, state: str, readers: Readers) -> None:
        """Replace the folder's checkpoint.

        `staged` names the folder of the snapshots so far, which is kept with it. `state` says in words how
        far the run has come, for `info` to show. `readers` says which users and groups may read the files.
        """
        previous = self._manifest(CHECKPOINT)
        manifest = {
            "generation": self.new_name("checkpoint"),
            "state": state,
            # This identifies the present model. Once another is committed, `tidy` removes the checkpoint.
            "base": base_of(self._manifest(MODEL)),
            "staged": staged,
        }
        write_stored(self.folder, CHECKPOINT, checkpoint, manifest, readers)
        if previous:
            _remove(self.private / previous["generation"])

    def commit(self, model: Model, staged: str, snapshots: dict[str, str]) -> None:
        """Make `model` the folder's model, and the files in the private folder `staged` its snapshots.

        `snapshots` has the checksum of each of those by its name. They are moved into place in that order,
        so that the files of the last iteration, which must come last, appear only when all the others have.
        """
        # Record the way from here to the working directory, to find the corpus if both are moved together.
        model = model._replace(provenance=with_way_from_model(model.provenance, self.folder))
        manifest = {
            "generation": self.new_name("model"),
            "staged": staged,
            "snapshots": snapshots,
            # These are removed when the new ones are moved into place.
            "retired": self._snapshots_other_than(snapshots),
        }
        previous_model = self._model_with_topic_names()
        write_stored(self.folder, MODEL, model, manifest, model.readers)
        self._model_manifest_is_damaged = False
        # The names that a person gave to the old model's topics go to the new topics that match them.
        carry_names(self.folder, previous_model, model)
        self.tidy()
        self._warn_of_foreign_snapshots(snapshots)

    def tidy(self) -> None:
        """Finish the last commit, then remove whatever neither the model nor the checkpoint needs."""
        model = self._manifest(MODEL)
        checkpoint = self._manifest(CHECKPOINT)
        needed_names = []
        with naming_write_errors(self.folder):
            if model:
                needed_names.append(model["generation"])
                if (self.private / model["staged"]).exists():
                    self._publish_snapshots(model)
            if checkpoint and checkpoint["base"] == base_of(model):
                needed_names += [checkpoint["generation"], checkpoint["staged"]]
            else:
                _remove(self.private / CHECKPOINT)
            for path in self.private.iterdir():
                if path.name not in needed_names and self._may_remove(path.name):
                    _remove(path)

    def _may_remove(self, name: str) -> bool:
        # While the manifest cannot say which generation is the model, each is kept for a rescue by hand.
        if self._model_manifest_is_damaged and name.startswith("model-"):
            return False
        return bool(_NUMBERED_NAME.fullmatch(name) or _PARTIAL_NAME.fullmatch(name))

    def _snapshots_other_than(self, new_snapshots: dict[str, str]) -> dict[str, str]:
        """The checksums of the present model's snapshots that no new one will overwrite."""
        manifest = self._manifest(MODEL)
        if manifest is None:
            return {}
        return {
            name: checksum for name, checksum in manifest["snapshots"].items() if name not in new_snapshots
        }

    def _model_with_topic_names(self) -> Model | None:
        """The present model, verified, if it is whole and its topics have names that must be carried over."""
        with suppress(DamagedError, NoModelError):
            model = open_model(self.folder)
            # Names come from the folder's file of them, or from the lists of seed words that it was given.
            if model.naming.text is not None or model.settings.seed_words:
                return open_model(self.folder, verify=True)
        return None

    def _publish_snapshots(self, manifest: Manifest) -> None:
        """Move the staged snapshots into the model folder, and remove the previous model's other ones."""
        staged = self.private / manifest["staged"]
        for name in manifest["snapshots"]:
            # A run that was killed may have moved some already.
            with suppress(FileNotFoundError):
                os.replace(staged / name, self.folder / name)
        for name, checksum in manifest["retired"].items():
            # Another program may have written its own file under that name since.
            if file_checksum(self.folder / name) == checksum:
                _remove(self.folder / name)
        sync(self.folder)

    def _warn_of_foreign_snapshots(self, snapshots: dict[str, str]) -> None:
        names = filter(SNAPSHOT_NAME.fullmatch, os.listdir(self.folder))
        foreign = sorted(name for name in names if name not in snapshots)
        if foreign:
            logger.warning(f"{self.folder}: left snapshots that are not from this run: {listed(foreign)}")

    def _manifest(self, name: str) -> Manifest | None:
        """The manifest `name`. A damaged one counts as none, so that training can replace it."""
        try:
            return read_manifest(self.folder, name)
        except DamagedError:
            if name == MODEL:
                self._model_manifest_is_damaged = True
            return None


def _remove(path: Path) -> None:
    """Remove a file or a folder, or leave it to the next run. On NFS, one that is still mapped stays."""
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def file_checksum(path: Path) -> str | None:
    """The checksum of a file's bytes, or None if there is no such file."""
    checksum = xxhash.xxh3_64()
    try:
        with open(path, "rb") as file:
            while data := file.read(_READ_BYTES):
                checksum.update(data)
    except FileNotFoundError:
        return None
    return checksum.hexdigest()
