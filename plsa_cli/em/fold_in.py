"""Topic vectors for new documents: the same step, with the word side frozen."""

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.corpus.corpus import Shard
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.engine import momentum_at
from plsa_cli.em.matrices import apply, padded, tempering, topic_row
from plsa_cli.em.step import LocalSide
from plsa_cli.model import Member, Rule
from plsa_cli.workspace import Workspace

# The same for every document, so that a vector does not depend on the others in its batch.
STEPS = 20


class Folder:
    """Folds documents into one member."""

    def __init__(self, member: Member, workspace: Workspace) -> None:
        self._member, self._workspace = member, workspace
        self._rule = Rule(member.plan.rule.beta, member.plan.rule.document_smoothing, accelerated=True)
        self._words = padded(member.p_w_given_z, workspace, hot=True)
        apply(self._words, tempering(self._words, self._rule.beta), workspace.threads)

    def fold_in(self, rows: Sparse) -> Array:
        """p(z|d) for `rows`, which are over the member's words and weighted as its counts were.

        A row with no weight gets p(z).
        """
        n_topics = self._member.n_topics
        matrices = [self._workspace.zeros((len(rows), self._words.shape[1]), np.float32) for _ in range(2)]
        for matrix in matrices:
            matrix[:] = topic_row(1 / n_topics, n_topics)
        no_index = rows.view(0, 0)
        side = LocalSide([Shard(slice(0, len(rows)), rows, no_index)], matrices, n_topics, 1, self._workspace)
        for step in range(STEPS):
            side.step(self._words, self._rule, momentum_at(step), None)
        p_z_given_d = side.matrices()[0][:, :n_topics]
        p_z_given_d[rows.row_totals() == 0] = self._member.p_z[:]
        return p_z_given_d
