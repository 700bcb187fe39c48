"""Folding in: finding p(z|d) of new documents under a model of counts, with its p(w|z) frozen.

A model is an ensemble of fits, its members, and each is folded into by itself. The work is done by native
kernels, on padded matrices: float32, with zeros that fill each row up to whole SIMD vectors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.em.matrices import over_rows, padded
from plsa_cli.em.mixture import new_document_posteriors
from plsa_cli.em.step import momentum_at
from plsa_cli.model.fit import Member
from plsa_cli.native.calls.em import DocumentHalf, HalfStep, weight_scales
from plsa_cli.native.calls.matrices import Extrapolation, Scaling, tempering
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.loader import Kernel, run_passes
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

# Every document gets this many steps, so that its p(z|d) does not depend on the others in its batch.
_FOLDING_STEPS = 20
# How far each step extrapolates: Nesterov's weights, as in training.
_MOMENTA = [momentum_at(iteration) for iteration in range(_FOLDING_STEPS)]


class _WeightedDocuments(NamedTuple):
    """The new documents with one of the WEIGHTINGS, such as log1p, applied to each count."""

    counts: RowBlocks
    # About 1 / each document's total weight. The kernel multiplies by it, to stay within float32's range.
    scales: Array
    # The documents whose total weight is 0.
    empty: Array

    @classmethod
    def of(cls, rows: CSR, weighting: str) -> "_WeightedDocuments":
        weighted = rows.with_data(WEIGHTINGS[weighting](rows.data[:]))
        counts = RowBlocks.of(weighted)
        lengths = weighted.row_sums()
        return cls(counts=counts, scales=weight_scales(lengths), empty=np.flatnonzero(lengths == 0))


def fold_in_counts(members: Sequence[Member], rows: CSR, workspace: Workspace) -> list[Member]:
    """`members` with the p(z|d) of `rows`, new documents x their words, in place of their own.

    A row with no weight gets the member's p(z).
    """
    # A small batch reads only the rows of p(w|z) that it uses.
    used_words: Array | slice = slice(None)
    if rows.nnz < rows.n_columns:
        used_words, rows = rows.compacted()
    weightings = {member.config.weighting for member in members}
    documents = {weighting: _WeightedDocuments.of(rows, weighting) for weighting in weightings}

    def p_z_given_d_of(member: Member) -> Array:
        # A copy. It is `hot`: read at random, and so kept in memory if at all possible.
        p_w_given_z = padded(member.p_w_given_z[used_words], workspace, hot=True)
        if member.config.rule.model_kind == "single":
            return _fold_into_mixture(member, p_w_given_z, rows, workspace)
        return _fold_into_plsa(member, p_w_given_z, documents[member.config.weighting], workspace)

    return [member._replace(p_z_given_d=p_z_given_d_of(member)) for member in members]


def _fold_into_mixture(member: Member, p_w_given_z: Array, rows: CSR, workspace: Workspace) -> Array:
    """In a mixture of unigrams a document has one topic, so Bayes' rule gives p(z|d) in one step.

    The rule's `token` is the count that stands for one occurrence of a word.
    """
    p_z_given_d = new_document_posteriors(
        rows,
        p_w_given_z=p_w_given_z,
        p_z=member.p_z[:],
        topic_weights=member.topic_weights,
        token=member.config.rule.token or 1,
        workspace=workspace,
    )
    return p_z_given_d[:, : member.n_topics]


def _fold_into_plsa(
    member: Member, p_w_given_z: Array, documents: _WeightedDocuments, workspace: Workspace
) -> Array:
    """Run accelerated EM on p(z|d) alone, from an even start.

    `p_w_given_z` is overwritten with what the member's E-step read in training: it is raised to the power
    beta, and each topic is multiplied by its entry in any `topic_weights`.
    """
    n_topics = member.n_topics
    prepare = tempering(p_w_given_z, beta=member.config.rule.beta)
    if member.topic_weights is not None:
        by_topic_weights = Scaling(n_topics)
        by_topic_weights.factors[:] = member.topic_weights[:]
        prepare.append(by_topic_weights.of(p_w_given_z))

    iterates = workspace.zeros((2, documents.counts.n_rows, p_w_given_z.shape[1]), np.float32)
    iterates[:, :, :n_topics] = 1 / n_topics
    half_step = HalfStep(n_topics=n_topics, n_threads=workspace.threads.count)
    document_half = DocumentHalf(half_step, counts=documents.counts, scales=documents.scales)
    steps = _folding_steps(member, document_half, iterates, p_w_given_z)
    # Documents are independent, so a block of them takes all its steps while it is in the cache.
    run_passes([*over_rows(p_w_given_z, prepare), documents.counts.pass_of(steps)], workspace.threads)

    p_z_given_d = iterates[_FOLDING_STEPS % 2, :, :n_topics]
    p_z_given_d[documents.empty] = member.p_z[:]
    return p_z_given_d


def _folding_steps(
    member: Member, document_half: DocumentHalf, iterates: Array, p_w_given_z: Array
) -> list[Kernel]:
    """The kernels of all the steps. The two `iterates` take turns: step i starts from iterates[i % 2].

    A step overwrites the other with a tempered guess at the next p(z|d), extrapolated from the two, and then
    renews that guess in place by one EM update.
    """
    rule = member.config.rule
    turns = []
    for current, renewed in (iterates[0], iterates[1]), (iterates[1], iterates[0]):
        extrapolation = Extrapolation(current=current, previous=renewed, beta=rule.beta)
        renewing = document_half.renewing(
            p_z_given_d=renewed, p_w_given_z=p_w_given_z, smoothing=rule.document_smoothing
        )
        turns.append((extrapolation, renewing))
    steps = []
    for iteration, momentum in enumerate(_MOMENTA):
        extrapolation, renewing = turns[iteration % 2]
        steps += [extrapolation.with_momentum(momentum), renewing]
    return steps
