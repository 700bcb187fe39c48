"""Each theme's share of groups of documents, or of a log's periods, with a 95% interval."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.metadata import Column, binned, column_of
from plsa_cli.errors import PlsaError
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.query.names import Themes
from plsa_cli.runtime.arrays import Array, blocks

NO_METADATA = "store columns with `plsa train --metadata COLUMN,...`"
TIME = "time"
_TIME_NAMES = {TIME, "date", "timestamp"}
_Z, _BORROWED = 1.96, 20


class Trend(NamedTuple):
    """The three matrices are groups x themes. A group has at least one document."""

    values: list[str]
    documents: Array
    shares: Array
    lows: Array
    highs: Array

    def columns(self, themes: Themes, names: list[str]) -> Columns:
        n_groups, n_themes = self.shares.shape
        topics = themes.topics.tolist() * n_groups
        columns: Columns = {
            "value": [value for value in self.values for _ in range(n_themes)],
            "topic": topics,
        }
        columns |= {
            key: own.ravel().tolist() for key, own in zip(("share", "low", "high"), self[2:], strict=True)
        }
        return columns | {
            "documents": self.documents.repeat(n_themes).tolist(),
            "name": [names[z] for z in topics],
        }


def columns_of(model: Model) -> dict[str, Column | None]:
    """What the documents can be grouped by. None stands for a log's own times."""
    timed = {TIME: None} if model.corpus.times is not None else {}
    return {**(model.corpus.metadata or {}), **timed}


def shares_among(model: Model, chosen: Array) -> Array:
    """p(z) over the documents of the mask `chosen`."""
    ids, totals = np.flatnonzero(chosen[: model.corpus.n_documents]), np.zeros(model.main.n_topics)
    if not len(ids):
        raise PlsaError(f"no {model.corpus.document_noun} meets all the conditions; loosen --where")
    for some in blocks(len(ids), len(totals)):
        totals += model.corpus.lengths[ids[some]] @ model.main.p_z_given_d[ids[some]]
    return totals / totals.sum()


def trend_of(model: Model, themes: Themes, by: str, every: str | None, chosen: Array | None = None) -> Trend:
    """By the column `by`, over the documents of the mask `chosen`."""
    corpus = model.corpus
    is_time = corpus.times is not None and by.casefold() in _TIME_NAMES | {
        (corpus.reading.time_column or "").casefold()
    }
    if is_time and by not in (corpus.metadata or {}):
        by = TIME
    name, column = column_of(columns_of(model), by, NO_METADATA)
    chosen = np.ones(corpus.n_documents, bool) if chosen is None else chosen[: corpus.n_documents]
    if column is None:
        assert corpus.times is not None
        groups, values = binned(corpus.times[:], "date", every or "month", name)
        parts = _by_period(model, groups, chosen)
    else:
        groups, values = column.groups(every, name)
        all_rows = blocks(corpus.n_documents, model.main.n_topics, 1 << 18)
        parts = (
            (groups[rows][chosen[rows]], model.main.p_z_given_d[rows][chosen[rows]]) for rows in all_rows
        )
    return _summarised(((own, themes.shares(mixes)) for own, mixes in parts), values, len(themes.topics))


def _by_period(model: Model, periods: Array, chosen: Array) -> Iterator[tuple[Array, Array]]:
    """A user in one period is a document, whose mix is the mean p(z|user, item) of that period's items."""
    corpus, main = model.corpus, model.main
    rows, p_w_given_z = corpus.counts.rows.view(0, corpus.n_documents), main.p_w_given_z[:]
    for where, part in rows.parts(max((1 << 20) // main.n_topics, 1)):
        users, items, weights = part.coo()
        kept = (items < corpus.n_words) & corpus.values.is_observed(weights) & chosen[where][users]
        own = periods[rows.indptr[where.start] : rows.indptr[where.stop]][kept]
        joint = main.p_z_given_d[where][users[kept]] * p_w_given_z[items[kept]]
        keys, sums = _sums(own * len(part) + users[kept], joint / joint.sum(axis=1, keepdims=True))
        yield keys // len(part), sums / sums.sum(axis=1, keepdims=True)


def _sums(keys: Array, rows: Array) -> tuple[Array, Array]:
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return keys[order][firsts], np.add.reduceat(rows[order], firsts, dtype=float) if len(firsts) else rows


def _summarised(parts: Iterable[tuple[Array, Array]], values: list[str], n_themes: int) -> Trend:
    """Wilson's interval, for as many documents of one topic each as would give the mean the same variance."""
    totals = np.zeros((len(values), 1 + 2 * n_themes))
    for groups, shares in parts:
        keys, sums = _sums(groups, np.hstack([np.ones((len(shares), 1), shares.dtype), shares, shares**2]))
        totals[keys] += sums
    used = np.flatnonzero(totals[:, 0])
    n, sums, squares = np.split(totals[used], [1, 1 + n_themes], axis=1)
    p = np.clip(sums / n, 0, 1)
    # A variance is this fraction of the most that its mean allows. A small group borrows it from the rest.
    most, spread = np.maximum(p * (1 - p), 1e-9), np.maximum(squares - n * p**2, 0)
    pooled = (spread.sum(axis=0) + 0.25) / (((n - 1) * most).sum(axis=0) + 0.25)
    effective = n / np.clip((spread / most + _BORROWED * pooled) / (n - 1 + _BORROWED), 1e-6, 1)
    centre = (p + _Z**2 / (2 * effective)) / (1 + _Z**2 / effective)
    margin = _Z * np.sqrt(p * (1 - p) / effective + (_Z / (2 * effective)) ** 2) / (1 + _Z**2 / effective)
    lows, highs = np.clip(centre - margin, 0, p), np.clip(centre + margin, p, 1)
    return Trend([values[i] for i in used], n[:, 0].astype(int), p, lows, highs)
