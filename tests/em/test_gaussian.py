"""Gaussian PLSA against a dense reference, and on planted tastes."""

import numpy as np
import pytest

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.gaussian import VARIANCE_PRIOR, GaussianEngine, fold_in_ratings
from plsa_cli.em.scales import MEAN_PRIOR
from plsa_cli.em.start import InitialState
from plsa_cli.model import FitConfig, UpdateRule

_generator = np.random.default_rng(0)
RATED = _generator.random((60, 20)) < 0.6
# Even users like even items. Zero and negative values are ratings too.
RATINGS = np.round(
    np.outer((-1) ** np.arange(60), (-1) ** np.arange(20)) + _generator.normal(0, 0.4, (60, 20))
)
CONFIG = FitConfig(2, 40, rule=UpdateRule(1, 0.1, 2))


def sparse_of(ratings, rated):
    users, items = np.nonzero(rated)
    return CSR.from_coo(users, items, ratings[users, items], ratings.shape)


def fitted(workspace, steps, config=CONFIG, initial=None, ratings=RATINGS):
    engine = GaussianEngine(with_index(sparse_of(ratings, RATED), workspace), config, workspace, initial)
    for step in range(steps):
        engine.step(step)
    return engine


def copied(engine):
    """Every array of the engine's state, by its name."""
    p_z_given_d, p_w_given_z, (means, variances, scales), *_ = engine.state()
    arrays = {"p_z_given_d": p_z_given_d, "p_w_given_z": p_w_given_z, "means": means, "variances": variances}
    return {name: np.array(array) for name, array in (arrays | scales._asdict()).items()}


@pytest.mark.parametrize("beta", [1, 0.8])
def test_one_step_and_the_likelihood(workspace, beta):
    engine = fitted(workspace, 2, FitConfig(3, 9, rule=UpdateRule(beta, 0.1, 2)))
    old, rated = copied(engine), RATED[:, :, None]
    t = ((RATINGS - old["user_means"][:, None]) / old["user_deviations"][:, None])[:, :, None]
    density = np.exp(-((t - old["means"]) ** 2) / (2 * old["variances"])) / np.sqrt(
        2 * np.pi * old["variances"]
    )
    joint = old["p_z_given_d"][:, None] * density
    on_own_scale = joint.sum(axis=2) / old["user_deviations"][:, None]
    assert engine.likelihood() == pytest.approx(np.log10(on_own_scale)[RATED].sum(), rel=1e-5)

    q = rated * joint**beta / (joint**beta).sum(axis=2, keepdims=True)
    item_means = (rated * t).sum(axis=0) / (rated.sum(axis=0) + MEAN_PRIOR)
    pooled, mass = ((t - item_means) ** 2)[rated].mean(), q.sum(axis=0)
    means = ((q * t).sum(axis=0) + 2 * item_means) / (mass + 2)
    expected = {
        "p_z_given_d": (q.sum(axis=1) + 0.1) / (rated.sum(axis=1) + 0.3),
        "p_w_given_z": mass / mass.sum(axis=0),
        "means": means,
        "variances": ((q * (t - means) ** 2).sum(axis=0) + VARIANCE_PRIOR * pooled) / (mass + VARIANCE_PRIOR),
    }
    engine.step(2)
    for name, array in expected.items():
        assert copied(engine)[name] == pytest.approx(array, abs=1e-5), name


def test_planted_tastes_come_back_and_fold_in_alike(workspace):
    member = fitted(workspace, 40).member([])
    topics = member.p_z_given_d.argmax(axis=1)
    assert (topics == (topics[0] + np.arange(60)) % 2).all()
    all_but_first = sparse_of(RATINGS, RATED & (np.arange(60) > 0)[:, None])
    folded = fold_in_ratings(member, all_but_first, workspace).p_z_given_d
    assert folded[1:] == pytest.approx(member.p_z_given_d[1:], abs=0.01)
    assert folded[0] == pytest.approx(member.p_z)


def test_a_continued_fit_equals_an_unbroken_one(workspace):
    continued = fitted(workspace, 3, initial=InitialState(fitted(workspace, 4).state()))
    for name, array in copied(fitted(workspace, 7)).items():
        assert np.array_equal(copied(continued)[name], array), name


def test_a_carried_fit_keeps_its_topics_and_places_new_users(workspace):
    cold = fitted(workspace, 40)
    users, items = np.where(np.arange(60) < 6, -1, np.arange(60)), np.append(np.arange(19), -1)
    warm = fitted(workspace, 3, initial=InitialState(cold.state(), users, items))
    assert copied(warm)["p_z_given_d"] == pytest.approx(copied(cold)["p_z_given_d"], abs=0.05)


@pytest.mark.parametrize("ratings", [0 * RATINGS, 1e20 * RATINGS, np.where(np.eye(60, 20), 1e6, RATINGS)])
def test_odd_ratings_give_finite_numbers(workspace, ratings):
    engine = fitted(workspace, 10, ratings=ratings)
    assert np.isfinite(engine.likelihood())
    assert all(np.isfinite(array).all() for array in copied(engine).values())
