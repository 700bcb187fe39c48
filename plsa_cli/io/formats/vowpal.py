"""Vowpal Wabbit: `name word word:weight |namespace word ...`, as BigARTM and VW itself write it."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from plsa_cli.corpus.batch import Batch
from plsa_cli.io.formats.java import split_entries
from plsa_cli.io.source import NUMBER, CountInput, ReadContext, Source, fields_of, filled_lines
from plsa_cli.runtime.files import Chunk
from plsa_cli.runtime.libraries import pl

# VW's own start of a line: a label, an importance and a tag, which is quoted or touches the bar.
_LABELLED = r"^[ \t]*(?:[-+]?[0-9.][0-9.eE+-]*[ \t]+){0,3}(?:'([^ \t|]*)[ \t]*|([^ \t|]*))\|"
_SIGNS = re.compile(
    r"(?:^|\s)\|[@\w]\S*+\s"  # a namespace
    rf"|^(?:{NUMBER}\s++){{0,2}}(?:'\S++\s++)?\|\s"  # a label, and the default namespace
    rf"|^(?:{NUMBER}\s++){{1,2}}[^\s|]++\|"  # a label and a tag
    r"|^\S++\s\|\s\S+:[0-9]"  # a name, and an entry
)


def is_vowpal(sample: list[str]) -> bool:
    lines = sample[:200]
    return 2 * sum(bool(_SIGNS.search(line)) for line in lines) > len(lines)


def read_vowpal(source: Source, context: ReadContext) -> CountInput:
    return CountInput("as Vowpal Wabbit", (partial(_batch, chunk, context.path) for chunk in source.chunks()))


def _batch(chunk: Chunk, path: str) -> Batch:
    lines, numbers = filled_lines(chunk)
    names, rests = _names_and_rests(lines)
    fields, lengths = fields_of(rests.str.replace_all("|", " |", literal=True))
    words, weights = split_entries(fields)
    cells = pl.DataFrame(
        {"owner": np.repeat(np.arange(len(lines)), lengths), "word": words, "weight": weights}
    )
    cells = _in_namespaces(cells.with_columns(pl.col("weight").fill_null("1")))
    lengths = np.bincount(cells["owner"].to_numpy(), minlength=len(lines))
    return Batch(names, cells["word"], cells["weight"], path, numbers, lengths)


def _names_and_rests(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split each line into its name and the rest, from the first bar. A label names nothing."""
    labelled = lines.str.contains(_LABELLED)
    quoted, touching = lines.str.extract_groups(_LABELLED).struct.unnest()
    firsts, others = lines.str.extract_groups(r"^[ \t]*([^ \t|]*)(.*)").struct.unnest()
    names = quoted.fill_null(touching).zip_with(labelled, firsts).replace("", None)
    return names, lines.str.replace(_LABELLED, "|").zip_with(labelled, "| " + others)


def _in_namespaces(cells: pl.DataFrame) -> pl.DataFrame:
    """A word outside the default namespace is `namespace^word`, and `|namespace:2` doubles its weights."""
    word, weight = pl.col("word"), pl.col("weight")
    is_bar = word.str.starts_with("|")
    cells = cells.with_columns(
        space=pl.when(is_bar).then(word.str.slice(1)).forward_fill(),
        scale=pl.when(is_bar).then(weight).forward_fill(),
    ).filter(~is_bar)
    scaled = (weight.cast(pl.Float64, strict=False) * pl.col("scale").cast(pl.Float64, strict=False)).cast(
        pl.String
    )
    is_default = pl.col("space").is_in(["", "@default_class"]) | (word == "")
    return cells.with_columns(
        word=pl.when(is_default).then(word).otherwise(pl.col("space") + "^" + word),
        weight=pl.when(pl.col("scale") == "1")
        .then(weight)
        .otherwise(scaled.fill_null(weight + "*" + pl.col("scale"))),
    )
