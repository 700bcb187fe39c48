"""From a path to a corpus: the one way in for every command."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from plsa_cli.corpus.batch import Job
from plsa_cli.corpus.build import Omissions, build
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.faults import Faults
from plsa_cli.corpus.intake import Rules
from plsa_cli.corpus.numbering import Vocabulary
from plsa_cli.corpus.packing import as_plain
from plsa_cli.corpus.pruning import Pruning
from plsa_cli.errors import PlsaError, UsageError
from plsa_cli.readers import documents, labels, log, summary
from plsa_cli.readers.columns import Columns
from plsa_cli.readers.detect import Input, opened
from plsa_cli.readers.events import Events
from plsa_cli.readers.lexicon import Lexicon
from plsa_cli.readers.options import CUTTING, ReadOptions
from plsa_cli.readers.request import Cells, Prose, Request
from plsa_cli.readers.settings import reading_of
from plsa_cli.readers.sheet import Sheet
from plsa_cli.workspace import Workspace


def load_corpus(
    path: str,
    options: ReadOptions,
    workspace: Workspace,
    *,
    ratings: bool = False,
    events: Events | None = None,
) -> Corpus:
    """Read a corpus to train on, and say how it was read. `events` is given the rows of a log."""
    request = Request(path, options, Faults(bool(options.skip_invalid)), ratings)
    catalogue = None if options.item_labels is None else labels.read_labels(options.item_labels, request)
    corpus, omissions, how = _read(request, workspace, keep_empty=False, events=events)
    if not corpus.n_documents:
        raise summary.nothing_to_train_on(request, how, corpus.kind, omissions)
    summary.describe(request, how, corpus, omissions)
    summary.describe_documents(corpus, omissions)
    summary.warn_of_idle_options(options, how, corpus.kind)
    if catalogue is None:
        return corpus
    return labels.labelled(corpus, catalogue, str(options.item_labels), workspace)


def load_like(
    path: str, options: ReadOptions, trained: Corpus, workspace: Workspace, *, ratings: bool = False
) -> Corpus:
    """Read new documents as `trained` was cut and weighted. None is dropped and no word is pruned."""
    options = replace(options, **{name: trained.reading.get(name) for name in (*CUTTING, "weights")})
    if trained.kind != "text":
        # Its words are as someone else wrote them, so a stem would match few.
        options = replace(options, stemmer="none")
    request = Request(
        path, options, Faults(bool(options.skip_invalid)), ratings, trained.kind, trained.reading
    )
    corpus, omissions, how = _read(request, workspace, keep_empty=True)
    summary.describe(request, how, corpus, omissions)
    return corpus


def read_pairs(
    path: str, options: ReadOptions, reading: dict | None = None
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """The users and items of a log, some rows at a time, in the file's order and with its repeats."""
    request = Request(path, options, Faults(bool(options.skip_invalid)), kind="log", earlier=reading or {})
    with opened(request) as found:
        if not isinstance(found, Sheet):
            if found.jobs == []:
                return
            raise PlsaError(
                f"{path}: read {found.how}, it has no user-item rows; check it, or pass --format log"
            )
        for job in found.frames(Columns(found, request).for_log(pairs_only=True)):
            frame = job()
            yield as_plain(frame["user"]), as_plain(frame["item"])


def _read(
    request: Request, workspace: Workspace, *, keep_empty: bool, events: Events | None = None
) -> tuple[Corpus, Omissions, str]:
    options = request.options
    if request.ratings and options.weights not in (None, "raw"):
        raise UsageError("--weights changes counts, and ratings are used as they are; leave it out")
    with opened(request, workspace.scratch) as found:
        content = _content(found, request)
        reading = reading_of(options, content.kind) | (content.found if isinstance(content, Cells) else {})
        vocabulary, jobs = _cells(content, reading, request)
        if events is not None and content.kind == "log":
            jobs = events.recording(jobs)
        pruning = Pruning(options.min_df, options.max_df, options.max_words)
        rules = Rules(content.kind, request.ratings, options.weights or "raw", keep_empty, pruning)
        corpus, omissions = build(jobs, rules, workspace, request.faults, vocabulary)
    return replace(corpus, reading=reading), omissions, content.how


def _content(found: Input, request: Request) -> Cells | Prose:
    if not isinstance(found, Sheet):
        return found
    columns = Columns(found, request)
    return (log.read if columns.kind() == "log" else documents.read_sheet)(found, columns, request)


def _cells(
    content: Cells | Prose, reading: dict[str, Any], request: Request
) -> tuple[Vocabulary, Iterable[Job]]:
    if isinstance(content, Cells):
        return content.vocabulary, content.jobs
    if request.ratings:
        raise UsageError(
            f"{request.path}: read {content.how}, it has no ratings; drop --ratings or pass --format log"
        )
    lexicon = Lexicon(reading, request.faults)
    return lexicon, (partial(lexicon.batch, job) for job in content.jobs)
