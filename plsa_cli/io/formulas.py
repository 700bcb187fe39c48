"""Keeping text from running as a formula when a CSV file is opened in a spreadsheet.

A cell that starts with `=`, `+`, `-` or `@`, and is not a number, is written with a `'` before it. So is one
that has only `'` before such a start, which lets a reader take one off and always get the cell back.
"""

from __future__ import annotations

import re

from plsa_cli.runtime.libraries import pl

_FORMULA = "^'*[-=+@]"
_NUMBER = r"^'*[-+](?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?$"
_GUARDED = re.compile("'[-=+@]")


def guarded(cells: pl.Series) -> pl.Series:
    is_formula = _is_formula(cells)
    return ("'" + cells).zip_with(is_formula, cells).alias(cells.name) if is_formula.any() else cells


def unguarded(cells: pl.Series) -> pl.Series:
    return cells.str.strip_prefix("'").zip_with(_is_formula(cells), cells)


def has_guards(text: str) -> bool:
    """Whether a cell of this CSV text may need `unguarded`."""
    return "'" in text and _GUARDED.search(text) is not None


def _is_formula(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)).fill_null(False)
