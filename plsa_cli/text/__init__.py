"""Strings in, terms out. Nothing here imports polars, so that a query is tokenized quickly."""
