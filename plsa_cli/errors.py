"""The failures that a user is told about, and the notes that are not failures."""

import logging
from collections.abc import Sequence

notes = logging.getLogger("plsa")


class PlsaError(Exception):
    """Bad data or a failed read or write. The message says where, what and how to mend it."""

    status = 1


class UsageError(PlsaError):
    """Options that make no sense together, or for this model."""

    status = 2


class LockedError(PlsaError):
    """Another process is training in the model folder."""

    status = 75


class Stopped(BaseException):
    """A signal or the time limit ended the run. Like KeyboardInterrupt, no library catches it."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


def quoted(text: str, limit: int = 60) -> str:
    """Users' text, short enough and plain enough for a one-line message."""
    shown = text if len(text) <= limit else text[:limit] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown) + '"'


def counted(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


NAMES_LISTED = 20


def listed(names: Sequence[str], total: int | None = None) -> str:
    """The first few of `names`, and how many more there are of `total`."""
    shown = names[:NAMES_LISTED]
    more = (len(names) if total is None else total) - len(shown)
    return ", ".join(quoted(name) for name in shown) + (f" and {more:,} more" if more else "")
