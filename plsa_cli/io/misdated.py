"""Telling the user which rows of a log are misdated."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.dating import date_text
from plsa_cli.corpus.redating import Misdating
from plsa_cli.errors import announce, counted
from plsa_cli.runtime.arrays import Array

_ROWS_NAMED = 10


class _Rows(NamedTuple):
    """Some rows of a batch. `place` gives the file and the number of a line."""

    times: Array
    lines: Array
    place: Callable[[int], str]


class OutermostRows:
    """Remembers the earliest and the latest rows of each batch, which are the misdated ones if any are."""

    def __init__(self) -> None:
        self._by_batch: dict[int, _Rows] = {}

    def watching(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (partial(self._watch, number, job) for number, job in enumerate(jobs))

    def add(self, batch_number: int, times: Array, lines: Array, place: Callable[[int], str]) -> None:
        kept = np.flatnonzero(np.isfinite(times))
        if len(kept) > 2 * _ROWS_NAMED:
            by_time = kept[np.argpartition(times[kept], [_ROWS_NAMED, -_ROWS_NAMED])]
            kept = np.sort(np.concatenate([by_time[:_ROWS_NAMED], by_time[-_ROWS_NAMED:]]))
        self._by_batch[batch_number] = _Rows(times[kept], lines[kept], place)

    def announce(self, misdating: Misdating | None) -> None:
        """Name the first of the misdated rows, if there are any, and say what has become of them."""
        if misdating is None or not misdating.n_rows:
            return
        period = misdating.period
        named: list[str] = []
        for _, (times, lines, place) in sorted(self._by_batch.items()):
            for row in np.flatnonzero(period.excludes(times))[: _ROWS_NAMED - len(named)]:
                named.append(f"{place(int(lines[row]))} ({date_text(times[row])})")
        listing = ", ".join(named)
        if n_unnamed := misdating.n_rows - len(named):
            listing += f" and {n_unnamed:,} more"
        extent = f"ends on {date_text(period.end)}"
        if np.isfinite(period.start):
            extent = f"runs from {date_text(period.start)} to {date_text(period.end)}"
        fault = f"the log {extent}, apart from {counted(misdating.n_rows, 'misdated row')}: {listing}"
        announce(f"{fault}; {_fate(misdating)}; mend the dates, or pass --trust-dates if they are right")

    def _watch(self, number: int, job: Job) -> Batch:
        batch = job()
        if batch.times is not None:
            self.add(number, batch.times, batch.lines, batch.place)
        return batch


def _fate(misdating: Misdating) -> str:
    if misdating.n_moved_to_end == misdating.n_rows:
        return "counted as of its last day"
    if misdating.n_moved_to_end:
        return f"{misdating.n_moved_to_end:,} counted as of its last day, and the rest as old"
    return "counted as old"
