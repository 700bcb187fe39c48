"""The options of the questions that a trained model answers. Most also take the threads and the memory.

An option without `help` is an argument of its command, or is only for Python, and `kw_only=False` lets Python
give it by position. `excludes` names the options that it is refused with. `needs` names those of which one
must be given for it to have any effect, and `further_needs` says that of inherited options. `like` declares
another option again, with some details changed.
"""

from __future__ import annotations

from typing import Any

from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Options, like, option, switch
from plsa_cli.options.reading import DateOptions, FileOptions, InputOptions, LogOptions
from plsa_cli.options.training import DataOption, SeedOption
from plsa_cli.options.workspace import WorkspaceOptions

MATCH_BY = "topics", "words", "both"
SCORERS = "blend", "topics", "neighbours", "minhash", "covisitation", "together", "items"
_WHICH_LIST = "Which list"
_WHAT_IS_IN_IT = "What may be in it"


def _top(*, default: int | None, help: str = "Length of a ranking.", **details: Any) -> Option[Any]:
    return option(checks.POSITIVE, default=default, metavar="N", help=help, **details)


def _file(help: str, *, default: None = None, **details: Any) -> Option[Any]:
    """A file on the command line. From Python, a frame or a list may stand for it."""
    return option(checks.DATA, default=default, metavar="FILE", help=help, **details)


class LoadOptions(WorkspaceOptions):
    model: Option[str] = option(checks.PATH, default="model", kw_only=False, refuses_none=True)


class LabelsOption(Options):
    labels: Option[bool] = switch("Add a title column.", default=False)


class ReasonOptions(LabelsOption):
    explain: Option[bool] = switch("Add a column with the reason for each row.", default=False)


class WhereOption(Options):
    where: Option[list[str] | None] = option(
        checks.CONDITIONS,
        default=None,
        metavar="CONDITION",
        help="Only those with party=Whig, 'year>=1950' or the like. Repeatable.",
        is_repeatable=True,
    )


class TopicsOptions(WhereOption, ReasonOptions, WorkspaceOptions):
    top: Option[int] = _top(default=10, help="Words for each topic.")
    distinctive: Option[bool] = switch(
        "Rank words by relevance, so that common ones do not lead.", default=False
    )
    word: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="WORD",
        help="Show the senses of a word: the topics that use it.",
        excludes=("document", "user", "by", "where"),
    )
    document: Option[str | None] = option(
        checks.TEXT,
        default=None,
        aliases=("--user",),
        metavar="NAME",
        help="Show a document's strongest topics.",
        excludes=("user", "by", "where"),
    )
    # Python's name for the alias of `document`.
    user: Option[str | None] = option(checks.TEXT, default=None, excludes=("by", "where"))
    by: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="COLUMN",
        help="Show each theme's share for each value of this metadata, or of a log's `time`.",
    )
    every: Option[str | None] = option(
        checks.Check(str, "a unit or a width"),
        default=None,
        metavar="UNIT",
        help="Bin dates by day, week, month or year, or numbers by this width.",
        needs=("by",),
    )


class NameOptions(Options):
    topic: Option[int | None] = option(
        checks.number(int, lambda n: n >= 0, "a topic's number"), default=None, kw_only=False, metavar="TOPIC"
    )
    name: Option[str | None] = option(checks.TEXT, default=None, kw_only=False)
    hide: Option[bool] = switch("Mark TOPIC as junk, so that no row is tagged with it.", default=False)


class TagOptions(FileOptions, WorkspaceOptions, DataOption):
    min_share: Option[float] = option(
        checks.number(float, lambda x: 0 <= x <= 1, "a number from 0 to 1"),
        default=0,
        metavar="X",
        help="Leave the topic empty where the strongest has less.",
    )


class InferOptions(FileOptions, WorkspaceOptions, DataOption):
    keep: Option[int | None] = option(
        checks.POSITIVE,
        default=None,
        metavar="N",
        help="Keep each document's N strongest topics, and renormalise.",
    )


class SimilarOptions(WhereOption, ReasonOptions, WorkspaceOptions):
    to: Option[str | None] = option(
        checks.TEXT,
        default=None,
        kw_only=False,
        metavar="NAME",
        help="Compare with this document or user.  [default: the first]",
        excludes=("all", "word"),
    )
    all: Option[bool] = switch(
        "Give the neighbours of every document or user.", default=False, excludes=("word",)
    )
    recall: Option[float | None] = option(
        checks.number(float, lambda x: 0 < x <= 1, "a share such as 0.95"),
        default=None,
        metavar="R",
        help="With --all, find only about this share of the true neighbours, far sooner.",
        needs=("all",),
    )
    word: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="WORD",
        help="Give the words or items that are related to this one.",
        excludes=("where",),
    )
    by: Option[str] = option(checks.one_of(*MATCH_BY), default="topics", help="What to compare.")
    top: Option[int | None] = _top(
        default=None, help="Length of a ranking.  [default: 100, or 10 with --all]"
    )
    min_score: Option[float | None] = option(
        checks.number(float, lambda _: True, "a number"),
        default=None,
        metavar="X",
        help="Leave out weaker rows. With --all --by words, 0.9 lists near-duplicates.",
    )


