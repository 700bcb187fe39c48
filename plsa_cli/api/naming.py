"""`name`: changing and listing the names of a model's topics."""

from contextlib import nullcontext
from pathlib import Path

from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.store.lock import locked
from plsa_cli.store.manifest import open_model
from plsa_cli.store.names import write_names


def changed(names: Names, topic: int | None, name: str | None, hide: bool) -> Names:
    if (topic is not None) != (name is not None) + hide:
        raise UsageError("give a TOPIC and either a NAME or --hide, or nothing to list the names")
    if topic is None:
        return names
    if topic >= len(names.names):
        raise UsageError(f"there is no topic {topic}; they are numbered from 0 to {len(names.names) - 1}")
    return names.renamed(topic, HIDDEN if name is None else name)


def name_rows(names: Names) -> Columns:
    pairs = [*enumerate(names.names), *(entry[:2] for entry in names.aside)]
    return {"topic": [topic for topic, name in pairs if name], "name": [name for _, name in pairs if name]}


def name_in_folder(
    folder: Path, topic: int | None = None, name: str | None = None, hide: bool = False
) -> Columns:
    """Change the folder's file of names, and leave its model as it is."""
    with nullcontext() if topic is None else locked(folder):
        model = open_model(folder)
        names = changed(Names.of(model), topic, name, hide)
        if topic is not None:
            write_names(folder, model, names)
    return name_rows(names)


def with_names_of(previous: Model, model: Model) -> Model:
    """`model`, which was trained in memory from `previous`, with the names that still fit its topics."""
    if previous.naming.text is None:
        return model._replace(naming=previous.naming)
    names = Names.read(previous, previous.naming.text, strict=False).carried(previous, model)
    names.announce_set_aside(previous.naming.text)
    return model._replace(naming=previous.naming._replace(text=names.text(model)))
