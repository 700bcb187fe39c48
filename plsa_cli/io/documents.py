"""Documents of raw text, from a table's rows, a file's lines or a folder's files, and their tokenizing."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import Stemmer

from plsa_cli.corpus.arrange import RawRows, merged
from plsa_cli.corpus.batch import MAX_WORD_BYTES, Batch
from plsa_cli.corpus.vocabulary import TokenVocabulary, Vocabulary
from plsa_cli.errors import UsageError, quoted
from plsa_cli.io.layout import Layout
from plsa_cli.io.source import Document, ReadContext, Source, TextBatch, TextInput, filled_lines, unnamed
from plsa_cli.io.table import FrameJob, Table
from plsa_cli.io.word_lists import side_lines
from plsa_cli.options import ReadOptions
from plsa_cli.runtime.arrays import Array, even_bounds, offsets_of
from plsa_cli.runtime.libraries import pl
from plsa_cli.runtime.reading import CHUNK_CHARACTERS, Chunk
from plsa_cli.text.tokenizer import Tokenizer, folded, without_markup

EXCERPT_CHARACTERS, TITLE_CHARACTERS = 200, 300
# In place of a stem's number, for a stop word or a token too long to be a word.
_DROPPED = -1
TITLE_WEIGHT = 1.5


def read_text_table(table: Table, layout: Layout, context: ReadContext) -> TextInput:
    def batch(job: FrameJob) -> TextBatch:
        frame = job()
        names = frame["id"].replace("", None) if "id" in frame else unnamed(len(frame))
        texts = frame["text"]
        for further in (role for role in layout.roles if role.startswith("text") and role != "text"):
            texts += "\n" + frame[further]
        return _titled(names, frame.get_column("title", default=None), texts, context)

    jobs = (partial(batch, job) for job in layout.frames(table, context.path))
    return TextInput(f"as text in {table.format} ({layout.described()})", jobs)


def read_text_lines(source: Source, context: ReadContext) -> TextInput:
    def batch(chunk: Chunk) -> TextBatch:
        lines = filled_lines(chunk)[0]
        return TextBatch(unnamed(len(lines)), None, lines)

    return TextInput("as text, one document a line", (partial(batch, chunk) for chunk in source.chunks()))


def read_documents(groups: Iterable[list[Document]], how: str, context: ReadContext) -> TextInput:
    def batch(group: list[Document]) -> TextBatch:
        names, texts, titles = map(pl.Series, zip(*((d.name, d.text, d.title) for d in group), strict=True))
        return _titled(names, titles if (titles != "").any() else None, texts, context)

    return TextInput(how, (partial(batch, group) for group in groups))


def _titled(names: pl.Series, titles: pl.Series | None, texts: pl.Series, context: ReadContext) -> TextBatch:
    """Under `--title first-line`, a text that has no title gives up its first line for one."""
    if (context.options.title or context.defaults.title) != "first-line":
        return TextBatch(names, titles, texts)
    firsts, rests = texts.str.strip_chars_start().str.splitn("\n", 2).struct.unnest()
    if titles is None:
        return TextBatch(names, firsts, rests.fill_null(""))
    return TextBatch(
        names, firsts.zip_with(titles == "", titles), rests.fill_null("").zip_with(titles == "", texts)
    )


def read_strings(texts: Sequence[str], context: ReadContext) -> TextInput:
    """Texts in memory, each a document that is named by its position."""

    def batch(first: int, end: int) -> TextBatch:
        bodies = pl.Series([text.encode(errors="replace").decode() for text in texts[first:end]])
        return _titled(unnamed(end - first), None, bodies, context)

    bounds = even_bounds(offsets_of(np.fromiter(map(len, texts), np.int64) + 1), CHUNK_CHARACTERS)
    return TextInput("as text", (partial(batch, *pair) for pair in pairwise(bounds.tolist())))


def for_text(options: ReadOptions) -> ReadOptions:
    """`options` with the defaults for text, and with the contents of their word lists in place of the paths.

    That is enough to tokenize later text alike, when the files are gone and the built-in lists have changed.
    """
    options = ReadOptions(title_weight=TITLE_WEIGHT, stemmer="english")._replace(**options.given())
    if options.stemmer not in (languages := [*Stemmer.algorithms(), "none"]):
        raise UsageError(f"--stemmer {quoted(str(options.stemmer))} is not one of {', '.join(languages)}")
    if options.no_builtin_stopwords:
        options = options._replace(stop_list=[])
    elif options.stop_list is None:
        lists = Path(__file__).parents[1] / "text" / "stopwords"
        texts = [(lists / name).read_text("utf-8") for name in ("english.txt", "chinese.txt")]
        options = options._replace(stop_list=sorted({word for text in texts for word in text.split()}))
    if options.stopwords is not None:
        lines = _word_lines(options.stopwords, options.encoding)
        options = options._replace(user_stop_list=sorted({*" ".join(lines).replace(",", " ").split()}))
    if options.user_dict is not None:
        # Jieba's own dictionaries have a frequency and a tag after the word.
        lines = _word_lines(options.user_dict, options.encoding)
        options = options._replace(user_words=sorted({line.split()[0] for line in lines}))
    return options


def _word_lines(path: str | list[str], encoding: str | None) -> list[str]:
    lines = (folded(line.replace("\0", " ")).strip() for _, line in side_lines(path, encoding))
    return [line for line in lines if line and not line.startswith("#")]


class StemVocabulary(Vocabulary):
    """Tokenizes documents in bulk, numbers their stems, and counts how each stem is spelled.

    A kernel finds and numbers the tokens, so Python sees each distinct one only once.
    """

    def __init__(self, reading: ReadOptions) -> None:
        super().__init__()
        self._reading = reading
        self._tokenizer = Tokenizer(reading)
        self._tokens = TokenVocabulary(self._tokenizer.translation)
        # For each distinct token: its stem's number, its spelling and how often it was met.
        self._stems = np.zeros(0, np.int32)
        self._spellings: list[pl.Series] = []
        self._counts = np.zeros(0, np.int64)
        self._learning = threading.Lock()

    def batch(self, job: Callable[[], TextBatch]) -> Batch:
        texts = job()
        bodies = list(map(without_markup, texts.bodies.to_list()))
        titles = [""] * len(bodies) if texts.titles is None else list(map(without_markup, texts.titles))
        # Row 2i is the title of document i, and row 2i + 1 its body.
        offsets, stems = self._tokenized(list(chain.from_iterable(zip(titles, bodies, strict=True))))
        weights = np.tile(np.array([self._reading.title_weight, 1], np.float32), len(bodies))
        rows = merged(RawRows(offsets[::2].copy(), [stems, np.repeat(weights, np.diff(offsets))]), len(self))
        words, counts = self.categorical(rows.fields[0]), pl.Series(rows.fields[1])
        batch = Batch(texts.names, words, counts, str, np.arange(len(bodies)), np.diff(rows.indptr))
        if self._reading.no_excerpts:
            return batch
        excerpts = _shortened(bodies, EXCERPT_CHARACTERS)
        return replace(batch, titles=_shortened(titles, TITLE_CHARACTERS), excerpts=excerpts)

    def spellings(self) -> tuple[pl.Series, Array]:
        """A stem is shown as its commonest spelling: of equals, the shortest and then the first."""
        spellings = pl.concat([pl.Series(dtype=pl.String), *self._spellings])
        frame = pl.DataFrame({"stem": self._stems, "word": spellings, "count": self._counts})
        totals = frame.filter(pl.col("stem") >= 0).group_by("stem", "word").agg(pl.col("count").sum())
        best = totals.sort("stem", -pl.col("count"), pl.col("word").str.len_bytes(), "word")
        words = best.filter(pl.col("stem").is_first_distinct())["word"]
        return words, np.fromiter(map(self._tokenizer.is_topical, words), bool, len(words))

    def _tokenized(self, rows: list[str]) -> tuple[Array, Array]:
        """Tokenize `rows`. Returns (offsets, stems): text i has the stems[offsets[i] : offsets[i + 1]]."""
        spaced = list(map(self._tokenizer.normalised, rows))
        firsts, numbers = self._tokens.split(b" ".join(spaced))
        offsets = np.searchsorted(firsts, offsets_of(np.fromiter(map(len, spaced), np.int64, len(rows)) + 1))
        stems = self._learned(np.bincount(numbers)).take(numbers)
        kept = np.flatnonzero(stems >= 0)
        return np.searchsorted(kept, offsets), stems.take(kept)

    def _learned(self, counts: Array) -> Array:
        """Add to the tokens' `counts`, stem any new tokens, and return the stem's number for every token."""
        with self._learning:
            if len(counts) > len(self._stems):
                self._learn(self._tokens.strings(len(self._stems), len(counts)))
            self._counts[: len(counts)] += counts
            return self._stems

    def _learn(self, tokens: pl.Series) -> None:
        fitting = (tokens.str.len_bytes() <= MAX_WORD_BYTES).to_numpy()
        terms = list(map(self._tokenizer.term, tokens.filter(fitting).to_list()))
        found = np.flatnonzero(fitting)[np.fromiter(map(bool, terms), bool, len(terms))]
        stems = np.full(len(tokens), _DROPPED, np.int32)
        stems[found] = self.number(pl.Series([term[0] for term in terms if term], dtype=pl.String))
        spellings = pl.Series([term[1] for term in terms if term], dtype=pl.String)
        self._spellings.append(tokens.clone().scatter(found, spellings))
        self._stems = np.concatenate([self._stems, stems])
        self._counts = np.pad(self._counts, (0, len(tokens)))


def _shortened(texts: list[str], limit: int) -> pl.Series:
    starts = pl.Series([text.lstrip()[: 2 * limit] for text in texts], dtype=pl.String)
    tidy = starts.str.replace_all(r"[\t\n\r\x1f]", " ").str.replace_all("  +", " ").str.strip_chars_end()
    return tidy.zip_with(tidy.str.len_chars() <= limit, tidy.str.head(limit - 1) + "…")
