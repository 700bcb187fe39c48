"""Numbers that a kernel and the function that calls it must agree on.

They stand here because `native/calls/` may not import `native/kernels/`, which would load numba.
"""

# An empty place in a row of ranking keys. It is the smallest int64, so every real key beats it.
NO_KEY = -(1 << 63)

# What a product of sparse matrices makes of the terms that fall in one place.
SUM_TERMS = 0
KEEP_LARGEST_TERM = 1
KEEP_LAST_TERM = 2

# A token of up to this many bytes fits two int64, and is its own key in the hash table of tokens.
TOKEN_KEY_BYTES = 16
# The int64 in a slot of that table: the two halves of the key, and the token's number.
TOKEN_SLOT_SIZE = 3

# The length of a probability as text with the tab before it, such as `<TAB>1.2345678E-03`.
BYTES_PER_NUMBER = 14

# The search for neighbours compares a cell of vectors with four others at a time. With this many SIMD vectors
# across a cell, the sums for the four fit AVX2's registers.
CELL_VECTORS = 3
# It takes this many other vectors at a time, which stay in the cache while each cell of a group meets them.
CHUNK = 1024
# The locks that guard the lists of neighbours. List i has lock i % LOCKS.
LOCKS = 4096
# The int64 in a lock: the next ticket to hand out, and the ticket whose turn it is.
LOCK_SIZE = 2
# Room for the nested ranges that are being split into cells. A split leaves at most about 7/8 of a range on
# either side, so 2**31 vectors do not need as many.
MOST_NESTED_SPLITS = 256
