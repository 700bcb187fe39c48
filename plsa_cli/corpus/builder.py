"""Build a corpus from the batches of any reader.

The result depends on the counts alone, never on the format, the batches or the order of a row.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import (
    Entries,
    RawRows,
    WordCounts,
    as_events,
    group_by_document,
    in_matrix_order,
    merge_repeats,
    renumbered,
)
from plsa_cli.corpus.batch import MAX_WORD_BYTES, Batch, BuildOptions, ErrorPolicy, Job
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.redating import Misdating
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import LARGEST_WEIGHT, SMALLEST_WEIGHT
from plsa_cli.corpus.vocabulary import StringsBuilder, Vocabulary, reordered, to_strings, without_controls
from plsa_cli.errors import NAMES_LISTED, quoted
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace

_OUTSIZED_TIMES, _OUTSIZED_SHARE = 100, 0.02


class BuildReport(NamedTuple):
    """What the builder left out of the topics or found odd, for the user to be told."""

    n_weightless: int
    n_pruned: int
    n_skipped: int
    skipped: list[str]
    n_repeated: int
    repeated: list[str]
    # Each document's place among those that were read.
    places: Array
    misdating: Misdating | None


class NumberedBatch(NamedTuple):
    """The valid entries of a batch, with numbers in place of strings."""

    words: Array
    weights: Array
    times: Array | None
    # The length of each document or, in a log, the document of each entry.
    documents: Array
    # Names, titles and excerpts, where the documents came whole.
    strings: dict[str, pl.Series]
    labels: pl.DataFrame | None


def build(
    jobs: Iterable[Job], options: BuildOptions, workspace: Workspace, errors: ErrorPolicy, terms: Vocabulary
) -> tuple[Corpus, BuildReport]:
    """Run `jobs` on all the threads, and make a corpus of their batches. `terms` numbers the words."""
    builder = CorpusBuilder(options, terms, errors, workspace)
    for numbered in workspace.progress(workspace.threads.map(builder.prepare, jobs), "chunks read"):
        builder.add(numbered)
    raw, names, keys = _rows(builder, options.n_rows, workspace)
    raw.as_csr(len(keys)).validate()
    misdating = None
    if options.redate and raw.entries.times is not None:
        misdating = options.redate(raw.entries.words, raw.entries.times, len(keys))
    unmerged = _unmerged(raw, options, workspace)
    totals = merge_repeats(raw, len(keys), options, workspace)

    spellings = terms.spellings()
    words, topical = spellings or (keys, None)
    word_order, n_words = _word_order(words, topical, raw, totals, options)
    word_ids = np.full(len(words), len(word_order), np.int32)
    word_ids[word_order] = np.arange(len(word_order))
    modelled = _modelled_documents(raw, word_ids < n_words, totals, options)
    others = ~modelled & (np.diff(raw.indptr) > 0)
    documents = np.concatenate([np.flatnonzero(modelled), np.flatnonzero(others)])
    empty = np.flatnonzero(~modelled & ~others)
    raw, events = renumbered(raw, documents, word_ids, workspace), None
    if unmerged and (unmerged.indptr[-1] > raw.indptr[-1] or totals.n_weightless):
        events = as_events(renumbered(unmerged, documents, word_ids, workspace), len(word_order), workspace)

    def by_document(role: str) -> Strings | None:
        strings = builder.strings[role].finish()
        return reordered(strings, documents, workspace) if len(strings.utf8) > len(strings) else None

    rows = raw.as_csr(len(word_order))
    corpus = Corpus(
        counts=with_index(rows, workspace),
        documents=reordered(names, documents, workspace),
        words=to_strings(words.gather(word_order), workspace),
        n_documents=int(modelled.sum()),
        n_words=n_words,
        frequencies=totals.frequencies[word_order],
        lengths=rows.row_sums(),
        kind=options.kind,
        values=options.values,
        titles=by_document("titles"),
        excerpts=by_document("excerpts"),
        stems=None if spellings is None else to_strings(keys.gather(word_order), workspace),
        labels=_labels(builder, word_order, workspace),
        times=raw.entries.times,
        events=events,
        skipped=reordered(names, empty, workspace) if len(empty) else None,
    )
    skipped, repeated = np.flatnonzero(~modelled), _repeated(builder.name_hashes.finish())
    n_pruned = int(np.count_nonzero(totals.frequencies)) - n_words
    skips, repeats = ((len(ids), names.take(ids[:NAMES_LISTED])) for ids in (skipped, repeated))
    return corpus, BuildReport(totals.n_weightless, n_pruned, *skips, *repeats, documents, misdating)


class CorpusBuilder:
    """Checks and numbers batches, and holds their entries, in the order read, until all have come."""

    def __init__(
        self, options: BuildOptions, vocabulary: Vocabulary, errors: ErrorPolicy, workspace: Workspace
    ) -> None:
        self._options, self._errors = options, errors
        self.vocabulary, self.names = vocabulary, Vocabulary()
        self.words, self.weights = ArrayBuilder(workspace, np.int32), ArrayBuilder(workspace, np.float32)
        self.times, self.documents = ArrayBuilder(workspace, np.float64), ArrayBuilder(workspace, np.int32)
        self.strings = {role: StringsBuilder(workspace) for role in ("names", "titles", "excerpts")}
        self.name_hashes = ArrayBuilder(workspace, np.uint64)
        # Each word's first label.
        self.labels: list[pl.DataFrame] = []
        self._labelled = np.zeros(0, bool)

    def prepare(self, job: Job) -> NumberedBatch:
        """Parse, check and number one batch. This may run on any thread, in any order."""
        batch = job()
        weights, valid = self._checked(batch)

        def kept(series: pl.Series) -> pl.Series:
            return series if valid is None else series.filter(valid)

        words, strings, labels = self.vocabulary.number(kept(batch.words)), {}, None
        if batch.lengths is None:
            documents = self.names.number(kept(batch.names))
        else:
            documents = batch.lengths
            if valid is not None:
                documents = np.bincount(_owners(batch)[valid], minlength=len(batch.names))
            shown = {"titles": batch.titles, "excerpts": batch.excerpts}
            strings = {role: without_controls(texts) for role, texts in shown.items() if texts is not None}
            strings["names"] = batch.names
        if batch.labels is not None:
            labels = pl.DataFrame({"word": words, "label": kept(batch.labels)})
            labels = labels.filter(pl.col("label") != "").unique("word", keep="first")
        entries = slice(None) if valid is None else valid
        times = None if batch.times is None else batch.times[entries]
        return NumberedBatch(words, weights[entries].astype(np.float32), times, documents, strings, labels)

    def add(self, numbered: NumberedBatch) -> None:
        """Append a prepared batch. Call this from one thread, in the order of the input."""
        if numbered.times is not None:
            self.pad_times()
            self.times.append(numbered.times)
        self.words.append(numbered.words)
        self.weights.append(numbered.weights)
        self.documents.append(numbered.documents)
        if (labels := numbered.labels) is not None:
            self._labelled = np.pad(self._labelled, (0, len(self.vocabulary) - len(self._labelled)))
            words = labels["word"].to_numpy()
            # Adding "" copies the labels, which would otherwise keep their whole chunk in memory.
            self.labels.append(labels.filter(~self._labelled[words]).with_columns(label=pl.col("label") + ""))
            self._labelled[words] = True
        for role, strings in numbered.strings.items():
            if role == "names":
                if strings.has_nulls():
                    positions = pl.Series(np.arange(len(strings)) + len(self.strings[role]) + 1)
                    strings = strings.cast(pl.String).fill_null(positions.cast(pl.String))
                strings = without_controls(strings)
                self.name_hashes.append(strings.hash().to_numpy())
            self.strings[role].append(strings)

    def pad_times(self) -> None:
        """Give NaN to the entries so far that have no time, since their part of the log has none."""
        for part in blocks(len(self.words) - len(self.times)):
            self.times.append(np.full(part.stop - part.start, np.nan))

    def _checked(self, batch: Batch) -> tuple[Array, Array | None]:
        """The weights as numbers, and a mask of the valid entries, or None if all are valid."""
        written = pl.Series(np.ones(len(batch.words), np.float32)) if batch.weights is None else batch.weights
        parsed = written.cast(pl.Float64, strict=False) if written.dtype == pl.String else written
        weights = parsed.to_numpy()
        if len(weights) and weights.min() >= SMALLEST_WEIGHT and weights.max() <= LARGEST_WEIGHT:
            valid = np.ones(len(weights), bool)
        else:
            size = np.abs(weights) if self._options.kind == "log" else weights
            valid = (size <= LARGEST_WEIGHT) & ((size >= SMALLEST_WEIGHT) | (size == 0))
        if batch.words.dtype == pl.String:
            valid &= batch.words.str.len_bytes().fill_null(0).is_between(1, MAX_WORD_BYTES).to_numpy()
        if valid.all():
            return weights, None
        entry = int(valid.argmin())
        cause = _cause(batch, entry, weights[entry], "item" if self._options.kind == "log" else "word")
        self._errors.reject(_place(batch, entry), cause, len(valid) - int(valid.sum()), kind="entry")
        return weights, valid


def _owners(batch: Batch) -> Array:
    """For each entry, its position in the batch's `names` and `lines`."""
    return np.repeat(np.arange(len(batch.names)), 1 if batch.lengths is None else batch.lengths)


