"""Merging many topics into fewer, a pair at a time. Each function returns the group of each topic."""

from collections.abc import Callable

import numpy as np

from plsa_cli.native.loader import kernels
from plsa_cli.runtime.arrays import Array

# The cost of a merge that is made only when no other is left.
_LAST_RESORT = 1e30


def by_overlap(mixes: Array, n_groups: int) -> Array:
    """Ward's method, under the Hellinger distance between the columns of `mixes`, documents x topics."""
    roots = np.sqrt(mixes.T, order="C")
    masses = np.einsum("ij,ij->i", roots, roots) + np.float32(1e-18)

    def costs(topics: slice, others: Array | slice) -> Array:
        mass, theirs = masses[topics, None], masses[others]
        return (
            mass
            * theirs
            / (mass + theirs)
            * (1 - (roots[topics] @ roots.T)[:, others] / np.sqrt(mass * theirs))
        )

    def merge(kept: int, gone: int, others: Array) -> Array:
        roots[kept], masses[kept] = np.hypot(roots[kept], roots[gone]), masses[kept] + masses[gone]
        return costs(slice(kept, kept + 1), others)[0]

    return _merged(costs(slice(None), slice(None)), merge, n_groups)


def by_evidence(
    counts: Array, sizes: Array, priors: Array, n_groups: int, may_join: Callable[[int, Array], Array]
) -> Array:
    """Bayesian merging: the pair whose words are likeliest to come from one Dirichlet-multinomial goes first.

    Unlike a distance, that joins the halves of a large topic before it gives up a small one. `counts` is
    topics x words, and `sizes` counts documents; both are overwritten. A group keeps its first topic's row.
    `may_join(topic, others)` is a mask.
    """

    def evidence(topics: Array, more: Array, more_size: float) -> Array:
        """The log marginal likelihood of each of `topics` with `more` counts added."""
        pooled = counts[topics]
        totals = pooled.sum(axis=1) + more.sum()
        words = _log_gamma(pooled, more + priors).sum(axis=1, dtype=float)
        return (
            words
            + _log_gamma(sizes[topics, None], more_size + 1)[:, 0]
            - _log_gamma(totals[:, None], total)[:, 0]
        )

    def costs(topic: int, others: Array) -> Array:
        lost = alone[topic] + alone[others] - empty - evidence(others, counts[topic], sizes[topic])
        return np.where(may_join(topic, others), lost, _LAST_RESORT + lost * 1e18)

    def merge(kept: int, gone: int, others: Array) -> Array:
        counts[kept] += counts[gone]
        sizes[kept] += sizes[gone]
        alone[kept] = evidence(np.array([kept]), nothing, 0)[0]
        return costs(kept, others)

    topics, nothing, total = np.arange(len(counts)), np.zeros_like(priors), priors.sum()
    alone, table = evidence(topics, nothing, 0), np.zeros((len(counts), len(counts)))
    empty = (
        _log_gamma(nothing[None].copy(), priors).sum(dtype=float) - _log_gamma(np.zeros((1, 1)), total)[0, 0]
    )
    for topic in topics[:-1].tolist():
        table[topic, topic + 1 :] = table[topic + 1 :, topic] = costs(topic, topics[topic + 1 :])
    return _merged(table, merge, n_groups)


def _log_gamma(matrix: Array, row: Array | float) -> Array:
    """log Γ(matrix + row). A contiguous float32 matrix is overwritten."""
    matrix = np.ascontiguousarray(matrix, np.float32)
    kernels().log_gamma_of_sums(*matrix.shape, matrix, np.atleast_1d(row).astype(np.float32))
    return matrix


def _merged(costs: Array, merge: Callable[[int, int, Array], Array], n_groups: int) -> Array:
    """`merge(kept, gone, others)` joins two groups, and returns the new one's cost with each other."""
    groups = np.arange(len(costs))
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(costs) - n_groups):
        kept, gone = sorted(divmod(int(costs.argmin()), len(costs)))
        groups[groups == gone] = kept
        costs[gone] = costs[:, gone] = np.inf
        others = np.setdiff1d(groups, kept)
        costs[kept, others] = costs[others, kept] = merge(kept, gone, others)
    return np.unique(groups, return_inverse=True)[1]
