"""Each scorer against a dense reference."""

from functools import cache

import numpy as np
import pytest

import plsa_cli
from plsa_cli.corpus.events import Events, Timeline
from plsa_cli.corpus.inverted import with_index
from plsa_cli.model import CovisitationParams, EaseParams, FitConfig, Member, RerankerParams
from plsa_cli.recommend import ease, scorers, users
from plsa_cli.recommend.item_tables import LONGEST_ROW, Interactions, covisitation_table, strongest_products
from plsa_cli.recommend.neighbours import NEIGHBOURS, NeighbourScorer, cluster_keys, overlapping_users
from plsa_cli.recommend.recommender import Recommender, Scorers
from plsa_cli.recommend.reranker import CANDIDATES, Demand, Reranker, Sources
from plsa_cli.recommend.scorers import ItemScorer, TopicScorer, leading_items
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import concatenated, top_k
from plsa_cli.store.manifest import open_model
from plsa_cli.tuning.blend import softmax_regression
from tests.recommend.logs import changing_shop, dense_of, grouped_log, sparse_of

X = grouped_log()


def off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


def exact_regression(x, penalty=5, degree_penalty=0.5):
    weighted = x * x.sum(axis=1, keepdims=True) ** (-ease.USER_POWER / 2)
    weighted *= np.sqrt(x.sum() / (weighted**2).sum())
    inverse = np.linalg.inv(weighted.T @ weighted + np.diag(penalty + degree_penalty * x.sum(axis=0)))
    return off_diagonal(-inverse / np.diag(inverse))


def test_covisitation(workspace):
    table = covisitation_table(Interactions(sparse_of(X)), CovisitationParams(0.5, 0.6, 0.3), workspace)
    together, degrees = (X.T * X.sum(axis=1) ** -0.5) @ X, X.sum(axis=0)
    assert dense_of(table) == pytest.approx(
        off_diagonal(together) / degrees[:, None] ** 0.6 / degrees**0.3, 1e-5
    )


def test_pruning_keeps_the_largest(workspace):
    x = X * np.random.default_rng(1).normal(size=X.shape)
    kept = dense_of(
        strongest_products(Interactions(sparse_of(x)), np.ones(x.shape[1]), 7, workspace, lambda: None)
    )
    products = off_diagonal(x.T @ x)
    assert kept == pytest.approx(np.where(products >= np.sort(products)[:, [-7]], products, 0), abs=1e-5)


def linked_within_a_minute(items, times, workspace):
    fields = np.zeros(len(items), int), np.array(items), np.ones(len(items)), np.array(times, float)
    timeline = Timeline.of(Events.from_coo(fields, (1, max(items) + 1)), np.nanmax(times))
    table = covisitation_table(
        Interactions(timeline.pairs, timeline), CovisitationParams(window=60), workspace
    )
    return (dense_of(table) > 0).astype(int).tolist()


def test_the_window_parts_distant_events_and_not_those_with_no_time(workspace):
    linked = linked_within_a_minute([0, 1, 2, 3], [0, 50, 5000, np.nan], workspace)
    assert linked == [[0, 1, 0, 1], [1, 0, 0, 1], [0, 0, 0, 1], [1, 1, 1, 0]]


def test_a_repeat_purchase_keeps_an_earlier_covisit(workspace):
    linked = linked_within_a_minute([0, 1, 0, 2], [0, 10, 900_000, 900_010], workspace)
    assert linked == [[0, 1, 1], [1, 0, 0], [1, 0, 0]]


def test_a_user_with_very_many_items_is_thinned():
    x = np.ones((2, 5 * LONGEST_ROW))
    x[1, 10:] = 0
    assert Interactions(sparse_of(x)).shortened().rows.lengths() == pytest.approx([LONGEST_ROW, 10], rel=0.08)


def test_regression_on_a_small_catalogue_is_exact(workspace):
    table = ease.ease_table(Interactions(sparse_of(X)), EaseParams(5, 0.5), None, None, workspace)
    assert dense_of(table) == pytest.approx(exact_regression(X), abs=1e-5)


def test_regression_by_groups_is_close_to_exact(workspace, monkeypatch):
    monkeypatch.setattr(ease, "LARGEST_INVERSE", 30)
    log = Interactions(sparse_of(X))
    member = Member(FitConfig(3, 1), None, np.eye(3)[np.arange(X.shape[1]) % 3], np.ones(3), [])
    covisitation = covisitation_table(log, CovisitationParams(), workspace)
    table = ease.ease_table(log, EaseParams(5, 0.5), member, lambda: covisitation, workspace)
    assert table.lengths().max() <= 30
    assert np.corrcoef((X @ dense_of(table)).ravel(), (X @ exact_regression(X)).ravel())[0, 1] > 0.97


def test_a_table_adds_the_rows_of_items_with_weight():
    table = np.random.default_rng(0).normal(size=(3, 3))
    batch = UserBatch(sparse_of(np.array([[5, 0, 2, 9]]), np.ones((1, 4))), 3, [])
    assert ItemScorer(sparse_of(table)).scores(batch, np.array([0]))[0] == pytest.approx(table[0] + table[2])


