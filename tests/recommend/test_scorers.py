"""Each scorer against a dense reference."""

from functools import cache

import numpy as np
import pytest

import plsa_cli
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.timeline import Timeline
from plsa_cli.model.fit import FitConfig, Member
from plsa_cli.model.scoring import CovisitationParams, EaseParams, RerankerParams
from plsa_cli.recommend import ease
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.candidates import CANDIDATES, BlendInputs, ItemPopularity
from plsa_cli.recommend.features import PairFacts, feature_names
from plsa_cli.recommend.interactions import LONGEST_ROW, Interactions
from plsa_cli.recommend.interest import TRENDS
from plsa_cli.recommend.item_tables import covisitation_table, strongest_products
from plsa_cli.recommend.named_scorers import Scorers
from plsa_cli.recommend.neighbours import NEIGHBOURS, NeighbourScorer, cluster_keys, overlapping_users
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.repeats import REPEAT_FEATURES
from plsa_cli.recommend.reranker import Reranker
from plsa_cli.recommend.scorers import ItemScorer, TopicScorer
from plsa_cli.recommend.shortlist import leading_items
from plsa_cli.runtime.ranking import concatenated, top_k
from plsa_cli.store.manifest import open_model
from plsa_cli.tuning.softmax import softmax_regression
from tests.recommend.logs import changing_shop, dense_of, grouped_log, sparse_of

# Users x items, of zeros and ones.
X = grouped_log()


def off_diagonal(matrix):
    return matrix * (1 - np.eye(len(matrix)))


def largest_of_each_row(matrix, k):
    """`matrix` with zeros for all but the `k` largest entries of each row."""
    return np.where(matrix >= np.sort(matrix)[:, [-k]], matrix, 0)


def exact_regression(x, penalty=5, degree_penalty=0.5):
    """EASE's table for the log `x`, by one dense inverse."""
    weighted = x * x.sum(axis=1, keepdims=True) ** (-ease.USER_POWER / 2)
    weighted *= np.sqrt(x.sum() / (weighted**2).sum())
    penalties = penalty + degree_penalty * x.sum(axis=0)
    inverse = np.linalg.inv(weighted.T @ weighted + np.diag(penalties))
    return off_diagonal(-inverse / np.diag(inverse))


def test_covisitation(workspace):
    params = CovisitationParams(user_power=0.5, source_power=0.6, target_power=0.3)
    table = covisitation_table(Interactions(sparse_of(X)), params, workspace)
    together = (X.T * X.sum(axis=1) ** -0.5) @ X
    degrees = X.sum(axis=0)
    expected = off_diagonal(together) / degrees[:, None] ** 0.6 / degrees**0.3
    assert dense_of(table) == pytest.approx(expected, rel=1e-5)


def test_pruning_keeps_the_largest(workspace):
    x = X * np.random.default_rng(1).normal(size=X.shape)
    table = strongest_products(Interactions(sparse_of(x)), np.ones(x.shape[1]), 7, workspace, lambda: None)
    assert dense_of(table) == pytest.approx(largest_of_each_row(off_diagonal(x.T @ x), 7), abs=1e-5)


def linked_within_a_minute(items, times, workspace):
    """Items x items, with 1 for those that are co-visited if one user takes `items` at `times`."""
    users = np.zeros(len(items), int)
    weights = np.ones(len(items))
    events = Events.from_coo((users, np.array(items), weights, np.array(times, float)), (1, max(items) + 1))
    timeline = Timeline.of(events, np.nanmax(times))
    log = Interactions(timeline.pairs, timeline)
    table = covisitation_table(log, CovisitationParams(window=60), workspace)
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
    thinned = Interactions(sparse_of(x)).with_long_rows_thinned()
    assert thinned.rows.lengths() == pytest.approx([LONGEST_ROW, 10], rel=0.08)


def test_regression_on_a_small_catalogue_is_exact(workspace):
    table = ease.ease_table(Interactions(sparse_of(X)), EaseParams(5, 0.5), None, None, workspace)
    assert dense_of(table) == pytest.approx(exact_regression(X), abs=1e-5)


