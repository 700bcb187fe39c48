"""Changing and checking a model folder. Whenever the process dies, it holds the old model or the new."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import xxhash

from plsa_cli.errors import PlsaError, listed, logger
from plsa_cli.model import Checkpoint, Model
from plsa_cli.runtime.ledger import Readers
from plsa_cli.runtime.writing import naming_write_errors, sync
from plsa_cli.store import manifest as manifests
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.lock import running_writer
from plsa_cli.store.manifest import CHECKPOINT, MODEL, PRIVATE, Manifest, base_of, read_manifest
from plsa_cli.store.names import carry_names

SNAPSHOT_NAME = re.compile(r"(doc_topic|topic_word)\.([0-9]+)")
_OUR_NAME = re.compile(r"(?:model|checkpoint|staged)-([0-9]+)|\..*\.partial")


class Writer:
    """Changes a folder whose lock is held. It first finishes a killed run's commit and removes leftovers."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.private = folder, folder / PRIVATE
        for path in folder.iterdir():
            if SNAPSHOT_NAME.fullmatch(path.name) and path.is_dir():
                raise PlsaError(f"{path}: a folder has the name of a snapshot; move it away")
        self._model_is_damaged = False
        self.tidy()

    def has_model(self) -> bool:
        """Whether one was committed, whole or by now damaged."""
        return (self.private / MODEL).exists()

    def new_name(self, prefix: str) -> str:
        named = [manifest["generation"] for manifest in map(self._manifest, (MODEL, CHECKPOINT)) if manifest]
        found = (_OUR_NAME.fullmatch(name) for name in os.listdir(self.private) + named)
        return f"{prefix}-{1 + max((int(match[1]) for match in found if match and match[1]), default=0)}"

    def save_checkpoint(self, checkpoint: Checkpoint, staged: str, state: str, readers: Readers) -> None:
        """`staged` names the folder of the snapshots so far, which is kept. `state` is for `info` to show."""
        previous = self._manifest(CHECKPOINT)
        base = base_of(self._manifest(MODEL))
        manifest = {"generation": self.new_name("checkpoint"), "state": state, "base": base, "staged": staged}
        manifests.write_stored(self.folder, CHECKPOINT, checkpoint, manifest, readers)
        if previous:
            _remove(self.private / previous["generation"])

    def commit(self, model: Model, staged: str, snapshots: dict[str, str]) -> None:
        """Make `model` the folder's. `snapshots` has the checksum of each staged file, the final one last."""
        previous = self._manifest(MODEL) or {"snapshots": {}}
        retired = {name: digest for name, digest in previous["snapshots"].items() if name not in snapshots}
        files = {"staged": staged, "snapshots": snapshots, "retired": retired}
        if directory := model.provenance.directory:
            way = os.path.relpath(directory, self.folder.resolve())
            model = model._replace(provenance=model.provenance._replace(directory_from_model=way))
        manifest = {"generation": self.new_name("model"), **files}
        replaced = self._named_model()
        manifests.write_stored(self.folder, MODEL, model, manifest, model.readers)
        self._model_is_damaged = False
        carry_names(self.folder, replaced, model)
        self.tidy()
        names = filter(SNAPSHOT_NAME.fullmatch, os.listdir(self.folder))
        if foreign := sorted(name for name in names if name not in snapshots):
            logger.warning(f"{self.folder}: left snapshots that are not from this run: {listed(foreign)}")

    def tidy(self) -> None:
        """Finish the last commit, then remove whatever neither the model nor the checkpoint needs."""
        model, checkpoint = self._manifest(MODEL), self._manifest(CHECKPOINT)
        with naming_write_errors(self.folder):
            if model and (self.private / model["staged"]).exists():
                self._publish(model)
            if not checkpoint or checkpoint["base"] != base_of(model):
                _remove(self.private / CHECKPOINT)
                checkpoint = None
            needed = [checkpoint["generation"], checkpoint["staged"]] if checkpoint else []
            needed += [model["generation"]] if model else []
            for path in self.private.iterdir():
                salvageable = self._model_is_damaged and path.name.startswith("model-")
                if _OUR_NAME.fullmatch(path.name) and path.name not in needed and not salvageable:
                    _remove(path)

    def _named_model(self) -> Model | None:
        """The folder's model, if it is whole and its topics have names."""
        with suppress(DamagedError, manifests.NoModelError):
            model = manifests.open_model(self.folder)
            if model.naming.text is not None or model.settings.seed_words:
                return manifests.open_model(self.folder, verify=True)
        return None

    def _publish(self, manifest: Manifest) -> None:
        """Move the staged snapshots into the model folder, and remove the previous model's other ones."""
        staged = self.private / manifest["staged"]
        for name in manifest["snapshots"]:
            with suppress(FileNotFoundError):
                os.replace(staged / name, self.folder / name)
        for name, digest in manifest["retired"].items():
            # Another program may have written its own file under that name since.
            if file_checksum(self.folder / name) == digest:
                _remove(self.folder / name)
        sync(self.folder)

    def _manifest(self, name: str) -> Manifest | None:
        try:
            return read_manifest(self.folder, name)
        except DamagedError:
            self._model_is_damaged |= name == MODEL
            return None


def _remove(path: Path) -> None:
    """Remove a file or a folder, or leave it to the next run. On NFS, one that is still mapped stays."""
    with suppress(OSError):
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()


def file_checksum(path: Path) -> str | None:
    with suppress(FileNotFoundError), open(path, "rb") as file:
        digest = xxhash.xxh3_64()
        while data := file.read(1 << 20):
            digest.update(data)
        return digest.hexdigest()
    return None


def unfinished_run(folder: Path, *, verify: bool) -> dict[str, str]:
    """The rows of `info` about a run that is going on or was interrupted. It takes no lock."""
    writer = running_writer(folder)
    facts = {"unfinished_run": f"running as {writer}"} if writer else {}
    try:
        checkpoint = read_manifest(folder, CHECKPOINT)
    except DamagedError as error:
        if verify:
            raise
        return facts | {"checkpoint": f"{error.path} is damaged, so --resume would start a new run"}
    if checkpoint and checkpoint["base"] == base_of(read_manifest(folder)):
        if verify:
            manifests.read_stored(folder, CHECKPOINT, verify=True)
        advice = "`plsa train --resume` with the same options continues it"
        facts.setdefault("unfinished_run", f"interrupted; {advice}")
        facts["checkpoint"] = f"{checkpoint['state']}, saved {checkpoint['saved']}"
    return facts


def verify_snapshots(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest["snapshots"].items():
        # A commit that is under way, or was cut short, has some still staged.
        found = file_checksum(folder / PRIVATE / manifest["staged"] / name) or file_checksum(folder / name)
        if found != expected and read_manifest(folder) == manifest:
            if found is not None:
                raise DamagedError(folder / name, "the snapshot has changed since it was written")
            logger.warning(f"{folder / name}: the snapshot has been removed; no command needs it")
