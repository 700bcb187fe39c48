"""The files that a command's output must not replace, beyond its own inputs.

Those are guarded by the ledger, which notes the files that a command reads and writes. Its `add_output`
refuses a path that is an input, or that it was told to `protect`.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from plsa_cli.errors import PlsaError, UsageError
from plsa_cli.runtime.ledger import ledger

# The type of every parameter that names an output.
OUTPUT = click.Path(path_type=Path, readable=False)
# So much of a file's start shows what kind it is.
_HEAD_BYTES = 64
# These make corpora, so they may well write the file that the model is trained on again.
_MAKE_CORPORA = "split", "convert"
# The folder that holds a stored model, beside its snapshots and its names.
_STORE = ".plsa"


def check_outputs(command: str, paths: Iterable[Path], folder: Path) -> None:
    """Refuse to write over a file of any model, or over a file that the model in `folder` was made from."""
    for path in paths:
        target = path.resolve()
        if _STORE in target.parts or (target.is_file() and _is_beside_store(target)):
            raise UsageError(f"{path}: writing it would replace a file of a model; name another file")
        if target.is_file() and command not in _MAKE_CORPORA:
            _protect_sources(folder)
            ledger().add_output(path)


def check_is_page(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Path | None:
    """Click's callback for a parameter that names an HTML page to write."""
    return _of_kind(path, "a page", suffixes=(".html", ".htm"), mark=b"<!doctype html")


def check_is_export(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> Path | None:
    """Click's callback for a parameter that names a NumPy archive to write."""
    return _of_kind(path, "an export", suffixes=(".npz",), mark=b"p_z_given_d.npy")


def _of_kind(path: Path | None, noun: str, *, suffixes: tuple[str, ...], mark: bytes) -> Path | None:
    """Refuse to write over a file that has none of the `suffixes`, and no `mark` in its first bytes.

    It may be a corpus that was named by mistake.
    """
    if path is None or not path.is_file() or path.suffix.lower() in suffixes or path.is_relative_to("/dev"):
        return path
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES).lower()
    if head and mark not in head:
        raise click.BadParameter(f"{str(path)!r} exists and is not {noun}; name a {suffixes[0]} file.")
    return path


def _is_beside_store(path: Path) -> bool:
    """Whether `path` is a model's snapshot, such as doc_topic.99, or the file of its topics' names."""
    from plsa_cli.query.names_file import NAMES_FILE
    from plsa_cli.store.writer import SNAPSHOT_NAME

    has_our_name = path.name == NAMES_FILE or SNAPSHOT_NAME.fullmatch(path.name) is not None
    return has_our_name and (path.parent / _STORE).is_dir()


def _protect_sources(folder: Path) -> None:
    """Have the ledger protect the files that the model in `folder` was made from."""
    from plsa_cli.store.manifest import read_recipe

    # The command itself reports a model that cannot be read, if it needs one.
    with suppress(PlsaError, OSError):
        if recipe := read_recipe(folder):
            for role, path in recipe.sources():
                ledger().protect(path, f"the model's {role}")
