"""The options that say how an input is read: how its file is laid out, and what becomes of its words.

Each class has the options of those below it:

    ReadOptions             all that a model remembers; adds --metadata
      CorpusOptions         a corpus to train on
        TextOptions         how text is cut into words
        CountOptions        pruning and weights
        FileOptions         how any file is laid out
          InputOptions, DocumentColumns, TitleOptions, LogOptions, DateOptions, NumberedWordOptions

A log is a table of users' events on items. An option with a `trait` has an effect only on input of that kind,
and is warned of otherwise. One that `is_incidental` can change without making a retrain choose the parameters
of `auto` again. An `opposite` turns off a switch that a retrain would inherit.
"""

from __future__ import annotations

from typing import Any

from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Options, Trait, option, switch

FORMATS = (
    *("java", "text", "jsonl", "json", "csv", "tsv", "mallet", "parquet"),
    *("log", "baskets", "user-baskets"),
    *("dtm", "uci", "mm", "lda-c", "svmlight", "vw"),
)
_DOCUMENTS = "Columns of documents (each a name, or a number from 1)"
_LOG = "Columns of a log (each a name, or a number from 1)"


class Files(list[str]):
    """Strings that are paths, as a command's arguments are, and not texts."""


def _column(help: str, trait: Trait, *, default: None = None, **details: Any) -> Option[Any]:
    return option(checks.TEXT, default=default, metavar="COLUMN", help=help, trait=trait, **details)


class InputOptions(Options, section="Reading a file"):
    format: Option[str | None] = option(
        checks.one_of(*FORMATS),
        default=None,
        metavar="NAME",
        help=f"One of {', '.join(FORMATS)}.  [default: by suffix and content]",
        is_incidental=True,
    )
    encoding: Option[str | None] = option(
        checks.ENCODING,
        default=None,
        metavar="NAME",
        help="The input's encoding.  [default: utf-8]",
        trait=Trait.ENCODING,
        is_incidental=True,
    )
    skip_invalid: Option[bool] = switch(
        "Drop and count bad entries, lines and files, or stop.",
        default=False,
        opposite="--no-skip-invalid",
        is_incidental=True,
    )
    sheet: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="NAME",
        help="A workbook's sheet.  [default: all, if they have the same columns]",
        trait=Trait.SHEETS,
    )


class DocumentColumns(Options, section=_DOCUMENTS):
    id_column: Option[str | None] = _column("The documents' names.", Trait.TEXT, is_incidental=True)
    title_column: Option[str | None] = _column("Their titles, or none.", Trait.TEXT)
    text_column: Option[str | list[str] | None] = option(
        checks.COLUMN_OR_COLUMNS,
        default=None,
        metavar="COLUMN",
        help="Their text. Give it again to join several.",
        is_repeatable=True,
        trait=Trait.TEXT,
    )


class TitleOptions(Options, section=_DOCUMENTS):
    title: Option[str | None] = option(
        checks.one_of("first-line"),
        default=None,
        help="Take a document's first line as its title.",
        trait=Trait.TEXT,
    )


class LogColumns(Options, section=_LOG):
    user_column: Option[str | None] = _column("The users.", Trait.ROW_PER_WORD)
    item_column: Option[str | None] = _column("The items.", Trait.ROW_PER_WORD)
    weight_column: Option[str | None] = _column("The counts or ratings, or none.", Trait.ROW_PER_WORD)
    time_column: Option[str | None] = _column("The times, or none.", Trait.ROW_PER_WORD)
    event_column: Option[str | None] = _column(
        "The types of event, or none if all are alike.", Trait.ROW_PER_WORD
    )


class LogCells(Options, section=_LOG):
    event_weights: Option[dict[str, float] | None] = option(
        checks.EVENT_WEIGHTS,
        default=None,
        metavar="TYPE=X,...",
        help="What each type is worth. Others are left out.",
        trait=Trait.ROW_PER_WORD,
    )
    item_separator: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="TEXT",
        help="What stands between several items in one cell, or none.",
        trait=Trait.ROW_PER_WORD,
    )


class LogOptions(LogColumns, LogCells):
    """Any of these shows that a table is a log."""


class DateOptions(Options, section=_LOG):
    date_order: Option[str | None] = option(
        checks.one_of("dmy", "mdy"),
        default=None,
        help="How to read a date such as 01/02/2024.",
        trait=Trait.DATES,
    )
    trust_dates: Option[bool] = switch(
        "Take no row for misdated, however far it is from the rest.",
        default=False,
        opposite="--no-trust-dates",
        trait=Trait.TIMES,
    )


