"""Passages: the consecutive parts into which long documents are cut.

The topics are fitted to the passages as if each were a document. Only the documents are stored.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.runtime.arrays import Array, LazyArray, even_bounds

# About so many passages are pooled at a time, which bounds the memory.
_BLOCK_PASSAGES = 1 << 14


class Passages(NamedTuple):
    # The counts, as passages x the words that the topics use.
    rows: CSR
    # Document d has passages offsets[d] to offsets[d + 1].
    offsets: Array
    # The total weight of each passage's words.
    weights: Array

    def pooled(self, p_z_given_passage: LazyArray) -> Array:
        """p(z|d): the mean of each document's passages, by their weights."""
        n_documents = len(self.offsets) - 1
        p_z_given_d = np.empty((n_documents, p_z_given_passage.shape[1]), np.float32)
        for first, end in pairwise(even_bounds(self.offsets, _BLOCK_PASSAGES)):
            passages = slice(self.offsets[first], self.offsets[end])
            weighted = p_z_given_passage[passages] * self.weights[passages, None]
            sums = np.add.reduceat(weighted, self.offsets[first:end] - passages.start)
            p_z_given_d[first:end] = sums / sums.sum(axis=1, keepdims=True)
        return p_z_given_d
