"""Kernels in passes, on many threads."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from plsa_cli.native.loader import Pass, kernel, run_passes
from plsa_cli.runtime.threads import Threads

N_ROWS = 3000
WIDTH = 8


def is_copied_along_a_chain(threads, seed):
    """Each pass copies the last one's matrix, in other blocks. One that started early would copy zeros."""
    rng = np.random.default_rng(seed)
    matrices = np.zeros((20, N_ROWS, WIDTH), np.float32)
    matrices[0] = rng.random((N_ROWS, WIDTH))
    passes = []
    for source, target in pairwise(matrices):
        cuts = rng.integers(N_ROWS, size=rng.integers(40))
        copy = kernel("copy_rows").bind(matrix=source, out=target, width=WIDTH)
        passes.append(Pass(bounds=np.unique([0, N_ROWS, *cuts]), kernels=[copy]))
    run_passes(passes, threads)
    return np.array_equal(matrices[0], matrices[-1])


@pytest.mark.parametrize("n_threads", [1, 2, 64])
def test_a_pass_ends_before_the_next_begins_even_with_several_callers(n_threads):
    threads = Threads(n_threads)
    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(lambda seed: is_copied_along_a_chain(threads, seed), range(100)))
