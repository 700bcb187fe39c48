"""Split a log's own rows, so that returns, repeats and negative ratings come through as they were."""

from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from plsa_cli.arrays import blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import as_series
from plsa_cli.evaluate.split import held_pairs


def split_events(
    corpus: Corpus, events: pl.DataFrame, share: float, seed: int, by_time: bool
) -> list[pl.DataFrame]:
    """The training and the held-out rows of `events`, which `corpus` was built from."""
    times = corpus.times[:] if by_time and corpus.times is not None else None
    held = held_pairs(corpus.counts.rows, share, np.random.default_rng([seed, 3]), times)
    users, items, weights = corpus.counts.rows.cells()
    # A user who was left with only returns gets a purchase back, so as to be in the trained model.
    bare = np.bincount(users, (weights > 0) & ~held) == 0
    spare = np.flatnonzero(bare[users] & (weights > 0))
    held[spare[np.unique(users[spare], return_index=True)[1]]] = False
    pairs = pl.DataFrame(
        {
            "user": as_series(corpus.documents).gather(users),
            "item": as_series(corpus.words).gather(items),
            "held": held,
        }
    )
    marked = events.join(pairs, on=["user", "item"], maintain_order="left")
    return [marked.filter(pl.col("held") == side).drop("held") for side in (False, True)]


def write_log(file: IO[bytes], events: pl.DataFrame, path: Path) -> None:
    """CSV with a header, unless the file's name says TSV or Parquet."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if suffixes[-1:] == [".parquet"]:
        events.write_parquet(file)
        return
    events = events.with_columns(pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0"))
    for rows in list(blocks(len(events), size=1 << 18)) or [slice(0, 0)]:
        text = events[rows].write_csv(
            separator="\t" if ".tsv" in suffixes else ",", include_header=not rows.start
        )
        file.write(text.encode())
