"""The files that a command's output must not replace, beyond its own inputs, which the ledger guards."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from plsa_cli.errors import PlsaError, UsageError
from plsa_cli.runtime.ledger import ledger

# The type of every parameter that names an output.
OUTPUT = click.Path(path_type=Path, readable=False)
# For the commands whose one argument is an output: what it is, its suffixes, and what its start holds.
_KINDS = {
    "report": ("a page", (".html", ".htm"), b"<!doctype html"),
    "export": ("an export", (".npz",), b"p_z_given_d.npy"),
}
# These make corpora, so they may well write the file that the model is trained on again.
_MAKE_CORPORA = "split", "convert"


def check_outputs(command: str, paths: Iterable[Path], folder: Path) -> None:
    """Refuse to write over a file of any model, or over a file that the model in `folder` was made from."""
    for path in paths:
        target = path.resolve()
        if ".plsa" in target.parts or (target.is_file() and _is_beside_store(target)):
            raise UsageError(f"{path}: writing it would replace a file of a model; name another file")
        if target.is_file() and command not in _MAKE_CORPORA:
            _protect_sources(folder)
            ledger().add_output(path)


def of_kind(kind: str, _ctx: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    """A callback that refuses to write over another kind of file, such as a corpus named by mistake."""
    noun, suffixes, mark = _KINDS[kind]
    if path and path.is_file() and path.suffix.lower() not in suffixes and not path.is_relative_to("/dev"):
        with open(path, "rb") as file:
            if (start := file.read(64).lower()) and mark not in start:
                raise click.BadParameter(
                    f"{str(path)!r} exists and is not {noun}; name a {suffixes[0]} file."
                )
    return path


def _is_beside_store(path: Path) -> bool:
    from plsa_cli.query.names_file import NAMES_FILE
    from plsa_cli.store.writer import SNAPSHOT_NAME

    return (
        bool(SNAPSHOT_NAME.fullmatch(path.name) or path.name == NAMES_FILE)
        and (path.parent / ".plsa").is_dir()
    )


def _protect_sources(folder: Path) -> None:
    from plsa_cli.store.manifest import read_recipe

    # The command itself reports a model that cannot be read, if it needs one.
    with suppress(PlsaError, OSError):
        if recipe := read_recipe(folder):
            for role, path in recipe.sources():
                ledger().protect(path, f"the model's {role}")
