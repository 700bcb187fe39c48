"""Gaussian PLSA against a dense reference, and on planted tastes."""

import numpy as np
import pytest

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.gaussian import VARIANCE_PRIOR, GaussianEngine, fold_in_ratings
from plsa_cli.em.scales import MEAN_PRIOR
from plsa_cli.em.start import InitialState
from plsa_cli.model.fit import FitConfig, UpdateRule

N_USERS = 60
N_ITEMS = 20
USER_SMOOTHING = 0.1
ITEM_SMOOTHING = 2
CONFIG = FitConfig(2, 40, rule=UpdateRule(document_smoothing=USER_SMOOTHING, word_smoothing=ITEM_SMOOTHING))

_generator = np.random.default_rng(0)
IS_RATED = _generator.random((N_USERS, N_ITEMS)) < 0.6
# Even users like even items, and odd users odd ones. Zero and negative values are ratings too.
_tastes = np.outer((-1) ** np.arange(N_USERS), (-1) ** np.arange(N_ITEMS))
RATINGS = np.round(_tastes + _generator.normal(0, 0.4, (N_USERS, N_ITEMS)))


def sparse_ratings(ratings, is_rated):
    users, items = np.nonzero(is_rated)
    return CSR.from_coo(users, items, ratings[users, items], ratings.shape)


def fitted(workspace, n_steps, config=CONFIG, initial=None, ratings=RATINGS):
    counts = with_index(sparse_ratings(ratings, IS_RATED), workspace)
    engine = GaussianEngine(counts, config, workspace, initial)
    for iteration in range(n_steps):
        engine.step(iteration)
    return engine


def arrays_of(engine):
    """A copy of every array of the engine's state, by its name."""
    state = engine.state()
    arrays = {
        "p_z_given_d": state.p_z_given_d,
        "p_w_given_z": state.p_w_given_z,
        "means": state.gaussians.means,
        "variances": state.gaussians.variances,
        **state.gaussians.scales._asdict(),
    }
    return {name: np.array(array) for name, array in arrays.items()}


def standard_ratings(arrays):
    """Users x items x 1, so that the ratings broadcast over the topics."""
    standard = (RATINGS - arrays["user_means"][:, None]) / arrays["user_deviations"][:, None]
    return standard[:, :, None]


def joint_densities(arrays):
    """Users x items x topics: p(z|u) N(rating)."""
    squared_errors = (standard_ratings(arrays) - arrays["means"]) ** 2
    densities = np.exp(-squared_errors / (2 * arrays["variances"])) / np.sqrt(2 * np.pi * arrays["variances"])
    return arrays["p_z_given_d"][:, None] * densities


def reference_likelihood(arrays):
    on_given_scale = joint_densities(arrays).sum(axis=2) / arrays["user_deviations"][:, None]
    return np.log10(on_given_scale)[IS_RATED].sum()


def reference_step(arrays, beta):
    """The arrays that one step changes, by their names."""
    is_rated = IS_RATED[:, :, None]
    ratings = standard_ratings(arrays)
    tempered = joint_densities(arrays) ** beta
    posterior = is_rated * tempered / tempered.sum(axis=2, keepdims=True)
    n_topics = posterior.shape[2]

    item_means = (is_rated * ratings).sum(axis=0) / (is_rated.sum(axis=0) + MEAN_PRIOR)
    pooled_variance = ((ratings - item_means) ** 2)[is_rated].mean()
    masses = posterior.sum(axis=0)
    means = ((posterior * ratings).sum(axis=0) + ITEM_SMOOTHING * item_means) / (masses + ITEM_SMOOTHING)
    squared_errors = (posterior * (ratings - means) ** 2).sum(axis=0)
    user_totals = is_rated.sum(axis=1) + n_topics * USER_SMOOTHING
    return {
        "p_z_given_d": (posterior.sum(axis=1) + USER_SMOOTHING) / user_totals,
        "p_w_given_z": masses / masses.sum(axis=0),
        "means": means,
        "variances": (squared_errors + VARIANCE_PRIOR * pooled_variance) / (masses + VARIANCE_PRIOR),
    }


@pytest.mark.parametrize("beta", [1, 0.8])
def test_one_step_and_the_likelihood(workspace, beta):
    engine = fitted(workspace, 2, FitConfig(3, 9, rule=CONFIG.rule._replace(beta=beta)))
    before = arrays_of(engine)
    assert engine.likelihood() == pytest.approx(reference_likelihood(before), rel=1e-5)

    engine.step(2)
    after = arrays_of(engine)
    for name, expected in reference_step(before, beta).items():
        assert after[name] == pytest.approx(expected, abs=1e-5), name


def test_planted_tastes_come_back_and_fold_in_alike(workspace):
    member = fitted(workspace, 40).member([])
    topics = member.p_z_given_d.argmax(axis=1)
    assert (topics == (topics[0] + np.arange(N_USERS)) % 2).all()

    is_rated = IS_RATED.copy()
    is_rated[0] = False
    folded = fold_in_ratings(member, sparse_ratings(RATINGS, is_rated), workspace).p_z_given_d
    assert folded[1:] == pytest.approx(member.p_z_given_d[1:], abs=0.01)
    assert folded[0] == pytest.approx(member.p_z)


def test_a_continued_fit_equals_an_unbroken_one(workspace):
    interrupted = fitted(workspace, 4)
    continued = arrays_of(fitted(workspace, 3, initial=InitialState(interrupted.state())))
    for name, unbroken in arrays_of(fitted(workspace, 7)).items():
        assert np.array_equal(continued[name], unbroken), name


def test_a_carried_fit_keeps_its_topics_and_places_new_users(workspace):
    cold = fitted(workspace, 40)
    user_ids = np.arange(N_USERS)
    user_ids[:6] = -1
    item_ids = np.arange(N_ITEMS)
    item_ids[-1] = -1
    warm = fitted(workspace, 3, initial=InitialState(cold.state(), user_ids, item_ids))
    assert arrays_of(warm)["p_z_given_d"] == pytest.approx(arrays_of(cold)["p_z_given_d"], abs=0.05)


@pytest.mark.parametrize(
    "ratings",
    [0 * RATINGS, 1e20 * RATINGS, np.where(np.eye(N_USERS, N_ITEMS), 1e6, RATINGS)],
    ids=["all alike", "huge", "outliers"],
)
def test_odd_ratings_give_finite_numbers(workspace, ratings):
    engine = fitted(workspace, 10, ratings=ratings)
    assert np.isfinite(engine.likelihood())
    assert all(np.isfinite(array).all() for array in arrays_of(engine).values())
