"""Kernels in passes, on many threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from plsa_cli.native.loader import Pass, kernels, run_passes
from plsa_cli.runtime.machine import Threads


def copied_along(threads, seed):
    """Each pass copies the last one's matrix, in other blocks. One that started early would copy zeros."""
    rng = np.random.default_rng(seed)
    matrices = np.zeros((20, 3000, 8), np.float32)
    matrices[0] = rng.random((3000, 8))
    passes = []
    for source, target in pairwise(matrices):
        bounds = np.unique([0, 3000, *rng.integers(3000, size=rng.integers(40))])
        passes.append(Pass(bounds, [kernels().copy_rows.bind(source, target, 8)]))
    run_passes(passes, threads)
    return np.array_equal(matrices[0], matrices[-1])


@pytest.mark.parametrize("count", [1, 2, 64])
def test_a_pass_ends_before_the_next_begins_even_with_several_callers(count):
    threads = Threads(count)
    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(lambda seed: copied_along(threads, seed), range(100)))


@pytest.mark.parametrize("array", [np.zeros(8), np.zeros(16, np.float32)[::2]])
def test_an_array_that_a_kernel_would_misread_is_refused(array):
    with pytest.raises(TypeError, match="expected contiguous float32"):
        kernels().copy_rows.bind(array)
