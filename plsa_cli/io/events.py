"""The types of a log's events, such as view and purchase, and what each is worth."""

from __future__ import annotations

import re
import threading
from collections import Counter

import numpy as np

from plsa_cli.errors import PlsaError, counted, listed, logger, quoted
from plsa_cli.io.layout import Layout
from plsa_cli.io.names import FIRST_GENERIC, rank_of
from plsa_cli.io.source import ReadContext, UnclearError
from plsa_cli.runtime.libraries import pl

# A column with more values than this holds something else.
MOST_TYPES = 50
# Words in the names of events, and the weight that is suggested for each. The first that fits stands.
_USUAL = {
    "refund(ed)?|return(ed)?|cancel(l?ed|lation)?|void(ed)?|chargeback": -10,
    "remove|removefromcart|unlike|unfavou?rite": -3,
    "dislike|skip|impression|hide": 0,
    "purchased?|buy|bought|order|transaction|sale|paid|completed?": 10,
    "cart|addtocart|basket|wishlist|like|fav|favou?rite|checkout": 3,
    "view(ed)?|pv|pageview|click(ed)?": 1,
}


def is_event(name: str) -> bool:
    return _usual_weight(name) is not None


class EventTypes:
    """Weighs a log's rows by their types, on any thread, and then says what there was."""

    def __init__(self, layout: Layout, context: ReadContext) -> None:
        column = layout.roles["event"]
        name = layout.table.names[column]
        self._column = quoted(name) if name else f"column {column + 1}"
        # Under a vague name, such as "status", only the values can show that they are types of event.
        rank = rank_of(name, "event")
        is_plainly_named = rank is not None and rank < FIRST_GENERIC["event"]
        self._is_certain = is_plainly_named or not name or context.options.event_column is not None
        self._path = context.path
        given = context.options.event_weights or context.defaults.event_weights or {}
        self._weights = {name.lower(): weight for name, weight in given.items()}
        self._mentions_absent = context.kind is None
        self._counts: Counter[str] = Counter()
        self._counting = threading.Lock()

    def weighed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of the types that have a weight, with that times their own."""
        types = frame["event"].cast(pl.String).str.strip_chars().str.to_lowercase()
        with self._counting:
            if len(self._counts) <= 20 * MOST_TYPES:
                self._counts.update(dict(types.value_counts().iter_rows()))
        if not self._weights:
            return frame
        factors = types.replace_strict(self._weights, default=None, return_dtype=pl.Float64)
        frame, factors = frame.filter(factors.is_not_null()), factors.drop_nulls()
        if "weight" not in frame:
            return frame.with_columns(weight=factors, is_typed=True)
        own = frame["weight"].cast(pl.Float64, strict=False)
        # A refund subtracts, whether or not its quantity is negative already.
        products = pl.Series(np.where(factors < 0, own.abs(), own)) * factors
        if own.has_nulls():
            products = products.cast(pl.String).zip_with(own.is_not_null(), frame["weight"])
        return frame.with_columns(weight=products, is_typed=True, quantity=own)

    def weight_of(self, event: str, quantity: float) -> float | None:
        """As `weighed`, for one row. None leaves it out."""
        event = event.strip().lower()
        self._counts[event] += 1
        factor = self._weights.get(event) if self._weights else 1
        if factor is None:
            return None
        return factor * (abs(quantity) if factor < 0 else quantity)

    def finish(self) -> None:
        """Stop if there are several types and no weights, or else say what was left out."""
        types = dict(sorted(self._counts.items(), key=lambda pair: (-pair[1], pair[0])))
        found = ", ".join(f"{quoted(name)} ({n:,})" for name, n in list(types.items())[:MOST_TYPES])
        if not self._weights:
            named = [name for name in types if name]
            if len(named) > 1 and (
                self._is_certain or any(_usual_weight(name) not in (None, 10) for name in named)
            ):
                weights = (
                    f"{name}={1 if (w := _usual_weight(name)) is None else w}" for name in named[:MOST_TYPES]
                )
                readings = [("weights such as these", {"event_weights": ",".join(weights)})]
                readings.append(("events that are all alike", {"event_column": "none"}))
                raise UnclearError(
                    self._path, f"{self._column} has several types of event: {found}", readings
                )
            return
        if self._mentions_absent and types.keys().isdisjoint(self._weights):
            raise PlsaError(
                f"{self._path}: --event-weights names none of its types, {found}; check the spelling"
            )
        if unlisted := [name for name in types if name not in self._weights]:
            rows = counted(sum(types[name] for name in unlisted), "row")
            logger.warning(f"left out {rows} of types that --event-weights does not list: {listed(unlisted)}")
        if self._mentions_absent and (absent := [name for name in self._weights if name not in types]):
            logger.warning(f"--event-weights lists types that no row has: {listed(absent)}")


def _usual_weight(name: str) -> int | None:
    """None unless the first word, or the last, is that of an event."""
    words = re.findall("[a-z]+", name[:40].lower())
    found = (
        w for pattern, w in _USUAL.items() for word in words[:1] + words[-1:] if re.fullmatch(pattern, word)
    )
    return next(found, None) if len(words) <= 3 else None
