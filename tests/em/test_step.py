import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.fit import fit
from plsa_cli.em.multinomial import MultinomialEngine, fold_in_counts
from plsa_cli.em.step import momentum_at
from plsa_cli.model import FitConfig, UpdateRule
from plsa_cli.native.calls.matrices import FLOOR
from plsa_cli.runtime.workspace import Workspace
from tests import reference_em
from tests.helpers import planted, sparse_of


def random_counts(seed=0, shape=(37, 53)):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 6, shape) * (rng.random(shape) < 0.2) * rng.choice([0.25, 1, 1.5], shape)
    counts[:, 0] = counts[0, :] = 1
    return counts


def matrices(engine):
    state = engine.state()
    return state.p_z_given_d.astype(float), state.p_w_given_z.astype(float)


def fitted(counts, config, workspace, shard_nnz=None):
    engine = MultinomialEngine(with_index(sparse_of(counts), workspace, shard_nnz), config, workspace)
    *_, last = fit(engine, config, snapshots=config.iterations)
    return engine, last


@pytest.mark.parametrize("n_topics", [1, 4, 7, 16, 20, 30, 40, 45, 50, 64, 70, 90, 100, 128, 130])
@pytest.mark.parametrize("shard_nnz", [None, 90], ids=["one shard", "several"])
@pytest.mark.parametrize("rule", [UpdateRule(), UpdateRule(0.8, 0.02, 0.005)], ids=["plain", "tempered"])
def test_each_step_agrees_with_the_formulas(n_topics, shard_nnz, rule, workspace):
    counts = random_counts()
    sharded = with_index(sparse_of(counts), workspace, shard_nnz)
    assert (len(sharded.shards()) > 1) == bool(shard_nnz)
    engine = MultinomialEngine(sharded, FitConfig(n_topics, 3, rule=rule), workspace)
    for iteration in range(3):
        before = matrices(engine)
        expected = reference_em.step(counts, *before, rule.beta, rule.document_smoothing, rule.word_smoothing)
        seen = engine.step(iteration, measure=True)
        assert seen == pytest.approx(reference_em.likelihood(counts, *before), rel=1e-6)
        for actual, wanted in zip(matrices(engine), expected, strict=True):
            assert_allclose(actual, wanted, rtol=2e-5, atol=2 * FLOOR)
        assert engine.likelihood() == pytest.approx(
            reference_em.likelihood(counts, *matrices(engine)), rel=1e-6
        )


@pytest.mark.parametrize("shard_nnz", [None, 90])
def test_an_accelerated_step_extrapolates_and_uses_the_new_documents(shard_nnz, workspace):
    counts, rule = random_counts(), UpdateRule(0.9, 0.01, 0.002, accelerated=True)
    engine = MultinomialEngine(
        with_index(sparse_of(counts), workspace, shard_nnz), FitConfig(9, 6, rule=rule), workspace
    )
    previous = matrices(engine)
    for iteration in range(6):
        current = matrices(engine)
        documents, words = (
            now * np.clip(now / before, 0.25, 4) ** momentum_at(iteration)
            for now, before in zip(current, previous, strict=True)
        )
        documents = reference_em.step(counts, documents, words, 0.9, 0.01)[0]
        words = reference_em.step(counts, documents, words, 0.9, 0, 0.002)[1]
        engine.step(iteration)
        for actual, wanted in zip(matrices(engine), (documents, words), strict=True):
            assert_allclose(actual, wanted, rtol=3e-5)
        previous = current


@pytest.mark.parametrize("nnz", range(1, 10))
def test_fewer_non_zeros_than_the_kernel_reads_at_once(nnz, workspace):
    counts = np.arange(1.0, nnz + 1).reshape(1, -1)
    engine = MultinomialEngine(with_index(sparse_of(counts), workspace), FitConfig(3, 1), workspace)
    expected = reference_em.step(counts, *matrices(engine))
    engine.step(0)
    assert_allclose(matrices(engine)[1], expected[1], rtol=1e-5)
    assert engine.likelihood() == pytest.approx(
        reference_em.likelihood(counts, *expected), rel=1e-5, abs=1e-6
    )


@pytest.mark.parametrize("n_topics", [3, 50, 130])
def test_rows_longer_than_a_run_in_many_blocks(n_topics, workspace):
    counts = np.random.default_rng(0).poisson(2, (24, 1700)).astype(float)
    for own in (counts, counts.T):
        engine = MultinomialEngine(with_index(sparse_of(own), workspace), FitConfig(n_topics, 1), workspace)
        before = matrices(engine)
        assert engine.step(0, measure=True) == pytest.approx(reference_em.likelihood(own, *before), rel=1e-6)
        for actual, wanted in zip(matrices(engine), reference_em.step(own, *before), strict=True):
            assert_allclose(actual, wanted, rtol=2e-5)


@pytest.mark.parametrize(
    "rule", [UpdateRule(), UpdateRule(0.8, 0.02, 0.005), UpdateRule(0.8, accelerated=True)]
)
def test_looking_at_a_fit_changes_no_bit_of_it(rule, workspace):
    counts, config = (
        with_index(sparse_of(random_counts(3, (700, 300))), workspace, 20_000),
        FitConfig(10, 6, rule=rule),
    )
    watched, left_alone = (MultinomialEngine(counts, config, workspace) for _ in range(2))
    for iteration in range(6):
        left_alone.step(iteration)
        watched.step(iteration, measure=True)
        watched.state()
    for one, other in zip(matrices(watched), matrices(left_alone), strict=True):
        assert_array_equal(one, other)


