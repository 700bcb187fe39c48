"""Looking at a model folder from outside, while a writer may be at work in it."""

from pathlib import Path

from plsa_cli.errors import notes
from plsa_cli.store.checked import DamagedError
from plsa_cli.store.lock import running_writer
from plsa_cli.store.manifest import CHECKPOINT, PRIVATE, Manifest, base_of, read_manifest, read_named
from plsa_cli.store.writer import file_checksum


def unfinished_run(folder: Path, *, verify: bool) -> dict[str, str]:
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
            read_named(folder, CHECKPOINT, verify=True)
        facts.setdefault(
            "unfinished_run", "interrupted; `plsa train --resume` with the same options continues it"
        )
        facts["checkpoint"] = f"{checkpoint['state']}, saved {checkpoint['saved']}"
    return facts


def verify_snapshots(folder: Path, manifest: Manifest) -> None:
    for name, expected in manifest["snapshots"].items():
        # A commit that is under way, or was cut short, has some still staged.
        found = file_checksum(folder / PRIVATE / manifest["staged"] / name) or file_checksum(folder / name)
        if found != expected and read_manifest(folder) == manifest:
            if found is not None:
                raise DamagedError(folder / name, "the snapshot has changed since it was written")
            notes.warning(f"{folder / name}: the snapshot has been removed; no command needs it")
