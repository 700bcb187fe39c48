"""New documents for a model from a list of texts or of events, without polars.

A web service answers such lists, and often in a forked worker, where polars has lost its threads. The result
is the corpus that a file of the same rows would give, but for the order of its words.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import Entries, RawRows, as_events, group_by_document, merge_repeats, renumbered
from plsa_cli.corpus.batch import MAX_WORD_BYTES, BuildOptions
from plsa_cli.corpus.builder import as_log_if_read_so
from plsa_cli.corpus.corpus import Corpus, Texts
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.lexicon import pinning_of
from plsa_cli.corpus.reading import Reading
from plsa_cli.corpus.redating import Redate
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import LARGEST_WEIGHT
from plsa_cli.errors import UsageError, counted, logger, plain, quoted
from plsa_cli.io.columns import ColumnChooser
from plsa_cli.io.events import EventTypes
from plsa_cli.io.layout import Layout
from plsa_cli.io.misdated import OutermostRows
from plsa_cli.io.records import record_table
from plsa_cli.io.source import MISSING, MISSING_ITEM, ReadContext
from plsa_cli.io.table import Table
from plsa_cli.io.text_options import SAMPLED_CHARACTERS, SAMPLED_TEXTS, rules_for, settled, starting_with
from plsa_cli.io.times import COMPACT_DATE, epoch_seconds
from plsa_cli.options.reading import LOG_COLUMNS, ReadOptions
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.text.languages import count_languages, main_languages
from plsa_cli.text.rules import TextRules
from plsa_cli.text.terms import NEGATED, TermTable
from plsa_cli.text.tokenizer import Tokenizer
from plsa_cli.text.tokens import tokens_of


class _Event(NamedTuple):
    line: int
    user: str
    item: str
    weight: float
    time: float


def texts_like(texts: Sequence[str], context: ReadContext, trained: Corpus, workspace: Workspace) -> Corpus:
    """A document for each of `texts`, named by its position from 1, and cut as `trained` was."""
    rules = trained.reading.text_rules or _rules_for_own_language(texts, context.options)
    tokenizer = Tokenizer(rules, pinning_of(trained))
    has_titles = (context.options.title or context.defaults.title) == "first-line"
    # Text 2i is the title of document i, and 2i + 1 its body.
    parts = [part for text in texts for part in _title_and_body(text, has_titles)]
    distinct, tokens = tokens_of(tokenizer, *parts)
    table = TermTable(
        tokenizer, [token if len(token.encode()) <= MAX_WORD_BYTES else "" for token in distinct]
    )
    table.add_phrases(rules.phrases or {})
    places, terms = table.terms(tokens)
    weights = tokens.term_weights(places, rules.title_weight)
    raw = RawRows(places.searchsorted(tokens.offsets[::2]), Entries(terms.astype(np.int32), weights))

    keys = table.keys
    spelling_of = dict(zip(table.stem_ids.tolist(), table.spellings, strict=True)) | table.phrases
    spellings = [spelling_of[term] for term in range(len(keys))]
    names = [str(number) for number in range(1, len(texts) + 1)]
    words = spellings + [NEGATED + spelling for spelling in spellings]
    corpus = _corpus_of(raw, names, words, "text", context, workspace)
    stems = Strings.of(keys + [NEGATED + key for key in keys])
    corpus = replace(corpus, reading=Reading(context.options, text_rules=rules))
    return Texts(**vars(corpus), stems=stems)


def events_like(
    records: Sequence[Any], context: ReadContext, redate: Redate | None, workspace: Workspace
) -> tuple[Corpus, list[str]]:
    """The log of `records`, which are tuples or dicts, and each record's user as the log names it."""
    table = record_table(records)
    layout = _chooser(table, context).layout()
    if layout.item_separator:
        raise UsageError("an event of the list has several items; give each its own")
    rows = [(line, {role: cells[i] for role, i in layout.roles.items()}) for line, cells in table.rows()]
    events = _events_of(rows, layout, context)
    users, user_numbers = _numbered(event.user for event in events)
    items, item_numbers = _numbered(event.item for event in events)
    weights = np.array([event.weight for event in events], np.float32)
    entries = Entries(item_numbers, weights)
    times = np.array([event.time for event in events], float)
    if np.isfinite(times).any():
        entries = Entries(item_numbers, weights, times)
        if redate:
            outermost = OutermostRows()
            outermost.add(0, times, np.array([event.line for event in events]), context.place)
            outermost.announce(redate(item_numbers, times, len(items)))
    raw, _ = group_by_document(user_numbers, len(users), entries, workspace)
    corpus = _corpus_of(raw, users, items, "log", context, workspace)
    return corpus, [plain(cells["user"]) for _, cells in rows]


