"""The way in, from a file or an object in memory to a corpus, and the way out, for rows."""
