"""A log's rows as they were read, before any is added to another."""

from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from plsa_cli.corpus.batch import Batch, Job
from plsa_cli.corpus.packing import as_plain


class Events:
    def __init__(self) -> None:
        self._frames: dict[int, pl.DataFrame] = {}

    def recording(self, jobs: Iterable[Job]) -> Iterator[Job]:
        return (partial(self._record, place, job) for place, job in enumerate(jobs))

    def frame(self) -> pl.DataFrame:
        """The valid rows in the file's order, under names that a reader knows."""
        frame = pl.concat([self._frames[place] for place in sorted(self._frames)])
        return frame.filter(pl.col("weight").is_finite()) if "weight" in frame else frame

    def _record(self, place: int, job: Job) -> Batch:
        batch = job()
        columns = {"user": as_plain(batch.names), "item": as_plain(batch.words)}
        if batch.weights is not None:
            columns["weight"] = batch.weights.cast(pl.Float64, strict=False)
        if batch.times is not None:
            columns["timestamp"] = pl.Series(batch.times).fill_nan(None)
        if batch.labels is not None:
            columns["title"] = as_plain(batch.labels)
        self._frames[place] = pl.DataFrame(columns)
        return batch
