"""Typed calls of the kernels of PLSA's EM step: its two halves, and the likelihood.

The document half renews p(z|d) from the counts. The word half adds up each word's expected counts from the
inverted index. Both are the kernel `half_step`. What a fit never changes is checked and bound once, in the
constructors, and a step binds only its matrices. Those are float32, with a row for each document or word, and
are padded: zeros after the topics fill each row up to whole SIMD vectors, its width.

The kernels that are returned have their arguments bound, and are not yet run. Each belongs in a pass over its
`RowBlocks`, a CSR matrix cut into blocks of rows, which the threads share.
"""

import numpy as np

from plsa_cli.native.calls.matrices import FLOOR, check_length, check_shape, topic_row
from plsa_cli.native.calls.row_blocks import RowBlocks
from plsa_cli.native.em_layout import ANY_WIDTH, DOTS_GAP, RUN
from plsa_cli.native.loader import Kernel, has_kernel, kernel
from plsa_cli.native.target import width_for
from plsa_cli.runtime.arrays import Array

# A thread's scratch beyond one row. The kernel takes a row's non-zeros RUN at a time, and their dot products
# go there. The rest is a gap that keeps two threads off one cache line.
_SCRATCH_FLOATS = 2 * RUN
# About the range of float32's normal numbers.
_SMALLEST_SCALE = 2e-38
_LARGEST_SCALE = 1e38
# The argument for an array that the kernel will not touch.
_UNUSED = np.zeros(1, np.float32)


def weight_scales(units: Array) -> Array:
    """1 / `units` as float32, or 1 where a unit is 0.

    A unit is the weight that is to count as 1, such as a document's total. The kernel multiplies the weights,
    the sparse matrix's values, by these scales, so that float32 neither overflows nor loses them.
    """
    scales = 1 / np.where(units > 0, units, 1)
    return np.clip(scales, _SMALLEST_SCALE, _LARGEST_SCALE).astype(np.float32)


def dots_length(rows: RowBlocks) -> int:
    """The length of `dots`, the array with the dot product p(w|d) of each non-zero of `rows`.

    The kernels write four at a time, so a gap after each block takes those that spill over its end.
    """
    return rows.nnz + DOTS_GAP * rows.n_blocks


class HalfStep:
    """The version of `half_step` that suits `n_topics`, with scratch for `n_threads`.

    The halves that are made from it share that scratch, so only one `run_passes` at a time may use them.
    """

    def __init__(self, *, n_topics: int, n_threads: int) -> None:
        self.width = width_for(n_topics)
        name = f"half_step_{self.width}"
        # Only the usual widths have a version of their own.
        if not has_kernel(name):
            name = f"half_step_{ANY_WIDTH}"
        scratch_stride = self.width + _SCRATCH_FLOATS
        self._kernel = kernel(name).bind(
            width=self.width,
            float_scratch=np.empty((n_threads, scratch_stride), np.float32),
            double_scratch=np.empty((n_threads, scratch_stride), np.float64),
            scratch_stride=scratch_stride,
            # Two padded rows: 1 for each topic, and the least probability for each.
            topic_mask=topic_row(1, n_topics),
            floors=topic_row(FLOOR, n_topics),
        )

    def over(self, rows: RowBlocks) -> Kernel:
        """The kernel with the sparse matrix `rows` bound too. It reads ahead, but never past `data_end`."""
        return self._kernel.bind(
            indptr=rows.indptr, indices=rows.indices, data=rows.data, data_end=rows.indptr[-1]
        )


class DocumentHalf:
    """Renews p(z|d) from `counts`, documents x words. `scales` is `weight_scales` of their row sums."""

    def __init__(self, half_step: HalfStep, *, counts: RowBlocks, scales: Array) -> None:
        check_shape("scales", scales, counts.n_rows)
        self.counts = counts
        self._width = half_step.width
        self._kernel = half_step.over(counts).bind(
            scales=scales, normalise=True, accumulate=False, block_totals=_UNUSED
        )

    def renewing(
        self, *, p_z_given_d: Array, p_w_given_z: Array, smoothing: float, dots: Array | None = None
    ) -> Kernel:
        """The kernel that overwrites p(z|d) with sum over w of n(d, w) p(z|d, w) + `smoothing`, normalised.

        If there are `dots`, it also fills them as `dot_products` would have before the update.
        """
        check_shape("p_z_given_d", p_z_given_d, self.counts.n_rows, self._width)
        check_shape("p_w_given_z", p_w_given_z, self.counts.n_columns, self._width)
        if dots is not None:
            check_length("dots", dots, dots_length(self.counts))
        return self._kernel.bind(
            row_factors=p_z_given_d,
            column_factors=p_w_given_z,
            out=p_z_given_d,
            smoothing=smoothing,
            keep_dots=dots is not None,
            dots=_UNUSED if dots is None else dots,
        )


class WordHalf:
    """Adds up the words' expected counts from `postings`, words x documents, and divides them by `unit`.

    With `accumulate` it adds them to the `word_sums` that are there, and otherwise it overwrites those.
    Row b of `block_totals` gains each topic's total over the words of block b.
    """

    def __init__(
        self, half_step: HalfStep, *, postings: RowBlocks, unit: float, accumulate: bool, block_totals: Array
    ) -> None:
        check_shape("block_totals", block_totals, postings.n_blocks, half_step.width)
        self.postings = postings
        self._width = half_step.width
        self._kernel = half_step.over(postings).bind(
            scales=weight_scales(np.array([unit])),
            normalise=False,
            accumulate=accumulate,
            block_totals=block_totals,
            smoothing=0,
            keep_dots=False,
            dots=_UNUSED,
        )

    def summing(self, *, p_w_given_z: Array, p_z_given_d: Array, word_sums: Array) -> Kernel:
        """The kernel that gives word_sums[w, z] the sum over d of n(d, w) p(z|d, w) / unit."""
        check_shape("p_w_given_z", p_w_given_z, self.postings.n_rows, self._width)
        check_shape("p_z_given_d", p_z_given_d, self.postings.n_columns, self._width)
        check_shape("word_sums", word_sums, self.postings.n_rows, self._width)
        return self._kernel.bind(row_factors=p_w_given_z, column_factors=p_z_given_d, out=word_sums)


def dot_products(*, counts: RowBlocks, p_z_given_d: Array, p_w_given_z: Array, dots: Array) -> Kernel:
    """The kernel that writes p(w|d) of each non-zero to `dots`, in order, with a gap after each block."""
    width = width_for(p_z_given_d.shape[1])
    check_shape("p_z_given_d", p_z_given_d, counts.n_rows, width)
    check_shape("p_w_given_z", p_w_given_z, counts.n_columns, width)
    check_length("dots", dots, dots_length(counts))
    return kernel("row_dots").bind(
        indptr=counts.indptr,
        indices=counts.indices,
        row_factors=p_z_given_d,
        column_factors=p_w_given_z,
        width=width,
        dots=dots,
    )


def log2_likelihood(*, counts: RowBlocks, dots: Array, block_likelihoods: Array) -> Kernel:
    """The kernel that writes each block's sum of n(d, w) log2 p(w|d) to the float64 `block_likelihoods`.

    `dots` has p(w|d), as `dot_products` writes it, and is overwritten.
    """
    check_length("dots", dots, dots_length(counts))
    check_length("block_likelihoods", block_likelihoods, counts.n_blocks)
    return kernel("log2_likelihood").bind(
        indptr=counts.indptr, data=counts.data, dots=dots, block_likelihoods=block_likelihoods
    )
