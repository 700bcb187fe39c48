"""The mixture of unigrams, the sized E-step and the merging of topics, against dense references."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, softmax

from plsa_cli.corpus.balance import balanced
from plsa_cli.corpus.inverted import with_index
from plsa_cli.em import merging
from plsa_cli.em.folding import fold_in_counts
from plsa_cli.em.mixture import MixtureEngine
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.start import InitialState
from plsa_cli.model.fit import FitConfig, State, UpdateRule
from tests.helpers import planted, sparse_of


def leave_one_out_step(counts, p_z_given_d, smoothing):
    """The next p(z|d) of the mixture, with each document scored by the counts of all the others."""
    priors = np.sqrt(counts.sum(axis=0)) + 1e-3
    priors *= smoothing / priors.mean()
    all_sums = counts.T @ p_z_given_d
    posteriors = []
    for document, old_posterior in zip(counts, p_z_given_d, strict=True):
        length = document.sum()
        sums = all_sums - np.outer(document, old_posterior)
        totals = sums.sum(axis=0)
        p_w_given_z = (sums + priors[:, None]) / (totals + priors.sum() + length / 2)
        posteriors.append(softmax(np.log(totals + length) + document @ np.log(p_w_given_z)))
    return np.array(posteriors)


@pytest.mark.parametrize(("n_topics", "token", "shard_nnz"), [(3, 1, None), (21, 1e-3, 100), (70, 1e4, None)])
def test_a_step_leaves_each_document_out(n_topics, token, shard_nnz, workspace):
    counts = planted(length=6).astype(float)
    smoothing = 0.2
    data = balanced(with_index(sparse_of(counts * token), workspace, shard_nnz), workspace)
    rule = UpdateRule(word_smoothing=smoothing * token, model_kind="single", token=token)
    engine = MixtureEngine(data, FitConfig(n_topics, 3, rule=rule), workspace, initial=None, seeds=None)
    for iteration in range(3):
        expected = leave_one_out_step(counts, engine.state().p_z_given_d.astype(float), smoothing)
        engine.step(iteration)
        assert_allclose(engine.state().p_z_given_d, expected, atol=2e-4)

    member = engine.member([])
    p_w_given_d = member.p_z_given_d.astype(float) @ member.p_w_given_z.T
    assert engine.likelihood() == pytest.approx((token * counts * np.log10(p_w_given_d)).sum(), rel=1e-5)

    # Folding in is Bayes' rule, and an empty document gets p(z).
    by_bayes = softmax(np.log(member.p_z) + counts @ np.log(member.p_w_given_z.astype(float)), axis=1)
    with_empty_document = np.vstack([counts, np.zeros(counts.shape[1])])
    [folded] = fold_in_counts([member], sparse_of(with_empty_document * token), workspace)
    assert_allclose(folded.p_z_given_d, np.vstack([by_bayes, member.p_z]), atol=2e-4)


def test_a_sized_step_weighs_each_topic(workspace):
    counts = planted().astype(float)
    n_documents, n_words = counts.shape
    generator = np.random.default_rng(0)
    start = State(
        p_z_given_d=generator.dirichlet(np.ones(3), n_documents),
        p_w_given_z=generator.dirichlet(np.ones(n_words), 3).T,
        topic_weights=np.array([1, 0.5, 0.1]),
        topic_sizes=np.array([0.6, 0.3, 0.1]),
    )
    beta = 0.8
    config = FitConfig(3, 1, rule=UpdateRule(beta=beta, model_kind="sized"))
    engine = MultinomialEngine(
        with_index(sparse_of(counts), workspace), config, workspace, InitialState(start)
    )
    engine.step(0)

    joint = start.topic_weights * (start.p_z_given_d[:, None] * start.p_w_given_z) ** beta
    expected_counts = counts[:, :, None] * joint / joint.sum(axis=2, keepdims=True)
    p_z_given_d = expected_counts.sum(axis=1) / counts.sum(axis=1, keepdims=True)
    p_z = expected_counts.sum(axis=(0, 1)) / counts.sum()
    state = engine.state()
    assert_allclose(state.p_z_given_d, p_z_given_d, rtol=1e-4)
    assert_allclose(state.topic_weights, np.sqrt(p_z * start.topic_sizes) ** (1 - beta), rtol=1e-4)


def test_evidence_merges_the_likeliest_pair():
    generator = np.random.default_rng(0)
    topics = generator.dirichlet(np.ones(30), 6)
    counts = np.array([generator.multinomial(300, p_w_given_z) for p_w_given_z in topics], float)
    sizes = counts.sum(axis=1) / 10
    priors = np.full(30, 0.2)

    def evidence(group):
        pooled = counts[group].sum(axis=0)
        size = sizes[group].sum()
        return gammaln(pooled + priors).sum() - gammaln(pooled.sum() + priors.sum()) + gammaln(size + 1)

    gains = {(a, b): evidence([a, b]) - evidence([a]) - evidence([b]) for a, b in combinations(range(6), 2)}
    first, second = max(gains, key=gains.get)
    groups = merging.by_evidence(
        counts.astype(np.float32),
        sizes.astype(np.float32),
        priors.astype(np.float32),
        n_groups=5,
        may_join=lambda _topic, others: np.ones(len(others), bool),
    )
    assert groups[first] == groups[second]
    assert len(set(groups)) == 5


def test_overlap_joins_topics_that_hold_the_same_documents():
    topic_of_document = np.repeat([0, 1, 2], [20, 5, 1])
    p_z_given_d = np.eye(3, dtype=np.float32)[topic_of_document]
    with_reversed_copy = np.hstack([p_z_given_d, p_z_given_d[:, ::-1]]) / 2
    assert merging.by_overlap(with_reversed_copy, 3).tolist() == [0, 1, 2, 2, 1, 0]
