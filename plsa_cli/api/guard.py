"""The guard that keeps a failed export from replacing a good model.

The corpus of a nightly run is usually exported from another system, which can fail half way. So it is
compared with the corpus of the stored model. A log is a corpus of users' events, with users for documents and
items for words. Its rows are misdated if their times lie far from all the others, and such rows do not count
as its end.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Log, Texts
from plsa_cli.corpus.dating import WEEK, date_text
from plsa_cli.corpus.matching import match_names
from plsa_cli.corpus.series import as_series
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, announce, counted, quoted
from plsa_cli.model.provenance import Provenance
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import NoModelError, open_model

# A corpus is another one if it has less than this share of the stored one's words, each weighted by its
# document frequency.
_LEAST_SHARED_WORDS = 0.1
# Ids have been respelled if so many of the new ones, and this share of them, look like old ones.
_FEWEST_RESPELLED = 3
_RESPELLED_SHARE = 0.2
# Times have been lost if this further share of the rows has none. It is about a day of a year's log.
_MORE_UNTIMED = 0.0025


class _Size(NamedTuple):
    """How many documents, and how many pairs of a document and a word, have a weight."""

    n_documents: int
    n_pairs: int

    @classmethod
    def of(cls, corpus: Corpus) -> "_Size":
        has_weight = corpus.values.is_observed(corpus.lengths[:])
        return cls(int(has_weight.sum()), int(corpus.frequencies[:].sum()))


def corpus_of_same_path(source: Provenance, folder: Path) -> Corpus | None:
    """The corpus of the model in `folder`, if that is whole and was trained on one of `source`'s paths."""
    with suppress(NoModelError, DamagedError):
        stored = open_model(folder)
        if _resolved_paths(source) & _resolved_paths(stored.provenance):
            return stored.corpus
    return None


def check_replaces(corpus: Corpus, name: str, stored: Corpus, *, force: bool) -> None:
    """Refuse a `corpus` that looks like a failed export of the `stored` one, unless told to `force` it.

    Lesser signs of one are only warned of. `name` is what the messages call the corpus.
    """
    _warn_of_respelled_ids(name, corpus.document_noun, corpus.documents, stored.documents)
    if isinstance(corpus, Log):
        _warn_of_respelled_ids(name, corpus.word_noun, corpus.words, stored.words)
        _warn_of_lost_times(name, corpus, stored)
    if force:
        return
    if fault := _shrinking(corpus, stored) or _other_words(corpus, stored) or _early_end(corpus, stored):
        remedy = "the model is kept, so check the corpus, or pass --force to train on it anyway"
        raise PlsaError(f"{name}: {fault}; {remedy}")


def size_in_words(corpus: Corpus) -> str:
    size = _Size.of(corpus)
    return f"{counted(size.n_documents, corpus.document_noun)} and {counted(size.n_pairs, 'non-zero')}"


def _resolved_paths(source: Provenance) -> set[str]:
    return {path if path == "-" else os.path.realpath(path) for path in source.paths}


def _shrinking(corpus: Corpus, stored: Corpus) -> str | None:
    new = _Size.of(corpus)
    old = _Size.of(stored)
    if 2 * new.n_documents >= old.n_documents and 2 * new.n_pairs >= old.n_pairs:
        return None
    return f"the corpus has shrunk to under half: {_both_sizes(corpus, stored)}"


def _other_words(corpus: Corpus, stored: Corpus) -> str | None:
    is_shared = match_names(stored.words, corpus.words) >= 0
    if isinstance(stored, Texts) and isinstance(corpus, Texts):
        is_shared |= match_names(stored.stems, corpus.stems) >= 0
    share = np.average(is_shared, weights=stored.frequencies[:])
    if share >= _LEAST_SHARED_WORDS:
        return None
    fault = f"the corpus has hardly any ({share:.0%}) of the model's {stored.word_noun}s"
    return f"{fault}: {_both_sizes(corpus, stored)}"


def _both_sizes(corpus: Corpus, stored: Corpus) -> str:
    return f"it has {size_in_words(corpus)}, and the stored model {size_in_words(stored)}"


def _early_end(corpus: Corpus, stored: Corpus) -> str | None:
    """The fault of a log that ends over a week before the stored one did, or None."""
    if corpus.times is None or stored.times is None:
        return None
    end = _last_purchase(corpus)
    stored_end = _last_purchase(stored)
    if np.isnan([end, stored_end]).any() or end >= stored_end - WEEK:
        return None
    # A log that has only slowed down still has its rows between the two ends, but so few that they look
    # misdated. It passes if it has half as many there as the stored log.
    if 2 * _n_purchases_between(corpus, end, stored_end) >= _n_purchases_between(stored, end, stored_end):
        return None
    return f"the log ends on {date_text(end)}, and the stored model's went on to {date_text(stored_end)}"


def _purchase_times(log: Corpus) -> Iterator[Array]:
    """The times of the rows that have a weight, some users at a time. A returned purchase has none."""
    for part in log.all_events().parts():
        _, _, weights, times = part.coo()
        yield times[log.values.is_observed(weights)]


def _last_purchase(log: Corpus) -> float:
    return log.period_of(_purchase_times(log)).end


def _n_purchases_between(log: Corpus, after: float, until: float) -> int:
    return sum(int(np.count_nonzero((times > after) & (times <= until))) for times in _purchase_times(log))


def _warn_of_lost_times(name: str, corpus: Corpus, stored: Corpus) -> None:
    """Say so if many more rows lack a time than in the stored log, as when an export drops a day's times."""
    if stored.times is None or (corpus.reading.options.time_column or "").lower() == "none":
        return
    n_untimed, n_rows = _untimed_rows(corpus)
    n_stored_untimed, n_stored_rows = _untimed_rows(stored)
    if n_untimed / n_rows > n_stored_untimed / n_stored_rows + _MORE_UNTIMED:
        fault = f"{counted(n_untimed, 'row')} of {n_rows:,} have no usable time, and so count as old"
        announce(f"{name}: {fault}; the stored log had {n_stored_untimed:,}, so check the column of times")


def _untimed_rows(log: Corpus) -> tuple[int, int]:
    """How many of the log's rows have no time, and how many rows it has."""
    events = log.all_events()
    return sum(int(np.isnan(part.event_times()).sum()) for part in events.parts()), events.rows.nnz


def _warn_of_respelled_ids(name: str, noun: str, ids: Strings, stored_ids: Strings) -> None:
    """Say so if many new ids are old ones as a spreadsheet or pandas rewrites them: 17850.0 for 17850."""
    old = as_series(stored_ids).to_frame("old")
    new = as_series(ids).to_frame("new").join(old, left_on="new", right_on="old", how="anti")
    if len(new) < _FEWEST_RESPELLED:
        return
    respelled = new.join(old, left_on=_bare_id("new"), right_on=_bare_id("old")).unique("new")
    if len(respelled) < max(_FEWEST_RESPELLED, _RESPELLED_SHARE * len(new)):
        return
    new_id, old_id = respelled.sort("new").select("new", "old").row(0)
    fault = f"{counted(len(respelled), f'new {noun}')} look like old ones that are spelled another way"
    example = f"{quoted(new_id)} for {quoted(old_id)}"
    announce(f"{name}: {fault}, such as {example}, and count as others; export the ids as they were")


def _bare_id(column: str) -> "pl.Expr":
    """An id without its letter case, the spaces around it, leading zeros and a fraction of zero."""
    return pl.col(column).str.strip_chars().str.to_lowercase().str.replace_all(r"^0+|[.,]0+$", "")
