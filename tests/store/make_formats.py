"""Add the current format version's models to formats/, each with its corpus and what it answers today."""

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


def _anonymous(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def make(kind, corpus, options, questions):
    target = Path(__file__).resolve().with_name("formats") / f"{FORMAT_VERSION}-{kind}.tar.xz"
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        tarfile.open(target, "x:xz") as archive,
    ):
        shutil.copy(SAMPLES / corpus, corpus)
        plsa("train", corpus, 4, 20, "--auto", "--snapshots", 1, *options)
        user = rows("cluster")[0][0]
        asked = [[user if word == "USER" else word for word in question] for question in questions]
        Path("answers.json").write_text(json.dumps([(question, rows(*question)) for question in asked]))
        for name in (corpus, "answers.json", "model"):
            archive.add(name, filter=_anonymous)


if __name__ == "__main__":
    for kind, recipe in KINDS.items():
        make(kind, *recipe)
