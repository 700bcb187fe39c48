"""From a table's cells to the typed columns that `--where` and `topics --by` use."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.metadata import MetadataColumn, matching
from plsa_cli.corpus.series import as_series, without_controls
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import UsageError, counted, logger, quoted
from plsa_cli.io.kept_columns import OWNER, KeptColumns
from plsa_cli.io.names import rank_of
from plsa_cli.io.source import MISSING, SAMPLE_LINES
from plsa_cli.io.table import KEPT
from plsa_cli.io.times import date_style_of, look_like_times, to_seconds
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl

# A column is of numbers if this share of its values are. The others, such as "unknown", are missing.
_MOSTLY = 0.95


def metadata_of(kept: KeptColumns, corpus: Corpus, places: Array, path: str) -> dict[str, MetadataColumn]:
    """The columns for `corpus`, whose document d was row places[d]. A user has its first value."""
    if not len(kept):
        raise UsageError(f"{path}: --metadata names columns, and this is not a table; leave it out")
    frame = pl.concat(kept.frames())
    if OWNER in frame:
        frame = first_values(frame, OWNER, corpus.documents)
    elif len(frame) <= places.max(initial=0):
        raise UsageError(f"{path}: --metadata names columns, and not all of this is tables; leave it out")
    else:
        frame = frame[places]
    return {
        name: typed_column(frame.get_column(name), corpus.reading.options.date_order) for name in kept.schema
    }


def first_values(frame: pl.DataFrame, key: str, names: Strings) -> pl.DataFrame:
    """A row for each of `names`, with each column's first value in the rows of that `key`."""
    values = pl.exclude(key).replace("", None).drop_nulls().first()
    return (
        as_series(names)
        .to_frame(key)
        .join(frame.group_by(key).agg(values), key, "left", maintain_order="left")
    )


def typed_column(cells: pl.Series, date_order: str | None) -> MetadataColumn:
    name, cells = cells.name, without_controls(cells).str.strip_chars()
    filled = cells.filter(~cells.is_in(MISSING))
    parsed = cells.str.replace(r"^([-+]?[0-9]+),([0-9]{1,2})$", "$1.$2").cast(pl.Float64, strict=False)
    numbers = np.where(np.isfinite(parsed.to_numpy()), parsed.to_numpy(), np.nan)
    # A code such as 01234 is not a number.
    are_numbers = (
        np.isfinite(numbers).sum() >= _MOSTLY * len(filled) > 0
        and not filled.str.contains("^0[0-9]{2}").any()
    )
    style = date_order or date_style_of(filled, name)
    is_timed = look_like_times(filled.head(SAMPLE_LINES).to_list()) or style == "days"
    kind = "number" if are_numbers else "text"
    if is_timed and (not are_numbers or style == "days" or rank_of(name, "time") is not None):
        if style == "unclear":
            cause = f"the dates of {quoted(name)} could be day/month or month/day, so they are kept as text"
            logger.warning(f"{cause}; pass --date-order dmy or --date-order mdy")
        elif np.isfinite(seconds := to_seconds(cells, style)).any():
            kind, numbers = "date", seconds
    if kind == "text":
        # NA may be a region's code.
        cells = cells.replace(dict.fromkeys(MISSING[1:3], ""))
        values = cells.unique().sort().to_list()
        values = values[1:] + values[:1] if values[:1] == [""] else values
        return MetadataColumn(
            kind, cells.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32), Strings.of(values)
        )
    if n_unread := len(filled) - int(np.isfinite(numbers).sum()):
        logger.warning(
            f"{counted(n_unread, 'value')} of {quoted(name)} could not be read as a {kind}: taken as missing"
        )
    distinct, firsts, codes = np.unique(numbers, return_index=True, return_inverse=True)
    written = cells.gather(firsts).str.replace(r"^([-+]?[0-9]+)\.0$", "$1").to_list()
    values = [
        "" if is_missing else value for value, is_missing in zip(written, np.isnan(distinct), strict=True)
    ]
    return MetadataColumn(kind, codes.astype(np.int32), Strings.of(values), distinct)


def catalogue_of(
    catalogue: pl.DataFrame, corpus: Corpus, options: ReadOptions, where: Sequence[str]
) -> tuple[Strings, Array | None]:
    """The titles of the items of `corpus` in a catalogue, and a mask of those that meet the conditions."""
    frame = first_values(catalogue, "item", corpus.words)
    titles = frame["label"].fill_null(as_series(corpus.labels) if corpus.labels else "")
    if not where:
        return Strings.of(titles), None
    own = (column.alias(column.name.removeprefix(KEPT)) for column in frame if column.name.startswith(KEPT))
    columns = {column.name: typed_column(column, options.date_order) for column in own}
    is_listed = frame.select(pl.any_horizontal(pl.exclude("item").is_not_null())).to_series().to_numpy()
    return Strings.of(titles), matching(columns, where, "give the catalogue a header") & is_listed
