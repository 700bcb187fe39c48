"""Add the current format version's models and checkpoints to formats/: python -m tests.store.make_formats

A model comes with its corpus and what it answers today, and a checkpoint with the command that resumes it.
"""

import contextlib
import json
import shutil
import tarfile
import tempfile
from pathlib import Path

from plsa_cli.store.schema import FORMAT_VERSION
from tests.helpers import SAMPLES, plsa, rows

KINDS = {
    "text": ("english.jsonl", [], [["similar", "--top", "3"], ["search", "ripe apples", "--top", "3"]]),
    "log": ("shop.csv", [], [["similar", "--top", "3"], ["recommend", "USER", "--top", "3"]]),
    "ratings": ("ratings.csv", ["--ratings"], [["recommend", "USER", "--top", "3"]]),
}
_FIXED_RULE = ["--beta", 0.8, "--document-smoothing", 0.01, "--word-smoothing", 0.01]
# By folder: the arguments of `train`, and how often it is stopped, each time after one trial or iteration.
CHECKPOINTS = {
    "searching": (["english.jsonl", 4, 3, "--auto"], 3),
    "ensemble": (["english.jsonl", 4, 3, "--auto", *_FIXED_RULE], 7),
    "ratings": (["ratings.csv", 3, 20, "--ratings", "--snapshots", 1], 4),
}


def _anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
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


def make_model(kind, corpus, options, questions):
    with archived(f"{FORMAT_VERSION}-{kind}"):
        shutil.copy(SAMPLES / corpus, corpus)
        plsa("train", corpus, 4, 20, "--auto", "--snapshots", 1, *options)
        user = rows("cluster")[0][0]
        asked = [[user if word == "USER" else word for word in question] for question in questions]
        Path("answers.json").write_text(json.dumps([(question, rows(*question)) for question in asked]))


def interrupt(folder):
    """Leave one of CHECKPOINTS in its folder, and return the command that resumes it."""
    arguments, n_stops = CHECKPOINTS[folder]
    command = ["train", *arguments, "-m", folder, "--resume"]
    for _ in range(n_stops):
        plsa(*command, "--time-limit", "0.001s", status=124)
    return command


def make_checkpoints():
    with archived(f"{FORMAT_VERSION}-checkpoints"):
        for folder, ((corpus, *_), _) in CHECKPOINTS.items():
            shutil.copy(SAMPLES / corpus, corpus)
            Path(f"{folder}.json").write_text(json.dumps(interrupt(folder)))


if __name__ == "__main__":
    for kind, recipe in KINDS.items():
        make_model(kind, *recipe)
    make_checkpoints()