def test_plain_em_makes_one_pass_for_the_likelihood_however_many_it_reports(workspace, monkeypatch):
    passes, likelihood = [], MultinomialEngine.likelihood
    monkeypatch.setattr(MultinomialEngine, "likelihood", lambda self: passes.append(1) or likelihood(self))
    history = fitted(random_counts(), FitConfig(5, 30), workspace)[1].history
    assert ([iteration for iteration, _ in history], len(passes)) == (list(range(30)), 1)


def test_the_likelihood_never_falls(workspace):
    counts = random_counts(1)
    values = [value for _, value in fitted(counts, FitConfig(6, 300), workspace)[1].history]
    assert len(values) == 300
    assert np.diff(values).min() > -1e-6 * counts.sum()


def test_planted_topics_come_back(workspace):
    p_w_given_z = matrices(fitted(planted(), FitConfig(4, 100), workspace)[0])[1]
    by_block = p_w_given_z.reshape(4, 25, 4).sum(axis=1)
    assert sorted(by_block.argmax(axis=0)) == [0, 1, 2, 3]
    assert by_block.max(axis=0).min() > 0.9


def test_threads_change_no_bit_and_shards_only_rounding():
    counts, config = random_counts(2, (900, 400)), FitConfig(20, 10)
    one, many = (fitted(counts, config, Workspace(threads=threads))[0] for threads in (1, 64))
    sharded = fitted(counts, config, Workspace(threads=2), 9000)[0]
    for alone, shared, in_shards in zip(matrices(one), matrices(many), matrices(sharded), strict=True):
        assert_array_equal(alone, shared)
        assert_allclose(alone, in_shards, rtol=1e-4)


@pytest.mark.parametrize(
    ("counts", "n_topics", "iterations"),
    [
        (np.array([[3.0, 1, 2]]), 5, 50),
        (np.array([[3.0], [1], [2]]), 5, 50),
        (np.array([[1.0]]), 1, 5),
        (random_counts(shape=(4, 6)), 130, 50),
        (random_counts() * 10.0 ** np.random.default_rng(0).integers(-30, 31, (37, 53)), 7, 200),
        (random_counts() * np.logspace(-30, 30, 37)[:, None], 7, 200),
        (random_counts() * 1e-33, 7, 50),
        (random_counts(), 7, 5000),
    ],
)
@pytest.mark.parametrize(
    "rule", [UpdateRule(), UpdateRule(0.7, 0.1, 0.1, accelerated=True), UpdateRule(accelerated=True)]
)
def test_extreme_corpora_give_distributions(counts, n_topics, iterations, rule, workspace):
    config = FitConfig(n_topics, iterations, rule=rule)
    engine = MultinomialEngine(with_index(sparse_of(counts), workspace), config, workspace)
    *_, last = fit(engine, config)
    p_z_given_d, p_w_given_z = matrices(engine)
    assert_allclose(p_z_given_d.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(p_w_given_z.sum(axis=0), 1, rtol=1e-5)
    assert np.isfinite(last.history[-1][1])
    assert min(p_z_given_d.min(), p_w_given_z.min()) > 0


def test_a_word_in_five_million_documents_keeps_its_precision(workspace):
    n = 5_000_000
    words = np.column_stack([np.zeros(n), 1 + np.arange(n) % 2]).astype(np.int32).ravel()
    rows = CSR(np.arange(0, 2 * n + 1, 2), words, np.full(2 * n, 0.1, np.float32), 3)
    engine = MultinomialEngine(with_index(rows, workspace), FitConfig(1, 1), workspace)
    engine.step(0)
    assert_allclose(matrices(engine)[1][:, 0], [0.5, 0.25, 0.25], rtol=3e-6)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-4])
def test_tolerance_waits_out_the_plateau_and_then_runs_ten_more(tolerance, workspace):
    counts = planted(600, length=400)
    full = fitted(counts, FitConfig(4, 200), workspace)[1].history
    engine = MultinomialEngine(with_index(sparse_of(counts), workspace), FitConfig(4, 200), workspace)
    states = list(fit(engine, FitConfig(4, 200, tolerance=tolerance)))
    # The iteration whose likelihood decided it, counted from 0.
    decided = next(state.history[-1][0] for state in states if state.end < 200)
    assert states[-1].done == decided + 1 + 10
    assert states[-1].history[-1][1] == pytest.approx(full[-1][1], rel=10 * tolerance)


def test_folding_in_recovers_the_mixes_whatever_the_batch(workspace):
    counts = planted()
    member = fitted(counts, FitConfig(4, 100), workspace)[0].member([])
    together = fold_in_counts([member], sparse_of(np.vstack([counts, np.zeros(100)])), workspace)[
        0
    ].p_z_given_d
    assert_allclose(together[:-1], member.p_z_given_d, atol=0.01)
    assert_allclose(together[-1], member.p_z, rtol=1e-6)
    assert_array_equal(
        fold_in_counts([member], sparse_of(counts[7:8]), workspace)[0].p_z_given_d[0], together[7]
    )
