"""A start for a fit, made by merging the closest topics of a larger one.

EM from a random start leaves some themes split and others lumped together. A larger fit has split
them all, and merging undoes the splits that matter least.
"""

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.em.start import Earlier
from plsa_cli.model import Member
from plsa_cli.workspace import Workspace

# Topics are compared on about this many numbers from each matrix.
_SAMPLE = 2 << 20


def merged_start(larger: Member, lengths: Array, n_topics: int, workspace: Workspace) -> Earlier:
    p_z = larger.p_z[:]
    n_rows = max(_SAMPLE // larger.n_topics, 1000)
    step = max(1, len(lengths) // n_rows)
    by_word = larger.p_w_given_z[:n_rows] * p_z
    by_document = larger.p_z_given_d[::step] * lengths[::step, None]
    joint = np.vstack([by_word / by_word.sum(), by_document / by_document.sum()], dtype=np.float32)
    grouping = np.eye(n_topics, dtype=np.float32)[_groups(np.sqrt(joint.T, order="C"), n_topics)]
    shares = grouping * p_z[:, None]

    arrays = {}
    for name, matrix, mixing in (
        ("p_z_given_d", larger.p_z_given_d, grouping),
        ("p_w_given_z", larger.p_w_given_z, (shares / shares.sum(axis=0)).astype(np.float32)),
    ):
        merged = arrays[name] = arrays[f"previous_{name}"] = workspace.zeros(
            (len(matrix), n_topics), np.float32
        )
        for rows in blocks(*matrix.shape):
            merged[rows] = np.ascontiguousarray(matrix[rows]) @ mixing
    return Earlier(dict(arrays))


def _groups(roots: Array, n_groups: int) -> Array:
    """Ward's agglomeration under the Hellinger distance. `roots` has the root of each topic's joint mass."""
    masses = np.einsum("ij,ij->i", roots, roots) + np.float32(1e-18)

    def costs(topics: slice) -> Array:
        mass = masses[topics, None]
        return mass * masses / (mass + masses) * (1 - roots[topics] @ roots.T / np.sqrt(mass * masses))

    cost, groups = costs(slice(None)), np.arange(len(roots))
    np.fill_diagonal(cost, np.inf)
    for _ in range(len(roots) - n_groups):
        kept, gone = divmod(int(cost.argmin()), len(roots))
        groups[groups == gone] = kept
        roots[kept], masses[kept] = np.hypot(roots[kept], roots[gone]), masses[kept] + masses[gone]
        cost[gone] = cost[:, gone] = np.inf
        renewed = np.where(np.isinf(cost[kept]), np.inf, costs(slice(kept, kept + 1))[0])
        cost[kept] = cost[:, kept] = renewed
    return np.unique(groups, return_inverse=True)[1]
