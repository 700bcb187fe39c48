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
    """Write the names of `model`, which has just replaced `previous` in `folder`.

    This is a three-way merge. One side is the folder's file, which may have been edited meanwhile. The other
    is the names that the model has in memory. Their base is the file as it was when the model read it.
    """
    folder_text = read_naming(folder).text
    in_folder = Names.read(previous or model, folder_text, strict=False)
    if previous:
        in_folder = in_folder.carried(previous, model)
    in_memory = Names.read(model, model.naming.text, strict=False)
    # A model from elsewhere has no base in this folder, so all its names count as changes.
    is_from_here = model.naming.folder == folder.resolve()
    base = Names.read(model, model.naming.text_in_folder if is_from_here else None, strict=False)
    names = in_memory.merged(base, in_folder)
    if folder_text is not None or names != Names.seeded(model):
        write_names(folder, model, names)
    names.announce_set_aside(folder_text, str(folder / NAMES_FILE))
