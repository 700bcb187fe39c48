"""The one builder: batches in, a corpus out.

The result depends on the counts alone, never on the format, the batches or the order of a row.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from plsa_cli.arrays import Array, blocks, starts_of
from plsa_cli.corpus.arrange import Table, Tally, group_by_document, merge_repeats, renumbered
from plsa_cli.corpus.batch import Job
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.faults import Faults
from plsa_cli.corpus.intake import Intake, Rules
from plsa_cli.corpus.inverted import indexed
from plsa_cli.corpus.numbering import Numbering, Vocabulary
from plsa_cli.corpus.packing import as_plain, packed, reordered
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import NAMES_LISTED
from plsa_cli.workspace import Workspace


@dataclass(frozen=True)
class Omissions:
    """What the builder left out of the topics or found odd, for the user to be told."""

    n_weightless: int
    n_pruned: int
    n_skipped: int
    skipped: list[str]
    n_repeated: int
    repeated: list[str]


def build(
    jobs: Iterable[Job], rules: Rules, workspace: Workspace, faults: Faults, vocabulary: Vocabulary
) -> tuple[Corpus, Omissions]:
    intake = Intake(rules, vocabulary, faults, workspace)
    for cells in workspace.watched(workspace.threads.map(intake.prepare, jobs), "chunks read"):
        intake.add(cells)
    table, names, keys = _rows(intake, workspace)
    tally = merge_repeats(table, len(keys), rules, workspace)

    spellings = vocabulary.spellings()
    words, topical = (keys, None) if spellings is None else (spellings.words, spellings.topical)
    word_order, n_words = _word_order(words, topical, table, tally, rules)
    word_ids = np.full(len(words), len(word_order), np.int32)
    word_ids[word_order] = np.arange(len(word_order))
    modelled = _modelled_documents(table, word_ids < n_words, tally, rules)
    others = ~modelled & (np.diff(table.starts) > 0)
    documents = np.concatenate([np.flatnonzero(modelled), np.flatnonzero(others)])
    table = renumbered(table, documents, word_ids, workspace)

    def by_document(role: str) -> Strings | None:
        strings = intake.strings[role].finish()
        return reordered(strings, documents, workspace) if len(strings.utf8) > len(strings) else None

    rows = table.as_sparse(len(word_order))
    corpus = Corpus(
        counts=indexed(rows, workspace),
        documents=reordered(names, documents, workspace),
        words=packed(words.gather(word_order), workspace),
        n_documents=int(modelled.sum()),
        n_words=n_words,
        frequencies=tally.frequencies[word_order],
        lengths=rows.row_totals(),
        kind=rules.kind,
        titles=by_document("titles"),
        excerpts=by_document("excerpts"),
        stems=None if spellings is None else packed(keys.gather(word_order), workspace),
        labels=_labels(intake, word_order, workspace),
        times=table.fields[2] if len(table.fields) > 2 else None,
    )
    skipped, repeated = np.flatnonzero(~modelled), _repeated(intake.name_hashes.finish())
    return corpus, Omissions(
        tally.n_weightless,
        int(np.count_nonzero(tally.frequencies)) - n_words,
        len(skipped),
        names.take(skipped[:NAMES_LISTED]),
        len(repeated),
        names.take(repeated[:NAMES_LISTED]),
    )


def _rows(intake: Intake, workspace: Workspace) -> tuple[Table, Strings, pl.Series]:
    """A row and a name for each document, in order of first appearance, and the words by number."""
    fields, documents = [intake.words.finish(), intake.weights.finish()], intake.documents.finish()
    words = _plain_and_distinct(intake.vocabulary, fields[0])
    times = intake.times.finish()
    if not all(np.isnan(times[part]).all() for part in blocks(len(times))):
        fields.append(times)
    if len(intake.strings["names"]):
        return Table(starts_of(documents), fields), intake.strings["names"].finish(), words
    names = _plain_and_distinct(intake.name_numbering, documents)
    table, numbers = group_by_document(documents, len(names), fields, workspace)
    return table, packed(names.gather(numbers), workspace), words


def _plain_and_distinct(numbering: Numbering, numbers: Array) -> pl.Series:
    """The strings without control characters. Where two become equal, `numbers` is changed to one of them."""
    written = numbering.strings()
    strings = as_plain(written)
    if not strings.equals(written):
        frame = strings.to_frame("string").with_row_index()
        first = frame.select(pl.col("index").min().over("string")).to_series().to_numpy()
        for part in blocks(len(numbers)):
            numbers[part] = first[numbers[part]]
    return strings


def _word_order(
    words: pl.Series, topical: Array | None, table: Table, tally: Tally, rules: Rules
) -> tuple[Array, int]:
    """Modelled words first, and how many; the frequent lead, which keeps their rows together in the cache."""
    frame = pl.DataFrame({"word": words, "frequency": tally.frequencies}).with_row_index()
    order = (
        frame.filter(tally.present).sort(["frequency", "word"], descending=[True, False])["index"].to_numpy()
    )
    frequencies = tally.frequencies[order]
    if rules.keep_empty:
        return order, int(np.count_nonzero(frequencies))
    n_documents = int(np.count_nonzero(np.diff(table.starts)))
    kept = rules.pruning.kept(frequencies, n_documents, None if topical is None else topical[order])
    return np.concatenate([order[kept], order[~kept]]), int(kept.sum())


def _modelled_documents(table: Table, is_modelled: Array, tally: Tally, rules: Rules) -> Array:
    """Which documents give weight to a modelled word."""
    if rules.keep_empty:
        return np.ones(len(table.starts) - 1, bool)
    found = np.diff(table.starts) > 0
    if tally.n_weightless or not is_modelled[tally.present].all():
        for rows, part in table.as_sparse(len(is_modelled)).parts():
            live = is_modelled[part.columns[:]] & ((part.weights[:] > 0) | rules.ratings)
            found[rows] = np.diff(starts_of(live)[part.starts[:]]) > 0
    return found


def _labels(intake: Intake, word_order: Array, workspace: Workspace) -> Strings | None:
    if not intake.labels:
        return None
    words = pl.DataFrame({"word": word_order.astype(np.int32)})
    labelled = words.join(pl.concat(intake.labels), on="word", how="left", maintain_order="left")
    return packed(as_plain(labelled["label"]), workspace)


def _repeated(hashes: Array) -> Array:
    """The first document of each name that several have."""
    ordered = np.sort(hashes)
    if not (ordered[1:] == ordered[:-1]).any():
        return np.zeros(0, np.int64)
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    return np.sort(firsts[counts > 1])
