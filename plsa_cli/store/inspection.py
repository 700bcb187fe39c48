"""What `plsa info` finds beside a stored model: an unfinished run, and whether its snapshots are whole.

Snapshots are the text files `doc_topic.N` and `topic_word.N`, which a run writes for iteration N. A manifest
is the small JSON file that describes the folder's present model, or its checkpoint.
"""

from pathlib import Path

from plsa_cli.errors import logger
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.lock import running_writer
from plsa_cli.store.manifest import (
    CHECKPOINT,
    MODEL,
    PRIVATE,
    Manifest,
    base_of,
    read_manifest,
    read_stored,
)
from plsa_cli.store.writer import file_checksum


def unfinished_run(folder: Path, *, verify: bool) -> dict[str, str]:
    """The rows of `info` about a run that is going on or was interrupted. It takes no lock.

    With `verify`, all of the checkpoint is checked, and any damage to it is an error.
    """
    rows = {}
    writer = running_writer(folder)
    if writer:
        rows["unfinished_run"] = f"running as {writer}"
    try:
        checkpoint = read_manifest(folder, CHECKPOINT)
    except DamagedError as error:
        if verify:
            raise
        rows["checkpoint"] = f"{error.path} is damaged, so --resume would start a new run"
        return rows

    # A checkpoint's "base" identifies the model that the folder had when it was saved. If another has been
    # stored since, the checkpoint is stale.
    if checkpoint is None or checkpoint["base"] != base_of(read_manifest(folder, MODEL)):
        return rows
    if verify:
        read_stored(folder, CHECKPOINT, verify=True)
    if not writer:
        rows["unfinished_run"] = "interrupted; `plsa train --resume` with the same options continues it"
    rows["checkpoint"] = f"{checkpoint['state']}, saved {checkpoint['saved']}"
    return rows


def verify_snapshots(folder: Path, manifest: Manifest) -> None:
    """Raise an error for a snapshot of the model that has changed, and warn of one that has been removed."""
    staged = folder / PRIVATE / manifest["staged"]
    for name, expected in manifest["snapshots"].items():
        # Snapshots are written in `staged`, and moved out after the model is stored. Some may still be there.
        checksum = file_checksum(staged / name) or file_checksum(folder / name)
        if checksum == expected:
            continue
        was_retrained_meanwhile = read_manifest(folder, MODEL) != manifest
        if was_retrained_meanwhile:
            continue
        if checksum is not None:
            raise DamagedError(folder / name, "the snapshot has changed since it was written")
        logger.warning(f"{folder / name}: the snapshot has been removed; no command needs it")
