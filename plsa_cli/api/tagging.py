"""`tag`: a user's own table, with each row's topic beside it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.vocabulary import as_series, in_vocabulary_of
from plsa_cli.errors import counted, logger
from plsa_cli.families import family_of
from plsa_cli.io.kept_columns import OWNER, KeptColumns
from plsa_cli.io.load import load_like
from plsa_cli.io.table_writer import Frames
from plsa_cli.model import Model
from plsa_cli.options import ReadOptions
from plsa_cli.query.names import HIDDEN, Names
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.text.tokenizer import Tokenizer

_ADDED = "topic", "topic_name", "topic_share", "second_topic", "known_share"
_LEAST_KNOWN, _LEAST_SECOND = 0.2, 0.01
# Only hidden topics fit where the strongest of them is this many times any theme.
_HIDDEN_LEAD = 3


def tagged(
    model: Model, names: Names, data: Any, min_share: float, options: ReadOptions, workspace: Workspace
) -> Frames:
    """The rows of `data` with the added columns. What is no table gets a `name` column."""
    kept = KeptColumns(workspace)
    new = load_like(data, options, model.corpus, workspace, kept)
    tags = _tags(model, names, new, min_share, workspace)
    if n_empty := tags["topic"].null_count():
        logger.info(f"{counted(n_empty, new.document_noun)} of {len(tags):,} got no topic")
    # A file that was tagged before is tagged afresh. Any other keeps a column called topic.
    stale = _ADDED if kept.schema.keys() >= set(_ADDED) else ()
    if not stale and kept.schema.keys() & set(_ADDED):
        logger.warning(
            "the table has a column of its own that `tag` would add, so the added ones start with plsa_"
        )
        tags = tags.rename(lambda name: f"plsa_{name}")

    def frames() -> Iterator[pl.DataFrame]:
        users, done = as_series(new.documents).to_frame(OWNER).with_row_index(), 0
        for frame in kept.frames():
            if OWNER in frame:
                own = tags.select(
                    pl.all().gather(
                        frame.select(OWNER).join(users, OWNER, "left", maintain_order="left")["index"]
                    )
                )
            else:
                own, done = tags.slice(done, len(frame)), done + len(frame)
            yield frame[[name for name in frame.columns if name not in (OWNER, *stale)]].hstack(own)

    if kept.has_rows_of(new):
        return Frames(frames(), kept.id_columns)
    return Frames([as_series(new.documents).to_frame("name").hstack(tags)], {"name"})


def _tags(model: Model, names: Names, new: Corpus, min_share: float, workspace: Workspace) -> pl.DataFrame:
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
    topics = np.append(themes.topics, 0)[ranks]

    def where(mask: Array, values: Any) -> pl.Series:
        return pl.Series(values).set(pl.Series(~mask), None)

    labels = pl.Series(names.labels(model)).gather(topics[:, 0])
    columns = [where(is_sure, values) for values in (topics[:, 0], labels, first.astype(float).round(4))]
    columns += where(is_sure & (second >= _LEAST_SECOND), topics[:, 1]), pl.Series(known.round(4))
    return pl.DataFrame(dict(zip(_ADDED, columns, strict=True)))


def _known_shares(new: Corpus, known: CSR, trained: Corpus) -> Array:
    """The share of each document's words, or of each user's items, that the topics have.

    Numbers, addresses and negations are not words that topics could have.
    """
    is_word = np.ones(len(new.words), bool)
    if new.kind == trained.kind == "text":
        is_topical = Tokenizer(new.reading).is_topical
        is_word[:] = [" " not in word and is_topical(word) for word in new.words.tolist()]

    def sizes(rows: CSR, is_counted: Array) -> Array:
        found = np.zeros(len(rows))
        for where, part in rows.parts():
            weights = new.values.is_observed(part.data[:]) if new.kind == "log" else part.data[:]
            found[where] = part.with_data(weights * is_counted[part.indices[:]]).row_sums()
        return found

    totals = sizes(new.counts.rows, is_word)
    return np.minimum(sizes(known, np.ones(known.n_columns, bool)) / np.where(totals > 0, totals, np.inf), 1)
