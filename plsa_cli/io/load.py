"""From any input to a corpus, with a message on how it was read and what was left out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from plsa_cli.corpus.batch import BuildOptions, ErrorPolicy, Job
from plsa_cli.corpus.builder import BuildReport, build
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.lexicon import pinning_of
from plsa_cli.corpus.redating import Redate, redate_log
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.corpus.vocabulary import Vocabulary, as_series, to_strings, without_controls
from plsa_cli.errors import PlsaError, UsageError, counted, listed, logger
from plsa_cli.io.columns import ColumnChooser
from plsa_cli.io.from_lists import events_like, numbered_pairs_in, texts_like
from plsa_cli.io.inputs import PartReader, open_parts
from plsa_cli.io.kept_columns import KeptColumns
from plsa_cli.io.lists import read_catalogue
from plsa_cli.io.logs import RecordedRows
from plsa_cli.io.metadata import metadata_of
from plsa_cli.io.misdated import OutermostRows
from plsa_cli.io.records import are_events, are_few_texts, as_list
from plsa_cli.io.remembered_columns import with_column_names
from plsa_cli.io.source import CountInput, Places, ReadContext, name_of, paths_of
from plsa_cli.io.table import Table
from plsa_cli.io.texts import TextCorpus
from plsa_cli.options import LOG_OPTIONS, TEXT_COLUMNS, TOKENIZING, ReadOptions, subset, warn_unused
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace

_TEXT_ONLY = (
    *TEXT_COLUMNS,
    "title",
    "title_weight",
    "tokenized",
    "stemmer",
    "stopwords",
    "user_dict",
    "phrases",
)
_ONLY_FOR = {"log": LOG_OPTIONS, "counts": ("vocab", "index_base")}
_ONLY_FOR["text"] = *_TEXT_ONLY, "no_builtin_stopwords", "no_excerpts", "language", "tokenizer", "passages"
# Under `auto`, documents of this many tokens, at the median, are fitted as passages of this many.
_LONG_DOCUMENT, _PASSAGE_WORDS = 3000, 150


def load_corpus(
    data: Any,
    options: ReadOptions,
    workspace: Workspace,
    values: Weights = WEIGHTS,
    events: RecordedRows | None = None,
    auto: bool = False,
) -> Corpus:
    """Read a corpus to train on. If it is a log, its rows are also recorded in `events`."""
    context = _context(data, options, values)
    catalogue = None if options.item_labels is None else read_catalogue(options.item_labels, options)
    kept = KeptColumns(workspace, options.metadata) if options.metadata else None
    redate = None if options.trust_dates else redate_log
    corpus, report, how = _read(data, context, workspace, None, events, auto, kept, redate=redate)
    if not corpus.n_documents:
        raise _nothing_to_train_on(context, how, corpus.kind, report)
    _describe(context, how, corpus, report)
    _describe_documents(corpus, report)
    if kept is not None:
        metadata = metadata_of(kept, corpus, report.places, context.path)
        corpus = corpus._replace(metadata=metadata, reading=corpus.reading._replace(metadata=kept.wanted))
    return corpus if catalogue is None else _labelled(corpus, catalogue, str(options.item_labels), workspace)


def load_like(
    data: Any,
    options: ReadOptions,
    trained: Corpus,
    workspace: Workspace,
    kept: KeptColumns | None = None,
    redate: Redate | None = None,
) -> Corpus:
    """Read new documents as `trained` was tokenized and weighted. None is dropped, and no word is pruned."""
    context = context_like(data, options, trained)._replace(keeps_blank_lines=kept is not None)
    data = as_list(data)
    if are_events(data, trained):
        return events_like(data, context, redate, workspace)[0]
    if kept is None and are_few_texts(data):
        return texts_like(data, context, trained, workspace)
    corpus, report, how = _read(data, context, workspace, trained, kept=kept, redate=redate)
    _describe(context, how, corpus, report)
    return corpus


def context_like(data: Any, options: ReadOptions, trained: Corpus) -> ReadContext:
    """For reading `data`, which is laid out as `options` say, by the rules of the `trained` corpus."""
    options = options._replace(**{name: getattr(trained.reading, name) for name in (*TOKENIZING, "weights")})
    if trained.kind != "text":
        # Its words are as someone else wrote them, so a stem would match few.
        options = options._replace(stemmer="none")
    return _context(data, options, trained.values)._replace(kind=trained.kind, defaults=trained.reading)


def texts_as_corpus(texts: list[str], workspace: Workspace) -> Corpus:
    """A document for each of `texts`, in order, with no word pruned and nothing said of it."""
    context = _context(texts, ReadOptions(no_excerpts=True))
    return _read(texts, context, workspace, None, keeps_all=True)[0]


def numbered_pairs(data: Any, options: ReadOptions, defaults: ReadOptions) -> list[tuple[Strings, Array]]:
    """For the users of a log and for its items: the distinct names, and each row's place among them."""
    if isinstance(data, list | tuple) and not paths_of(data):
        return numbered_pairs_in(data, _context(data, options)._replace(kind="log", defaults=defaults))
    vocabularies, numbers = (Vocabulary(), Vocabulary()), ([np.zeros(0, np.int32)], [np.zeros(0, np.int32)])
    for columns in _pair_columns(data, options, defaults):
        for vocabulary, own, column in zip(vocabularies, numbers, columns, strict=True):
            own.append(vocabulary.number(column.fill_null("")))
    return [
        (Strings.of(v.strings()), np.concatenate(own)) for v, own in zip(vocabularies, numbers, strict=True)
    ]


