"""The one builder: batches in, a corpus out.

The result depends on the counts alone, never on the format, the batches or the order of a row.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, blocks, starts_of
from plsa_cli.corpus.arrange import Table, Tally, group_by_document, merge_repeats, renumbered
from plsa_cli.corpus.batch import Batch
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.intake import Intake, Rules, as_plain
from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import NAMES_LISTED
from plsa_cli.workspace import Spool, Workspace


@dataclass(frozen=True)
class Omissions:
    """What the builder left out of the topics or found odd, for the user to be told."""

    n_invalid: int
    n_weightless: int
    n_skipped: int
    skipped: list[str]
    n_repeated: int
    repeated: list[str]


def build(batches: Iterable[Batch], rules: Rules, workspace: Workspace) -> tuple[Corpus, Omissions]:
    intake = Intake(rules, workspace)
    for batch in batches:
        intake.add(batch)
    table, names = _rows(intake, workspace)
    words = as_plain(intake.word_numbering.strings())
    tally = merge_repeats(table, len(words), rules)

    word_order, n_words = _word_order(words, tally)
    word_ids = np.zeros(len(words), np.int32)
    word_ids[word_order] = np.arange(len(word_order))
    modelled = np.ones(len(names), bool) if rules.keep_empty else _has_live(table, word_ids < n_words, rules)
    others = ~modelled & (np.diff(table.starts) > 0)
    documents = np.concatenate([np.flatnonzero(modelled), np.flatnonzero(others)])
    table = renumbered(table, documents, word_ids, workspace)

    rows = table.as_sparse(len(word_order))
    corpus = Corpus(
        counts=indexed(rows, workspace),
        documents=packed(names.gather(documents), workspace),
        words=packed(words.gather(word_order), workspace),
        n_documents=int(modelled.sum()),
        n_words=n_words,
        frequencies=tally.frequencies[word_order],
        lengths=rows.row_totals(),
        kind=rules.kind,
        times=table.fields[2] if len(table.fields) > 2 else None,
    )
    skipped = names.filter(~modelled)
    repeated = names.filter(~names.is_first_distinct()).unique(maintain_order=True)
    return corpus, Omissions(
        intake.n_invalid,
        tally.n_weightless,
        len(skipped),
        skipped.head(NAMES_LISTED).to_list(),
        len(repeated),
        repeated.head(NAMES_LISTED).to_list(),
    )


def packed(strings: pl.Series, workspace: Workspace) -> Strings:
    utf8 = Spool(workspace, np.uint8)
    for part in blocks(len(strings), size=1 << 16):
        lines = strings[part].str.join("\n").item() + "\n"
        utf8.append(np.frombuffer(lines.encode(), np.uint8))
    return Strings.from_lines(utf8.finish())


def _rows(intake: Intake, workspace: Workspace) -> tuple[Table, pl.Series]:
    """A row and a name for each document, in order of first appearance."""
    fields = [intake.words.finish(), intake.weights.finish()]
    if len(intake.times):
        fields.append(intake.times.finish())
    if intake.names:
        return Table(starts_of(np.concatenate(intake.lengths)), fields), pl.concat(intake.names)
    names = intake.name_numbering.strings()
    table, numbers = group_by_document(intake.documents.finish(), len(names), fields, workspace)
    return table, as_plain(names.gather(numbers))


def _word_order(words: pl.Series, tally: Tally) -> tuple[Array, int]:
    """Frequent words first, which keeps their rows together in the cache; and how many are modelled."""
    frame = pl.DataFrame({"word": words, "frequency": tally.frequencies}).with_row_index()
    order = frame.filter(tally.present).sort(["frequency", "word"], descending=[True, False])
    return order["index"].to_numpy(), int(np.count_nonzero(tally.frequencies))


def _has_live(table: Table, is_modelled: Array, rules: Rules) -> Array:
    """Which documents give weight to a modelled word."""
    found = np.zeros(len(table.starts) - 1, bool)
    for rows, part in table.as_sparse(len(is_modelled)).parts():
        live = is_modelled[part.columns[:]] & ((part.weights[:] > 0) | rules.ratings)
        found[rows] = np.diff(starts_of(live)[part.starts[:]]) > 0
    return found
