"""A corpus as plain data: one matrix of counts, and what its rows and columns are.

    Corpus        documents, as counts of words that someone else has made
      Texts       documents of raw text, whose words are known by their stems
      Log         users and items, which stand where documents and words do
        EventLog  what users took: purchases, views or plays, whose weights add up
        Ratings   what users think of items

Any corpus can be searched and recommended from. Code that needs more asks for one of the other types.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import Period, true_period, written_period
from plsa_cli.corpus.events import EventColumns, Events
from plsa_cli.corpus.metadata import MetadataColumn
from plsa_cli.corpus.passages import Passages
from plsa_cli.corpus.reading import PLAIN_READING, Reading
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import RATINGS, WEIGHTS, Weights
from plsa_cli.runtime.arrays import Array, LazyArray


@dataclass(kw_only=True, eq=False, repr=False)
class Corpus:
    """Everything that was read. It never changes; `dataclasses.replace` makes a changed copy.

    The topics cover the first `n_documents` documents, which are in the order read, and the first
    `n_words` words, which are in order of falling document frequency. The rest are pruned words, items
    whose purchases were all returned, and documents that hold only those. They are kept so that a search
    finds them, and so that a user is not recommended an item that they have had.
    """

    # What `info` calls a corpus of this type, and what messages call its rows and its columns.
    type_name: ClassVar[str] = "counts"
    document_noun: ClassVar[str] = "document"
    word_noun: ClassVar[str] = "word"
    # What the numbers in `counts` mean: weights that add up, or ratings.
    values: ClassVar[Weights] = WEIGHTS

    # Documents x words: the sparse matrix is `counts.rows`, and has an inverted index beside it.
    counts: Counts
    documents: Strings
    words: Strings
    n_documents: int
    n_words: int
    # Each word's document frequency, and each document's total weight.
    frequencies: LazyArray
    lengths: LazyArray
    # How it was read, so that later input is read the same way.
    reading: Reading = PLAIN_READING
    # The names of the documents that had no words at all, and so have no row.
    skipped: Strings | None = None
    # The title of each word or item, from a catalogue or the log. It is empty for one that has none.
    labels: Strings | None = None
    # The columns of --metadata, each with a value for every one of `documents`.
    metadata: dict[str, MetadataColumn] | None = None
    # If its rows were dated: the latest time of each non-zero of `counts.rows`, in seconds, NaN if unknown.
    times: LazyArray | None = None

    @property
    def word_keys(self) -> Strings:
        """What each word is looked up by."""
        return self.words

    @property
    def fitted_rows(self) -> CSR:
        """The rows that the topics are fitted to."""
        return self.counts.rows

    def by_document(self, p_z_given_row: LazyArray) -> LazyArray:
        """p(z|d) for the documents, from that of the `fitted_rows`."""
        return p_z_given_row

    def with_hashed_names(self) -> Self:
        """A copy that spends memory to find its documents and words sooner."""
        return replace(self, documents=self.documents.hashed(), words=self.words.hashed())

    def shown_words(self, ids: Array) -> list[str]:
        """The words `ids` for display: an item is shown by its title where it has one."""
        pairs = zip(self.item_titles(ids), self.words.take(ids), strict=True)
        return [title or word for title, word in pairs]

    def item_titles(self, ids: Array) -> list[str]:
        """The title of each item. It is empty for one that has none, and for the id -1."""
        if self.labels is None:
            return [""] * len(ids)
        titles = self.labels.take(np.maximum(ids, 0))
        return [title if item >= 0 else "" for item, title in zip(ids.tolist(), titles, strict=True)]

    def document_titles(self, ids: Array) -> list[str]:
        """What each document is shown by, beside its name. It is empty where there is nothing."""
        return [""] * len(ids)

    def all_events(self) -> Events:
        """The corpus as events, each a user, an item, a weight and a time. Here each non-zero is one."""
        rows = self.counts.rows
        return Events(rows, np.broadcast_to(np.nan, rows.nnz) if self.times is None else self.times)

    @property
    def pending_weighting(self) -> str:
        """What --weights has yet to do to the weights of `all_events`: "log", "binary", or "raw" for nothing.

        The counts are stored after --weights, and a log's own events before it.
        """
        return "raw"

    def events_of(self, users: Array) -> EventColumns:
        """The events of `users`, each with a position in `users` and with its weight as it was written."""
        events = self.all_events().take(users).coo()
        if self.reading.weighting == "log" and self.pending_weighting != "log":
            # These events are the counts, which hold log(1 + weight).
            return events._replace(weights=np.expm1(events.weights))
        return events

    def period(self) -> Period:
        """From the first row's time to the last's.

        A row that lies far from all the others is misdated, and is ignored unless --trust-dates was given.
        Only old models hold such rows, since reading now mends them.
        """
        parts = [] if self.times is None else self.all_events().parts()
        return self.period_of(part.event_times() for part in parts)

    def period_of(self, times: Iterable[Array]) -> Period:
        """As `period`, for only some of the corpus's `times`, which come in parts."""
        return written_period(times) if self.reading.options.trust_dates else true_period(times)

    def given_mean_weight(self) -> float | None:
        """The mean weight of a non-zero, or None if all are to count alike.

        They do unless --event-weights was given, or --weights other than binary.
        """
        options = self.reading.options
        if options.weights == "binary" or not options.any_of(["weights", "event_weights"]):
            return None
        return float(self.lengths[:].sum() / self.frequencies[:].sum())