def read_pairs(data: Any, options: ReadOptions, defaults: ReadOptions) -> Iterator[tuple[list[str], ...]]:
    """The users and items of a log, some rows at a time, in the input's order and with its repeats."""
    return ((users.to_list(), items.to_list()) for users, items in _pair_columns(data, options, defaults))


def _pair_columns(
    data: Any, options: ReadOptions, defaults: ReadOptions
) -> Iterator[tuple[pl.Series, pl.Series]]:
    context = _context(data, options)._replace(kind="log", defaults=defaults)
    with open_parts(data, context) as parts:
        for own, part in parts:
            if not isinstance(part, Table):
                raise PlsaError(
                    f"{own.path}: read {part.how}, it has no user-item rows; check it, or pass --format log"
                )
            for job in ColumnChooser(part, own).pairs().frames():
                frame = job()
                yield without_controls(frame["user"]), without_controls(frame["item"])


def _context(data: Any, options: ReadOptions, values: Weights = WEIGHTS) -> ReadContext:
    return ReadContext(
        name := name_of(data), Places(name), options, ErrorPolicy(bool(options.skip_invalid)), values
    )


def _read(
    data: Any,
    context: ReadContext,
    workspace: Workspace,
    trained: Corpus | None,
    events: RecordedRows | None = None,
    auto: bool = False,
    kept: KeptColumns | None = None,
    keeps_all: bool = False,
    redate: Redate | None = None,
) -> tuple[Corpus, BuildReport, str]:
    """Read a corpus to train on or, with a `trained` one, new documents for that."""
    reading, values = context.options, context.values
    if values.are_explicit and reading.weights not in (None, "raw"):
        raise UsageError("--weights changes counts, and ratings are used as they are; leave it out")
    if values.are_explicit and reading.any_of(("event_weights", "event_column")):
        raise UsageError(
            "events are weighed as counts, and ratings are used as they are; leave out one or the other"
        )
    with open_parts(data, context._replace(n_threads=workspace.threads.count), workspace.scratch) as parts:
        reader = PartReader(kept)
        found = reader.as_one(parts, context)
        jobs: Iterable[Job]
        if isinstance(found, CountInput):
            reading = reading._replace(**dict.fromkeys(TOKENIZING), **found.found.given())
            vocabulary = Vocabulary() if found.vocabulary is None else found.vocabulary
            jobs = events.recording(found.jobs) if events and found.kind == "log" else found.jobs
        elif values.are_explicit:
            remedy = "drop --ratings or pass --format log"
            raise UsageError(f"{context.path}: read {found.how}, it has no ratings; {remedy}")
        else:
            pinning = trained and pinning_of(trained)
            vocabulary = TextCorpus(found.jobs, reading, workspace, pinning, is_training=trained is None)
            jobs, reading = vocabulary.jobs(), vocabulary.reading
        pruning = reading.min_df, reading.max_df, reading.max_words
        options = BuildOptions(
            found.kind, values, reading.weights or "raw", keeps_all or trained is not None, *pruning
        )
        options = options._replace(n_rows=getattr(found, "n_rows", None), distrusts_outsized=auto)
        outermost = OutermostRows()
        if redate and found.kind == "log":
            jobs = outermost.watching(jobs)
            options = options._replace(redate=redate)
        corpus, report = build(jobs, options, workspace, context.errors, vocabulary)
    outermost.announce(report.misdating)
    if isinstance(found, CountInput):
        found.finish()
    elif isinstance(vocabulary, TextCorpus) and trained is None:
        if auto and reading.passages is None and vocabulary.usual_length() >= _LONG_DOCUMENT:
            reading = reading._replace(passages=_PASSAGE_WORDS)
        corpus = vocabulary.completed(corpus, reading.passages or 0)
    _warn_of_idle_options(context, corpus, reading, found.how)
    vocab = reading.vocab if isinstance(reading.vocab, str) else None
    phrases = "auto" if reading.phrases == "auto" else None
    reading = reading._replace(stopwords=None, user_dict=None, vocab=vocab, phrases=phrases)
    if reader.first_layout:
        reading = with_column_names(reading, reader.first_layout)
    return corpus._replace(reading=reading), report, found.how


