"""The roles that were chosen for a table's columns, and finding the same columns in further files."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from plsa_cli.errors import PlsaError, listed, quoted
from plsa_cli.io.names import FIRST_GENERIC, rank_of, simplified
from plsa_cli.io.source import UnclearError
from plsa_cli.io.table import FrameJob, Roles, Table

# For each kind of table, the roles that some of its parts may lack.
OPTIONAL_ROLES = {"text": ("id", "title"), "log": ("time", "label"), "counts": ("time", "label")}


class Layout(NamedTuple):
    # "text", "log", or "counts" for rows of a document, a word and a count.
    kind: str
    roles: Roles
    # The table that they were chosen on, and its path.
    table: Table
    path: str
    # Roles that change the counts, and that no column or option has settled.
    unused: set[str]
    # Whether rows are events of some type, so that one with no quantity counts 1.
    has_events: bool
    item_separator: str | None

    def described(self) -> str:
        names, roles = self.table.names, sorted(self.roles.items(), key=lambda pair: pair[1])
        called = [
            (role.rstrip("0123456789"), quoted(names[i]) if names[i] else f"in column {i + 1}")
            for role, i in roles
        ]
        return ("no header; " if self.table.header is None else "") + ", ".join(map(" ".join, called))

    def frames(self) -> Iterator[FrameJob]:
        """The table's frames, with a column for each role."""
        return self.table.frames(self.roles)

    def roles_in(self, table: Table, path: str) -> Roles:
        """The same columns in a further `table`: by name or, if only the first has a header, by position.

        One of OPTIONAL_ROLES is left out if the table has no column of that name.
        """
        if table.names == self.table.names:
            return self.roles
        if table.header is None and table.width == self.table.width:
            return self.roles
        if table.header is None or self.table.header is None:
            shapes = [
                f"{t.width} columns and {'a' if t.header else 'no'} header" for t in (table, self.table)
            ]
            raise PlsaError(
                f"{path}: it has {shapes[0]}, and {self.path} {shapes[1]}; give every file a header"
            )
        names, roles = list(map(simplified, table.names)), {}
        for role, column in self.roles.items():
            if (name := simplified(self.table.names[column])) in names:
                roles[role] = names.index(name)
            elif role not in OPTIONAL_ROLES[self.kind]:
                lacking = f"the column {quoted(self.table.names[column])} of {self.path}"
                cause = f"it lacks {lacking}, and has {listed(table.names)}"
                raise PlsaError(f"{path}: {cause}; rename its column, or leave the file out")
        known = set(map(simplified, self.table.names))
        for role in self.unused:
            for name in (name for name in table.names if simplified(name) not in known):
                if (rank := rank_of(name, role)) is not None and rank < FIRST_GENERIC.get(role, rank + 1):
                    cause = f"it has the column {quoted(name)}, which {self.path} lacks"
                    raise UnclearError(
                        path, cause, [("all the files without it", {f"{role}_column": "none"})]
                    )
        return roles
