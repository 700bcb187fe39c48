"""Probabilistic latent semantic analysis from the command line."""

__version__ = "1.1.0.dev0"