def test_regression_by_groups_is_close_to_exact(workspace, monkeypatch):
    monkeypatch.setattr(ease, "LARGEST_INVERSE", 30)
    log = Interactions(sparse_of(X))
    true_topics = np.eye(3)[np.arange(X.shape[1]) % 3]
    member = Member(FitConfig(3, 1), None, true_topics, np.ones(3), [])
    covisitation = covisitation_table(log, CovisitationParams(), workspace)
    table = ease.ease_table(log, EaseParams(5, 0.5), member, lambda: covisitation, workspace)
    assert table.lengths().max() <= 30
    scores = X @ dense_of(table)
    exact_scores = X @ exact_regression(X)
    assert np.corrcoef(scores.ravel(), exact_scores.ravel())[0, 1] > 0.97


def test_a_table_adds_the_rows_of_items_with_weight():
    table = np.random.default_rng(0).normal(size=(3, 3))
    # Item 1 is seen and has no weight, and item 3 cannot be recommended.
    seen = sparse_of(np.array([[5, 0, 2, 9]]), present=np.ones((1, 4)))
    [scores] = ItemScorer(sparse_of(table)).scores(UserBatch(seen, n_items=3, members=[]), np.array([0]))
    assert scores == pytest.approx(table[0] + table[2])


def test_topics_and_neighbours(plain_shop, workspace):
    model = open_model(plain_shop / "model")
    batch = UserBatch.of(model)
    scorers = Scorers(model, workspace)
    users = np.array([3, 0])
    p_z_given_d = model.main.p_z_given_d[:]
    expected = p_z_given_d[users] @ model.main.p_w_given_z[:].T
    assert scorers.named("topics").scores(batch, users) == pytest.approx(expected, rel=1e-4)

    unit_vectors = p_z_given_d / np.linalg.norm(p_z_given_d, axis=1, keepdims=True)
    cosines = off_diagonal(unit_vectors @ unit_vectors.T)[users]
    votes = largest_of_each_row(cosines, NEIGHBOURS)
    taken = dense_of(model.corpus.counts.rows)[: len(p_z_given_d), : batch.n_items] > 0
    expected = votes @ taken / votes.sum(axis=1, keepdims=True)
    assert scorers.named("neighbours").scores(batch, users) == pytest.approx(expected, abs=1e-3)


def test_users_share_a_cluster_by_their_jaccard_index_squared():
    x = np.zeros((2, 40))
    x[0, :30] = 1
    x[1, 10:] = 1
    hashes = np.random.default_rng(0).integers(1 << 32, size=(40, 8000), dtype=np.uint32)
    keys = cluster_keys(sparse_of(x), hashes)
    assert np.mean(keys[:, 0] == keys[:, 1]) == pytest.approx(0.5**2, abs=0.025)


def test_each_feature_stands_where_its_name_does():
    generator = np.random.default_rng(0)
    untimed = PairFacts(
        inputs=generator.random((4, 2)), popularity=generator.random(4), traits=generator.random((4, 2))
    )
    timed = untimed._replace(
        trends=generator.random((4, len(TRENDS))), repeats=generator.random((4, len(REPEAT_FEATURES)))
    )

    def by_name(pairs, names):
        return dict(zip(names, pairs.features(user_means=np.zeros(2)).T, strict=True))

    untimed_features = by_name(untimed, feature_names(["a", "b"]))
    features = untimed_features | by_name(timed, feature_names(["a", "b"], True, True))
    assert features["b"] == pytest.approx(np.arcsinh(2 * timed.inputs[:, 1]))
    assert features["activity"] == pytest.approx(timed.traits[:, 0])
    assert features["idle"] == pytest.approx(timed.trends[:, TRENDS.index("idle")])
    assert features["due"] == pytest.approx(timed.repeats[:, REPEAT_FEATURES.index("due")])
    features["inputs"] = (features["a"] + features["b"]) / 2
    for name, values in features.items():
        if " * " in name:
            first, second = name.split(" * ")
            assert values == pytest.approx(features[first] * features[second], rel=1e-5)


def test_the_blend_gives_its_candidates_probabilities_and_ranks_the_rest_below():
    n_items = 2 * CANDIDATES
    table = np.random.default_rng(0).random((n_items, n_items))
    # The one user has only item 0.
    batch = UserBatch(sparse_of(np.eye(1, n_items)), n_items, members=[])
    sources = BlendInputs({"items": ItemScorer(sparse_of(table))})
    blend = Reranker(sources, ItemPopularity(np.ones(n_items)), RerankerParams(["items"]))
    unseen_scores = blend.scores(batch, np.array([0]))[0, 1:]
    assert np.argsort(unseen_scores).tolist() == np.argsort(table[0, 1:]).tolist()
    assert np.sort(unseen_scores)[-CANDIDATES:].sum() == pytest.approx(1, abs=1e-5)