def _place(batch: Batch, entry: int) -> str:
    return batch.place(
        batch.lines[_owners(batch)[entry]] if batch.entry_lines is None else batch.entry_lines[entry]
    )


def _cause(batch: Batch, entry: int, weight: float, noun: str) -> str:
    word = batch.words.slice(entry, 1).cast(pl.String).fill_null("").item()
    written = None if batch.weights is None else batch.weights[entry]
    if len(word.encode()) > MAX_WORD_BYTES:
        return f"the word {quoted(word)} is longer than {MAX_WORD_BYTES:,} bytes"
    if not word:
        return f"an entry has no {noun}"
    if written in (None, ""):
        return f"the entry {quoted(word)} has no weight"
    if not np.isfinite(weight):
        expected = "a finite number"
    elif SMALLEST_WEIGHT <= -weight <= LARGEST_WEIGHT:
        expected = "one that is not negative"
    else:
        expected = f"0 or a number from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g}"
    return f"the weight of {quoted(word)} is {quoted(str(written))}, expected {expected}"


def _rows(
    builder: CorpusBuilder, n_rows: int | None, workspace: Workspace
) -> tuple[RawRows, Strings, pl.Series]:
    """The documents' rows and names, in order of first appearance, and the words in order of number."""
    if len(builder.times):
        builder.pad_times()
    fields, documents = [builder.words.finish(), builder.weights.finish()], builder.documents.finish()
    words = _plain_and_distinct(builder.vocabulary, fields[0])
    times = builder.times.finish()
    if not all(np.isnan(times[part]).all() for part in blocks(len(times))):
        fields.append(times)
    if len(builder.strings["names"]):
        return RawRows(offsets_of(documents), Entries(*fields)), builder.strings["names"].finish(), words
    names = _plain_and_distinct(builder.names, documents)
    raw, numbers = group_by_document(documents, len(names), Entries(*fields), workspace)
    if n_rows is None:
        return raw, to_strings(names.gather(numbers), workspace), words
    raw, numbers = in_matrix_order(raw, names.gather(numbers).cast(pl.Int64).to_numpy(), n_rows, workspace)
    return raw, to_strings(pl.Series(numbers).cast(pl.String), workspace), words


