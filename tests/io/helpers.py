"""Reading a file in this process, and a corpus as plain dictionaries."""

import pytest

from plsa_cli.corpus.values import RATINGS, WEIGHTS
from plsa_cli.errors import PlsaError
from plsa_cli.io.load import load_corpus
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.workspace import Workspace
from tests.helpers import write


def load(content, name="corpus", *, ratings=False, threads=2, **options):
    """`content` is a file's text or bytes, a dictionary of a folder's files, or None if `name` exists."""
    if isinstance(content, dict):
        for file, text in content.items():
            write(f"{name}/{file}", text)
    elif content is not None:
        write(name, content)
    return load_corpus(
        name, ReadOptions(**options), Workspace(threads=threads), RATINGS if ratings else WEIGHTS
    )


def pairs(corpus):
    """Every stored document's name and its weights by word, in order."""
    words, rows = corpus.words.tolist(), corpus.counts.rows
    cells = (zip(*rows.row(d), strict=True) for d in range(len(rows)))
    weights = ({words[w]: float(str(weight)) for w, weight in row} for row in cells)
    return list(zip(corpus.documents.tolist(), weights, strict=True))


def read(content, name="corpus", **options):
    return dict(pairs(load(content, name, **options)))


def refusal(content, name="corpus", **options):
    with pytest.raises(PlsaError) as failure:
        load(content, name, **options)
    assert "\n" not in str(failure.value)
    return str(failure.value)
