"""Tables whose rows hold many words each: a basket on each line, or a document-term matrix."""

from __future__ import annotations

from functools import partial
from itertools import chain, count

import numpy as np

from plsa_cli.corpus.batch import Batch
from plsa_cli.errors import PlsaError
from plsa_cli.io.names import is_known, rank_of
from plsa_cli.io.source import CountInput, ReadContext, is_number, unnamed
from plsa_cli.io.table import LIST_SEPARATOR, FrameJob, Table, table_of_rows
from plsa_cli.runtime.libraries import pl


def basket_log(table: Table, has_users: bool) -> Table:
    """Rows of any length as a log, with a list of items in each. With no users, they are numbered from 1."""
    rows = table.rows()
    if table.header and not any(map(is_known, (name.rstrip("0123456789 _") for name in table.header))):
        rows = chain([(1, table.header)], rows)
    if not has_users:
        rows = ((line, [str(n), *cells]) for n, (line, cells) in zip(count(1), rows))
    baskets = ((line, [user, LIST_SEPARATOR.join(filter(None, items))]) for line, (user, *items) in rows)
    return table_of_rows(f"baskets ({table.format})", ["user", "item"], 2, baskets)


def is_term_matrix(table: Table) -> bool:
    """Whether the columns after the first hold numbers, many of them 0, and none is the item of a log."""
    header, cells = table.header or [], [cell for row in table.sample[:50] for cell in row[1:200]]
    if len(header) < 4 or not cells or any(rank_of(name, "item") is not None for name in header[:3]):
        return False
    return all(is_number(cell) for cell in cells if cell) and 4 * sum(
        not c.strip("0.") for c in cells
    ) >= len(cells)


def read_term_matrix(table: Table, context: ReadContext) -> CountInput:
    """The header has the words. The first column has the documents' names, unless it is one more word."""
    if not (header := table.header):
        raise PlsaError(f"{context.path}: a document-term table needs a header of its words; add one")
    is_named = rank_of(header[0], "id", "user") is not None or header[0].lower() in (
        "",
        "index",
        "unnamed: 0",
    )
    first = int(is_named or not all(map(is_number, table.cells(0))))
    words = pl.Series(header[first:])

    def batch(job: FrameJob) -> Batch:
        *columns, lines = job().get_columns()
        cells = pl.concat([column.rename("") for column in columns[first:]])
        places = np.flatnonzero(~cells.is_in(["", "0", "0.0"]).to_numpy())
        places = places[np.argsort(places % max(len(lines), 1), kind="stable")]
        ids, owners = np.divmod(places, max(len(lines), 1))
        names = columns[0].replace("", None) if first else unnamed(len(lines))
        lengths = np.bincount(owners, minlength=len(lines))
        return Batch(names, words.gather(ids), cells.gather(places), context.place, lines.to_numpy(), lengths)

    jobs = table.frames({str(column): column for column in range(table.width)})
    return CountInput(f"as a document-term table in {table.format}", (partial(batch, job) for job in jobs))