class NumberedWordOptions(Options, section="Other tools' corpora"):
    vocab: Option[str | list[str] | None] = option(
        checks.PATH_OR_VOCABULARY,
        default=None,
        metavar="FILE",
        help="The words of a corpus that numbers them.  [default: found beside it]",
        trait=Trait.VOCABULARY,
        is_incidental=True,
    )
    index_base: Option[int | None] = option(
        checks.number(int, lambda n: n in (0, 1), "0 or 1"),
        default=None,
        metavar="0|1",
        help="SVMlight's first word number.  [default: 1, or 0 if it occurs]",
        trait=Trait.INDEX_BASE,
    )


class FileOptions(InputOptions, DocumentColumns, TitleOptions, LogOptions, DateOptions, NumberedWordOptions):
    """How a file is laid out. New input for a trained model takes only these, and the rest from the model."""


class TextOptions(Options, section="From text to words"):
    language: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="NAME,...",
        help="Decides stop words, stems and segmentation.  [default: the corpus's own]",
        trait=Trait.TEXT,
    )
    stopwords: Option[str | list[str] | None] = option(
        checks.PATH_OR_LIST,
        default=None,
        metavar="FILE",
        help="More words to leave out, beside the built-in ones.",
        trait=Trait.TEXT,
    )
    no_builtin_stopwords: Option[bool] = switch(
        "Keep the language's own stop words.", default=False, opposite="--builtin-stopwords", trait=Trait.TEXT
    )
    phrases: Option[str | list[str] | None] = option(
        checks.PATH_OR_LIST,
        default=None,
        metavar="auto|FILE",
        help="Make terms of several words: learned, or listed one a line.",
        trait=Trait.TEXT,
    )
    passages: Option[int | None] = option(
        checks.number(int, lambda n: n == 0 or n >= 5, "a whole number from 5, or 0 for whole documents"),
        default=None,
        metavar="N",
        help="Fit the topics on passages of about N words, or 0 for whole documents.",
        trait=Trait.TEXT,
    )
    stemmer: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="LANGUAGE",
        help="A Snowball language, or none.  [default: by --language]",
        trait=Trait.STEMS,
        # Incidental, since a retrain compares the stemmer that was in fact used, and not this option.
        is_incidental=True,
    )
    user_dict: Option[str | list[str] | None] = option(
        checks.PATH_OR_LIST,
        default=None,
        metavar="FILE",
        help="Chinese words to keep whole, one a line.",
        trait=Trait.STEMS,
    )
    tokenized: Option[bool] = switch(
        "The text is already tokenized: split it at spaces only.",
        default=False,
        opposite="--no-tokenized",
        trait=Trait.TEXT,
    )


class CountOptions(Options, section="What counts, and what is stored"):
    min_df: Option[float | None] = option(
        checks.NOT_NEGATIVE,
        default=None,
        metavar="N",
        help="Topics use words in at least N documents, or that share if below 1.",
    )
    max_df: Option[float | None] = option(
        checks.ABOVE_ZERO,
        default=None,
        metavar="X",
        help="Topics use words in at most this share of documents, or count if above 1.",
    )
    max_words: Option[int | None] = option(
        checks.POSITIVE,
        default=None,
        metavar="N",
        help="Topics use at most N words.  [default: 200000 for text]",
    )
    weights: Option[str | None] = option(
        checks.one_of("raw", "log", "binary"),
        default=None,
        help="What a summed weight becomes.  [default: raw]",
    )
    title_weight: Option[float] = option(
        checks.WEIGHT, default=1.5, metavar="X", help="What a word in a title counts.", trait=Trait.TEXT
    )
    item_labels: Option[str | None] = option(
        checks.PATH,
        default=None,
        metavar="FILE",
        help="Rows of an item's id and its title.",
        is_incidental=True,
    )
    no_excerpts: Option[bool] = switch(
        "Store no titles or excerpts with the model.",
        default=False,
        opposite="--excerpts",
        trait=Trait.TEXT,
        is_incidental=True,
    )

    @property
    def weighting(self) -> str:
        """What each summed weight becomes: "raw", "log" or "binary"."""
        return self.weights or "raw"


class CorpusOptions(FileOptions, TextOptions, CountOptions):
    """How a corpus to train on is laid out, cut into words, pruned and weighted."""


class ReadOptions(CorpusOptions):
    """All that `train` was told about reading its corpus. What the reader then learned is in a `Reading`."""

    metadata: Option[list[str] | None] = option(
        checks.COLUMNS_WITH_COMMAS,
        default=None,
        metavar="COLUMN,...",
        help="Store these columns of each document, for `topics --by` and --where.",
        is_incidental=True,
    )


TEXT_COLUMNS = tuple(DocumentColumns.fields)
LOG_COLUMNS = tuple(LogColumns.fields)
