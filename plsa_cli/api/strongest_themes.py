"""The tags of new documents: each one's two strongest themes, where the model knows enough to name them.

A theme is all the topics that the user has given one name, or a topic that has none. Its share is the sum of
their p(z|d). A hidden topic is one that the user has marked as junk, and is in no theme.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plsa_cli.api.inferring import folded_blocks
from plsa_cli.api.open_model import OpenModel
from plsa_cli.corpus.corpus import Corpus, Log, Texts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.matching import in_vocabulary_of
from plsa_cli.errors import counted, logger
from plsa_cli.io.rows import Columns
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.text.tokenizer import Tokenizer

TAG_COLUMNS = "topic", "topic_name", "topic_share", "second_topic", "known_share"
# A document gets no topic if the topics know less than this share of its words.
_LEAST_KNOWN_SHARE = 0.2
# Nor does it if its strongest hidden topic has this many times the share of its strongest theme.
_HIDDEN_LEAD = 3
# A second theme with a smaller share is not named.
_LEAST_SECOND_SHARE = 0.01
_DECIMALS = 4


class _Cells(NamedTuple):
    """A column of numbers: each document's value, and a mask of those that are shown."""

    values: Array
    is_shown: Array


class Tags(NamedTuple):
    # All of TAG_COLUMNS but `topic_name`, by their names.
    numbers: dict[str, _Cells]
    # What each topic is called.
    topic_names: list[str]

    def as_frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(
            pl.Series(name, cells.values).set(pl.Series(~cells.is_shown), None)
            for name, cells in self.numbers.items()
        )
        names = pl.Series(self.topic_names).gather(frame["topic"])
        return frame.with_columns(topic_name=names).select(TAG_COLUMNS)

    def as_lists(self, documents: Array) -> Columns:
        """A row for each of the ids `documents`. The id -1 gets a row of None."""
        lists = {}
        for name, (values, is_shown) in self.numbers.items():
            lists[name] = [values[d].item() if d >= 0 and is_shown[d] else None for d in documents.tolist()]
        lists["topic_name"] = [None if topic is None else self.topic_names[topic] for topic in lists["topic"]]
        return {name: lists[name] for name in TAG_COLUMNS}


class _Strongest(NamedTuple):
    """Each document's two strongest themes."""

    # Both are documents x 2. A theme is known by its first topic.
    topics: Array
    shares: Array
    # For each document, the share of its strongest hidden topic.
    hidden_share: Array


def tags_of(opened: OpenModel, new: Corpus, min_share: float) -> Tags:
    """Tag the `new` documents. One whose strongest theme has less than `min_share` gets no topic."""
    trained = opened.corpus
    rows = in_vocabulary_of(new, trained, trained.n_words, opened.workspace)
    known_share = _known_shares(new, rows, trained)
    strongest = _strongest_themes(opened, rows)
    first_share, second_share = strongest.shares.T
    has_topic = (
        (known_share >= _LEAST_KNOWN_SHARE)
        & (first_share >= min_share)
        & (_HIDDEN_LEAD * first_share > strongest.hidden_share)
    )
    if n_untagged := int((~has_topic).sum()):
        logger.info(f"{counted(n_untagged, new.document_noun)} of {len(rows):,} got no topic")
    numbers = {
        "topic": _Cells(strongest.topics[:, 0], has_topic),
        "topic_share": _Cells(first_share.astype(float).round(_DECIMALS), has_topic),
        "second_topic": _Cells(strongest.topics[:, 1], has_topic & (second_share >= _LEAST_SECOND_SHARE)),
        "known_share": _Cells(known_share.round(_DECIMALS), np.ones(len(rows), bool)),
    }
    return Tags(numbers, opened.names.labels(opened.model))


def _strongest_themes(opened: OpenModel, rows: CSR) -> _Strongest:
    """Fold in `rows`, which are documents x the model's words, and rank the themes of each."""
    themes = opened.names.themes()
    is_hidden = [name == HIDDEN for name in opened.names.names]
    best_themes = np.zeros((len(rows), 2), int)
    best_shares = np.zeros((len(rows), 2), np.float32)
    hidden_share = np.zeros(len(rows), np.float32)
    for block, p_z_given_d in folded_blocks(opened, rows):
        hidden_share[block] = p_z_given_d[:, is_hidden].max(axis=1, initial=0)
        # An added theme of share 0 fills the ranks where the model has fewer than two themes.
        shares = np.pad(themes.shares(p_z_given_d), ((0, 0), (0, 1)))
        documents = np.arange(len(shares))
        for rank in 0, 1:
            best = shares.argmax(axis=1)
            best_themes[block, rank] = best
            best_shares[block, rank] = shares[documents, best]
            shares[documents, best] = -1
    topics = np.append(themes.topics, 0)[best_themes]
    # Rounding can take a sum of shares above 1.
    return _Strongest(topics, np.minimum(best_shares, 1), np.minimum(hidden_share, 1))


def _known_shares(new: Corpus, known_rows: CSR, trained: Corpus) -> Array:
    """The share of each document's words, or of each user's items, that the topics have.

    `known_rows` are the rows of `new` over those words. Numbers, addresses and negations are not words that
    topics could have, and so do not count.
    """
    is_word = np.ones(len(new.words), bool)
    rules = trained.reading.text_rules
    if isinstance(new, Texts) and rules:
        # By the stem, since its commonest spelling would depend on the other rows.
        is_topical = Tokenizer(rules).is_topical
        is_word[:] = [" " not in stem and is_topical(stem) for stem in new.stems.tolist()]
    total_sizes = _sizes(new, new.counts.rows, is_word)
    known_sizes = _sizes(new, known_rows, np.ones(known_rows.n_columns, bool))
    shares = np.divide(known_sizes, total_sizes, out=np.zeros(len(known_rows)), where=total_sizes > 0)
    return np.minimum(shares, 1)


def _sizes(corpus: Corpus, rows: CSR, is_counted: Array) -> Array:
    """For each of `rows`, the weight of its words that are counted or, in a log, the number of such items."""
    sizes = np.zeros(len(rows))
    for block, part in rows.parts():
        weights = corpus.values.is_observed(part.data[:]) if isinstance(corpus, Log) else part.data[:]
        sizes[block] = part.with_data(weights * is_counted[part.indices[:]]).row_sums()
    return sizes
