"""Parsing the weights of a batch, and finding and explaining its invalid entries.

A batch is a chunk of the input as it was written. An entry is one word of a document, or one item of a user
in a log of events, with its weight.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.batch import MAX_WORD_BYTES, Batch
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.values import LARGEST_WEIGHT, SMALLEST_WEIGHT
from plsa_cli.errors import quoted
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl


class CheckedEntries(NamedTuple):
    # Each entry's weight as a number, NaN where it is missing or is no number.
    weights: Array
    # A mask of the valid entries, or None if all are valid.
    is_valid: Array | None


def check_entries(batch: Batch, errors: ErrorPolicy, *, is_log: bool) -> CheckedEntries:
    """Parse the weights, and report invalid entries to `errors`, which may raise an error for them.

    A valid entry has a word of 1 to MAX_WORD_BYTES bytes, and a weight that is 0 or from SMALLEST_WEIGHT to
    LARGEST_WEIGHT in size. Only in a log may it be negative, as that of a returned purchase is.
    """
    weights = _parsed_weights(batch)
    is_valid = _is_valid_weight(weights, allows_negative=is_log)
    if batch.words.dtype == pl.String:
        word_bytes = batch.words.str.len_bytes().fill_null(0)
        is_valid &= word_bytes.is_between(1, MAX_WORD_BYTES).to_numpy()
    if is_valid.all():
        return CheckedEntries(weights, is_valid=None)

    first_invalid = int(is_valid.argmin())
    n_invalid = len(is_valid) - int(is_valid.sum())
    cause = _fault_of(batch, first_invalid, weights[first_invalid], noun="item" if is_log else "word")
    errors.reject(batch.place(_line_of(batch, first_invalid)), cause, n_invalid, kind="entry")
    return CheckedEntries(weights, is_valid)


def owners_of_entries(batch: Batch) -> Array:
    """For each entry, the position in the batch's `names` and `lines` that belongs to it.

    Those have a value for each document, of `batch.lengths` entries, or else in a log for each entry.
    """
    positions = np.arange(len(batch.names))
    return positions if batch.lengths is None else np.repeat(positions, batch.lengths)


def _parsed_weights(batch: Batch) -> Array:
    if batch.weights is None:
        return np.ones(len(batch.words), np.float32)
    if batch.weights.dtype == pl.String:
        return batch.weights.cast(pl.Float64, strict=False).to_numpy()
    return batch.weights.to_numpy()


def _is_valid_weight(weights: Array, allows_negative: bool) -> Array:
    # Usually all are positive and in range, which two passes show without making an array.
    if len(weights) and weights.min() >= SMALLEST_WEIGHT and weights.max() <= LARGEST_WEIGHT:
        return np.ones(len(weights), bool)
    sizes = np.abs(weights) if allows_negative else weights
    return (sizes <= LARGEST_WEIGHT) & ((sizes >= SMALLEST_WEIGHT) | (sizes == 0))


def _line_of(batch: Batch, entry: int) -> int:
    if batch.entry_lines is not None:
        return batch.entry_lines[entry]
    return batch.lines[owners_of_entries(batch)[entry]]


def _fault_of(batch: Batch, entry: int, weight: float, noun: str) -> str:
    """What is wrong with an invalid `entry`, whose weight was parsed as `weight`, in words for the user."""
    word = batch.words.slice(entry, 1).cast(pl.String).fill_null("").item()
    written_weight = None if batch.weights is None else batch.weights[entry]
    if len(word.encode()) > MAX_WORD_BYTES:
        return f"the word {quoted(word)} is longer than {MAX_WORD_BYTES:,} bytes"
    if not word:
        return f"an entry has no {noun}"
    if written_weight in (None, ""):
        return f"the entry {quoted(word)} has no weight"
    if not np.isfinite(weight):
        expected = "a finite number"
    elif SMALLEST_WEIGHT <= -weight <= LARGEST_WEIGHT:
        expected = "one that is not negative"
    else:
        expected = f"0 or a number from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g}"
    return f"the weight of {quoted(word)} is {quoted(str(written_weight))}, expected {expected}"
