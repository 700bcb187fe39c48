"""The builder: adding up repeats, numbering strings, and pruning."""

import numpy as np
import polars as pl
import pytest

from plsa_cli.corpus import arrange
from plsa_cli.corpus.batch import Batch, BuildOptions
from plsa_cli.corpus.builder import build
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.pruning import kept_words
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.runtime import workspace as workspaces
from plsa_cli.runtime.arrays import blocks
from plsa_cli.runtime.machine import OVERHEAD
from plsa_cli.runtime.workspace import Workspace
from tests.io.helpers import load, pairs


def build_log(users, items, weights, workspace, batch_size):
    def job_for(rows):
        return lambda: Batch(
            names=pl.Series(users[rows]),
            words=pl.Series(items[rows]),
            weights=pl.Series(weights[rows]),
            place=str,
            lines=np.arange(rows.start, rows.stop),
        )

    jobs = (job_for(rows) for rows in blocks(len(users), size=batch_size))
    corpus, _report = build(jobs, BuildOptions(kind="log"), workspace, ErrorPolicy(), Vocabulary())
    return corpus


@pytest.mark.parametrize(
    ("threads", "memory", "batch_size"), [(1, None, 9000), (3, None, 70), (2, OVERHEAD + 1, 500)]
)
def test_counts_agree_with_a_dense_sum(threads, memory, batch_size, tmp_path, monkeypatch):
    # So that even this small log is merged in many blocks, and goes to disk when memory is short.
    monkeypatch.setattr(arrange, "_BLOCK_ENTRIES", 64)
    monkeypatch.setattr(workspaces, "_SMALL", 0)
    n_users, n_items, n_events = 90, 40, 3000
    rng = np.random.default_rng(0)
    users = rng.integers(0, n_users, n_events)
    items = rng.integers(0, n_items, n_events)
    weights = rng.integers(-2, 5, n_events)
    dense = np.zeros((n_users, n_items))
    np.add.at(dense, (users, items), weights)

    workspace = Workspace(memory, tmp_path, threads)
    corpus = build_log(users, items, weights, workspace, batch_size)

    assert workspace.spilled == bool(memory)
    assert pairs(corpus) == [
        (str(user), {str(item): max(dense[user, item], 0) for item in items[users == user]})
        for user in dict.fromkeys(users)
    ]
    frequencies = {str(item): count for item, count in enumerate((dense > 0).sum(axis=0))}
    assert corpus.words.tolist() == sorted(frequencies, key=lambda word: (-frequencies[word], word))
    for user in range(n_users):
        item_ids, _ = corpus.counts.rows.row(user)
        assert (np.diff(item_ids) > 0).all()


def test_an_integer_and_its_spelling_have_one_number():
    vocabulary = Vocabulary()
    assert vocabulary.number(pl.Series([7, 5, 7])).tolist() == [1, 0, 1]
    assert vocabulary.number(pl.Series(["5", "07"])).tolist() == [0, 2]
    assert vocabulary.number(pl.Series([10**12, 7])).tolist() == [3, 1]
    assert vocabulary.strings().to_list() == ["5", "7", "07", str(10**12)]


def test_pruned_words_and_their_documents_come_last():
    corpus = load("d1 rare:1\nd2 all:1 two:1\nd3 all:1 two:2\nd4 all:1\n", min_df=2, max_df=0.5)
    assert corpus.words.tolist() == ["two", "all", "rare"]
    assert corpus.n_words == 1
    assert corpus.documents.tolist() == ["d2", "d3", "d1", "d4"]
    assert corpus.n_documents == 2
    assert corpus.frequencies.tolist() == [2, 3, 1]


@pytest.mark.parametrize(
    ("options", "n_documents", "frequencies", "expected"),
    [
        pytest.param(BuildOptions(), 10, [10, 9, 1], [10, 9, 1], id="a small corpus keeps all"),
        pytest.param(BuildOptions(), 1000, [600, *[400] * 9, 2, 1], [*[400] * 9, 2], id="both defaults"),
        pytest.param(BuildOptions(), 1000, [600, 600, 300], [600, 600, 300], id="max-df gives way"),
        pytest.param(BuildOptions(), 200, [5, *[1] * 9], [5, *[1] * 9], id="min-df gives way"),
        pytest.param(BuildOptions(), 10**7, [10**6, 5, 4], [10**6, 5], id="a large corpus asks for five"),
        pytest.param(BuildOptions(min_df=0.07), 100, [8, 7, 6], [8, 7], id="a share is rounded"),
        pytest.param(BuildOptions(max_df=7, max_words=1), 10, [8, 7, 6], [7], id="max-words comes last"),
    ],
)
def test_pruning_of_text(options, n_documents, frequencies, expected):
    frequencies = np.array(frequencies)
    is_topical = np.ones(len(frequencies), bool)
    is_kept = kept_words(frequencies, n_documents, is_topical, options)
    assert frequencies[is_kept].tolist() == expected


def test_counts_are_not_pruned_unasked():
    frequencies = np.array([10**7, 10**6, 1])
    assert kept_words(frequencies, n_documents=10**7, is_topical=None, options=BuildOptions()).all()
