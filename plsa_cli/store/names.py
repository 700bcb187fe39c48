"""The model folder's file of the names of topics, which a person may edit, and which outlives the model.

The file has each name with the words that its topic had, by which it finds its topic in a retrained model. A
name that fits no topic is set aside: it stays in the file, with no topic's number.
"""

from pathlib import Path

from plsa_cli.model.trained import Model, Naming
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import NAMES_FILE
from plsa_cli.runtime.writing import write_atomically


def read_naming(folder: Path) -> Naming:
    """The text of the folder's file, or None, as a model keeps it.

    It is kept twice: `text` changes when topics are named in memory, and `text_in_folder` does not.
    """
    try:
        text = (folder / NAMES_FILE).read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        text = None
    return Naming(text=text, folder=folder.resolve(), text_in_folder=text)


def write_names(folder: Path, model: Model, names: Names) -> None:
    """Replace the folder's file, and let only those read it who may read `model`."""
    with write_atomically(folder / NAMES_FILE) as file:
        model.readers.restrict(file.fileno())
        file.write(names.text(model).encode())


def carry_names(folder: Path, previous: Model | None, model: Model) -> None:
    """Write the names of `model`, which has just replaced `previous` in `folder`.

    This is a three-way merge. One side is the folder's file, which may have been edited meanwhile. The other
    is the names that the model has in memory. Their base is the file as it was when the model read it.
    Where both sides have renamed a topic, the name in memory wins and the folder's is set aside.
    """
    folder_text = read_naming(folder).text
    # Unless it is `strict`, reading sets aside a name whose topic does not exist, and raises no error.
    in_folder = Names.read(previous or model, folder_text, strict=False)
    if previous:
        # Move each name to the new topic that has its words.
        in_folder = in_folder.carried(previous, model)
    in_memory = Names.read(model, model.naming.text, strict=False)
    # A model from elsewhere has no base in this folder, so all its names count as changes.
    is_from_here = model.naming.folder == folder.resolve()
    base = Names.read(model, model.naming.text_in_folder if is_from_here else None, strict=False)
    names = in_memory.merged(base, in_folder)
    # Topics that were trained from seed words are named after those lists anyway, which needs no file.
    if folder_text is not None or names != Names.seeded(model):
        write_names(folder, model, names)
    # This tells the user only of names that were not aside already.
    names.announce_set_aside(folder_text, str(folder / NAMES_FILE))
