"""Numbers that a kernel and the function that calls it must agree on.

They stand here because `native/calls/` may not import `native/kernels/`, which would load numba.
"""

# A ranking key is a score and an id in one int64, and the better of two is the larger. This marks an empty
# place in a row of them. It is the smallest int64, so every real key beats it.
NO_KEY = -(1 << 63)

# What a product of sparse matrices makes of the terms left[i, m] * right[m, j] that fall in place (i, j).
SUM_TERMS = 0
KEEP_LARGEST_TERM = 1
KEEP_LAST_TERM = 2

# A token is a stretch of text between spaces. One of up to this many bytes fits two int64, and is its own key
# in the hash table of tokens.
TOKEN_KEY_BYTES = 16
# The number of int64 in a slot of that table: the two halves of the key, and the token's number.
TOKEN_SLOT_SIZE = 3

# The length of a probability as text with the tab before it, such as `<TAB>1.2345678E-03`.
BYTES_PER_NUMBER = 14

# The search for neighbours groups close vectors into cells. It compares a whole cell with four other vectors
# at a time, with a SIMD lane for each vector of the cell. With this many registers' lanes to a cell, the sums
# for the four fit AVX2's registers.
REGISTERS_PER_CELL = 3
# The search takes the other vectors in chunks of this many, which stay in the cache while one cell after
# another is compared with them.
CHUNK = 1024
# The number of locks that guard the lists of neighbours. List i has lock i % LOCKS.
LOCKS = 4096
# The number of int64 in a lock: the next ticket to hand out, and the ticket whose turn it is.
LOCK_SIZE = 2
# Cells are made by splitting the vectors in two, again and again. This bounds the depth of that: a split
# leaves at most about 7/8 of a range on either side, so even 2**31 vectors need fewer.
MOST_NESTED_SPLITS = 256
