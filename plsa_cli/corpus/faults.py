"""Bad input: an error, or under --skip-invalid a count."""

import threading
from collections import Counter

from plsa_cli.errors import PlsaError


class Faults:
    """Counts what the readers and the builder leave out, from any thread."""

    def __init__(self, skip_invalid: bool = False) -> None:
        self.skip_invalid = skip_invalid
        self.counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def reject(self, place: str, cause: str, count: int = 1, *, kind: str = "line") -> None:
        """`count` lines or entries are invalid, the first at `place`."""
        if not self.skip_invalid:
            raise PlsaError(f"{place}: {cause}; fix the line or pass --skip-invalid")
        self.count(kind, count)

    def count(self, kind: str, count: int) -> None:
        with self._lock:
            self.counts[kind] += count
