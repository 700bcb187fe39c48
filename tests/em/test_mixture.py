"""The mixture of unigrams, the sized E-step and the merging of topics, against dense references."""

import numpy as np
import pytest
from scipy.special import gammaln, softmax

from plsa_cli.corpus.balance import balanced
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em import merging
from plsa_cli.em.mixture import MixtureEngine
from plsa_cli.em.multinomial import MultinomialEngine, fold_in_counts
from plsa_cli.em.start import InitialState
from plsa_cli.model import FitConfig, State, UpdateRule
from tests.helpers import planted, sparse_of


def left_out_step(counts, mixes, smoothing):
    priors = np.sqrt(counts.sum(axis=0)) + 1e-3
    priors *= smoothing / priors.mean()
    new = []
    for row, mix in zip(counts, mixes, strict=True):
        sums, length = counts.T @ mixes - np.outer(row, mix), row.sum()
        p_w_given_z = (sums + priors[:, None]) / (sums.sum(axis=0) + priors.sum() + length / 2)
        new.append(softmax(np.log(sums.sum(axis=0) + length) + row @ np.log(p_w_given_z)))
    return np.array(new)


@pytest.mark.parametrize(("n_topics", "token", "shard_nnz"), [(3, 1, None), (21, 1e-3, 100), (70, 1e4, None)])
def test_a_step_leaves_each_document_out(n_topics, token, shard_nnz, workspace):
    counts = planted(length=6).astype(float)
    data = balanced(with_index(sparse_of(counts * token), workspace, shard_nnz), workspace)
    config = FitConfig(n_topics, 3, rule=UpdateRule(word_smoothing=0.2 * token, mixes="single", token=token))
    engine = MixtureEngine(data, config, workspace, None, None)
    for iteration in range(3):
        expected = left_out_step(counts, engine.state().p_z_given_d.astype(float), 0.2)
        engine.step(iteration)
        np.testing.assert_allclose(engine.state().p_z_given_d, expected, atol=2e-4)
    member = engine.member([])
    p_w_given_d = member.p_z_given_d.astype(float) @ member.p_w_given_z.T
    assert engine.likelihood() == pytest.approx((token * counts * np.log10(p_w_given_d)).sum(), rel=1e-5)
    bayes = softmax(np.log(member.p_z) + counts @ np.log(member.p_w_given_z.astype(float)), axis=1)
    [folded] = fold_in_counts([member], sparse_of(np.vstack([counts, np.zeros(100)]) * token), workspace)
    np.testing.assert_allclose(folded.p_z_given_d, np.vstack([bayes, member.p_z]), atol=2e-4)


def test_a_sized_step_weighs_each_topic(workspace):
    counts, rng = planted().astype(float), np.random.default_rng(0)
    mixes, words = rng.dirichlet(np.ones(3), 120), rng.dirichlet(np.ones(100), 3).T
    weights, sizes = np.array([1, 0.5, 0.1]), np.array([0.6, 0.3, 0.1])
    start = InitialState(State(mixes, words, topic_weights=weights, topic_sizes=sizes))
    config = FitConfig(3, 1, rule=UpdateRule(0.8, mixes="sized"))
    engine = MultinomialEngine(with_index(sparse_of(counts), workspace), config, workspace, start)
    engine.step(0)
    posterior = weights * (mixes[:, None] * words) ** 0.8
    expected = counts[:, :, None] * posterior / posterior.sum(axis=2, keepdims=True)
    p_z, state = expected.sum(axis=(0, 1)) / counts.sum(), engine.state()
    np.testing.assert_allclose(state.p_z_given_d, expected.sum(axis=1) / 60, rtol=1e-4)
    np.testing.assert_allclose(state.topic_weights, np.sqrt(p_z * sizes) ** 0.2, rtol=1e-4)


def test_evidence_merges_the_likeliest_pair():
    rng = np.random.default_rng(0)
    counts = np.array([rng.multinomial(300, p) for p in rng.dirichlet(np.ones(30), 6)], float)
    sizes, priors = counts.sum(axis=1) / 10, np.full(30, 0.2)

    def evidence(*topics):
        pooled, size = counts[[*topics]].sum(axis=0), sizes[[*topics]].sum()
        return gammaln(pooled + priors).sum() - gammaln(pooled.sum() + priors.sum()) + gammaln(size + 1)

    gains = {(a, b): evidence(a, b) - evidence(a) - evidence(b) for a in range(6) for b in range(a)}
    a, b = max(gains, key=gains.get)
    floats = (values.astype(np.float32) for values in (counts, sizes, priors))
    groups = merging.by_evidence(*floats, 5, lambda _, others: others >= 0)
    assert groups[a] == groups[b]
    assert len(set(groups)) == 5


def test_overlap_joins_topics_that_hold_the_same_documents():
    mixes = np.eye(3, dtype=np.float32)[[0] * 20 + [1] * 5 + [2]]
    assert merging.by_overlap(np.hstack([mixes, mixes[:, ::-1]]) / 2, 3).tolist() == [0, 1, 2, 2, 1, 0]
