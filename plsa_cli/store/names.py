"""The model folder's file of names, which a person may edit, and which outlives the model."""

from pathlib import Path

from plsa_cli.model import Model, Naming
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import NAMES_FILE
from plsa_cli.runtime.writing import write_atomically


def read_naming(folder: Path) -> Naming:
    try:
        text = (folder / NAMES_FILE).read_text("utf-8-sig", "replace")
    except FileNotFoundError:
        text = None
    return Naming(text, folder.resolve(), text)


def write_names(folder: Path, model: Model, names: Names) -> None:
    with write_atomically(folder / NAMES_FILE) as file:
        model.readers.restrict(file.fileno())
        file.write(names.text(model).encode())


def carry_names(folder: Path, previous: Model | None, model: Model) -> None:
    """Give `model`, which has just replaced `previous`, the folder's names and those given in memory."""
    stored_text = read_naming(folder).text
    before = Names.read(previous or model, stored_text, strict=False)
    stored = before.carried(previous, model) if previous else before
    in_memory = Names.read(model, model.naming.text, strict=False)
    # What the model took from this folder is no change, and must not undo what was named there since.
    is_from_here = model.naming.folder == folder.resolve()
    base = Names.read(model, model.naming.text_in_folder if is_from_here else None, strict=False)
    names = in_memory.merged(base, stored)
    if stored_text is not None or names != Names.seeded(model):
        write_names(folder, model, names)
    names.announce_set_aside(stored_text, str(folder / NAMES_FILE))
