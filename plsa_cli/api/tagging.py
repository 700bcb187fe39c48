"""`tag`: a user's own table, with each row's topic beside it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.vocabulary import as_series, in_vocabulary_of
from plsa_cli.errors import counted, logger
from plsa_cli.families import family_of
from plsa_cli.io.from_lists import events_like
from plsa_cli.io.kept_columns import OWNER, KeptColumns
from plsa_cli.io.load import context_like, load_like
from plsa_cli.io.records import are_events, are_few_texts, as_list, columns_of_records
from plsa_cli.io.rows import Columns
from plsa_cli.io.table_writer import Frames
from plsa_cli.model import Model
from plsa_cli.options import ReadOptions
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.text.tokenizer import Tokenizer

_ADDED = "topic", "topic_name", "topic_share", "second_topic", "known_share"
_LEAST_KNOWN, _LEAST_SECOND = 0.2, 0.01
# Only hidden topics fit where the strongest of them is this many times any theme.
_HIDDEN_LEAD = 3


def tagged_columns(
    model: Model, names: Names, data: Any, min_share: float, options: ReadOptions, workspace: Workspace
) -> Iterator[Columns]:
    """As `tagged`, in blocks of plain lists. A list of texts or of events needs no polars."""
    data = as_list(data)
    if are_events(data, model.corpus):
        log, users = events_like(data, context_like(data, options, model.corpus), None, workspace)
        tags = _tags(model, names, log, min_share, workspace).as_lists(log.documents.find(users))
        columns = columns_of_records(data)
        prefix = _prefix_beside(columns)
        yield columns | {prefix + name: values for name, values in tags.items()}
    elif are_few_texts(data):
        documents = load_like(data, options, model.corpus, workspace)
        tags = _tags(model, names, documents, min_share, workspace).as_lists(np.arange(len(data)))
        yield {"text": data} | tags
    else:
        for frame in tagged(model, names, data, min_share, options, workspace).frames:
            yield {column.name: column.to_list() for column in frame}


def tagged(
    model: Model, names: Names, data: Any, min_share: float, options: ReadOptions, workspace: Workspace
) -> Frames:
    """The rows of `data` with the added columns. What is no table gets a `name` column."""
    kept = KeptColumns(workspace)
    new = load_like(data, options, model.corpus, workspace, kept)
    prefix = _prefix_beside(kept.schema)
    tags = _tags(model, names, new, min_share, workspace).as_frame().rename(lambda name: prefix + name)

    def frames() -> Iterator[pl.DataFrame]:
        users = as_series(new.documents).to_frame(OWNER).with_row_index()
        n_done = 0
        for frame in kept.frames():
            if OWNER in frame:
                owners = frame.select(OWNER).join(users, OWNER, "left", maintain_order="left")["index"]
                added = tags.select(pl.all().gather(owners))
            else:
                added = tags.slice(n_done, len(frame))
                n_done += len(frame)
            yield frame[[name for name in frame.columns if name not in (OWNER, *tags.columns)]].hstack(added)

    if kept.has_rows_of(new):
        return Frames(frames(), kept.id_columns)
    return Frames([as_series(new.documents).to_frame("name").hstack(tags)], {"name"})


def _prefix_beside(column_names: Collection[str]) -> str:
    """What the added columns start with. A table that was tagged before is tagged afresh, and needs none."""
    n_taken = sum(name in column_names for name in _ADDED)
    if n_taken in (0, len(_ADDED)):
        return ""
    logger.warning(
        "the table has a column of its own that `tag` would add, so the added ones start with plsa_"
    )
    return "plsa_"


class _Tags(NamedTuple):
    """The added columns of numbers, by name: each document's value, and a mask of those that are shown."""

    numbers: dict[str, tuple[Array, Array]]
    # What each topic is called, for the column `topic_name`.
    labels: list[str]

    def as_frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(
            pl.Series(name, values).set(pl.Series(~is_shown), None)
            for name, (values, is_shown) in self.numbers.items()
        )
        return frame.with_columns(topic_name=pl.Series(self.labels).gather(frame["topic"])).select(_ADDED)

    def as_lists(self, documents: Array) -> Columns:
        """A row for each of `documents`. That of -1 is empty."""
        lists = {}
        for name, (values, is_shown) in self.numbers.items():
            lists[name] = [values[d].item() if d >= 0 and is_shown[d] else None for d in documents.tolist()]
        lists["topic_name"] = [None if topic is None else self.labels[topic] for topic in lists["topic"]]
        return {name: lists[name] for name in _ADDED}


def _tags(model: Model, names: Names, new: Corpus, min_share: float, workspace: Workspace) -> _Tags:
    rows, themes = in_vocabulary_of(new, model.corpus, model.corpus.n_words, workspace), names.themes()
    known, hidden = _known_shares(new, rows, model.corpus), [name == HIDDEN for name in names.names]
    ranks, shares = np.zeros((len(rows), 2), int), np.zeros((len(rows), 3), np.float32)
    for block in workspace.progress(blocks(len(rows), model.main.n_topics, 1 << 21), "blocks"):
        [folded] = family_of(model.settings).fold_in(
            [model.main], rows.part(block.start, block.stop), workspace
        )
        own, each = (
            np.pad(themes.shares(folded.p_z_given_d[:]), ((0, 0), (0, 1))),
            np.arange(block.stop - block.start),
        )
        shares[block, 2] = folded.p_z_given_d[:][:, hidden].max(axis=1, initial=0)
        for rank in 0, 1:
            ranks[block, rank] = best = own.argmax(axis=1)
            shares[block, rank], own[each, best] = own[each, best], -1
    first, second, of_hidden = np.minimum(shares, 1).T
    is_sure = (known >= _LEAST_KNOWN) & (first >= min_share) & (_HIDDEN_LEAD * first > of_hidden)
    if n_empty := int((~is_sure).sum()):
        logger.info(f"{counted(n_empty, new.document_noun)} of {len(rows):,} got no topic")
    topics = np.append(themes.topics, 0)[ranks]
    columns = {
        "topic": (topics[:, 0], is_sure),
        "topic_share": (first.astype(float).round(4), is_sure),
        "second_topic": (topics[:, 1], is_sure & (second >= _LEAST_SECOND)),
        "known_share": (known.round(4), np.ones(len(known), bool)),
    }
    return _Tags(columns, names.labels(model))


def _known_shares(new: Corpus, known: CSR, trained: Corpus) -> Array:
    """The share of each document's words, or of each user's items, that the topics have.

    Numbers, addresses and negations are not words that topics could have.
    """
    is_word = np.ones(len(new.words), bool)
    # A stem's commonest spelling would depend on the other rows.
    if new.stems and trained.kind == "text":
        is_topical = Tokenizer(new.reading).is_topical
        is_word[:] = [" " not in stem and is_topical(stem) for stem in new.stems.tolist()]

    def sizes(rows: CSR, is_counted: Array) -> Array:
        found = np.zeros(len(rows))
        for where, part in rows.parts():
            weights = new.values.is_observed(part.data[:]) if new.kind == "log" else part.data[:]
            found[where] = part.with_data(weights * is_counted[part.indices[:]]).row_sums()
        return found

    totals = sizes(new.counts.rows, is_word)
    return np.minimum(sizes(known, np.ones(known.n_columns, bool)) / np.where(totals > 0, totals, np.inf), 1)
