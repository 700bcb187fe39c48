"""Binding a kernel's arguments by name."""

import numpy as np
import pytest

from plsa_cli.native.loader import Pass, has_kernel, kernel, run_passes
from plsa_cli.runtime.threads import Threads

KEYS = np.array([2, 0, 2], np.int32)


def test_arguments_are_bound_in_any_order_and_binding_changes_only_the_copy():
    counts = np.zeros(3, np.int64)
    count_into = kernel("count_keys").bind(counts=counts)
    count_into.bind(n=3)(keys=KEYS)
    count_into(keys=KEYS, n=1)
    assert counts.tolist() == [1, 0, 3]


def test_an_unknown_a_repeated_and_a_missing_name_are_refused():
    partly_bound = kernel("count_keys").bind(keys=KEYS)
    with pytest.raises(TypeError, match="count_keys has no parameter 'size'"):
        partly_bound.bind(size=3)
    with pytest.raises(TypeError, match="'keys', or it is bound already"):
        partly_bound.bind(keys=KEYS)
    with pytest.raises(TypeError, match="no argument for counts"):
        partly_bound(n=3)
    with pytest.raises(TypeError, match="no argument for n, counts"):
        run_passes([Pass(np.array([0, 1]), [partly_bound])], Threads(1))


@pytest.mark.parametrize("array", [np.zeros(8), np.zeros(16, np.float32)[::2]])
def test_an_array_that_a_kernel_would_misread_is_refused(array):
    with pytest.raises(TypeError, match="expected contiguous float32"):
        kernel("spell_numbers").bind(values=array)


def test_a_kernel_for_each_width_exists_for_some_widths_only():
    assert has_kernel("half_step_8")
    assert not has_kernel("half_step_1000")