class SearchOptions(WhereOption, ReasonOptions, WorkspaceOptions):
    text: Option[str | None] = option(checks.TEXT, default=None, kw_only=False)
    queries: Option[Any] = _file("A batch of `id<TAB>text` lines, or a table of them.")
    by: Option[str] = option(checks.one_of(*MATCH_BY), default="both", help="What to match.")
    top: Option[int] = _top(default=10)
    encoding: Option[str | None] = like(InputOptions.encoding, default=None, needs=("queries",))


class ClusterOptions(ReasonOptions, WorkspaceOptions):
    clusters: Option[int | None] = option(
        checks.POSITIVE, default=None, metavar="N", help="Run k-means.  [default: each one's strongest topic]"
    )
    summary: Option[bool] = switch("Describe each cluster instead of listing its members.", default=False)
    top: Option[int] = _top(default=10, help="Words in a summary.", needs=("summary", "explain"))
    seed: Option[int] = like(SeedOption.seed, default=0, needs=("clusters",))


class RecommendOptions(ReasonOptions, FileOptions, WorkspaceOptions):
    further_needs = dict.fromkeys(FileOptions.fields, ("history",))

    users: Option[list[str] | None] = option(
        checks.ID_OR_IDS,
        default=None,
        kw_only=False,
        metavar="USER",
        excludes=("all", "audience", "basket", "all_items"),
    )
    top: Option[int] = _top(default=10)
    by: Option[str | None] = option(
        checks.one_of(*SCORERS),
        default=None,
        help="The scorer to rank by.  [default: blend after --auto, else topics]",
    )

    all: Option[bool] = switch(
        "Recommend for every user.",
        default=False,
        section=_WHICH_LIST,
        excludes=("audience", "basket", "all_items"),
    )
    history: Option[Any] = _file(
        "A log of new users, or of known users' newer events.",
        section=_WHICH_LIST,
        excludes=("basket", "all_items"),
    )
    basket: Option[list[str] | None] = option(
        checks.IDS_WITH_COMMAS,
        default=None,
        metavar="ITEM,...",
        help="Recommend for an anonymous visitor who has these items.",
        section=_WHICH_LIST,
        excludes=("all_items",),
    )
    all_items: Option[bool] = switch(
        "For every item, list what goes with it.",
        default=False,
        section=_WHICH_LIST,
        excludes=("include_seen",),
    )
    audience: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="ITEM",
        help="List the users who are likeliest to take this item.",
        section=_WHICH_LIST,
        excludes=("basket", "all_items", "exclude", "only", "where"),
    )
    fallback: Option[bool] = switch(
        "Give an unknown USER the popular items.", default=False, section=_WHICH_LIST, needs=("users",)
    )

    include_seen: Option[bool] = switch(
        "Also rank the items that the user already has.", default=False, section=_WHAT_IS_IN_IT
    )
    exclude: Option[str | list[str] | None] = option(
        checks.PATH_OR_LIST,
        default=None,
        metavar="FILE",
        help="Never recommend these items: one a line, or a table.",
        section=_WHAT_IS_IN_IT,
    )
    only: Option[str | list[str] | None] = like(
        exclude, default=None, help="Recommend only these items: one a line, or a table."
    )
    exclude_pairs: Option[Any] = _file(
        "Keep these items from these users: rows of a user and an item.",
        section=_WHAT_IS_IN_IT,
        excludes=("basket", "all_items"),
    )
    item_labels: Option[str | None] = option(
        checks.PATH,
        default=None,
        metavar="FILE",
        help="A catalogue, for titles and for --where.  [default: the model's]",
        section=_WHAT_IS_IN_IT,
    )
    where: Option[list[str] | None] = like(
        WhereOption.where,
        default=None,
        help="Only its items with 'stock>0' or the like. Repeatable.",
        section=_WHAT_IS_IN_IT,
    )
    new_items: Option[bool] = switch(
        "Also rank the catalogue's items that the log lacks, by their titles.",
        default=False,
        section=_WHAT_IS_IN_IT,
    )

    encoding: Option[str | None] = like(
        InputOptions.encoding,
        default=None,
        section=InputOptions.section,
        needs=("history", "exclude", "only", "exclude_pairs", "item_labels", "where", "new_items"),
    )


class PredictOptions(LabelsOption, InputOptions, LogOptions, DateOptions, WorkspaceOptions, DataOption):
    pass


class EvaluateOptions(FileOptions, WorkspaceOptions):
    further_needs = dict.fromkeys(FileOptions.fields, ("held_out", "test"))

    held_out: Option[Any] = option(
        checks.DATA, default=None, metavar="CORPUS", help="More words of the trained documents: perplexity."
    )
    queries: Option[Any] = _file("`id<TAB>text` lines: with --qrels, retrieval.")
    qrels: Option[str | None] = option(
        checks.PATH, default=None, metavar="FILE", help="TREC relevance judgments for --queries."
    )
    test: Option[Any] = _file("A log of held-out pairs: recommendation, or rating error.")
    include_seen: Option[bool] = switch(
        "With --test, count repeat purchases too.", default=False, needs=("test",)
    )
    top: Option[int] = _top(default=20, help="Length of a ranking, for --test.", needs=("test",))
    encoding: Option[str | None] = like(
        InputOptions.encoding,
        default=None,
        section=InputOptions.section,
        needs=("held_out", "test", "queries"),
    )
