"""How well the other members of an ensemble reproduce each topic of the main one."""

import numpy as np

from plsa_cli.model import Member
from plsa_cli.runtime.arrays import Array, blocks

_SAMPLE, _MOST_MEMBERS = 20_000, 4
_RIDGE = 0.05


def stabilities(main: Member, others: list[Member]) -> Array | None:
    """From 0 to 1: the share of the variance of each topic's p(z|d) that another member explains.

    That allows for a member that has split a topic. Those too small to have them all are asked last.
    """
    if not others:
        return None
    ranked = sorted(
        others, key=lambda other: (other.n_topics < main.n_topics, abs(other.n_topics - main.n_topics))
    )
    n_large = sum(other.n_topics >= main.n_topics for other in others)
    sample = np.random.default_rng(0).permutation(len(main.p_z_given_d))[:_SAMPLE]
    halves = np.sort(sample[::2]), np.sort(sample[1::2])
    return np.mean(
        [_explained(main, other, halves) for other in ranked[: min(n_large or 1, _MOST_MEMBERS)]], axis=0
    )


def _explained(main: Member, other: Member, halves: tuple[Array, Array]) -> Array:
    """R squared of a regression on the roots of the other's mixes. Each half judges the other's fit."""
    n = main.n_topics
    products = np.zeros((2, n + 1 + other.n_topics, n + 1 + other.n_topics))
    for own, documents in zip(products, halves, strict=True):
        for rows in (documents[part] for part in blocks(len(documents), len(own))):
            # Products of the tiniest shares are denormal, and slow.
            columns = [np.maximum(main.p_z_given_d[rows], 1e-6), np.ones((len(rows), 1))]
            values = np.hstack([*columns, np.sqrt(other.p_z_given_d[rows])], dtype=np.float32)
            own += values.T @ values
    errors = np.zeros(n)
    for fitted, judged in products, products[::-1]:
        weights = np.linalg.solve(fitted[n:, n:] + _RIDGE * np.eye(len(fitted) - n), fitted[n:, :n])
        errors += np.diag(judged)[:n] + (weights * (judged[n:, n:] @ weights - 2 * judged[n:, :n])).sum(
            axis=0
        )
    total = products.sum(axis=0)
    variances = np.diag(total)[:n] - total[n, :n] ** 2 / total[n, n]
    return np.clip(1 - errors / np.maximum(variances, 1e-12), 0, 1) * (variances > 1e-3)
