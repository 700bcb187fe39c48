"""Collecting a reader's batches: checking them, numbering their strings, and holding them to the end.

An entry is one word of one document, with its weight. A batch has either whole documents, or rows of a log:
single entries in any order, in which a user stands for the document and an item for the word. A matrix file
is read as such a log, with the row's number as the user. A label is an item's title.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import Entries, RawRows, group_by_document, in_matrix_order
from plsa_cli.corpus.batch import Batch, BuildOptions, Job
from plsa_cli.corpus.entry_checks import check_entries, owners_of_entries
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.series import StringsBuilder, to_strings, without_controls
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.vocabulary import Vocabulary
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace


class WholeDocuments(NamedTuple):
    """The documents of a batch that has each in one piece: how many valid entries each has, and its texts."""

    lengths: Array
    names: pl.Series
    titles: pl.Series | None
    excerpts: pl.Series | None


class NumberedBatch(NamedTuple):
    """The valid entries of a batch, with numbers in place of its words."""

    entries: Entries
    # Whole documents or, for the rows of a log, the number of each entry's user.
    documents: WholeDocuments | Array
    # The columns "word" and "label": the first title that the batch gives to each item's number.
    labels: pl.DataFrame | None


class CollectedRows(NamedTuple):
    """All that was read. A row may still have several entries for one word."""

    # A row for each document, in order of first appearance or, for a matrix, of the rows' numbers.
    raw: RawRows
    document_names: Strings
    # The word that each number in `raw` stands for. For text that is its stem.
    words: pl.Series


class BatchCollector:
    """Holds the entries of a corpus in the order read, within the memory budget.

    Call `prepare` for each job, `add` for each of the results, and then `rows`, once.
    """

    def __init__(
        self, options: BuildOptions, vocabulary: Vocabulary, errors: ErrorPolicy, workspace: Workspace
    ) -> None:
        self._options = options
        self._vocabulary = vocabulary
        self._errors = errors
        self._workspace = workspace
        # These have a value for each entry. `_times` lags behind while batches have no times.
        self._words = ArrayBuilder(workspace, np.int32)
        self._weights = ArrayBuilder(workspace, np.float32)
        self._times = ArrayBuilder(workspace, np.float64)
        # Only for the rows of a log: the users' names, and the number of each entry's user.
        self._user_vocabulary = Vocabulary()
        self._users = ArrayBuilder(workspace, np.int32)
        # Only for whole documents: these have a value for each of them.
        self._lengths = ArrayBuilder(workspace, np.int32)
        self._names = StringsBuilder(workspace)
        self._name_hashes = ArrayBuilder(workspace, np.uint64)
        self.titles = StringsBuilder(workspace)
        self.excerpts = StringsBuilder(workspace)
        # The first label of each word that has one, and a mask of those words.
        self._labels: list[pl.DataFrame] = []
        self._has_label = np.zeros(0, bool)

    def prepare(self, job: Job) -> NumberedBatch:
        """Parse, check and number one batch. This may run on any thread, in any order."""
        batch = job()
        # `is_valid` is a mask of the entries, or None if all are valid.
        weights, is_valid = check_entries(batch, self._errors, is_log=self._options.is_log)
        words = self._vocabulary.number(_valid_part(batch.words, is_valid))

        documents: WholeDocuments | Array
        if batch.lengths is None:
            documents = self._user_vocabulary.number(_valid_part(batch.names, is_valid))
        else:
            documents = _whole_documents(batch, batch.lengths, is_valid)

        labels = None
        if batch.labels is not None:
            labels = pl.DataFrame({"word": words, "label": _valid_part(batch.labels, is_valid)})
            labels = labels.filter(pl.col("label") != "").unique("word", keep="first")

        valid_entries = slice(None) if is_valid is None else is_valid
        times = None if batch.times is None else batch.times[valid_entries]
        entries = Entries(words, weights[valid_entries].astype(np.float32), times)
        return NumberedBatch(entries=entries, documents=documents, labels=labels)

    def add(self, batch: NumberedBatch) -> None:
        """Append a prepared batch. Call this from one thread, in the order of the input."""
        if batch.entries.times is not None:
            self._pad_times()
            self._times.append(batch.entries.times)
        self._words.append(batch.entries.words)
        self._weights.append(batch.entries.weights)
        if isinstance(batch.documents, WholeDocuments):
            self._add_documents(batch.documents)
        else:
            self._users.append(batch.documents)
        if batch.labels is not None:
            self._add_labels(batch.labels)

    def rows(self) -> CollectedRows:
        """Hand over the entries, as a row for each document."""
        entries = self._finished_entries()
        words = _cleaned_strings(self._vocabulary, entries.words)
        has_whole_documents = len(self._names) > 0
        if has_whole_documents:
            raw = RawRows(offsets_of(self._lengths.finish()), entries)
            return CollectedRows(raw, self._names.finish(), words)

        users = self._users.finish()
        user_names = _cleaned_strings(self._user_vocabulary, users)
        raw, user_of_row = group_by_document(users, len(user_names), entries, self._workspace)
        names = user_names.gather(user_of_row)
        if self._options.n_rows is not None:
            # A matrix file: sort its rows by number, and add the empty ones that its header declares.
            row_numbers = names.cast(pl.Int64).to_numpy()
            raw, row_numbers = in_matrix_order(raw, row_numbers, self._options.n_rows, self._workspace)
            names = pl.Series(row_numbers).cast(pl.String)
        return CollectedRows(raw, to_strings(names, self._workspace), words)

    def labels_of(self, word_numbers: Array) -> Strings | None:
        """The title of each of these items, empty where it has none. None if the input has no titles."""
        if not self._labels:
            return None
        words = pl.DataFrame({"word": word_numbers.astype(np.int32)})
        labelled = words.join(pl.concat(self._labels), on="word", how="left", maintain_order="left")
        return to_strings(without_controls(labelled["label"]), self._workspace)

    def documents_with_repeated_names(self) -> Array:
        """For each name that several whole documents have, the place of the first of them. Call it once."""
        hashes = self._name_hashes.finish()
        # Usually no name is repeated, which a plain sort shows sooner than `np.unique`.
        in_order = np.sort(hashes)
        if not (in_order[1:] == in_order[:-1]).any():
            return np.zeros(0, np.int64)
        _, first_places, counts = np.unique(hashes, return_index=True, return_counts=True)
        return np.sort(first_places[counts > 1])

    def _add_documents(self, documents: WholeDocuments) -> None:
        """Append them. One that has no name is named by its position in the corpus, from 1."""
        self._lengths.append(documents.lengths)
        if documents.titles is not None:
            self.titles.append(documents.titles)
        if documents.excerpts is not None:
            self.excerpts.append(documents.excerpts)
        names = documents.names
        if names.has_nulls():
            positions = pl.Series(np.arange(len(names)) + len(self._names) + 1)
            names = names.cast(pl.String).fill_null(positions.cast(pl.String))
        names = without_controls(names)
        self._name_hashes.append(names.hash().to_numpy())
        self._names.append(names)

    def _add_labels(self, labels: pl.DataFrame) -> None:
        """Keep the labels of the words that have none yet."""
        n_new_words = len(self._vocabulary) - len(self._has_label)
        self._has_label = np.pad(self._has_label, (0, n_new_words))
        words = labels["word"].to_numpy()
        new_labels = labels.filter(~self._has_label[words])
        # Adding "" copies the labels, which would otherwise keep their whole chunk in memory.
        self._labels.append(new_labels.with_columns(label=pl.col("label") + ""))
        self._has_label[words] = True

    def _pad_times(self) -> None:
        """Give the time NaN to the entries so far that came from a part of the log that has no times."""
        for block in blocks(len(self._words) - len(self._times)):
            self._times.append(np.full(block.stop - block.start, np.nan))

    def _finished_entries(self) -> Entries:
        """All the entries. They have times only if at least one time is known."""
        if len(self._times):
            self._pad_times()
        times = self._times.finish()
        has_times = not all(np.isnan(times[block]).all() for block in blocks(len(times)))
        return Entries(self._words.finish(), self._weights.finish(), times if has_times else None)


def _valid_part(series: pl.Series, is_valid: Array | None) -> pl.Series:
    return series if is_valid is None else series.filter(is_valid)


def _whole_documents(batch: Batch, lengths: Array, is_valid: Array | None) -> WholeDocuments:
    if is_valid is not None:
        lengths = np.bincount(owners_of_entries(batch)[is_valid], minlength=len(batch.names))
    return WholeDocuments(
        lengths=lengths,
        names=batch.names,
        titles=None if batch.titles is None else without_controls(batch.titles),
        excerpts=None if batch.excerpts is None else without_controls(batch.excerpts),
    )


def _cleaned_strings(vocabulary: Vocabulary, numbers: Array) -> pl.Series:
    """The strings of `vocabulary`, with a space for each control character.

    Where that makes two strings equal, `numbers` is changed in place to use the first of them for both.
    """
    as_written = vocabulary.strings()
    cleaned = without_controls(as_written)
    if not cleaned.equals(as_written):
        frame = cleaned.to_frame("string").with_row_index()
        first_equal = frame.select(pl.col("index").min().over("string")).to_series().to_numpy()
        for block in blocks(len(numbers)):
            numbers[block] = first_equal[numbers[block]]
    return cleaned
