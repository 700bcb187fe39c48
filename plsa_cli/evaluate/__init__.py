"""Holding data out, and measuring a model on it."""
