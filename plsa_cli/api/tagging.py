"""`tag`: a user's own table, with each row's topic beside it.

The tags are the columns TAG_COLUMNS. A log is a table of events, each a user and an item. There the user is
the document, and a column OWNER, which is not written, has each row's user.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from plsa_cli.api.open_model import OpenModel
from plsa_cli.api.strongest_themes import TAG_COLUMNS, tags_of
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.series import as_series
from plsa_cli.errors import logger
from plsa_cli.io.from_lists import events_like
from plsa_cli.io.kept_columns import OWNER, KeptColumns
from plsa_cli.io.load import context_like, load_like
from plsa_cli.io.records import are_events, are_few_texts, as_list, columns_of_records
from plsa_cli.io.rows import Columns
from plsa_cli.io.table_writer import Frames
from plsa_cli.options.queries import TagOptions
from plsa_cli.runtime.libraries import pl


def tagged_columns(opened: OpenModel, options: TagOptions) -> Iterator[Columns]:
    """As `tagged_frames`, in blocks of plain lists. A list of texts or of events needs no polars."""
    data = as_list(options.data)
    if are_events(data, opened.corpus):
        context = context_like(data, options, opened.corpus)
        # The events are read as the model's own were. `user_names` has each event's user.
        log, user_names = events_like(data, context, redate=None, workspace=opened.workspace)
        tags = tags_of(opened, log, options.min_share).as_lists(log.documents.find(user_names))
        columns = columns_of_records(data)
        prefix = _prefix_beside(columns)
        yield columns | {prefix + name: values for name, values in tags.items()}
    elif are_few_texts(data):
        documents = opened.read(data, options)
        yield {"text": data} | tags_of(opened, documents, options.min_share).as_lists(np.arange(len(data)))
    else:
        for frame in tagged_frames(opened, options.replace(data=data)).frames:
            yield {column.name: column.to_list() for column in frame}


def tagged_frames(opened: OpenModel, options: TagOptions) -> Frames:
    """The rows of the input with the added columns. An input that is no table gets a `name` column."""
    # Reading the input also leaves its rows in `table`, just as they were written.
    table = KeptColumns(opened.workspace)
    new = load_like(options.data, options, opened.corpus, opened.workspace, table)
    prefix = _prefix_beside(table.schema)
    tags = tags_of(opened, new, options.min_share).as_frame().rename(lambda name: prefix + name)
    if table.has_rows_of(new):
        return Frames(_with_tags(table, new, tags), table.id_columns)
    return Frames([as_series(new.documents).to_frame("name").hstack(tags)], {"name"})


def _with_tags(table: KeptColumns, new: Corpus, tags: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The frames of `table`, with the `tags` of the documents of `new`. A row of a log gets its user's."""
    users = as_series(new.documents).to_frame(OWNER).with_row_index()
    n_rows_done = 0
    for frame in table.frames():
        if OWNER in frame:
            owners = frame.select(OWNER).join(users, OWNER, "left", maintain_order="left")["index"]
            added = tags.select(pl.all().gather(owners))
        else:
            added = tags.slice(n_rows_done, len(frame))
            n_rows_done += len(frame)
        kept_names = [name for name in frame.columns if name not in (OWNER, *tags.columns)]
        yield frame[kept_names].hstack(added)


def _prefix_beside(column_names: Collection[str]) -> str:
    """What the added columns start with. A table that was tagged before is tagged afresh, and needs none."""
    n_taken = sum(name in column_names for name in TAG_COLUMNS)
    if n_taken in (0, len(TAG_COLUMNS)):
        return ""
    logger.warning(
        "the table has a column of its own that `tag` would add, so the added ones start with plsa_"
    )
    return "plsa_"
