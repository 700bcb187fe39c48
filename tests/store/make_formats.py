"""Add the current format version's models and checkpoints to formats/: python -m tests.store.make_formats

A model comes with its corpus and what it answers today, and a checkpoint with the command that resumes it.
"""

import contextlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from plsa_cli.store.schema import FORMAT_VERSION
from tests.helpers import SAMPLES, plsa, rows


class ModelRecipe(NamedTuple):
    corpus: str
    options: list
    # Commands whose answers are stored with the model. "USER" stands for its first user.
    questions: list


class CheckpointRecipe(NamedTuple):
    corpus: str
    # The further arguments of `train`.
    arguments: list
    # How often the run is stopped, each time after one trial or iteration.
    n_stops: int


_SIMILAR = ["similar", "--top", "3"]
_SEARCH = ["search", "ripe apples", "--top", "3"]
_RECOMMEND = ["recommend", "USER", "--top", "3"]
KINDS = {
    "text": ModelRecipe("english.jsonl", options=[], questions=[_SIMILAR, _SEARCH]),
    "log": ModelRecipe("shop.csv", options=[], questions=[_SIMILAR, _RECOMMEND]),
    "ratings": ModelRecipe("ratings.csv", options=["--ratings"], questions=[_RECOMMEND]),
}
_FIXED_RULE = ["--beta", 0.8, "--document-smoothing", 0.01, "--word-smoothing", 0.01]
# By the name of the model folder.
CHECKPOINTS = {
    "searching": CheckpointRecipe("english.jsonl", [4, 3, "--auto"], n_stops=3),
    "ensemble": CheckpointRecipe("english.jsonl", [4, 3, "--auto", *_FIXED_RULE], n_stops=7),
    "ratings": CheckpointRecipe("ratings.csv", [3, 20, "--ratings", "--snapshots", 1], n_stops=4),
}


def _anonymous(entry):
    """A member of an archive that does not say who made it."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


@contextlib.contextmanager
def archived(name):
    """Work in an empty folder, which then becomes a new archive."""
    target = Path(__file__).resolve().with_name("formats") / f"{name}.tar.xz"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield
        with tarfile.open(target, "x:xz") as archive:
            for path in sorted(Path().iterdir()):
                archive.add(path, filter=_anonymous)


def make_model(kind, recipe):
    with archived(f"{FORMAT_VERSION}-{kind}"):
        shutil.copy(SAMPLES / recipe.corpus, recipe.corpus)
        plsa("train", recipe.corpus, 4, 20, "--auto", "--snapshots", 1, *recipe.options)
        first_user = rows("cluster")[0][0]
        answers = []
        for template in recipe.questions:
            question = [first_user if word == "USER" else word for word in template]
            answers.append((question, rows(*question)))
        Path("answers.json").write_text(json.dumps(answers))


def interrupt(folder):
    """Leave one of CHECKPOINTS in its folder, and return the command that resumes it."""
    recipe = CHECKPOINTS[folder]
    command = ["train", recipe.corpus, *recipe.arguments, "-m", folder, "--resume"]
    for _ in range(recipe.n_stops):
        plsa(*command, "--time-limit", "0.001s", status=124)
    return command


def make_checkpoints():
    with archived(f"{FORMAT_VERSION}-checkpoints"):
        for folder, recipe in CHECKPOINTS.items():
            shutil.copy(SAMPLES / recipe.corpus, recipe.corpus)
            Path(f"{folder}.json").write_text(json.dumps(interrupt(folder)))


if __name__ == "__main__":
    for kind, recipe in KINDS.items():
        make_model(kind, recipe)
    make_checkpoints()
