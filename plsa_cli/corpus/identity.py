"""Finding a document again in another version of its corpus: by its content, or else by its name.

A name alone does not show that two documents are one. Without an id column it is a row number, and some
exports number their rows afresh each night. Names that do stay with their documents are called ids.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import match_names
from plsa_cli.corpus.series import as_series
from plsa_cli.corpus.strings import Strings
from plsa_cli.runtime.arrays import Array, LazyArray

# The shifts and multipliers of the first two steps of SplitMix64's finaliser, which scramble a number's bits.
_MIXING_STEPS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)
# The non-zeros that are hashed at a time.
_BLOCK_NNZ = 1 << 16


class Identities(NamedTuple):
    """What documents are recognised by.

    Where long documents were fitted in parts, called passages, each has its document's name and hash here.
    """

    names: Strings
    # The `content_hashes`. Checkpoints of plsa 2.0.0 and before have none, and then nothing is matched.
    contents: LazyArray | None


def content_hashes(corpus: Corpus) -> Array:
    """For each document, a uint64 that depends on its words and their weights, and not on other documents."""
    # A word's key is its stem in text, and otherwise the word itself.
    word_hashes = as_series(corpus.word_keys).hash().to_numpy()
    hashes = np.zeros(len(corpus.documents), np.uint64)
    for documents, part in corpus.counts.rows.parts(_BLOCK_NNZ):
        weight_bits = part.data[:].view(np.uint32)
        entries = word_hashes.take(part.indices[:]) + weight_bits
        for shift, multiplier in _MIXING_STEPS:
            entries ^= entries >> np.uint64(shift)
            entries *= np.uint64(multiplier)
        # A sum does not depend on the order of the words. It wraps around, so differences are exact.
        running = np.concatenate([np.zeros(1, np.uint64), entries.cumsum()])
        hashes[documents] = np.diff(running[part.indptr[:]])
    return hashes


def match_documents(new: Identities, old: Identities) -> Array:
    """For each of the `new` documents, the place of the same one among the `old`, or -1.

    A document with an old one's content is that one. One whose content is new is the old one of the same
    name, if that is not taken and the names are ids. They are if most documents that were found by content
    have kept their names or, where none was found, if the first name is not a number.
    """
    if new.contents is None or old.contents is None:
        return np.full(len(new.names), -1)
    new_contents = new.contents[:]
    old_contents = old.contents[:]
    # The n-th of equal names gets the n-th among the old or, if there are fewer, the last.
    namesakes = match_names(new.names, old.names, last_again=True)
    has_namesake = namesakes >= 0
    is_unchanged = has_namesake & (old_contents[namesakes] == new_contents)
    matches = np.where(is_unchanged, namesakes, _match_hashes(new_contents, old_contents))
    is_matched = matches >= 0
    if is_matched.any():
        names_are_ids = 2 * is_unchanged.sum() > is_matched.sum()
    else:
        names_are_ids = not new.names[0].isdecimal()
    if not names_are_ids:
        return matches
    is_taken = np.zeros(len(old_contents), bool)
    is_taken[matches[is_matched]] = True
    has_changed = ~is_matched & has_namesake & ~is_taken[namesakes]
    return np.where(has_changed, namesakes, matches)


def changed_share(corpus: Corpus, earlier: Corpus) -> float:
    """The share of the non-zeros, old and new, that are in documents which have come, gone or changed."""
    new_contents, firsts, n_new = np.unique(content_hashes(corpus), return_index=True, return_counts=True)
    old_contents, n_old = np.unique(content_hashes(earlier), return_counts=True)
    _, in_new, in_old = np.intersect1d(new_contents, old_contents, assume_unique=True, return_indices=True)
    n_copies_kept = np.minimum(n_new[in_new], n_old[in_old])
    kept_nnz = int(n_copies_kept @ corpus.counts.rows.lengths()[firsts[in_new]])
    return 1 - 2 * kept_nnz / (corpus.counts.rows.nnz + earlier.counts.rows.nnz)


def _match_hashes(new: Array, old: Array) -> Array:
    """The place in `old` of each of `new`, or -1. Of equal hashes, the n-th gets the n-th or else the last.

    The passages of a document all have its hash, and so find their own places.
    """
    old_order = np.argsort(old, kind="stable")
    new_order = np.argsort(new, kind="stable")
    sorted_old = old[old_order]
    sorted_new = new[new_order]
    firsts = np.searchsorted(sorted_old, sorted_new, side="left")
    ends = np.searchsorted(sorted_old, sorted_new, side="right")
    n_equal_before = np.arange(len(new)) - np.searchsorted(sorted_new, sorted_new, side="left")
    places = np.minimum(firsts + n_equal_before, ends - 1)
    matches = np.empty(len(new), np.int64)
    matches[new_order] = np.where(ends > firsts, old_order[places], -1)
    return matches