def _warn_of_idle_options(context: ReadContext, corpus: Corpus, reading: ReadOptions, how: str) -> None:
    idle = [name for kind, names in _ONLY_FOR.items() if kind != corpus.kind for name in names]
    idle += ["vocab"] * (reading.found_vocab is None) + ["index_base"] * (reading.found_index_base is None)
    idle += ["trust_dates"] if corpus.times is None else []
    idle += ["date_order"] * (corpus.times is None and not reading.metadata) + [
        "stemmer",
        "user_dict",
    ] * bool(reading.tokenized)
    idle += ["sheet"] * ("workbook" not in how) + ["encoding"] * (
        " in Parquet" in how and not reading.item_labels
    )
    # Tidy counts are read as a log is.
    idle = [name for name in idle if name not in LOG_OPTIONS or not how.startswith("as counts in")]
    # Those that new documents take from their model were not given.
    inherited = TOKENIZING if context.kind else ()
    given = subset(context.options.given(), (name for name in idle if name not in inherited))
    given = {name: value for name, value in given.items() if value is not False}
    warn_unused(given, f"on a corpus read {how}")


def _labelled(corpus: Corpus, catalogue: pl.DataFrame, path: str, workspace: Workspace) -> Corpus:
    """Give the items their titles from the catalogue, which win over any in the log itself."""
    items = as_series(corpus.words).to_frame("item")
    labels = items.join(catalogue, on="item", how="left", maintain_order="left")["label"]
    if labels.has_nulls():
        missing = counted(labels.null_count(), corpus.word_noun)
        logger.warning(f"{path} has no title for {missing} of {len(labels):,}")
    own = "" if corpus.labels is None else as_series(corpus.labels)
    return corpus._replace(labels=to_strings(labels.fill_null(own), workspace))


def _describe(context: ReadContext, how: str, corpus: Corpus, report: BuildReport) -> None:
    counts = context.errors.counts
    sizes = counted(corpus.n_documents, corpus.document_noun), counted(corpus.n_words, corpus.word_noun)
    asides = [
        (report.n_pruned, corpus.word_noun, "left out of the topics and kept for search"),
        (counts["user"], "row", f"with no {corpus.document_noun} left out"),
        (counts["item"], "row", f"with no {corpus.word_noun} left out"),
        (report.n_weightless, "pair", "of net weight zero or less kept only as seen"),
    ]
    told = [f"{counted(count, noun)} {fate}" for count, noun, fate in asides if count]
    if corpus.passages:
        passages = counted(len(corpus.passages.rows), "passage")
        told.append(f"fitted as {passages} of about {corpus.reading.passages} words")
    if (languages := corpus.reading.languages) and context.kind is None:
        told.insert(0, f"in {' and '.join(map(str.title, languages))}")
    logger.info("; ".join([f"read {context.path} {how}: {', '.join(sizes)}", *told]))
    plurals = {"line": "invalid lines", "entry": "invalid entries"}
    if invalid := [counted(counts[k], f"invalid {k}", plural) for k, plural in plurals.items() if counts[k]]:
        logger.warning(f"left out {' and '.join(invalid)}")
    if scans := context.errors.scans:
        logger.warning(
            f"{counted(len(scans), 'PDF')} with no text, perhaps scans that need OCR: {listed(scans)}"
        )
    if counts["time"]:
        logger.warning(f"the time of {counted(counts['time'], 'row')} could not be read, and is not used")


def _describe_documents(corpus: Corpus, report: BuildReport) -> None:
    if report.n_skipped:
        skipped = counted(report.n_skipped, corpus.document_noun)
        where = " in the topics" if corpus.n_documents < len(corpus.documents) else ""
        names = listed(report.skipped, report.n_skipped)
        logger.warning(f"skipped {skipped} with no {corpus.word_noun}s{where}: {names}")
    if report.n_repeated:
        names = listed(report.repeated, report.n_repeated)
        logger.warning(f"a repeated name stands for separate documents, and --to means the first: {names}")


def _nothing_to_train_on(context: ReadContext, how: str, kind: str, report: BuildReport) -> PlsaError:
    if report.n_pruned and context.options.any_of(("min_df", "max_df")):
        cause = "pruning leaves no word; lower --min-df or raise --max-df"
    elif scans := context.errors.scans:
        cause = f"{counted(len(scans), 'PDF')} with no text: {listed(scans)}; run OCR on scans first"
    elif kind == "text" and report.n_skipped:
        remedy = "pass --tokenized to keep them, or check --format and --encoding"
        cause = f"read {how}, it has only stop words, numbers and single letters; {remedy}"
    else:
        cause = "the corpus is empty, or no word in it has a weight; check the file"
    return PlsaError(f"{context.path}: {cause}")
