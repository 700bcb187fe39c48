"""The options for the cores and the memory that a job may use."""

from __future__ import annotations

from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Options, option

_SECTION = "Cores and memory"


class ThreadOptions(Options, section=_SECTION):
    threads: Option[int | None] = option(
        checks.POSITIVE, default=None, metavar="N", help="Threads in any one pool.  [default: all cores]"
    )


class MemoryOptions(Options, section=_SECTION):
    memory: Option[float | None] = option(
        checks.MEMORY,
        default=None,
        metavar="SIZE",
        help="Use the disk beyond this much.  [default: all that may be used]",
    )
    scratch: Option[str | None] = option(
        checks.PATH, default=None, metavar="DIR", help="Folder for scratch files.  [default: by the model]"
    )


class WorkspaceOptions(ThreadOptions, MemoryOptions):
    """The arguments of a `Workspace`, which hands out a job's threads, memory and scratch files."""
