"""From any input to a corpus, with a message on how it was read and what was left out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plsa_cli.corpus.batch import BuildOptions, Job
from plsa_cli.corpus.builder import BuildReport, build
from plsa_cli.corpus.corpus import Corpus, Log, Texts, passages_of
from plsa_cli.corpus.invalid import ErrorPolicy
from plsa_cli.corpus.lexicon import pinning_of
from plsa_cli.corpus.reading import PLAIN_READING, FoundLayout, Reading
from plsa_cli.corpus.redating import Redate, redate_log
from plsa_cli.corpus.series import as_series, to_strings, without_controls
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import WEIGHTS, Weights
from plsa_cli.corpus.vocabulary import Vocabulary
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
from plsa_cli.io.text_options import rules_for
from plsa_cli.io.texts import TextCorpus
from plsa_cli.options.declaration import Trait
from plsa_cli.options.reading import FileOptions, ReadOptions, TextOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.text.rules import TextRules

# Under `auto`, documents of this many tokens, at the median, are fitted as passages of this many.
_LONG_DOCUMENT, _PASSAGE_WORDS = 3000, 150


def load_corpus(
    data: Any,
    options: ReadOptions,
    workspace: Workspace,
    values: Weights = WEIGHTS,
    events: RecordedRows | None = None,
    auto: bool = False,
    inherited: Reading = PLAIN_READING,
) -> Corpus:
    """Read a corpus to train on. If it is a log, its rows are also recorded in `events`.

    A warm start has `inherited` the header that its columns were named in, and its word lists.
    """
    context = _context(data, options, values)._replace(inherited_header=inherited.layout.header)
    catalogue = None if options.item_labels is None else read_catalogue(options.item_labels, options)
    kept = KeptColumns(workspace, options.metadata) if options.metadata else None
    redate = None if options.trust_dates else redate_log
    corpus, report, how = _read(
        data, context, workspace, None, events, auto, kept, redate=redate, word_lists=inherited.text_rules
    )
    if not corpus.n_documents:
        raise _nothing_to_train_on(context, how, corpus, report)
    _describe(context, how, corpus, report)
    _describe_documents(corpus, report)
    if kept is not None:
        metadata = metadata_of(kept, corpus, report.places, context.path)
        reading = corpus.reading._replace(options=corpus.reading.options.replace(metadata=kept.wanted))
        corpus = replace(corpus, metadata=metadata, reading=reading)
    return corpus if catalogue is None else _labelled(corpus, catalogue, str(options.item_labels), workspace)


def load_like(
    data: Any,
    options: FileOptions,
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


def context_like(data: Any, layout: FileOptions, trained: Corpus) -> ReadContext:
    """For reading `data`, which has this `layout`, by the rules of the `trained` corpus."""
    options = ReadOptions.unchecked(
        **layout.restricted_to(FileOptions).given(),
        weights=trained.reading.options.weights,
        tokenized=trained.reading.options.tokenized,
        no_excerpts=True,
        # The words of a corpus that was not text are as someone else wrote them, so a stem would match few.
        stemmer=None if trained.reading.text_rules else "none",
    )
    kind = "log" if isinstance(trained, Log) else trained.type_name
    return _context(data, options, trained.values)._replace(kind=kind, trained=trained.reading)


def texts_as_corpus(texts: list[str], workspace: Workspace) -> Corpus:
    """A document for each of `texts`, in order, with no word pruned and nothing said of it."""
    context = _context(texts, ReadOptions(no_excerpts=True))
    return _read(texts, context, workspace, None, keeps_all=True)[0]


def numbered_pairs(data: Any, options: ReadOptions, trained: Reading) -> list[tuple[Strings, Array]]:
    """For the users of a log and for its items: the distinct names, and each row's place among them."""
    if isinstance(data, list | tuple) and not paths_of(data):
        return numbered_pairs_in(data, _context(data, options)._replace(kind="log", trained=trained))
    vocabularies, numbers = (Vocabulary(), Vocabulary()), ([np.zeros(0, np.int32)], [np.zeros(0, np.int32)])
    for columns in _pair_columns(data, options, trained):
        for vocabulary, own, column in zip(vocabularies, numbers, columns, strict=True):
            own.append(vocabulary.number(column.fill_null("")))
    return [
        (Strings.of(v.strings()), np.concatenate(own)) for v, own in zip(vocabularies, numbers, strict=True)
    ]


def read_pairs(data: Any, options: ReadOptions, trained: Reading) -> Iterator[tuple[list[str], ...]]:
    """The users and items of a log, some rows at a time, in the input's order and with its repeats."""
    return ((users.to_list(), items.to_list()) for users, items in _pair_columns(data, options, trained))


