"""Writing a table with a header, a frame at a time, in the format that the file's name asks for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from plsa_cli.io.formulas import guarded
from plsa_cli.io.source import suffix_of
from plsa_cli.runtime.libraries import imported, pl


def write_table(file: IO[bytes], frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Write `frames`, of which there must be one, as Parquet or TSV if `path` says so, and else as CSV."""
    if (suffix := suffix_of(str(path))) == ".parquet":
        _write_parquet(file, iter(frames))
        return
    for i, frame in enumerate(frames):
        frame = frame.with_columns(pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0"))
        if suffix != ".tsv":
            frame = frame.with_columns(guarded(column) for column in frame if column.dtype == pl.String)
        file.write(
            frame.write_csv(separator="\t" if suffix == ".tsv" else ",", include_header=not i).encode()
        )


def _write_parquet(file: IO[bytes], frames: Iterator[pl.DataFrame]) -> None:
    first = next(frames)
    source = imported("polars.io.plugins").register_io_source
    source(lambda *_: chain([first], frames), schema=first.schema).sink_parquet(file)
