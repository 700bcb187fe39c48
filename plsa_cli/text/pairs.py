"""Pairs of 32-bit numbers, each packed into one int64 so that numpy can sort, count and search them."""

import numpy as np

from plsa_cli.runtime.arrays import Array

_HALF_BITS = 32
_LOW_HALF = (1 << _HALF_BITS) - 1


def packed(firsts: Array, seconds: Array) -> Array:
    """The pairs sort by their first number, and then by their second. Neither may be negative."""
    return firsts.astype(np.int64, copy=False) << _HALF_BITS | seconds


def firsts_of(pairs: Array) -> Array:
    return pairs >> _HALF_BITS


def seconds_of(pairs: Array) -> Array:
    return pairs & _LOW_HALF