def _unmerged(raw: RawRows, options: BuildOptions, workspace: Workspace) -> RawRows | None:
    """A copy of a log's events, if it has times, or is newer than a model whose purchases it may return."""
    items, weights, times = raw.entries
    if options.kind != "log" or options.values.are_explicit or (times is None and not options.keep_empty):
        return None
    if times is None:
        times = np.broadcast_to(np.nan, len(items))
    return RawRows(raw.indptr, Entries(items, weights, times).apply(workspace.copy))


def _plain_and_distinct(vocabulary: Vocabulary, numbers: Array) -> pl.Series:
    """The strings without control characters. Where two become equal, `numbers` is made to use the first."""
    written = vocabulary.strings()
    strings = without_controls(written)
    if not strings.equals(written):
        frame = strings.to_frame("string").with_row_index()
        first = frame.select(pl.col("index").min().over("string")).to_series().to_numpy()
        for part in blocks(len(numbers)):
            numbers[part] = first[numbers[part]]
    return strings


def _word_order(
    words: pl.Series, topical: Array | None, raw: RawRows, totals: WordCounts, options: BuildOptions
) -> tuple[Array, int]:
    """The words' numbers in their final order, and how many of them, from the first, the topics use.

    Frequent words come first, which keeps their rows of p(w|z) together in the cache.
    """
    frame = pl.DataFrame({"word": words, "frequency": totals.frequencies}).with_row_index()
    order = frame.filter(totals.present).sort(-pl.col("frequency"), "word")["index"].to_numpy()
    frequencies = totals.frequencies[order]
    if options.keep_empty:
        return order, int(np.count_nonzero(frequencies))
    n_documents = int(np.count_nonzero(np.diff(raw.indptr)))
    kept = options.kept_words(frequencies, n_documents, None if topical is None else topical[order])
    if options.distrusts_outsized:
        kept &= frequencies > _outsized_frequencies(raw, len(words))[order]
    return np.concatenate([order[kept], order[~kept]]), int(kept.sum())


