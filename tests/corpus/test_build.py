import numpy as np
import polars as pl
import pytest

from plsa_cli.corpus import arrange
from plsa_cli.corpus.batch import Batch, BuildOptions, ErrorPolicy
from plsa_cli.corpus.builder import build
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.runtime import workspace as workspaces
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.workspace import Workspace
from tests.io.helpers import load, pairs


def built(users, items, weights, workspace, batch_size):
    def job(part):
        columns = (pl.Series(values[part]) for values in (users, items, weights))
        return lambda: Batch(*columns, str, np.arange(len(users))[part])

    jobs = (job(slice(first, first + batch_size)) for first in range(0, len(users), batch_size))
    return build(jobs, BuildOptions("log"), workspace, ErrorPolicy(), Vocabulary())[0]


@pytest.mark.parametrize(
    ("threads", "memory", "batch_size"), [(1, None, 9000), (3, None, 70), (2, OVERHEAD + 1, 500)]
)
def test_counts_agree_with_a_dense_sum(threads, memory, batch_size, tmp_path, monkeypatch):
    monkeypatch.setattr(arrange, "_BLOCK_ENTRIES", 64)
    monkeypatch.setattr(workspaces, "_SMALL", 0)
    rng = np.random.default_rng(0)
    users, items, weights = rng.integers(0, 90, 3000), rng.integers(0, 40, 3000), rng.integers(-2, 5, 3000)
    dense = np.zeros((90, 40))
    np.add.at(dense, (users, items), weights)
    workspace = Workspace(memory, tmp_path, threads)
    corpus = built(users, items, weights, workspace, batch_size)

    assert workspace.spilled == bool(memory)
    assert pairs(corpus) == [
        (str(user), {str(item): max(dense[user, item], 0) for item in items[users == user]})
        for user in dict.fromkeys(users)
    ]
    frequencies = {str(item): count for item, count in enumerate((dense > 0).sum(0))}
    assert corpus.words.tolist() == sorted(frequencies, key=lambda word: (-frequencies[word], word))
    assert all((np.diff(corpus.counts.rows.row(d)[0]) > 0).all() for d in range(90))


def test_an_integer_and_its_spelling_have_one_number():
    vocabulary = Vocabulary()
    numbers = [vocabulary.number(pl.Series(ids)).tolist() for ids in ([7, 5, 7], ["5", "07"], [10**12, 7])]
    assert numbers == [[1, 0, 1], [0, 2], [3, 1]]
    assert vocabulary.strings().to_list() == ["5", "7", "07", str(10**12)]


def test_pruned_words_and_their_documents_come_last():
    corpus = load("d1 rare:1\nd2 all:1 two:1\nd3 all:1 two:2\nd4 all:1\n", min_df=2, max_df=0.5)
    assert (corpus.words.tolist(), corpus.n_words) == (["two", "all", "rare"], 1)
    assert (corpus.documents.tolist(), corpus.n_documents) == (["d2", "d3", "d1", "d4"], 2)
    assert corpus.frequencies.tolist() == [2, 3, 1]


@pytest.mark.parametrize(
    ("pruning", "n_documents", "frequencies", "expected"),
    [
        (BuildOptions(), 10, [10, 9, 1], [10, 9, 1]),
        (BuildOptions(), 1000, [600, *[400] * 9, 2, 1], [*[400] * 9, 2]),
        (BuildOptions(), 1000, [600, 600, 300], [600, 600, 300]),
        (BuildOptions(), 200, [5, *[1] * 9], [5, *[1] * 9]),
        (BuildOptions(), 10**7, [10**6, 5, 4], [10**6, 5]),
        (BuildOptions(min_df=0.07), 100, [8, 7, 6], [8, 7]),
        (BuildOptions(max_df=7, max_words=1), 10, [8, 7, 6], [7]),
    ],
)
def test_pruning_of_text(pruning, n_documents, frequencies, expected):
    frequencies = np.array(frequencies)
    assert frequencies[pruning.kept_words(frequencies, n_documents, frequencies > 0)].tolist() == expected


def test_counts_are_not_pruned_unasked():
    assert BuildOptions().kept_words(np.array([10**7, 10**6, 1]), 10**7, None).all()
