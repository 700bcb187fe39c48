"""Reading a file in this process, and a corpus as plain dictionaries."""

import pytest

from plsa_cli.corpus.values import RATINGS, WEIGHTS
from plsa_cli.errors import PlsaError
from plsa_cli.io.load import load_corpus, load_like
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.workspace import Workspace
from tests.helpers import write


def load(content, name="corpus", *, ratings=False, threads=2, **options):
    """Write a file or a folder under `name`, and load it as a corpus with these options of reading.

    `content` is a file's text or bytes, a dictionary of a folder's files, or None if `name` exists.
    """
    if isinstance(content, dict):
        for file, file_content in content.items():
            write(f"{name}/{file}", file_content)
    elif content is not None:
        write(name, content)
    values = RATINGS if ratings else WEIGHTS
    return load_corpus(name, ReadOptions(**options), Workspace(threads=threads), values)


def load_later(content, trained, workspace, name="new"):
    """Write a file, and load it as new input for a model of the corpus `trained`."""
    write(name, content)
    return load_like(name, ReadOptions(), trained, workspace)


def pairs(corpus):
    """Every stored document's name and its weights by word, in order."""
    words = corpus.words.tolist()
    rows = corpus.counts.rows
    weights_by_document = []
    for d in range(len(rows)):
        word_numbers, weights = rows.row(d)
        entries = zip(word_numbers, weights, strict=True)
        weights_by_document.append({words[w]: as_written(weight) for w, weight in entries})
    return list(zip(corpus.documents.tolist(), weights_by_document, strict=True))


def as_written(weight):
    """A float32 as the shortest decimal that stands for it, so that a stored 0.1 equals 0.1."""
    return float(str(weight))


def read(content, name="corpus", **options):
    """Load as `load` does, and return the weights by word of each document, by its name."""
    return dict(pairs(load(content, name, **options)))


def refusal(content, name="corpus", **options):
    """The one-line message with which `load` fails."""
    with pytest.raises(PlsaError) as failure:
        load(content, name, **options)
    message = str(failure.value)
    assert "\n" not in message
    return message


def named_cases(argument_names, case_by_name):
    """`pytest.mark.parametrize` with a dictionary, whose keys say what each case is."""
    return pytest.mark.parametrize(argument_names, list(case_by_name.values()), ids=list(case_by_name))
