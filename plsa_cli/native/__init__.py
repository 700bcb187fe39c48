"""Numba kernels, compiled once to machine code and loaded without numba.

`kernels/` has their sources, written with `jit`, `simd` and `atomics`. `compiler` turns those into an object
file, `cache` keeps it, and `loader` links it. Other packages use the typed functions of `calls/`.
"""
