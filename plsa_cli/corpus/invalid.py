"""What becomes of invalid input: an error that names its place, or a count of what was left out."""

from __future__ import annotations

import threading
from collections import Counter

from plsa_cli.errors import PlsaError


class ErrorPolicy:
    """Raises an error for invalid input or, with `skip_invalid`, counts it. Any thread may use it.

    `can_skip` says whether the command has --skip-invalid, so that an error may suggest it.
    """

    def __init__(self, skip_invalid: bool = False, *, can_skip: bool = True) -> None:
        self.skip_invalid = skip_invalid
        self._remedy = "fix the line or pass --skip-invalid" if can_skip else "fix the line"
        # How much was skipped, by its kind, such as "line" or "entry".
        self.counts: Counter[str] = Counter()
        # The names of PDFs that have no text, as scanned ones do. Readers add to it, for a later warning.
        self.scans: list[str] = []
        self._lock = threading.Lock()

    def reject(self, place: str, cause: str, count: int = 1, *, kind: str = "line") -> None:
        """Report that `count` lines or entries are invalid, the first of them at `place`."""
        if not self.skip_invalid:
            raise PlsaError(f"{place}: {cause}; {self._remedy}")
        self.count(kind, count)

    def count(self, kind: str, count: int) -> None:
        """Record that `count` things of one `kind` were skipped."""
        with self._lock:
            self.counts[kind] += count
