"""Kernel sources. Only the compiler imports these; everything else calls `loader.kernels()`."""
