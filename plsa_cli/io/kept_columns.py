"""Keeping a table's own columns while it is read as a corpus: some as metadata, or all of them for `tag`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.series import without_controls
from plsa_cli.errors import PlsaError, listed, quoted
from plsa_cli.io.names import simplified
from plsa_cli.io.remembered_columns import name_for_number
from plsa_cli.io.source import TextBatch, TextInput
from plsa_cli.io.spool import Spool
from plsa_cli.io.table import KEPT, VERBATIM, FrameJob, Roles, Table
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace

# In a log's frames, the column that has each row's user. No column of a file can have this name.
OWNER = "\0user"


class KeptColumns:
    """Puts aside the columns `wanted` or, with None, all columns and all rows just as they are written."""

    def __init__(self, workspace: Workspace, wanted: list[str] | None = None) -> None:
        self._spool, self._places, self.wanted = Spool(workspace), count(), wanted
        # The columns of all the files, in order of first appearance; and those that hold ids.
        self.schema: dict[str, pl.DataType] = {}
        self.id_columns: set[str] = set()
        self._n_rows, self._have_owners = Counter[int](), list[bool]()

    def __len__(self) -> int:
        return len(self._spool)

    def from_table(self, table: Table, path: str) -> Table:
        """`table`, whose frames now leave their kept columns here."""
        names = _distinct(
            [name or f"column_{i + 1}" if not table.header else name for i, name in enumerate(table.names)]
        )
        columns = {name: i for i, name in enumerate(names)}
        if self.wanted is not None:
            if not self.schema:
                self.wanted = [name_for_number(name, names) for name in self.wanted]
            columns = {name: i for name in self.wanted if (i := column_named(name, names)) is not None}
            if not self.schema and (missing := [name for name in self.wanted if name not in columns]):
                cause = f"--metadata: no column is called {quoted(missing[0])}"
                raise PlsaError(f"{path}: {cause}; choose among {listed(names)}")
        self.schema |= {name: pl.String() for name in columns if name not in self.schema}
        prefix = VERBATIM if self.wanted is None else KEPT

        def frames(roles: Roles) -> Iterator[FrameJob]:
            self.id_columns.update(names[roles[role]] for role in ("id", "user", "item") if role in roles)
            jobs = table.frames(roles | {prefix + name: i for name, i in columns.items()})
            return (partial(self._keep, next(self._places), job, prefix, [*columns]) for job in jobs)

        return table._replace(frames=frames)

    def from_texts(self, found: TextInput) -> TextInput:
        """Lines or strings are a table of one column. Files have names, and are not kept."""

        def keep(place: int, job: Callable[[], TextBatch]) -> TextBatch:
            if (batch := job()).names.null_count() == len(batch.names):
                self.schema["text"] = pl.String()
                self._put(place, batch.bodies.to_frame("text"))
            return batch

        if self.wanted is not None:
            return found
        return found._replace(jobs=(partial(keep, next(self._places), job) for job in found.jobs))

    def has_rows_of(self, corpus: Corpus) -> bool:
        """Whether all of `corpus` came from tables."""
        is_log = bool(len(self)) and all(self._have_owners)
        return is_log or (bool(len(self)) and self._n_rows.total() == len(corpus.documents))

    def frames(self) -> Iterator[pl.DataFrame]:
        """The rows in order, each frame with all the columns and, in a log, OWNER."""
        for place in range(len(self)):
            frame = self._spool.take(place)
            blank = pl.repeat(None, len(frame), eager=True)
            columns = {name: frame.get_column(name, default=blank) for name in self.schema}
            columns = {name: column.cast(self.schema[name], strict=False) for name, column in columns.items()}
            yield pl.DataFrame(columns | ({OWNER: frame[OWNER]} if OWNER in frame else {}))

    def _put(self, place: int, frame: pl.DataFrame) -> None:
        self._spool.put(place, frame)
        self._n_rows[place] = len(frame)
        self._have_owners.append(OWNER in frame)

    def _keep(self, place: int, job: FrameJob, prefix: str, names: list[str]) -> pl.DataFrame:
        frame = job()
        columns = {name: frame.get_column(prefix + name) for name in names}
        if not place:
            self.schema |= {name: column.dtype for name, column in columns.items()}
        owners = {OWNER: without_controls(frame["user"])} if "user" in frame else {}
        self._put(place, pl.DataFrame(columns | owners or {"\0line": frame["line"]}))
        return frame[[name for name in frame.columns if not name.startswith(KEPT)]]


def column_named(name: str, names: list[str]) -> int | None:
    """By its exact name, by its name in any case or spacing, or by its number from 1."""
    simple = list(map(simplified, names))
    if name in names or simplified(name) in simple:
        return names.index(name) if name in names else simple.index(simplified(name))
    return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= len(names) else None


def _distinct(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        found[
            next(one for one in (f"{name}_{n}" if n > 1 else name for n in count(1)) if one not in found)
        ] = None
    return list(found)
