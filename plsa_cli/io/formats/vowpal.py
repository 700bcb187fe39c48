"""Vowpal Wabbit: `name word word:weight |namespace word ...`, as BigARTM and VW itself write it."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from plsa_cli.corpus.batch import Batch
from plsa_cli.io.formats.java import split_entries
from plsa_cli.io.source import NUMBER, CountInput, Places, ReadContext, Source, fields_of, filled_lines
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import Chunk

# VW's own start of a line: a label or costs, an importance and a tag, which is quoted or touches the bar.
_LABELS = r"(?:[-+]?[0-9.][0-9.eE+,-]*[ \t]+){0,3}|(?:[0-9]+:[0-9.eE:+-]+[ \t]+)+"
_LABELLED = rf"^[ \t]*(?:{_LABELS})(?:'([^ \t|]*)[ \t]*|([^ \t|]*))\|"
_MANY_LINES = 20
_SIGNS = re.compile(
    r"(?:^|\s)\|[@\w]\S*+\s"  # a namespace
    rf"|^(?:{NUMBER}\s++){{0,2}}(?:'\S++\s++)?\|\s"  # a label, and the default namespace
    rf"|^(?:{NUMBER}\s++){{1,2}}[^\s|]++\|"  # a label and a tag
    r"|^(?:[0-9]++:[0-9.:]++\s++)++\|\s"  # costs
    r"|^\S++\s\|\s\S+:[0-9]"  # a name, and an entry
)


def is_vowpal(sample: list[str]) -> bool:
    lines = sample[:200]
    return 2 * sum(bool(_SIGNS.search(line)) for line in lines) > len(lines)


def read_vowpal(source: Source, context: ReadContext) -> CountInput:
    # BigARTM starts a line with a name, which may be a number. Labels would repeat.
    heads = [line.partition("|")[0].strip() for line in source.sample]
    are_names = all(map(str.isdigit, heads)) and len(set(heads)) == len(heads) >= _MANY_LINES
    has_names = are_names or any("|@" in line for line in source.sample)
    jobs = (partial(_batch, chunk, has_names, context.place) for chunk in source.chunks())
    return CountInput("as Vowpal Wabbit", jobs)


def _batch(chunk: Chunk, has_names: bool, place: Places) -> Batch:
    lines, numbers = filled_lines(chunk)
    names, rests = _names_and_rests(lines, has_names)
    fields, lengths = fields_of(rests.str.replace_all("|", " |", literal=True))
    words, weights = split_entries(fields)
    # A feature such as city:paris is a word.
    is_word = (
        weights.str.contains(r"^\p{L}").fill_null(False) & weights.cast(pl.Float64, strict=False).is_null()
    )
    words, weights = fields.zip_with(is_word, words), weights.set(is_word, None)
    owners = np.repeat(np.arange(len(lines)), lengths)
    entries = _in_namespaces(pl.DataFrame({"owner": owners, "word": words, "weight": weights.fill_null("1")}))
    lengths = np.bincount(entries["owner"].to_numpy(), minlength=len(lines))
    return Batch(names, entries["word"], entries["weight"], place, numbers, lengths)


def _names_and_rests(lines: pl.Series, has_names: bool) -> tuple[pl.Series, pl.Series]:
    """Split each line into its name and the rest, from the first bar. A label names nothing."""
    labelled = lines.str.contains(_LABELLED)
    if has_names:
        labelled &= ~lines.str.contains(r"^[ \t]*[^ \t|']+[ \t]+\|")
    quoted, touching = lines.str.extract_groups(_LABELLED).struct.unnest()
    firsts, others = lines.str.extract_groups(r"^[ \t]*([^ \t|]*)(.*)").struct.unnest()
    names = quoted.fill_null(touching).zip_with(labelled, firsts).replace("", None)
    return names, lines.str.replace(_LABELLED, "|").zip_with(labelled, "| " + others)


def _in_namespaces(entries: pl.DataFrame) -> pl.DataFrame:
    """A word outside the default namespace is `namespace^word`, and `|namespace:2` doubles its weights."""
    word, weight, space, scale = map(pl.col, ("word", "weight", "space", "scale"))
    is_bar = word.str.starts_with("|")
    spaces, scales = (pl.when(is_bar).then(part).forward_fill() for part in (word.str.slice(1), weight))
    entries = entries.with_columns(space=spaces, scale=scales).filter(~is_bar)
    product = weight.cast(pl.Float64, strict=False) * scale.cast(pl.Float64, strict=False)
    scaled = product.cast(pl.String).fill_null(weight + "*" + scale)
    is_default = space.is_in(["", "@default_class"]) | (word == "")
    return entries.with_columns(
        word=pl.when(is_default).then(word).otherwise(space + "^" + word),
        weight=pl.when(scale == "1").then(weight).otherwise(scaled),
    )