def numbered_pairs_in(records: Sequence[Any], context: ReadContext) -> list[tuple[Strings, Array]]:
    """For the users of `records` and for their items: the distinct names, and each record's number."""
    columns: list[list[str]] = [[], []]
    if records:
        table = record_table(records)
        roles = _chooser(table, context).pairs().roles
        rows = [cells for _, cells in table.rows()]
        columns = [[plain(cells[roles[role]]) for cells in rows] for role in ("user", "item")]
    return [(Strings.of(names), numbers) for names, numbers in map(_numbered, columns)]


def _chooser(table: Table, context: ReadContext) -> ColumnChooser:
    """A plain tuple is (user, item, weight, time), wherever the model's corpus had those columns."""
    if table.header is None:
        defaults = context.defaults.without(LOG_COLUMNS)
        context = context._replace(trained=context.trained._replace(options=defaults))
    return ColumnChooser(table, context._replace(kind="log"))


def _rules_for_own_language(texts: Sequence[str], options: ReadOptions) -> TextRules:
    """The rules of the language that `texts` are in, for a model that has none of its own."""
    sample = texts[:: 1 + len(texts) // SAMPLED_TEXTS]
    starts = [plain(text[:SAMPLED_CHARACTERS].encode(errors="replace").decode()) for text in sample if text]
    languages = main_languages(count_languages(starts))
    return settled(starting_with(rules_for(options), languages), languages)


def _title_and_body(text: str, has_title: bool) -> tuple[str, str]:
    if not has_title:
        return "", text
    title, _, body = text.lstrip().partition("\n")
    return title, body


def _events_of(rows: list[tuple[int, dict[str, str]]], layout: Layout, context: ReadContext) -> list[_Event]:
    """The events of numbered `rows`, each of which has its cells by their roles."""
    types = EventTypes(layout, context) if "event" in layout.roles else None
    events = []
    n_incomplete = 0
    for line, cells in rows:
        if cells["user"] in MISSING or cells["item"] in MISSING_ITEM:
            n_incomplete += 1
            continue
        written = cells.get("weight", "")
        counts_once = written in MISSING and not context.values.are_explicit
        quantity = 1.0 if counts_once else _number(written)
        if not abs(quantity) <= LARGEST_WEIGHT:
            cause = f"the weight of {quoted(cells['item'])} is {quoted(written)}, expected a finite number"
            context.reject(line, cause, kind="entry")
            continue
        weight = types.weight_of(cells["event"], quantity) if types else quantity
        if weight is not None:
            time = _seconds(cells.get("time", ""), line, context)
            events.append(_Event(line, plain(cells["user"]), plain(cells["item"]), weight, time))
    if n_incomplete:
        logger.info(f"left out {counted(n_incomplete, 'event')} with no user or no item")
    if types:
        types.finish()
    return events


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def _seconds(cell: str, line: int, context: ReadContext) -> float:
    """A time in ISO 8601, which is UTC unless it has a zone, or a number since 1970. An empty one is NaN."""
    if cell in MISSING:
        return np.nan
    number = _number(cell)
    if compact := re.match(COMPACT_DATE, cell.removesuffix(".0")):
        year, month, day, *clock = compact.groups("00")
        cell = f"{year}-{month}-{day}T{':'.join(clock)}"
    elif np.isfinite(number):
        return float(epoch_seconds(np.array([number]))[0])
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        context.reject(line, f"the time is {quoted(cell)}, expected a datetime, ISO 8601 or a number")
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _numbered(names: Iterable[str]) -> tuple[list[str], Array]:
    """The distinct `names` in order of first appearance, and the place of each among them."""
    places: dict[str, int] = {}
    numbers = [places.setdefault(name, len(places)) for name in names]
    return list(places), np.array(numbers, np.int32)


def _corpus_of(
    raw: RawRows, names: list[str], words: list[str], kind: str, context: ReadContext, workspace: Workspace
) -> Corpus:
    """Add up the repeats of `raw`, which has a row for each of `names`, and sort each row."""
    documents = np.arange(len(names))
    word_ids = np.arange(len(words), dtype=np.int32)
    options = BuildOptions(kind, context.values, context.options.weighting, keep_empty=True)
    events = None
    if options.has_events:
        items, weights, times = raw.entries
        times = np.full(len(items), np.nan) if times is None else times
        unmerged = RawRows(raw.indptr, Entries(items, weights, times))
        events = as_events(renumbered(unmerged, documents, word_ids, workspace), len(words), workspace)
    totals = merge_repeats(raw, len(words), options, workspace)
    raw = renumbered(raw, documents, word_ids, workspace)
    rows = raw.as_csr(len(words))
    corpus = Corpus(
        counts=with_index(rows, workspace),
        documents=Strings.of(names),
        words=Strings.of(words),
        n_documents=len(names),
        n_words=len(words),
        frequencies=totals.frequencies,
        lengths=rows.row_sums(),
        reading=Reading(context.options),
        times=raw.entries.times,
    )
    return as_log_if_read_so(corpus, options, events)
