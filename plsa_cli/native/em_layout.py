"""The sizes that the EM kernels and their typed calls must agree on."""

# The kernel `half_step` is compiled as `half_step_N` for each of several widths N, the floats in a row of
# topics. This N marks the version that takes any width.
ANY_WIDTH = 0
# A row's non-zeros are taken in runs of this many. A run is summed in float32, and the runs in float64.
RUN = 512
# The places left free after the dot products of each block of rows. The kernels write four at a time, so up
# to three spill over the end, and must not land on those of another thread's block.
DOTS_GAP = 3
# The moments of an item's ratings in Gaussian PLSA: the sums of the posterior times 1, the rating and its
# square.
N_MOMENTS = 3
# The number of ratings whose posteriors are worked out together.
RATINGS_RUN = 32
