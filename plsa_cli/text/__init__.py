"""Strings in, terms out. Nothing here imports numpy or polars, so that a query is tokenized quickly."""
