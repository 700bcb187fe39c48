"""The model folder's file of names, which a person may edit, and which outlives the model."""

from contextlib import suppress
from pathlib import Path

from plsa_cli.errors import announce, counted, listed
from plsa_cli.model import Model
from plsa_cli.query.names import NAMES_FILE, Names
from plsa_cli.runtime.writing import write_atomically


def read_names(folder: Path) -> str | None:
    with suppress(FileNotFoundError):
        return (folder / NAMES_FILE).read_text("utf-8-sig", "replace")
    return None


def write_names(folder: Path, model: Model, names: Names) -> None:
    with write_atomically(folder / NAMES_FILE) as file:
        model.readers.restrict(file.fileno())
        file.write(names.text(model).encode())


def carry_names(folder: Path, previous: Model | None, model: Model) -> None:
    """Give `model`, which has just replaced `previous`, the folder's names beside any of its own."""
    text, is_warm = read_names(folder), previous and previous.provenance.lineage == model.provenance.lineage
    if previous and not is_warm:
        old = Names.of(previous, text, strict=False)
        names = Names.of(model, model.names, strict=False).joined(model, old.entries(previous))
    else:
        old = names = Names.of(model, text if model.names is None else model.names, strict=False)
    if text is not None or names != Names.of(model, None):
        write_names(folder, model, names)
    if lost := [entry.name for entry in names.aside if entry not in old.aside]:
        cause = f"no new topic clearly matches {counted(len(lost), 'name')}: {listed(lost)}"
        announce(
            f"{folder / NAMES_FILE}: {cause}; they are set aside there, and `plsa name` gives them again"
        )