@dataclass(kw_only=True, eq=False, repr=False)
class Texts(Corpus):
    type_name = "text"

    # The stem of each word. `words` has the commonest spelling of each stem.
    stems: Strings
    # Both are None if the user asked that none be stored.
    titles: Strings | None = None
    excerpts: Strings | None = None
    # The text's other spellings, and the stem that each got. They serve if the stemmer has since changed.
    spellings: Strings | None = None
    spelling_stems: Strings | None = None
    # Long documents cut into shorter rows, which are fitted in their place. A trained model keeps none.
    passages: Passages | None = None

    @property
    def word_keys(self) -> Strings:
        return self.stems

    @property
    def fitted_rows(self) -> CSR:
        return self.counts.rows if self.passages is None else self.passages.rows

    def by_document(self, p_z_given_row: LazyArray) -> LazyArray:
        return p_z_given_row if self.passages is None else self.passages.pooled(p_z_given_row)

    def with_hashed_names(self) -> Self:
        return replace(super().with_hashed_names(), stems=self.stems.hashed())

    def document_titles(self, ids: Array) -> list[str]:
        """The title of each document, or else its excerpt."""
        nothing = [""] * len(ids)
        titles = nothing if self.titles is None else self.titles.take(ids)
        excerpts = nothing if self.excerpts is None else self.excerpts.take(ids)
        return [title or excerpt for title, excerpt in zip(titles, excerpts, strict=True)]


class Log(Corpus):
    document_noun = "user"
    word_noun = "item"


@dataclass(kw_only=True, eq=False, repr=False)
class EventLog(Log):
    type_name = "log"

    # The log's own rows. They are kept only if `counts` and `times` do not show them all, which is when
    # it has times, and repeated purchases or returned ones, whose weight is negative.
    events: Events | None = None

    def all_events(self) -> Events:
        return self.events or super().all_events()

    @property
    def pending_weighting(self) -> str:
        return "raw" if self.events is None else self.reading.weighting


class Ratings(Log):
    type_name = "ratings"
    values = RATINGS

    def given_mean_weight(self) -> float | None:
        """None, since a rating does not say how much its pair counts."""
        return None


def passages_of(corpus: Corpus) -> Passages | None:
    """The passages that `corpus` is being fitted as, if it is text of long documents."""
    return corpus.passages if isinstance(corpus, Texts) else None


def comparable_words(corpus: Corpus, other: Corpus) -> tuple[Strings, Strings]:
    """What the words of two corpora are matched by: their stems if both have them, or else themselves."""
    if isinstance(corpus, Texts) and isinstance(other, Texts):
        return corpus.stems, other.stems
    return corpus.words, other.words
