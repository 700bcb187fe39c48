"""One module for each input format. Readers only parse."""

import os

# Polars reads this when it is first imported. Left alone, its allocator holds the parsed chunks for over
# a second after they are freed, which is just when the corpus is being indexed.
os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:50,muzzy_decay_ms:0")
