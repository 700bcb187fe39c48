"""Numba kernels, compiled once to machine code and loaded without numba."""
