"""Typed functions that call the kernels, in one module for each file of `native/kernels/`.

A kernel trusts its arguments. Its function here takes them by keyword, checks their shapes and makes the
scratch. Importing these modules loads neither llvmlite nor numba.
"""
