"""Plumbing that knows nothing of topics: arrays, files, threads and the memory budget."""