def test_topics_and_neighbours(plain_shop, workspace):
    model = open_model(plain_shop / "model")
    batch, scorers, users = UserBatch.of(model), Scorers(model, workspace), np.array([3, 0])
    mixes = model.main.p_z_given_d[:]
    expected = mixes[users] @ model.main.p_w_given_z[:].T
    assert scorers.named("topics").scores(batch, users) == pytest.approx(expected, rel=1e-4)

    units = mixes / np.linalg.norm(mixes, axis=1, keepdims=True)
    cosines = off_diagonal(units @ units.T)[users]
    votes = np.where(cosines >= np.sort(cosines)[:, [-NEIGHBOURS]], cosines, 0)
    taken = dense_of(model.corpus.counts.rows)[: len(mixes), : batch.n_items] > 0
    expected = votes @ taken / votes.sum(axis=1, keepdims=True)
    assert scorers.named("neighbours").scores(batch, users) == pytest.approx(expected, abs=1e-3)


def test_users_share_a_cluster_by_their_jaccard_index_squared():
    x = np.zeros((2, 40))
    x[0, :30] = x[1, 10:] = 1
    keys = cluster_keys(sparse_of(x), np.random.default_rng(0).integers(1 << 32, size=(40, 8000), dtype="u4"))
    assert np.mean(keys[:, 0] == keys[:, 1]) == pytest.approx(0.5**2, abs=0.025)


def test_the_blend_gives_its_candidates_probabilities_and_ranks_the_rest_below():
    n = 2 * CANDIDATES
    table = np.random.default_rng(0).random((n, n))
    batch = UserBatch(sparse_of(np.eye(1, n)), n, [])
    sources = Sources({"items": ItemScorer(sparse_of(table))})
    scores = Reranker(sources, Demand(np.ones(n)), RerankerParams(["items"])).scores(batch, np.array([0]))[
        0, 1:
    ]
    assert np.argsort(scores).tolist() == np.argsort(table[0, 1:]).tolist()
    assert np.sort(scores)[-CANDIDATES:].sum() == pytest.approx(1, abs=1e-5)


def test_the_softmax_regression_finds_planted_weights():
    generator, planted = np.random.default_rng(0), np.array([1.5, 0, -0.7])
    features = generator.normal(size=(4000, 10, 3)).astype(np.float32)
    chosen = np.eye(10)[(features @ planted + generator.gumbel(size=(4000, 10))).argmax(axis=1)]
    rows = np.repeat(np.arange(4000), 10)
    found, _ = softmax_regression(
        features.reshape(-1, 3), rows, chosen.ravel(), 0.0 * rows, np.ones(3), lambda: None
    )
    assert found == pytest.approx(planted, abs=0.07)


@pytest.mark.parametrize("barred_share", [0, 0.5, 0.995])
def test_a_shortlist_loses_none_of_the_best(workspace, barred_share):
    generator, n_users, n_items = np.random.default_rng(0), 600, 3000
    members = [
        Member(
            None,
            *(generator.dirichlet(np.full(n, 0.2), m).astype("f4") for n, m in [(k, n_users), (k, n_items)]),
            None,
            [],
        )
        for k in (5, 8)
    ]
    seen, is_barred = generator.random((n_users, n_items)) < 0.1, generator.random(n_items) < barred_share
    batch, users = UserBatch(sparse_of(seen), n_items, members), np.arange(n_users)
    assert leading_items(batch, n_users, 20) is not None
    rankings = Recommender(TopicScorer([1, 3]), None, is_barred=is_barred).rank(batch, users, 20, workspace)
    scores = sum(w * m.p_z_given_d @ m.p_w_given_z.T for w, m in zip([0.25, 0.75], members, strict=True))
    found, expected = concatenated(list(rankings)), top_k(np.where(seen | is_barred, -np.inf, scores), 20)
    assert np.array_equal(found.rows, expected.rows)
    np.testing.assert_allclose(
        [found.scores, scores[found.rows, found.ids]], [expected.scores] * 2, rtol=1e-5
    )


def test_overlap(workspace):
    counts, x = with_index(sparse_of(X[:50]), workspace), X[:50]
    overlaps = off_diagonal((x * x.sum(axis=0) ** -0.4) @ x.T / np.sqrt(x.sum(axis=1))) ** 3
    batch = UserBatch(counts.rows, x.shape[1], [])
    votes = NeighbourScorer(batch, overlapping_users(counts, x.sum(axis=0), workspace), workspace).scores(
        batch, np.arange(50)
    )
    assert votes == pytest.approx(overlaps @ x / overlaps.sum(axis=1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"include_seen": True}, {"only": ["i3", "i4", "i5"]}, {"by": "items"}]
)
def test_many_users_of_a_large_catalogue_get_what_each_would_alone(monkeypatch, options):
    for module in (scorers, users):
        monkeypatch.setattr(module, "LARGE_CATALOGUE", 10)
    monkeypatch.setattr(scorers, "_MANY_SCORES", 0)
    model = large_shop()
    assert model._model.scoring.topic_items
    found = [row for row in model.recommend(all=True, **options) if row.user in ("u0", "u99")]
    alone = [row for user in ("u0", "u99") for row in model.recommend(user, **options)]
    assert [row.item for row in found] == [row.item for row in alone]
    assert [row.score for row in found] == pytest.approx([row.score for row in alone], rel=1e-3)


@cache
def large_shop():
    return plsa_cli.train(changing_shop(600), auto=True, iterations=5)
