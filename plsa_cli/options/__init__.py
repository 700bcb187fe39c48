"""The options of the library and of the command line. Each is declared once, as a field of a typed class.

Nothing here imports numpy, so `--help` can use it.
"""
