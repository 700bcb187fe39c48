"""How alike topics are. Training, diagnostics and the report all judge by this."""

import numpy as np

from plsa_cli.arrays import Array, Rows, blocks

# Above this affinity, two topics are one for any reader.
DUPLICATE = 0.97


def affinities(p_w_given_z: Rows) -> Array:
    """Topics x topics: the sum over words of sqrt(p(w|a) p(w|b)), 1 for equal topics and 0 for disjoint."""
    n_topics = p_w_given_z.shape[1]
    total = np.zeros((n_topics, n_topics))
    for rows in blocks(len(p_w_given_z), size=4096):
        roots = np.sqrt(p_w_given_z[rows])
        total += roots.T @ roots
    return np.minimum(total, 1)


def originals(affinity: Array) -> Array:
    """For each topic, the first that it duplicates, which is itself if there is none."""
    return (affinity > DUPLICATE).argmax(axis=1)


def duplicate_share(p_w_given_z: Rows) -> float:
    """The share of the topics that repeat an earlier one."""
    first = originals(affinities(p_w_given_z))
    return float(np.mean(first != np.arange(len(first))))
