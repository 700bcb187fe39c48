"""Each theme's share of groups of documents, or of a log's periods, with a 95% interval.

A theme is a topic, or several that a person has given one name, whose shares then add up. It has the number
of its first topic, and hidden topics are in none. The topics are those of `model.main`, the fit that is
shown. Only the corpus's first `n_documents` documents and `n_words` words have topics. In a log, documents
are users and words are items, and a pair of the two has the time when the user last took the item.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.metadata import MetadataColumn, binned, column_of
from plsa_cli.errors import PlsaError
from plsa_cli.io.rows import Columns
from plsa_cli.model.trained import Model
from plsa_cli.query.names import Themes
from plsa_cli.runtime.arrays import Array, blocks

# The advice for a model that has no columns to group by.
NO_METADATA = "store columns with `plsa train --metadata COLUMN,...`"
# The name under which a log's own times stand among the columns, and the other names that find them.
TIME = "time"
_TIME_NAMES = {TIME, "date", "timestamp"}
# A 95% interval reaches so many standard errors to either side.
Z_95 = 1.96
# A group's dispersion (see `_effective_sizes`) is estimated as if the group had so many more documents, whose
# dispersion is that of all groups together. The number is heuristic.
_BORROWED_DOCUMENTS = 20
# The dispersion of all groups starts from one document with this variance, the most that a share can have.
_PRIOR_VARIANCE = 0.25
# These keep a share of 0 or 1, and a group of equal documents, from being divided by zero.
_LEAST_VARIANCE = 1e-9
_LEAST_DISPERSION = 1e-6
# The sizes of the blocks of documents x topics, and of a log's pairs x topics.
_FLOATS_PER_DOCUMENT_BLOCK = 1 << 18
_FLOATS_PER_PAIR_BLOCK = 1 << 20


class Trend(NamedTuple):
    """The themes' shares in each group that has a document."""

    # For each group: the value that its documents have in common, and their number.
    values: list[str]
    documents: Array
    # Groups x themes: the mean share, and the two ends of its interval.
    shares: Array
    lows: Array
    highs: Array

    def take(self, groups: Array) -> "Trend":
        """The trend of only `groups`, in that order."""
        return Trend(
            values=[self.values[group] for group in groups],
            documents=self.documents[groups],
            shares=self.shares[groups],
            lows=self.lows[groups],
            highs=self.highs[groups],
        )

    def columns(self, themes: Themes, names: list[str]) -> Columns:
        """The rows of `topics --by`: one for each group and theme. `names` has a name for each topic."""
        n_groups, n_themes = self.shares.shape
        topics = themes.topics.tolist() * n_groups
        return {
            "value": [value for value in self.values for _ in range(n_themes)],
            "topic": topics,
            "share": self.shares.ravel().tolist(),
            "low": self.lows.ravel().tolist(),
            "high": self.highs.ravel().tolist(),
            "documents": self.documents.repeat(n_themes).tolist(),
            "name": [names[z] for z in topics],
        }


class _Block(NamedTuple):
    """Some documents: the number of each one's group, and their topics as documents x topics."""

    groups: Array
    p_z_given_d: Array


class _Moments(NamedTuple):
    """Each group's number of documents, as a column, and the sums of their shares and squared shares."""

    n_documents: Array
    sums: Array
    sums_of_squares: Array


def columns_of(model: Model) -> dict[str, MetadataColumn | None]:
    """What the documents can be grouped by, by name. None stands for a log's own times."""
    columns: dict[str, MetadataColumn | None] = dict(model.corpus.metadata or {})
    if model.corpus.times is not None:
        columns[TIME] = None
    return columns


def shares_among(model: Model, chosen: Array) -> Array:
    """p(z) among the documents of the mask `chosen`: the mean of their p(z|d), weighted by their lengths."""
    corpus = model.corpus
    main = model.main
    documents = np.flatnonzero(chosen[: corpus.n_documents])
    if not len(documents):
        raise PlsaError(f"no {corpus.document_noun} meets all the conditions; loosen --where")
    totals = np.zeros(main.n_topics)
    for block in blocks(len(documents), main.n_topics):
        totals += corpus.lengths[documents[block]] @ main.p_z_given_d[documents[block]]
    return totals / totals.sum()


def trend_of(model: Model, themes: Themes, by: str, every: str | None, chosen: Array | None = None) -> Trend:
    """Group the documents of the mask `chosen` by the column `by`, in bins of `every` if that is given.

    `every` is a unit of time or a width. Without it each value is a group, but dates go by day, and a log's
    own times by month. Those that lack a value are a last group, whose value is "".
    """
    corpus = model.corpus
    if _names_the_times(corpus, by):
        by = TIME
    name, column = column_of(columns_of(model), by, remedy=NO_METADATA)
    chosen = np.ones(corpus.n_documents, bool) if chosen is None else chosen[: corpus.n_documents]
    if column is None:
        assert corpus.times is not None
        period_of_pair, values = binned(corpus.times[:], kind="date", every=every or "month", name=name)
        document_blocks = _users_by_period(model, period_of_pair, chosen)
    else:
        group_of_document, values = column.groups(every, name)
        document_blocks = _documents_by_group(model, group_of_document, chosen)
    return _summarised(document_blocks, values, themes)


def _names_the_times(corpus: Corpus, name: str) -> bool:
    """Whether `name` means a log's own times. A column of metadata with just that name comes first."""
    if corpus.times is None or name in (corpus.metadata or {}):
        return False
    time_column = corpus.reading.options.time_column or ""
    return name.casefold() in _TIME_NAMES | {time_column.casefold()}


