"""The feedback of topic sizes, which keeps tempering from evening topics out in a model of the kind "sized".

Tempered EM raises p(z|d) p(w|z) to a power beta below 1. That pulls each document toward an even mix, and so
all topics toward one size. Hofmann's E-step tempers only p(d|z) p(w|z) and leaves p(z) alone, which comes to

    p(z|d, w) in proportion to p(z) ** (1 - beta) * (p(z|d) p(w|z)) ** beta

With the model's own p(z) that step has an objective, Hofmann's free energy. But that p(z) feeds back, and
grows one topic of everyday words, which then leads most documents. So here p(z) is the geometric mean of the
model's own and a measured size: the topic's share of the corpus if each document had only one topic.

This is a heuristic. It maximises no objective, and an iteration may lower the likelihood. Its aim is that a
topic's share stays near the share of the documents that are about it. Its constants were chosen by trial.
"""

import numpy as np

from plsa_cli.em.runner import Runner
from plsa_cli.model.fit import FitConfig
from plsa_cli.native.calls.matrices import FLOOR
from plsa_cli.runtime.arrays import Array

# A measurement takes a pass over the corpus, so it follows only these iterations, while topics still move.
MEASURED_ITERATIONS = (3, 9, 19)
# It takes a sample of the documents with about this many non-zeros at most.
_MEASURED_NNZ = 2_000_000
# It takes as p(z) the sizes so far plus this fraction of their mean, so that a small topic can still grow.
_PRIOR_SIZE = 0.1
# The least size, as a fraction of an equal share. It lets a topic survive that no document is all about.
_LEAST_SIZE = 0.05
# It keeps a total of 0 from being a divisor.
_TINY_TOTAL = 1e-37


class SizeFeedback:
    """The measured `sizes` of a fit's topics, and the factor that they give each topic in the E-step.

    `nnz` is the number of non-zeros in the corpus.
    """

    def __init__(self, sizes: Array, config: FitConfig, nnz: int) -> None:
        self.sizes = sizes
        self._beta = config.rule.beta
        # The count that stands for one occurrence of a word.
        self._token = config.rule.token or 1
        self._sampling_stride = -(-nnz // _MEASURED_NNZ)

    def measure(self, runner: Runner) -> None:
        """Set `sizes` to each topic's share, under the runner's p(w|z), if a document had only one topic."""
        prior_sizes = self.sizes + _PRIOR_SIZE * self.sizes.mean()
        # Each sampled document's length is shared out by its posterior under a mixture of unigrams.
        totals = runner.single_topic_totals(every=self._sampling_stride, sizes=prior_sizes, token=self._token)
        self.sizes = np.maximum(totals / totals.sum(), _LEAST_SIZE / len(totals))

    def weights(self, topic_totals: Array) -> Array:
        """p(z) ** (1 - beta), with p(z) the geometric mean of `sizes` and the model's own shares.

        Those come from `topic_totals`, each topic's expected count in the last step.
        """
        model_shares = np.maximum(topic_totals / max(topic_totals.sum(), _TINY_TOTAL), FLOOR)
        return (self.sizes * model_shares) ** ((1 - self._beta) / 2)
