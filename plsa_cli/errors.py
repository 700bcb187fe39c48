"""The library's exceptions, its logger, and the phrases that their messages share.

An exception's `status` is the exit status of the command that it ends.
"""

import logging
import re
from collections.abc import Sequence

logger = logging.getLogger("plsa")
logger.addHandler(logging.NullHandler())

# A message lists at most this many names, and counts the rest.
NAMES_LISTED = 20
# A pattern for the characters that may not stand in a name, a title or a message. They would break a row,
# drive a terminal, or reverse the text that follows them.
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

    # EX_TEMPFAIL of sysexits.h: try again later.
    status = 75


class Stopped(BaseException):
    """A signal or the time limit ended the run. Like KeyboardInterrupt, it escapes `except Exception`."""

    def __init__(self, reason: str, status: int) -> None:
        super().__init__(reason)
        self.status = status


def announce(message: str) -> None:
    """Tell of something in a run that goes on. It is logged as an error, so that --quiet does not hide it.

    A nightly job under cron then mails it.
    """
    logger.error(message)


def plain(text: str) -> str:
    """`text` with a space for each control character."""
    return text if text.isprintable() else re.sub(CONTROL, " ", text)


def quoted(text: str, limit: int = 60) -> str:
    """Quote a user's text for a one-line message: shorten it, and escape what cannot be printed."""
    if len(text) > limit:
        text = text[:limit] + "..."
    escaped = "".join(map(_printable, text))
    return f'"{escaped}"'


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun, as in "1 topic" and "1,200 topics". Pass a `plural` that is irregular."""
    if n != 1:
        noun = plural or f"{noun}s"
    return f"{n:,} {noun}"


def listed(names: Sequence[str], total: int | None = None) -> str:
    """Quote the first few `names`, and count the rest. Pass their `total` if `names` has only the first."""
    if total is None:
        total = len(names)
    shown = names[:NAMES_LISTED]
    listing = ", ".join(quoted(name) for name in shown)
    n_left_out = total - len(shown)
    return f"{listing} and {n_left_out:,} more" if n_left_out else listing


def _printable(character: str) -> str:
    """The character itself or, if it cannot be printed, Python's escape for it."""
    return character if character.isprintable() else repr(character).strip("'")