def _outsized_frequencies(raw: RawRows, n_words: int) -> Array:
    """Document frequencies among those that are far longer than usual, and a good part of the corpus."""
    lengths, found = np.diff(raw.indptr), np.zeros(n_words, np.int32)
    limit = (
        max(_OUTSIZED_TIMES * np.median(lengths[lengths > 0]), _OUTSIZED_SHARE * lengths.sum())
        if lengths.any()
        else 0
    )
    for d in np.flatnonzero(lengths > limit):
        found[raw.entries.words[raw.indptr[d] : raw.indptr[d + 1]]] += 1
    return found


def _modelled_documents(raw: RawRows, is_modelled: Array, totals: WordCounts, options: BuildOptions) -> Array:
    """A mask of the documents that give weight to a word that the topics use."""
    if options.keep_empty:
        return np.ones(len(raw.indptr) - 1, bool)
    found = np.diff(raw.indptr) > 0
    if totals.n_weightless or not is_modelled[totals.present].all():
        for rows, part in raw.as_csr(len(is_modelled)).parts():
            observed = is_modelled[part.indices[:]] & options.values.is_observed(part.data[:])
            found[rows] = np.diff(offsets_of(observed)[part.indptr[:]]) > 0
    return found


def _labels(builder: CorpusBuilder, word_order: Array, workspace: Workspace) -> Strings | None:
    if not builder.labels:
        return None
    words = pl.DataFrame({"word": word_order.astype(np.int32)})
    labelled = words.join(pl.concat(builder.labels), on="word", how="left", maintain_order="left")
    return to_strings(without_controls(labelled["label"]), workspace)


def _repeated(hashes: Array) -> Array:
    """The first document of each name that several have."""
    ordered = np.sort(hashes)
    if not (ordered[1:] == ordered[:-1]).any():
        return np.zeros(0, np.int64)
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    return np.sort(firsts[counts > 1])
