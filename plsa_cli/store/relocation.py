"""Finding a model's corpus again when its path is relative, and the model may have been moved or copied.

A model's provenance records the paths that it was trained on, as they were typed, and the working directory
twice: as an absolute path, and as the way there from the model folder. The second still holds when the model
and the corpus have been moved together. A recipe is the provenance together with the options of training.
"""

import os
from pathlib import Path

from plsa_cli.model.provenance import Provenance, Recipe, is_relative


def with_way_from_model(provenance: Provenance, folder: Path) -> Provenance:
    """`provenance` with the relative path from the model folder `folder` to its working directory."""
    if not provenance.directory:
        return provenance
    return provenance._replace(directory_from_model=os.path.relpath(provenance.directory, folder.resolve()))


def relocated_provenance(recipe: Recipe, folder: Path) -> Provenance:
    """The provenance of the model in `folder`, with the directory in which its relative paths are found now.

    The candidates are the directory as recorded, and that which has moved along with the model. They are
    tested with one file: the corpus, or else the items' titles. If neither has it, nothing changes. If both
    do and nothing tells which is meant, the directory is None.
    """
    provenance = recipe.provenance
    relative_path = _first_relative([provenance.corpus, recipe.reading.options.item_labels])
    if relative_path is None:
        return provenance
    # The old format 1 recorded no directory. It was probably the one around the model, or the present one.
    moved_along = folder / (provenance.directory_from_model or "..")
    as_recorded = provenance.directory or "."
    directories = [
        os.path.realpath(directory)
        for directory in (moved_along, as_recorded)
        if os.path.exists(os.path.join(directory, relative_path))
    ]
    if not directories:
        return provenance
    # If both have the file, the model was copied with it. The copy is meant if it is the working directory.
    is_clear = len(set(directories)) == 1 or directories[0] == os.getcwd()
    return provenance._replace(directory=directories[0] if is_clear else None)


def _first_relative(paths: list[str | None]) -> str | None:
    """The first that is a relative path. "-" is standard input."""
    for path in paths:
        if path and is_relative(path):
            return path
    return None
