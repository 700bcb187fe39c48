"""From batches of raw text to batches of terms, in two passes.

The first keeps every token as a number. The corpus's languages and phrases are then settled, and each
distinct token is stemmed once. The second pass turns the numbers into terms, for documents and for passages.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.arrange import Entries, RawRows, merged, with_weighting
from plsa_cli.corpus.batch import MAX_WORD_BYTES, Batch, Job
from plsa_cli.corpus.corpus import Texts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import stacked
from plsa_cli.corpus.inverted import transposed
from plsa_cli.corpus.matching import match_names
from plsa_cli.corpus.passages import Passages
from plsa_cli.corpus.series import as_series, to_strings
from plsa_cli.corpus.vocabulary import TokenVocabulary, Vocabulary
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.io.source import TextBatch
from plsa_cli.io.spool import Spool
from plsa_cli.io.text_options import SAMPLED_CHARACTERS, SAMPLED_TEXTS, settled, starting_with, word_lines
from plsa_cli.native.calls.grouping import count_keys
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.workspace import ArrayBuilder, Workspace
from plsa_cli.text import phrases
from plsa_cli.text.cleaning import CleaningStep
from plsa_cli.text.languages import UNSPACED, count_languages, main_languages, stop_words
from plsa_cli.text.rules import TextRules
from plsa_cli.text.terms import NEGATED, TermTable
from plsa_cli.text.tokenizer import Pinning, Tokenizer
from plsa_cli.text.tokens import Tokens

EXCERPT_CHARACTERS, TITLE_CHARACTERS = 200, 300
# The documents whose language is detected in each batch after the first.
_LATER_SAMPLE = 12
# The start of a line that is quoted, says who is quoted, or is a header of a message.
_BORROWED_LINE = (
    r"(?m)^(?:[ \t]*(?:[A-Z]{0,3}[>|]|: |In (?:article |<)"
    r"|(?:From|To|Cc|Sent|Subject|Date|[A-Za-z]+-[-A-Za-z]+): )"
    r"|.*(?:writes|wrote|says|schrieb|écrit) ?(?::|\.\.\.)[ \t\r]*$|.*@[-.A-Za-z0-9]+>? \()"
)
_SEARCHED_CHARACTERS = 4000
_LINE_BREAKS = ["<br />", "<br/>", "<br>"]


class _Split(NamedTuple):
    """A batch after the first pass. Text 2i of `tokens` is the title of document i, and 2i + 1 its body."""

    tokens: Tokens
    counts: Array
    languages: Counter[str]


class TextCorpus(Vocabulary):
    """The tokens of a corpus, and the vocabulary of its terms. `rules` is how they were made."""

    def __init__(
        self,
        jobs: Iterable[Callable[[], TextBatch]],
        options: ReadOptions,
        rules: TextRules,
        workspace: Workspace,
        pinning: Pinning | None,
        is_training: bool,
    ) -> None:
        """`rules` are a model's, or else those that `options` decide, which are settled here."""
        self._workspace = workspace
        self._shown = Spool(workspace)
        self._options = options
        self.rules = rules
        self._detects = not rules.are_settled and rules.languages is None
        jobs = iter(jobs)
        first = [job() for job in islice(jobs, 1)]
        if self._detects:
            found = _languages_in(first[0].bodies, SAMPLED_TEXTS) if first else Counter[str]()
            self.rules = starting_with(self.rules, main_languages(found))
        self._tokenizer = Tokenizer(self.rules)
        self._tokens = TokenVocabulary(self._tokenizer.translation)
        languages = self._first_pass(chain((partial(first.pop) for _ in first[:]), jobs))
        if not rules.are_settled:
            names = self._final_languages(languages)
            self.rules = settled(self.rules, names, keeps_stop_words=options.no_builtin_stopwords)
        tokens = self._tokens.strings()
        tokens = tokens.set(tokens.str.len_bytes() > MAX_WORD_BYTES, "")
        self._tokenizer = Tokenizer(self.rules, pinning)
        self._table = TermTable(self._tokenizer, tokens.to_list())
        if is_training:
            self.rules = self.rules._replace(phrases=self._phrases() or None)
        self._table.add_phrases(self.rules.phrases or {})
        self._keys = pl.Series(self._table.keys, dtype=pl.String)

    def __len__(self) -> int:
        return 2 * len(self._keys)

    def number(self, strings: pl.Series) -> Array:
        """Its batches have their terms' numbers already."""
        return strings.to_numpy()

    def strings(self, first: int = 0, end: int | None = None) -> pl.Series:
        return pl.concat([self._keys, NEGATED + self._keys])[first:end]

    def spellings(self) -> tuple[pl.Series, Array]:
        """A stem is shown as its commonest spelling: of equals, the shortest and then the first."""
        totals = self._spelled().group_by("stem", "word").agg(pl.col("count").sum())
        best = totals.sort("stem", -pl.col("count"), pl.col("word").str.len_bytes(), "word")
        best = best.filter(pl.col("stem").is_first_distinct())
        words = self._keys.clone().scatter(best["stem"], best["word"])
        is_topical = np.zeros(len(self), bool)
        is_topical[: len(words)] = list(map(self._tokenizer.is_topical, words.to_list()))
        if found := self._table.phrases:
            words, is_topical[list(found)] = words.scatter(list(found), list(found.values())), True
        return pl.concat([words, NEGATED + words]), is_topical

    def jobs(self) -> Iterator[Job]:
        return (partial(self._batch, place) for place in range(len(self._offsets)))

    def completed(self, corpus: Texts, passage_words: int) -> Texts:
        """`corpus` with the further spellings of its stems and, unless `passage_words` is 0, its passages."""
        if self.rules.stemmer != "none" and not self.rules.is_tokenized:
            other = self._spelled().filter(~pl.col("word").is_in(as_series(corpus.words).implode()))
            other = other.unique("word").sort("word")
            if len(other):
                columns = other["word"], self._keys.gather(other["stem"])
                spellings, stems = (to_strings(column, self._workspace) for column in columns)
                corpus = replace(corpus, spellings=spellings, spelling_stems=stems)
        if passage_words and corpus.n_documents:
            corpus = replace(corpus, passages=self._passages(corpus, passage_words))
        return corpus

    def usual_length(self) -> float:
        """The tokens in the median document."""
        lengths = [np.diff(offsets[::2]) for offsets in self._offsets]
        return float(np.median(np.concatenate(lengths))) if lengths else 0.0

    def _first_pass(self, jobs: Iterable[Callable[[], TextBatch]]) -> Counter[str]:
        numbers, languages = ArrayBuilder(self._workspace, np.int32), Counter[str]()
        self._offsets, self._counts, lengths = list[Array](), np.zeros(0, np.int64), []
        batches = self._workspace.threads.map(lambda numbered: self._split(*numbered), enumerate(jobs))
        for tokens, counts, found in self._workspace.progress(batches, "chunks read"):
            # The lowest bit says whether the token starts a clause.
            numbers.append(tokens.numbers << 1 | tokens.starts_clause)
            self._offsets.append(tokens.offsets.astype(np.int32))
            lengths.append(len(tokens.numbers))
            self._counts = np.pad(self._counts, (0, max(len(counts) - len(self._counts), 0)))
            self._counts[: len(counts)] += counts
            languages.update(found)
        self._numbers, self._bounds = numbers.finish(), offsets_of(np.array(lengths, int))
        return languages

    def _split(self, place: int, job: Callable[[], TextBatch]) -> _Split:
        names, titles, bodies = job()
        texts, n_parts = bodies.cast(pl.String).rename(""), 1 + (titles is not None)
        if titles is not None:
            in_turn = np.arange(2 * len(names)).reshape(2, -1).T.ravel()
            texts = pl.concat([titles.rename(""), texts]).gather(in_turn)
        texts = spaced = texts.str.replace_many(_LINE_BREAKS, [" "] * len(_LINE_BREAKS))
        cleaning, normalising = self._tokenizer.cleaning, self._tokenizer.normalising
        signs = "|".join(_anywhere(step.signs) for step in cleaning + normalising)
        if len(odd := texts.str.contains(signs).arg_true()):
            cleaned = _changed(texts.gather(odd), cleaning)
            spaced = texts.clone().scatter(odd, _changed(cleaned, normalising))
            texts = texts.clone().scatter(odd, cleaned)
        firsts, ends, numbers = self._tokens.split(spaced.str.join(" ").cast(pl.Binary).item())
        offsets = firsts.searchsorted(offsets_of(spaced.str.len_bytes().to_numpy().astype(np.int64) + 1))
        offsets = offsets if titles is not None else offsets.repeat(2)[:-1]
        shown, bodies = {"name": names}, texts.gather_every(n_parts, n_parts - 1)
        if not self._options.no_excerpts:
            shown["excerpt"] = _shortened(_own_words(bodies), EXCERPT_CHARACTERS)
            titles = texts.gather_every(2) if titles is not None else pl.repeat("", len(names), eager=True)
            shown["title"] = _shortened(titles, TITLE_CHARACTERS) if n_parts == 2 else titles
        self._shown.put(place, pl.DataFrame(shown))
        n_sampled = _LATER_SAMPLE if place else SAMPLED_TEXTS
        found = _languages_in(bodies, n_sampled) if self._detects else Counter[str]()
        counts = count_keys(keys=numbers, n_keys=int(numbers.max(initial=-1)) + 1)
        return _Split(Tokens.of(numbers, firsts, ends, offsets), counts, found)

    def _final_languages(self, found: Counter[str]) -> list[str]:
        """The corpus's languages, now that all of it has been seen."""
        assumed = self.rules.languages or []
        names = main_languages(found) if self._detects else assumed
        if not self.rules.is_tokenized:
            names += [name for name in assumed if name in UNSPACED and name not in names]
            if any(name in UNSPACED and name not in assumed for name in names):
                remedy = f"pass `--language {','.join(names)}`"
                raise PlsaError(f"the corpus turns out to need a segmenter after its start; {remedy}")
        for name in names:
            if not stop_words(name):
                logger.warning(f"there is no list of {name.title()} stop words; give one with --stopwords")
        return names

    def _phrases(self) -> dict[str, str]:
        asked = self._options.phrases
        if asked is None:
            return phrases.listed_phrases(self._tokenizer, (self.rules.phrases or {}).values())
        if asked == "none":
            return {}
        if asked != "auto":
            lines = word_lines(asked, self._options.encoding)
            if not (found := phrases.listed_phrases(self._tokenizer, lines)):
                raise PlsaError("--phrases lists none; write a phrase of two or more words on each line")
            return found
        table = self._table
        stem_counts = np.bincount(table.stem_ids, self._counts)[table.stem_ids]
        is_fit = table.is_content() & (stem_counts >= phrases.LEAST_COUNT)
        is_fit[is_fit] = [self._tokenizer.is_topical(word) for word in compress(table.spellings, is_fit)]
        places = range(0, len(self._offsets), 1 + len(self._numbers) // phrases.SAMPLED_TOKENS)
        pairs = self._workspace.threads.map(
            lambda place: phrases.bigrams_in(self._tokens_at(place), is_fit), places
        )
        found = phrases.learned_phrases(self._table, pairs)
        logger.info(f"learned {counted(len(found), 'phrase')}")
        return found

    def _spelled(self) -> pl.DataFrame:
        words = pl.Series(self._table.spellings, dtype=pl.String)
        frame = pl.DataFrame({"stem": self._table.stem_ids, "word": words, "count": self._counts})
        return frame.filter(self._table.is_word)

    def _tokens_at(self, place: int) -> Tokens:
        packed = self._numbers[self._bounds[place] : self._bounds[place + 1]]
        return Tokens(packed >> 1, (packed & 1).astype(bool), self._offsets[place])

    def _entries(self, tokens: Tokens) -> tuple[Array, Array, Array]:
        """Each term's position, the term, and its weight."""
        places, terms = self._table.terms(tokens)
        weights = tokens.term_weights(places, self.rules.title_weight)
        return places, terms.astype(np.int32, copy=False), weights

    def _batch(self, place: int) -> Batch:
        tokens, shown = self._tokens_at(place), self._shown.take(place)
        places, terms, term_weights = self._entries(tokens)
        rows = merged(
            RawRows(places.searchsorted(tokens.offsets[::2]), Entries(terms, term_weights)), len(self)
        )
        words, weights = pl.Series(rows.entries.words), pl.Series(rows.entries.weights)
        titles, excerpts = (shown.get_column(name, default=None) for name in ("title", "excerpt"))
        lines, lengths = np.arange(len(shown)), np.diff(rows.indptr)
        return Batch(shown["name"], words, weights, str, lines, lengths, titles=titles, excerpts=excerpts)

    def _passages(self, corpus: Texts, n_words: int) -> Passages:
        """Divide each document evenly. A passage with no word of the topics is left out, as a document is."""
        topical = corpus.stems.part(0, corpus.n_words)
        word_ids = match_names(to_strings(self.strings(), self._workspace), topical).astype(np.int32)
        sizes: list[Array] = []

        def of_batch(place: int) -> tuple[CSR, Array]:
            tokens = self._tokens_at(place)
            places, terms, weights = self._entries(tokens)
            kept = np.flatnonzero((word_ids.take(terms) >= 0) & (weights > 0))
            bounds = tokens.offsets[::2].astype(np.int64)
            documents, lengths = bounds.searchsorted(places[kept], "right") - 1, np.diff(bounds)
            n_passages = np.maximum(np.round(lengths / n_words), 1).astype(np.int64)
            within = (places[kept] - bounds[documents]) * n_passages[documents] // lengths[documents]
            firsts = np.flatnonzero(np.diff(offsets_of(n_passages)[documents] + within, prepend=-1))
            entries = Entries(word_ids.take(terms[kept]), weights[kept])
            rows = merged(RawRows(np.append(firsts, len(kept)), entries), corpus.n_words)
            rows = with_weighting(rows, corpus.values, self._options.weighting)
            in_word_order = transposed(transposed(rows.as_csr(corpus.n_words)))
            return in_word_order, np.unique(documents[firsts], return_counts=True)[1]

        def parts() -> Iterator[CSR]:
            for rows, per_document in self._workspace.threads.map(of_batch, range(len(self._offsets))):
                sizes.append(per_document)
                yield rows

        rows = stacked(parts(), corpus.n_words, self._workspace)
        return Passages(rows, offsets_of(np.concatenate(sizes)), rows.row_sums())


def _changed(texts: pl.Series, steps: list[CleaningStep]) -> pl.Series:
    """Python sees only the texts that a step may change."""
    for signs, change, is_by_run in steps:
        if len(found := texts.str.contains(_anywhere(signs)).arg_true()):
            some = texts.gather(found)
            if is_by_run:
                some = some.str.replace_all("\0", " ", literal=True).str.replace_all(signs, "\0$0\0")
                change = partial(_with_runs_changed, change)
            texts = texts.clone().scatter(found, list(map(change, some.to_list())))
    return texts


def _anywhere(signs: str) -> str:
    """Without the rest of the run around them, which only slows a search."""
    return signs.replace("[!-~]*", "")


def _with_runs_changed(change: Callable[[str], str], marked: str) -> str:
    parts = marked.split("\0")
    parts[1::2] = map(change, parts[1::2])
    return "".join(parts)


def _languages_in(texts: pl.Series, n_sampled: int) -> Counter[str]:
    """About how many of `texts` are in each language."""
    sample = texts.cast(pl.String).gather_every(-(-len(texts) // n_sampled) or 1)
    sample = sample.str.head(SAMPLED_CHARACTERS).str.replace_all(r"\p{C}|\S*(?:@|://)\S*|<[^<>]*>", " ")
    found = count_languages(sampled := sample.filter(sample != "").to_list())
    return Counter({name: n * len(texts) // len(sampled) for name, n in found.items()})


def _own_words(texts: pl.Series) -> pl.Series:
    """The starts of messages without their headers and what they quote, unless that is all there is."""
    if not len(found := texts.str.head(EXCERPT_CHARACTERS).str.contains(_BORROWED_LINE).arg_true()):
        return texts
    starts = texts.gather(found).str.head(_SEARCHED_CHARACTERS)
    own = starts.str.replace_all(_BORROWED_LINE + ".*", "")
    return texts.clone().scatter(found, own.zip_with(own.str.contains(r"\w"), starts))


def _shortened(texts: pl.Series, limit: int) -> pl.Series:
    starts = texts.str.strip_chars_start().str.head(2 * limit)
    tidy = starts.str.replace_all(r"[ \t\n\r\x1f]{2,}|[\t\n\r\x1f]", " ").str.strip_chars_end()
    return tidy.zip_with(tidy.str.len_chars() <= limit, tidy.str.head(limit - 1) + "…")
