"""Each theme over time and across groups, for a model's page, and which themes rose and fell."""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.metadata import Column
from plsa_cli.model import Model
from plsa_cli.query.names import Themes
from plsa_cli.query.trends import Trend, columns_of, trend_of
from plsa_cli.runtime.arrays import Array, top_of

_MOST_COLUMNS, _MOST_BINS, _MOST_GROUPS, _MOVERS = 6, 40, 12, 3
_UNIT_DAYS = {"day": 1, "week": 7, "month": 30.4}


class Mover(NamedTuple):
    """A theme's share of the first third of the bins, and of the last."""

    topic: int
    before: float
    after: float


class Breakdown(NamedTuple):
    """A trend by one column. An ordered one has no group for missing values."""

    column: str
    is_ordered: bool
    trend: Trend
    n_left_out: int

    def movers(self, themes: Themes) -> dict[str, list[Mover]]:
        """The themes that moved most, by more than three standard errors."""
        if not self.is_ordered or not (n := len(self.trend.values) // 3):
            return {}

        def pooled(bins: slice) -> tuple[Array, Array]:
            weights = self.trend.documents[bins] / self.trend.documents[bins].sum()
            errors = (self.trend.highs[bins] - self.trend.lows[bins]) / (2 * 1.96)
            return weights @ self.trend.shares[bins], weights**2 @ errors**2

        (before, first), (after, last) = pooled(slice(n)), pooled(slice(-n, None))
        is_clear = (after - before) ** 2 > 9 * (first + last)
        changes = {"Rose": after - before, "Fell": before - after}
        best = {
            way: top_of(np.where(is_clear & (by > 0), by, -np.inf), _MOVERS) for way, by in changes.items()
        }
        return {
            way: [Mover(int(themes.topics[i]), before[i], after[i]) for i in own] for way, own in best.items()
        }

    def spans(self) -> tuple[str, str]:
        """The first third of the bins and the last, in words."""
        values, n = self.trend.values, len(self.trend.values) // 3
        first, last = (own[0] if n == 1 else f"{own[0]} to {own[-1]}" for own in (values[:n], values[-n:]))
        return first, last

    def embedded(self) -> dict[str, Any]:
        """The matrices are themes x groups, in hundredths of a percent."""
        matrices = (np.rint(matrix.T * 1e4).astype(int).tolist() for matrix in self.trend[2:])
        own = {"column": self.column, "ordered": self.is_ordered, "leftOut": self.n_left_out}
        own |= {"values": self.trend.values, "documents": self.trend.documents.tolist()}
        return own | dict(zip(("shares", "lows", "highs"), matrices, strict=True))


def breakdowns(model: Model, themes: Themes) -> list[Breakdown]:
    found = []
    for name, column in columns_of(model).items() if len(themes.topics) else ():
        is_ordered = column is None or column.kind != "text"
        if column and not is_ordered and len(column.values) > model.corpus.n_documents / 2:
            continue
        trend = trend_of(model, themes, name, _unit(model, column) if is_ordered else None)
        kept = (
            np.flatnonzero(trend.values)
            if is_ordered
            else top_of(trend.documents.astype(float), _MOST_GROUPS)
        )
        shown = Trend([trend.values[i] for i in kept], *(matrix[kept] for matrix in trend[1:]))
        if len(kept) > 1:
            found.append(Breakdown(name, is_ordered, shown, len(trend.values) - len(kept)))
    return found[:_MOST_COLUMNS]


def _unit(model: Model, column: Column | None) -> str | None:
    """The finest that gives few enough bins, with about ten documents in each if there are enough."""
    stored = column.numbers if column else model.corpus.times
    assert stored is not None
    numbers, most = stored[:], int(np.clip(model.corpus.n_documents // 10, 6, _MOST_BINS))
    span = float(np.nanmax(numbers) - np.nanmin(numbers))
    if column is None or column.kind == "date":
        return next((unit for unit, days in _UNIT_DAYS.items() if span / DAY / days <= most), "year")
    if len(numbers) <= most:
        return None
    power = 10 ** np.floor(np.log10(span / most))
    return f"{next(m * power for m in (1, 2, 5, 10) if m * power >= span / most):.12g}"