def _pair_columns(data: Any, options: ReadOptions, trained: Reading) -> Iterator[tuple[pl.Series, pl.Series]]:
    context = _context(data, options)._replace(kind="log", trained=trained)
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
    word_lists: TextRules | None = None,
) -> tuple[Corpus, BuildReport, str]:
    """Read a corpus to train on or, with a `trained` one, new documents for that."""
    asked, values = context.options, context.values
    if values.are_explicit and asked.weights not in (None, "raw"):
        raise UsageError("--weights changes counts, and ratings are used as they are; leave it out")
    if values.are_explicit and asked.any_of(("event_weights", "event_column")):
        raise UsageError(
            "events are weighed as counts, and ratings are used as they are; leave out one or the other"
        )
    with open_parts(data, context._replace(n_threads=workspace.threads.count), workspace.scratch) as parts:
        reader = PartReader(kept)
        found = reader.as_one(parts, context)
        jobs: Iterable[Job]
        layout = FoundLayout()
        rules = None
        if isinstance(found, CountInput):
            layout = found.layout
            vocabulary = Vocabulary() if found.vocabulary is None else found.vocabulary
            jobs = events.recording(found.jobs) if events and found.kind == "log" else found.jobs
        elif values.are_explicit:
            remedy = "drop --ratings or pass --format log"
            raise UsageError(f"{context.path}: read {found.how}, it has no ratings; {remedy}")
        else:
            pinning = pinning_of(trained) if trained else None
            rules = context.trained.text_rules or rules_for(asked, word_lists)
            vocabulary = TextCorpus(found.jobs, asked, rules, workspace, pinning, is_training=trained is None)
            jobs = vocabulary.jobs()
            rules = vocabulary.rules
        options = BuildOptions(
            kind=found.kind,
            values=values,
            weighting=asked.weighting,
            keep_empty=keeps_all or trained is not None,
            min_df=asked.min_df,
            max_df=asked.max_df,
            max_words=asked.max_words,
            n_rows=found.n_rows if isinstance(found, CountInput) else None,
            distrusts_outsized=auto,
        )
        outermost = OutermostRows()
        if redate and found.kind == "log":
            jobs = outermost.watching(jobs)
            options = options._replace(redate=redate)
        corpus, report = build(jobs, options, workspace, context.errors, vocabulary)
    outermost.announce(report.misdating)
    if isinstance(found, CountInput):
        found.finish()
    elif isinstance(vocabulary, TextCorpus) and isinstance(corpus, Texts) and trained is None:
        if auto and asked.passages is None and vocabulary.usual_length() >= _LONG_DOCUMENT:
            asked = asked.replace(passages=_PASSAGE_WORDS)
        corpus = vocabulary.completed(corpus, asked.passages or 0)
    reading = Reading(asked, layout._replace(header=context.inherited_header), rules)
    # New documents have taken their other options from their model.
    given = context.options.restricted_to(FileOptions) if trained else context.options
    given.warn_of_missing_traits(_traits(corpus, reading, found.how), f"on a corpus read {found.how}")
    reading = reading._replace(options=_to_store(reading))
    if reader.first_layout:
        reading = with_column_names(reading, reader.first_layout)
    return replace(corpus, reading=reading), report, found.how


def _traits(corpus: Corpus, reading: Reading, how: str) -> set[Trait]:
    """What the input turned out to be and to have, which decides whether an option had an effect."""
    rules = reading.text_rules
    holds = {
        Trait.TEXT: rules is not None,
        Trait.STEMS: rules is not None and not rules.is_tokenized,
        Trait.ROW_PER_WORD: isinstance(corpus, Log) or how.startswith("as counts in"),
        Trait.TIMES: corpus.times is not None,
        Trait.DATES: corpus.times is not None or bool(reading.options.metadata),
        Trait.VOCABULARY: reading.layout.vocabulary is not None,
        Trait.INDEX_BASE: reading.layout.index_base is not None,
        Trait.SHEETS: "workbook" in how,
        Trait.ENCODING: " in Parquet" not in how or bool(reading.options.item_labels),
    }
    return {trait for trait in Trait if holds[trait]}


def _to_store(reading: Reading) -> ReadOptions:
    """The options without what the text rules have taken in, or what is only in memory."""
    options = reading.options.without(["stemmer", "stopwords", "user_dict"])
    if options.phrases != "auto":
        options = options.without(["phrases"])
    if not isinstance(options.vocab, str):
        options = options.without(["vocab"])
    if reading.text_rules is None:
        options = options.without([*TextOptions.fields, "title_weight", "no_excerpts"])
    return options


def _labelled(corpus: Corpus, catalogue: pl.DataFrame, path: str, workspace: Workspace) -> Corpus:
    """Give the items their titles from the catalogue, which win over any in the log itself."""
    items = as_series(corpus.words).to_frame("item")
    labels = items.join(catalogue, on="item", how="left", maintain_order="left")["label"]
    if labels.has_nulls():
        missing = counted(labels.null_count(), corpus.word_noun)
        logger.warning(f"{path} has no title for {missing} of {len(labels):,}")
    own = "" if corpus.labels is None else as_series(corpus.labels)
    return replace(corpus, labels=to_strings(labels.fill_null(own), workspace))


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
    if passages_of(corpus):
        passages = counted(len(corpus.fitted_rows), "passage")
        told.append(f"fitted as {passages} of about {corpus.reading.options.passages} words")
    rules = corpus.reading.text_rules
    if rules and rules.languages and context.kind is None:
        told.insert(0, f"in {' and '.join(map(str.title, rules.languages))}")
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


def _nothing_to_train_on(context: ReadContext, how: str, corpus: Corpus, report: BuildReport) -> PlsaError:
    if report.n_pruned and context.options.any_of(("min_df", "max_df")):
        cause = "pruning leaves no word; lower --min-df or raise --max-df"
    elif scans := context.errors.scans:
        cause = f"{counted(len(scans), 'PDF')} with no text: {listed(scans)}; run OCR on scans first"
    elif isinstance(corpus, Texts) and report.n_skipped:
        remedy = "pass --tokenized to keep them, or check --format and --encoding"
        cause = f"read {how}, it has only stop words, numbers and single letters; {remedy}"
    else:
        cause = "the corpus is empty, or no word in it has a weight; check the file"
    return PlsaError(f"{context.path}: {cause}")
