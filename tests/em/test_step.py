"""PLSA's step, its loop and folding in, against the dense formulas and on extreme corpora."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em.fit import fit
from plsa_cli.em.folding import fold_in_counts
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.step import momentum_at
from plsa_cli.model.fit import FitConfig, UpdateRule
from plsa_cli.native.calls.matrices import FLOOR
from plsa_cli.runtime.workspace import Workspace
from tests import reference_em
from tests.helpers import planted, sparse_of

PLAIN = UpdateRule()
TEMPERED = UpdateRule(beta=0.8, document_smoothing=0.02, word_smoothing=0.005)


def random_counts(seed=0, shape=(37, 53)):
    """A fifth of the entries have a weight, not all of them whole. No row or column is empty."""
    generator = np.random.default_rng(seed)
    whole_counts = generator.integers(1, 6, shape)
    is_kept = generator.random(shape) < 0.2
    counts = np.where(is_kept, whole_counts, 0) * generator.choice([0.25, 1, 1.5], shape)
    counts[:, 0] = counts[0, :] = 1
    return counts


def engine_for(counts, config, workspace, shard_nnz=None):
    return MultinomialEngine(with_index(sparse_of(counts), workspace, shard_nnz), config, workspace)


def fitted(counts, config, workspace, shard_nnz=None):
    engine = engine_for(counts, config, workspace, shard_nnz)
    full_history(engine, config)
    return engine


def full_history(engine, config):
    """Run the whole fit, and return the likelihood after every iteration."""
    *_, last = fit(engine, config, snapshots=config.iterations)
    return last.history


def matrices(engine):
    """Copies of p(z|d) and p(w|z) in float64."""
    state = engine.state()
    return state.p_z_given_d.astype(float), state.p_w_given_z.astype(float)


def assert_matrices_close(engine, expected_matrices, **tolerances):
    for actual, expected in zip(matrices(engine), expected_matrices, strict=True):
        assert_allclose(actual, expected, **tolerances)


def assert_same_matrices(engine, other_engine):
    for actual, expected in zip(matrices(engine), matrices(other_engine), strict=True):
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("n_topics", [1, 4, 7, 16, 20, 30, 40, 45, 50, 64, 70, 90, 100, 128, 130])
@pytest.mark.parametrize("shard_nnz", [None, 90], ids=["one shard", "several"])
@pytest.mark.parametrize("rule", [PLAIN, TEMPERED], ids=["plain", "tempered"])
def test_each_step_agrees_with_the_formulas(n_topics, shard_nnz, rule, workspace):
    counts = random_counts()
    sharded = with_index(sparse_of(counts), workspace, shard_nnz)
    assert (len(sharded.shards()) > 1) == bool(shard_nnz)
    engine = MultinomialEngine(sharded, FitConfig(n_topics, 3, rule=rule), workspace)
    for iteration in range(3):
        before = matrices(engine)
        expected = reference_em.step(counts, *before, rule.beta, rule.document_smoothing, rule.word_smoothing)
        likelihood_before = engine.step(iteration, measure=True)
        assert likelihood_before == pytest.approx(reference_em.likelihood(counts, *before), rel=1e-6)
        assert_matrices_close(engine, expected, rtol=2e-5, atol=2 * FLOOR)
        likelihood_after = reference_em.likelihood(counts, *matrices(engine))
        assert engine.likelihood() == pytest.approx(likelihood_after, rel=1e-6)


@pytest.mark.parametrize("shard_nnz", [None, 90])
def test_an_accelerated_step_extrapolates_and_uses_the_new_documents(shard_nnz, workspace):
    counts = random_counts()
    rule = UpdateRule(beta=0.9, document_smoothing=0.01, word_smoothing=0.002, accelerated=True)
    engine = engine_for(counts, FitConfig(9, 6, rule=rule), workspace, shard_nnz)
    previous = matrices(engine)
    for iteration in range(6):
        current = matrices(engine)
        extrapolated_documents, extrapolated_words = (
            now * np.clip(now / before, 0.25, 4) ** momentum_at(iteration)
            for now, before in zip(current, previous, strict=True)
        )
        p_z_given_d, _ = reference_em.step(
            counts, extrapolated_documents, extrapolated_words, rule.beta, rule.document_smoothing
        )
        _, p_w_given_z = reference_em.step(
            counts, p_z_given_d, extrapolated_words, rule.beta, word_smoothing=rule.word_smoothing
        )
        engine.step(iteration)
        assert_matrices_close(engine, (p_z_given_d, p_w_given_z), rtol=3e-5)
        previous = current


@pytest.mark.parametrize("nnz", range(1, 10))
def test_fewer_non_zeros_than_the_kernel_reads_at_once(nnz, workspace):
    counts = np.arange(1.0, nnz + 1).reshape(1, -1)
    engine = engine_for(counts, FitConfig(3, 1), workspace)
    p_z_given_d, p_w_given_z = reference_em.step(counts, *matrices(engine))
    engine.step(0)
    assert_allclose(engine.state().p_w_given_z, p_w_given_z, rtol=1e-5)
    likelihood = reference_em.likelihood(counts, p_z_given_d, p_w_given_z)
    assert engine.likelihood() == pytest.approx(likelihood, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("n_topics", [3, 50, 130])
def test_rows_longer_than_a_run_in_many_blocks(n_topics, workspace):
    long_documents = np.random.default_rng(0).poisson(2, (24, 1700)).astype(float)
    for counts in (long_documents, long_documents.T):
        engine = engine_for(counts, FitConfig(n_topics, 1), workspace)
        before = matrices(engine)
        likelihood_before = engine.step(0, measure=True)
        assert likelihood_before == pytest.approx(reference_em.likelihood(counts, *before), rel=1e-6)
        assert_matrices_close(engine, reference_em.step(counts, *before), rtol=2e-5)


@pytest.mark.parametrize("rule", [PLAIN, TEMPERED, UpdateRule(beta=0.8, accelerated=True)])
def test_looking_at_a_fit_changes_no_bit_of_it(rule, workspace):
    counts = random_counts(seed=3, shape=(700, 300))
    config = FitConfig(10, 6, rule=rule)
    watched = engine_for(counts, config, workspace, shard_nnz=20_000)
    left_alone = engine_for(counts, config, workspace, shard_nnz=20_000)
    for iteration in range(6):
        left_alone.step(iteration)
        watched.step(iteration, measure=True)
        watched.state()
    assert_same_matrices(watched, left_alone)


def test_plain_em_makes_one_pass_for_the_likelihood_however_many_it_reports(workspace):
    class CountingEngine(MultinomialEngine):
        n_passes = 0

        def likelihood(self):
            self.n_passes += 1
            return super().likelihood()

    config = FitConfig(5, 30)
    engine = CountingEngine(with_index(sparse_of(random_counts()), workspace), config, workspace)
    history = full_history(engine, config)
    assert [iteration for iteration, _ in history] == list(range(30))
    assert engine.n_passes == 1


def test_the_likelihood_never_falls(workspace):
    counts = random_counts(seed=1)
    config = FitConfig(6, 300)
    history = full_history(engine_for(counts, config, workspace), config)
    likelihoods = [likelihood for _, likelihood in history]
    assert len(likelihoods) == 300
    assert np.diff(likelihoods).min() > -1e-6 * counts.sum()


def test_planted_topics_come_back(workspace):
    _, p_w_given_z = matrices(fitted(planted(), FitConfig(4, 100), workspace))
    # Each planted topic has a block of 25 words.
    p_block_given_z = p_w_given_z.reshape(4, 25, 4).sum(axis=1)
    assert sorted(p_block_given_z.argmax(axis=0)) == [0, 1, 2, 3]
    assert p_block_given_z.max(axis=0).min() > 0.9


def test_threads_change_no_bit_and_shards_only_rounding():
    counts = random_counts(seed=2, shape=(900, 400))
    config = FitConfig(20, 10)
    on_one_thread = fitted(counts, config, Workspace(threads=1))
    on_many_threads = fitted(counts, config, Workspace(threads=64))
    in_shards = fitted(counts, config, Workspace(threads=2), shard_nnz=9000)
    assert_same_matrices(on_one_thread, on_many_threads)
    assert_matrices_close(on_one_thread, matrices(in_shards), rtol=1e-4)


WILD_FACTORS = 10.0 ** np.random.default_rng(0).integers(-30, 31, (37, 53))


@pytest.mark.parametrize(
    ("counts", "n_topics", "iterations"),
    [
        pytest.param(np.array([[3.0, 1, 2]]), 5, 50, id="one document"),
        pytest.param(np.array([[3.0], [1], [2]]), 5, 50, id="one word"),
        pytest.param(np.array([[1.0]]), 1, 5, id="one entry"),
        pytest.param(random_counts(shape=(4, 6)), 130, 50, id="more topics than entries"),
        pytest.param(random_counts() * WILD_FACTORS, 7, 200, id="wild weights"),
        pytest.param(random_counts() * np.logspace(-30, 30, 37)[:, None], 7, 200, id="wild lengths"),
        pytest.param(random_counts() * 1e-33, 7, 50, id="tiny weights"),
        pytest.param(random_counts(), 7, 5000, id="many iterations"),
    ],
)
@pytest.mark.parametrize(
    "rule",
    [
        PLAIN,
        UpdateRule(beta=0.7, document_smoothing=0.1, word_smoothing=0.1, accelerated=True),
        UpdateRule(accelerated=True),
    ],
)
def test_extreme_corpora_give_distributions(counts, n_topics, iterations, rule, workspace):
    config = FitConfig(n_topics, iterations, rule=rule)
    engine = engine_for(counts, config, workspace)
    *_, last = fit(engine, config)
    _, last_likelihood = last.history[-1]
    p_z_given_d, p_w_given_z = matrices(engine)
    assert_allclose(p_z_given_d.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(p_w_given_z.sum(axis=0), 1, rtol=1e-5)
    assert np.isfinite(last_likelihood)
    assert min(p_z_given_d.min(), p_w_given_z.min()) > 0


def test_a_word_in_five_million_documents_keeps_its_precision(workspace):
    n_documents = 5_000_000
    # Every document has word 0, and then word 1 or word 2.
    words = np.zeros((n_documents, 2), np.int32)
    words[:, 1] = 1 + np.arange(n_documents) % 2
    rows = CSR(np.arange(0, words.size + 1, 2), words.ravel(), np.full(words.size, 0.1, np.float32), 3)
    engine = MultinomialEngine(with_index(rows, workspace), FitConfig(1, 1), workspace)
    engine.step(0)
    _, p_w_given_z = matrices(engine)
    assert_allclose(p_w_given_z[:, 0], [0.5, 0.25, 0.25], rtol=3e-6)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-4])
def test_tolerance_waits_out_the_plateau_and_then_runs_ten_more(tolerance, workspace):
    counts = planted(600, length=400)
    config = FitConfig(4, 200)
    _, best_likelihood = full_history(engine_for(counts, config, workspace), config)[-1]

    steps = list(fit(engine_for(counts, config, workspace), config._replace(tolerance=tolerance)))
    first_shortened = next(progress for progress in steps if progress.end < config.iterations)
    # The iteration whose likelihood decided it, counted from 0.
    deciding_iteration, _ = first_shortened.history[-1]
    _, last_likelihood = steps[-1].history[-1]
    assert steps[-1].done == deciding_iteration + 1 + 10
    assert last_likelihood == pytest.approx(best_likelihood, rel=10 * tolerance)


def test_folding_in_recovers_p_z_given_d_whatever_the_batch(workspace):
    counts = planted()
    member = fitted(counts, FitConfig(4, 100), workspace).member([])
    with_empty_document = np.vstack([counts, np.zeros(counts.shape[1])])
    [together] = fold_in_counts([member], sparse_of(with_empty_document), workspace)
    assert_allclose(together.p_z_given_d[:-1], member.p_z_given_d, atol=0.01)
    assert_allclose(together.p_z_given_d[-1], member.p_z, rtol=1e-6)

    [alone] = fold_in_counts([member], sparse_of(counts[7:8]), workspace)
    assert_array_equal(alone.p_z_given_d[0], together.p_z_given_d[7])
