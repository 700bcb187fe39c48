"""Batches of parsed cells in, sharded and indexed counts out."""