def test_the_softmax_regression_finds_planted_weights():
    generator = np.random.default_rng(0)
    planted = np.array([1.5, 0, -0.7])
    n_users, n_candidates = 4000, 10
    features = generator.normal(size=(n_users, n_candidates, 3)).astype(np.float32)
    # The largest of the logits plus Gumbel noise is a draw from their softmax.
    chosen = (features @ planted + generator.gumbel(size=(n_users, n_candidates))).argmax(axis=1)
    targets = np.eye(n_candidates)[chosen].ravel()
    rows = np.repeat(np.arange(n_users), n_candidates)
    offsets = np.zeros(len(rows))
    weights, _ = softmax_regression(features.reshape(-1, 3), rows, targets, offsets, np.ones(3), lambda: None)
    assert weights == pytest.approx(planted, abs=0.07)


def random_member(generator, n_users, n_items, n_topics):
    concentrations = np.full(n_topics, 0.2)
    p_z_given_d = generator.dirichlet(concentrations, n_users).astype(np.float32)
    p_w_given_z = generator.dirichlet(concentrations, n_items).astype(np.float32)
    return Member(None, p_z_given_d, p_w_given_z, None, [])


@pytest.mark.parametrize("barred_share", [0, 0.5, 0.995])
def test_a_shortlist_loses_none_of_the_best(workspace, barred_share):
    generator = np.random.default_rng(0)
    n_users, n_items, top = 600, 3000, 20
    members = [random_member(generator, n_users, n_items, n_topics) for n_topics in (5, 8)]
    is_seen = generator.random((n_users, n_items)) < 0.1
    is_barred = generator.random(n_items) < barred_share
    batch = UserBatch(sparse_of(is_seen), n_items, members)
    assert leading_items(batch, n_users, top) is not None

    recommender = Recommender(TopicScorer([1, 3]), fallback=None, is_barred=is_barred)
    ranking = concatenated(list(recommender.rank(batch, np.arange(n_users), top, workspace)))

    first, second = (member.p_z_given_d @ member.p_w_given_z.T for member in members)
    scores = 0.25 * first + 0.75 * second
    expected = top_k(np.where(is_seen | is_barred, -np.inf, scores), top)
    assert np.array_equal(ranking.rows, expected.rows)
    np.testing.assert_allclose(ranking.scores, expected.scores, rtol=1e-5)
    np.testing.assert_allclose(scores[ranking.rows, ranking.ids], expected.scores, rtol=1e-5)


def test_overlap(workspace):
    x = X[:50]
    counts = with_index(sparse_of(x), workspace)
    frequencies = x.sum(axis=0)
    batch = UserBatch(counts.rows, n_items=x.shape[1], members=[])
    scorer = NeighbourScorer(batch, overlapping_users(counts, frequencies, workspace), workspace)

    overlaps = (x * frequencies**-0.4) @ x.T / np.sqrt(x.sum(axis=1))
    votes = off_diagonal(overlaps) ** 3
    expected = votes @ x / votes.sum(axis=1, keepdims=True)
    assert scorer.scores(batch, np.arange(len(x))) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"include_seen": True}, {"only": ["i3", "i4", "i5"]}, {"by": "items"}]
)
def test_many_users_of_a_large_catalogue_get_what_each_would_alone(monkeypatch, options):
    monkeypatch.setattr("plsa_cli.recommend.batch.LARGE_CATALOGUE", 10)
    monkeypatch.setattr("plsa_cli.recommend.scorers.LARGE_CATALOGUE", 10)
    monkeypatch.setattr("plsa_cli.recommend.scorers._MANY_SCORES", 0)
    model = large_shop()
    assert model._model.scoring.topic_items
    among_all = [row for row in model.recommend(all=True, **options) if row.user in ("u0", "u99")]
    alone = [row for user in ("u0", "u99") for row in model.recommend(user, **options)]
    assert [row.item for row in among_all] == [row.item for row in alone]
    assert [row.score for row in among_all] == pytest.approx([row.score for row in alone], rel=1e-3)


@cache
def large_shop():
    """Trained once, at the first call, when the limits of a large catalogue have been lowered."""
    return plsa_cli.train(changing_shop(600), auto=True, iterations=5)
