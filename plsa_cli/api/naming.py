"""`name`: changing and listing the names of a model's topics.

The names are kept as a text file beside the model. `Names` is their parsed form, and `model.naming.text` the
file's text. A hidden topic has the special name HIDDEN. A name that fits no topic after a retrain is set
aside: it stays in the file, with None for its topic.
"""

from pathlib import Path

from plsa_cli.api.open_model import OpenModel
from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.model.trained import Model
from plsa_cli.options.queries import NameOptions
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.store.lock import locked
from plsa_cli.store.manifest import open_model
from plsa_cli.store.names import write_names


def name_in_memory(opened: OpenModel, options: NameOptions) -> Columns:
    """Change the names of a model that is open. Returns the rows of all its names."""
    opened.names = _changed(opened.names, options)
    if options.topic is not None:
        naming = opened.model.naming._replace(text=opened.names.text(opened.model))
        opened.model = opened.model._replace(naming=naming)
    return _name_rows(opened.names)


def name_in_folder(folder: Path, options: NameOptions) -> Columns:
    """Change the folder's file of names, and leave its model as it is. Returns the rows of all its names."""
    if options.topic is None:
        return _name_rows(_changed(Names.of(open_model(folder)), options))
    with locked(folder):
        model = open_model(folder)
        names = _changed(Names.of(model), options)
        write_names(folder, model, names)
    return _name_rows(names)


def with_names_of(previous: Model, model: Model) -> Model:
    """`model`, which was trained in memory from `previous`, with the names that still fit its topics."""
    if previous.naming.text is None:
        return model._replace(naming=previous.naming)
    # Read the names, with no error for a bad topic number, and move each to the new topic of its subject.
    names = Names.read(previous, previous.naming.text, strict=False).carried(previous, model)
    names.announce_set_aside(previous.naming.text)
    return model._replace(naming=previous.naming._replace(text=names.text(model)))


def _changed(names: Names, options: NameOptions) -> Names:
    n_changes = [options.name is not None, options.hide].count(True)
    if n_changes != (0 if options.topic is None else 1):
        raise UsageError("give a TOPIC and either a NAME or --hide, or nothing to list the names")
    if options.topic is None:
        return names
    n_topics = len(names.names)
    if options.topic >= n_topics:
        raise UsageError(f"there is no topic {options.topic}; they are numbered from 0 to {n_topics - 1}")
    return names.renamed(options.topic, HIDDEN if options.name is None else options.name)


def _name_rows(names: Names) -> Columns:
    """The topics that have a name, and then the names that have been set aside."""
    pairs = [*enumerate(names.names), *((entry.topic, entry.name) for entry in names.aside)]
    named = [(topic, name) for topic, name in pairs if name]
    return {"topic": [topic for topic, _ in named], "name": [name for _, name in named]}
