"""Each theme over time and across groups, for a model's page, and which themes rose and fell.

A theme is a topic, or several that a person has given one name, and has the number of its first topic. A
column of metadata, or a log's times, divides the documents into groups. A `Trend` has each group's value and
number of documents, and as groups x themes the mean shares, with the ends of their 95% intervals.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.metadata import MetadataColumn
from plsa_cli.model.trained import Model
from plsa_cli.query.names import Themes
from plsa_cli.query.trends import Z_95, Trend, columns_of, trend_of
from plsa_cli.report.charts import round_step
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_of

# The page shows so many columns at most, and of a column of text its largest few groups.
_MOST_COLUMNS = 6
_MOST_GROUPS = 12
# A column of dates or numbers may have a bin for every so many documents. That allowance is kept within
# these limits.
_DOCUMENTS_PER_BIN = 10
_FEWEST_BINS = 6
_MOST_BINS = 40
_DAYS_IN = {"day": 1, "week": 7, "month": 30.4}
# The page lists so many themes that rose, and as many that fell, each by more than so many standard errors.
_MOST_MOVERS = 3
_CLEAR_CHANGE = 3
# Shares are sent as whole hundredths of a percent.
_SHARE_UNITS = 1e4


class Mover(NamedTuple):
    """A theme that rose or fell, with its share of the first third of the bins, and of the last."""

    topic: int
    before: float
    after: float


class _Estimate(NamedTuple):
    """Each theme's share of some bins together, and the variance of that estimate."""

    shares: Array
    variances: Array


class Breakdown(NamedTuple):
    """The themes' trend by one column. That of dates or numbers is ordered, and its groups are bins."""

    column: str
    is_ordered: bool
    trend: Trend
    # How many groups `trend` lacks: that of missing values if it is ordered, and otherwise the smallest.
    n_left_out: int

    def movers(self, themes: Themes) -> dict[str, list[Mover]]:
        """The themes that clearly rose, and fell, most from the first third of the bins to the last.

        The keys are the page's headings. There are none if the column has no order, or too few bins.
        """
        n_bins = self._bins_per_third
        if not self.is_ordered or n_bins == 0:
            return {}
        before = self._pooled(slice(None, n_bins))
        after = self._pooled(slice(-n_bins, None))
        rises = after.shares - before.shares
        is_clear = rises**2 > _CLEAR_CHANGE**2 * (before.variances + after.variances)

        def largest(changes: Array) -> list[Mover]:
            clear_changes = np.where(is_clear & (changes > 0), changes, -np.inf)
            return [
                Mover(topic=int(themes.topics[theme]), before=before.shares[theme], after=after.shares[theme])
                for theme in top_of(clear_changes, _MOST_MOVERS)
            ]

        return {"Rose": largest(rises), "Fell": largest(-rises)}

    def spans(self) -> tuple[str, str]:
        """The first third of the bins and the last third, in words."""
        values = self.trend.values
        n_bins = self._bins_per_third
        return _span(values[:n_bins]), _span(values[-n_bins:])

    def embedded(self) -> dict[str, object]:
        """The breakdown as the page's script reads it."""
        return {
            "column": self.column,
            "ordered": self.is_ordered,
            "leftOut": self.n_left_out,
            "values": self.trend.values,
            "documents": self.trend.documents.tolist(),
            "shares": _encoded_by_theme(self.trend.shares),
            "lows": _encoded_by_theme(self.trend.lows),
            "highs": _encoded_by_theme(self.trend.highs),
        }

    @property
    def _bins_per_third(self) -> int:
        return len(self.trend.values) // 3

    def _pooled(self, bins: slice) -> _Estimate:
        """The mean over the documents of `bins`. A bin's standard error is read from its 95% interval."""
        trend = self.trend
        weights = trend.documents[bins] / trend.documents[bins].sum()
        errors = (trend.highs[bins] - trend.lows[bins]) / (2 * Z_95)
        return _Estimate(shares=weights @ trend.shares[bins], variances=weights**2 @ errors**2)


def _span(values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"{values[0]} to {values[-1]}"


def _encoded_by_theme(shares: Array) -> list[list[int]]:
    """From groups x themes to a list of whole numbers for each theme."""
    return np.rint(shares.T * _SHARE_UNITS).astype(int).tolist()


def breakdowns(model: Model, themes: Themes) -> list[Breakdown]:
    """The trends by the first few of the corpus's columns that divide its documents into groups."""
    if not len(themes.topics):
        return []
    candidates = [_breakdown(model, themes, name, column) for name, column in columns_of(model).items()]
    return [breakdown for breakdown in candidates if breakdown is not None][:_MOST_COLUMNS]


def _breakdown(model: Model, themes: Themes, name: str, column: MetadataColumn | None) -> Breakdown | None:
    """None if the column has nothing to show. A `column` of None stands for a log's own times."""
    if column is None or column.kind != "text":
        is_ordered = True
        trend = trend_of(model, themes, name, every=_bin_width(model, column))
        # All the groups but that of missing values, whose value is the empty string.
        shown_groups = np.flatnonzero(trend.values)
    else:
        is_ordered = False
        # A column's `values` are its distinct ones.
        is_mostly_unique = len(column.values) > model.corpus.n_documents / 2
        if is_mostly_unique:
            return None
        trend = trend_of(model, themes, name, every=None)
        shown_groups = top_of(trend.documents.astype(float), _MOST_GROUPS)
    if len(shown_groups) <= 1:
        return None
    n_left_out = len(trend.values) - len(shown_groups)
    return Breakdown(
        column=name, is_ordered=is_ordered, trend=trend.take(shown_groups), n_left_out=n_left_out
    )


def _bin_width(model: Model, column: MetadataColumn | None) -> str | None:
    """The narrowest bins of which there are few enough, as `--every` names them: a unit of time, or a width.

    It is None for numbers with so few distinct values that each can have its own bin.
    """
    # A column stores each distinct value once. Times and dates are in seconds, and NaN is missing.
    stored_numbers = model.corpus.times if column is None else column.numbers
    assert stored_numbers is not None
    numbers = stored_numbers[:]
    span = float(np.nanmax(numbers) - np.nanmin(numbers))
    most_bins = int(np.clip(model.corpus.n_documents // _DOCUMENTS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
    if column is None or column.kind == "date":
        units = (unit for unit, days in _DAYS_IN.items() if span / DAY / days <= most_bins)
        return next(units, "year")
    if len(numbers) <= most_bins:
        return None
    return f"{round_step(span / most_bins):.12g}"
