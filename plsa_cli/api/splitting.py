"""`split`: writing a corpus's training part and its held-out part, a log as a log and others as counts.

A log is a table of users' events, and is split by time or by pairs of a user and an item. Any other corpus is
split by token, and written in the Java format: a line of word counts for each document. The two parts are
called halves, whatever their sizes.
"""

from pathlib import Path
from typing import IO

from plsa_cli.corpus.corpus import Corpus, Log
from plsa_cli.corpus.derived import modelled
from plsa_cli.errors import UsageError
from plsa_cli.evaluate.log_splits import halves_by_pairs, halves_in_time, held_pair_keys, moment_of_date
from plsa_cli.evaluate.splits import split_tokens
from plsa_cli.io.formats.java import write_java
from plsa_cli.io.load import load_corpus
from plsa_cli.io.logs import RecordedRows
from plsa_cli.io.source import name_of, suffix_of
from plsa_cli.io.table_writer import Frames, write_table
from plsa_cli.options.declaration import warn_unused
from plsa_cli.options.reading import ReadOptions
from plsa_cli.options.training import SplitOptions
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.runtime.writing import open_output

# The shares that are held out by default: of a document's tokens, and of a user's items.
_TOKEN_FRACTION = 0.1
_PAIR_FRACTION = 0.2
# These change the counts, which a split log does not hold.
_FOR_COUNTS = "weights", "min_df", "max_df", "max_words", "item_labels"
# A log is written as CSV, unless its path has one of these suffixes.
_OTHER_TABLES = ".tsv", ".parquet", ".xlsx", ".jsonl"


def split_corpus(options: SplitOptions, train_path: Path, test_path: Path, workspace: Workspace) -> None:
    moment = None if options.at is None else moment_of_date(options.at, options.date_order)
    with open_output(train_path, compress=True) as train, open_output(test_path, compress=True) as test:
        # If the corpus is a log, reading it also records its rows here, as they were written.
        rows = RecordedRows(workspace)
        corpus = load_corpus(options.data, options.restricted_to(ReadOptions), workspace, events=rows)
        if corpus.times is None and options.any_of(["by_time", "at"]):
            remedy = (
                f"name their column with --time-column, or leave out {'--at' if options.at else '--by-time'}"
            )
            raise UsageError(f"{name_of(options.data)} has no times; {remedy}")
        if isinstance(corpus, Log):
            train_rows, test_rows = _halves_of_log(corpus, rows, moment, options, workspace)
            _write_log(train, train_path, train_rows)
            _write_log(test, test_path, test_rows)
        else:
            _write_halves_of_counts(corpus, train, test, options, workspace)
        # Each file is put in place as its block ends, `test` first. So a failure to write `train` must show
        # now, before either has been replaced.
        train.flush()


def _halves_of_log(
    log: Log, rows: RecordedRows, moment: float | None, options: SplitOptions, workspace: Workspace
) -> list[Frames]:
    """The rows to train on and those to hold out: from `moment` on, or else some of each user's items."""
    warn_unused(
        [name for name in _FOR_COUNTS if name in options.given()],
        "on a log, whose rows are written as they are",
    )
    if moment is not None:
        return list(map(Frames, halves_in_time(rows, moment, name_of(options.data))))
    held_keys = held_pair_keys(
        log, options.fraction or _PAIR_FRACTION, options.seed, options.by_time, workspace
    )
    return list(map(Frames, halves_by_pairs(log, rows, held_keys)))


def _write_log(file: IO[bytes], path: Path, rows: Frames) -> None:
    suffix = suffix_of(str(path))
    write_table(file, rows, path, suffix if suffix in _OTHER_TABLES else ".csv")


def _write_halves_of_counts(
    corpus: Corpus, train: IO[bytes], test: IO[bytes], options: SplitOptions, workspace: Workspace
) -> None:
    if options.passages:
        warn_unused(["passages"], "on `split`, which writes whole documents")
    # Without the pruned words, as `train` would fit them.
    counts = modelled(corpus, workspace).rows
    halves = split_tokens(counts, options.fraction or _TOKEN_FRACTION, options.seed, workspace)
    words = corpus.words.part(0, corpus.n_words)
    write_java(train, corpus.documents, words, halves.train)
    write_java(test, corpus.documents, words, halves.held_out)
