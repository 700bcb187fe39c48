"""The sizes that the EM kernels and their typed calls must agree on."""

# The `fixed_width` of the version of `half_step` that is compiled for rows of any width.
ANY_WIDTH = 0
# The non-zeros that are added in float32 before the sum moves to float64.
RUN = 512
# The kernels write dot products four at a time, so up to three spill over the end of a block's own.
DOTS_GAP = 3
# The moments of an item's ratings: the sums of the posterior times 1, the rating and its square.
N_MOMENTS = 3
# The ratings whose posteriors are worked out together.
RATINGS_RUN = 32
