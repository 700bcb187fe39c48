"""The library's exceptions, its logger, and the phrases that their messages share."""

import logging
import re
from collections.abc import Sequence

logger = logging.getLogger("plsa")
logger.addHandler(logging.NullHandler())
NAMES_LISTED = 20
# What may not stand in a name, a title or a message: it would break a row, drive a terminal, or reverse the
# text that follows it.
CONTROL = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


class PlsaError(Exception):
    """Bad data or a failed read or write. The message says where, what and how to mend it."""

    status = 1


class UsageError(PlsaError, ValueError):
    """An option has a bad value, or does not fit the other options or this model."""

    status = 2


class UnknownNameError(PlsaError, LookupError):
    """The model has no such document, user, word or item, or has no topics for it."""


class LockedError(PlsaError):
    """Another process is training in the model folder."""

    status = 75


class Stopped(BaseException):
    """A signal or the time limit ended the run. Like KeyboardInterrupt, no library catches it."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


def announce(message: str) -> None:
    """Log something that a run which succeeds must say even under --quiet, so that cron mails it."""
    logger.error(message)


def plain(text: str) -> str:
    """`text` with a space for each control character."""
    return text if text.isprintable() else re.sub(CONTROL, " ", text)


def quoted(text: str, limit: int = 60) -> str:
    """Quote a user's text for a one-line message: shorten it, and escape what cannot be printed."""
    shown = text if len(text) <= limit else text[:limit] + "..."
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown) + '"'


def counted(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(names: Sequence[str], total: int | None = None) -> str:
    """Quote the first few `names`, and say how many of `total` are not shown."""
    shown = names[:NAMES_LISTED]
    more = (len(names) if total is None else total) - len(shown)
    return ", ".join(quoted(name) for name in shown) + (f" and {more:,} more" if more else "")