def _documents_by_group(model: Model, group_of_document: Array, chosen: Array) -> Iterator[_Block]:
    main = model.main
    for rows in blocks(model.corpus.n_documents, main.n_topics, _FLOATS_PER_DOCUMENT_BLOCK):
        is_chosen = chosen[rows]
        yield _Block(groups=group_of_document[rows][is_chosen], p_z_given_d=main.p_z_given_d[rows][is_chosen])


def _users_by_period(model: Model, period_of_pair: Array, chosen: Array) -> Iterator[_Block]:
    """Take each user in each period for a document. `period_of_pair` has a number for each non-zero.

    That document's p(z|d) is the mean of p(z|user, item) over the user's items of the period.
    """
    corpus = model.corpus
    main = model.main
    counts = corpus.counts.rows.view(0, corpus.n_documents)
    p_w_given_z = main.p_w_given_z[:]
    pairs_per_block = max(_FLOATS_PER_PAIR_BLOCK // main.n_topics, 1)
    for rows, part in counts.parts(pairs_per_block):
        users, items, weights = part.coo()
        periods = period_of_pair[counts.indptr[rows.start] : counts.indptr[rows.stop]]
        # Any rating is observed, but a weight only if it is above 0.
        is_kept = (items < corpus.n_words) & corpus.values.is_observed(weights) & chosen[rows][users]
        users = users[is_kept]

        joint = main.p_z_given_d[rows][users] * p_w_given_z[items[is_kept]]
        posteriors = joint / joint.sum(axis=1, keepdims=True)
        n_users = len(part)
        # A key stands for one user in one period.
        keys, sums = _sums_by_key(periods[is_kept] * n_users + users, posteriors)
        yield _Block(groups=keys // n_users, p_z_given_d=sums / sums.sum(axis=1, keepdims=True))


def _sums_by_key(keys: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct `keys` in order, and the sum of the `rows` that have each. No key is negative."""
    if not len(keys):
        return keys, rows
    order = np.argsort(keys, kind="stable")
    sorted_keys = keys[order]
    firsts = np.flatnonzero(np.diff(sorted_keys, prepend=-1))
    return sorted_keys[firsts], np.add.reduceat(rows[order], firsts, dtype=float)


def _summarised(document_blocks: Iterable[_Block], values: list[str], themes: Themes) -> Trend:
    """The mean shares and their intervals. `values` has the value of every group, empty ones included."""
    used_groups, moments = _moments_by_group(document_blocks, len(values), themes)
    means = np.clip(moments.sums / moments.n_documents, 0, 1)
    lows, highs = _wilson_interval(means, _effective_sizes(moments, means))
    return Trend(
        values=[values[group] for group in used_groups],
        documents=moments.n_documents[:, 0].astype(int),
        shares=means,
        lows=lows,
        highs=highs,
    )


def _moments_by_group(
    document_blocks: Iterable[_Block], n_groups: int, themes: Themes
) -> tuple[Array, _Moments]:
    """The numbers of the groups that have documents, and the moments of their documents' shares of themes."""
    n_themes = len(themes.topics)
    # The three moments lie side by side, so that one pass adds them all up.
    totals = np.zeros((n_groups, 1 + 2 * n_themes))
    for block in document_blocks:
        shares = themes.shares(block.p_z_given_d)
        ones = np.ones((len(shares), 1), shares.dtype)
        groups, block_totals = _sums_by_key(block.groups, np.hstack([ones, shares, shares**2]))
        totals[groups] += block_totals
    used_groups = np.flatnonzero(totals[:, 0])
    n_documents, sums, sums_of_squares = np.split(totals[used_groups], [1, 1 + n_themes], axis=1)
    return used_groups, _Moments(n_documents=n_documents, sums=sums, sums_of_squares=sums_of_squares)


def _effective_sizes(moments: _Moments, means: Array) -> Array:
    """Groups x themes: how many documents of a single topic each would give `means` the same variance.

    Such documents have shares of 0 or 1, whose variance p (1 - p) is the most that a mean of p allows. The
    dispersion is the fraction of that variance which the real documents have. A small group says little
    about its dispersion, so that is shrunk toward the theme's dispersion over all groups.
    """
    n = moments.n_documents
    most_variance = np.maximum(means * (1 - means), _LEAST_VARIANCE)
    squared_deviations = np.maximum(moments.sums_of_squares - n * means**2, 0)

    pooled_deviations = squared_deviations.sum(axis=0) + _PRIOR_VARIANCE
    most_pooled_deviations = ((n - 1) * most_variance).sum(axis=0) + _PRIOR_VARIANCE
    pooled_dispersion = pooled_deviations / most_pooled_deviations

    borrowed = _BORROWED_DOCUMENTS * pooled_dispersion
    dispersion = (squared_deviations / most_variance + borrowed) / (n - 1 + _BORROWED_DOCUMENTS)
    return n / np.clip(dispersion, _LEAST_DISPERSION, 1)


def _wilson_interval(p: Array, n: Array) -> tuple[Array, Array]:
    """The ends of Wilson's 95% interval for a share `p` of `n` trials."""
    denominator = 1 + Z_95**2 / n
    centre = (p + Z_95**2 / (2 * n)) / denominator
    margin = Z_95 * np.sqrt(p * (1 - p) / n + (Z_95 / (2 * n)) ** 2) / denominator
    return np.clip(centre - margin, 0, p), np.clip(centre + margin, p, 1)
