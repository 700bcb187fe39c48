"""The commands that read a stored model."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli import options as shared
from plsa_cli.cli.options import FILE, command, open_for_one_query, open_workspace, option, print_query
from plsa_cli.cli.outputs import OUTPUT, of_kind
from plsa_cli.errors import UsageError, logger
from plsa_cli.options import MATCH_BY, SCORERS, Files, warn_unused

_BAR_WIDTH = 12
_PAGE = click.argument("file", metavar="FILE.html", type=OUTPUT, callback=partial(of_kind, "report"))


@command(
    option("--top N", "Words for each topic.  [default: 10]"),
    option("--distinctive", "Rank words by relevance, so that common ones do not lead."),
    option("--word WORD", "Show the senses of a word: the topics that use it."),
    option("--document --user NAME", "Show a document's strongest topics."),
    option("--by COLUMN", "Show each theme's share for each value of this metadata, or of a log's `time`."),
    option("--every UNIT", "Bin dates by day, week, month or year, or numbers by this width."),
    shared.where_option,
    shared.reason_options,
    shared.output_options,
)
def topics(folder: Path, **options: Any) -> None:
    """Show each topic's share and top words.

    Rows: topic, share, word, word, ... With --word or --document the share is that of the word or the
    document, and topics come strongest first, down to 1%. --labels adds the title of the topic's
    strongest document and, once any topic has a name, the name. --explain adds the document's words that the
    topic accounts for, or else its strongest documents.

    With --by: value, topic, share, low, high, documents. Low and high bound a 95% interval, and --labels adds
    the theme's name.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa topics --distinctive
      plsa topics --word apple
    """
    is_terminal = sys.stdout.isatty() and not options.keys() & {"output", "by"}
    omitted = {"stability"} if "labels" in options else {"stability", "name"}

    def shown(columns: dict[str, Any]) -> dict[str, Any]:
        # A name goes last, and is there only if some topic has one, so that scripts find the same fields.
        names = columns.get("name", ())
        columns = {key: own for key, own in columns.items() if key not in ("name", *omitted)}
        columns |= {"name": names} if "name" not in omitted and any(names) else {}
        return _with_bars(columns, names) if is_terminal else columns

    print_query("topics", folder, options, shown)


def _with_bars(columns: dict[str, Any], names: list[str]) -> dict[str, Any]:
    shares, width = columns["share"], max(map(len, names), default=0)
    named = (f" {name:{width}}" if width else "" for name in names)
    return columns | {
        "share": [f"{x:6.1%} {_bar(x / max(shares))}{own}" for x, own in zip(shares, named, strict=True)],
        "words": [", ".join(words) for words in columns["words"]],
    }


def _bar(fraction: float) -> str:
    whole, eighths = divmod(round(fraction * _BAR_WIDTH * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(_BAR_WIDTH)


@command(
    click.argument("topic", required=False),
    click.argument("words", metavar="[NAME]", nargs=-1),
    option("--hide", "Mark TOPIC as junk, so that no row is tagged with it."),
    shared.output_options,
)
def name(folder: Path, words: tuple[str, ...] | None = None, **options: Any) -> None:
    """Give TOPIC a NAME, or hide it. Topics with one name are one theme, and the name "" removes one.

    Names are kept in names.tsv in the model folder, which you may also edit. With no TOPIC, list them.

    Rows: topic, name. A name that fitted no topic after a retrain has - for its topic.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa name 0 "Fruit growing"
      plsa name 5 --hide
      plsa name
    """
    from plsa_cli.api.naming import name_in_folder
    from plsa_cli.io.rows import form_of, write_rows

    output = options.pop("output", None)
    form = form_of(output, options.pop("json", False))
    rows = name_in_folder(folder, name=None if words is None else " ".join(words), **options)
    if form == "rows":
        rows["topic"] = ["-" if topic is None else str(topic) for topic in rows["topic"]]
    write_rows([rows] * ("topic" not in options or output is not None), output, form)


@command(
    click.argument("files", metavar="FILE...", nargs=-1, required=True),
    option("--min-share X", "Leave the topic empty where the strongest has less.  [default: 0]"),
    shared.file_options,
    shared.output_options,
    shared.workspace_options,
)
def tag(
    files: tuple[str, ...], folder: Path, output: Path | None = None, json: bool = False, **options: Any
) -> None:
    """Give back the table in FILE, every row and column of it, with each row's topic.

    It has a header, and these added columns: topic, topic_name, topic_share, second_topic, known_share. The
    topic is empty where the topics know under a fifth of the words, or only hidden ones fit. A row of a log
    gets its user's topic.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa tag sample_data/english.jsonl -o tagged.xlsx
    """
    from plsa_cli.io.rows import form_of
    from plsa_cli.io.table_writer import write_table
    from plsa_cli.runtime.writing import open_output

    model = open_for_one_query(folder, options)
    with open_output(output) as file:
        write_table(file, model.tag_frames(Files(files), **options), output, form_of(output, json))


@command(
    click.argument("file", metavar="[DOC_TOPIC_FILE]", type=FILE, required=False),
    option("--to NAME", "Compare with this document or user.  [default: the first]"),
    option("--all", "Give the neighbours of every document or user."),
    option("--recall R", "With --all, find only about this share of the true neighbours, far sooner."),
    option("--word WORD", "Give the words or items that are related to this one."),
    option("--by", "[default: topics]", MATCH_BY),
    shared.top_option("100, or 10 with --all"),
    option("--min-score X", "Leave out weaker rows. With --all --by words, 0.9 lists near-duplicates."),
    shared.where_option,
    shared.reason_options,
    shared.encoding_option,
    shared.output_options,
    shared.workspace_options,
)
def similar(folder: Path, file: Path | None = None, encoding: str | None = None, **options: Any) -> None:
    """Rank documents or users by their cosine with the first, or with --to NAME.

    Reads the stored model, or DOC_TOPIC_FILE, or else the Java program's latest snapshot in the model folder.

    Rows: name, score. With --all: name, neighbour, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa similar --top 5 --labels
      plsa similar --all --by both -o neighbours.tsv
      plsa similar --word orchard --top 5
    """
    from plsa_cli.store.manifest import read_manifest

    if file is None and read_manifest(folder) is None:
        from plsa_cli.store.snapshots import latest_doc_topic

        if file := latest_doc_topic(folder):
            logger.info(f"reading {file}")
    if file is None:
        warn_unused(["encoding"] * bool(encoding), "without a DOC_TOPIC_FILE")
        print_query("similar", folder, options)
        return
    from plsa_cli.io.rows import form_of, write_rows
    from plsa_cli.query.similarity import snapshot_rows
    from plsa_cli.store.snapshots import read_doc_topic

    if options.keys() & {"word", "labels", "explain", "where"} or options.get("by", "topics") != "topics":
        refused = "--word, --by, --where, --labels and --explain"
        raise UsageError(f"{file} holds only topic vectors; {refused} need `plsa train`")
    rows = snapshot_rows(*read_doc_topic(file, encoding), partial(open_workspace, folder, options), options)
    write_rows(rows, output := options.get("output"), form_of(output, options.get("json", False)))


@command(
    click.argument("words", metavar="[TEXT]...", nargs=-1),
    option("--queries FILE", "A batch of `id<TAB>text` lines, or a table of them."),
    option("--by", "[default: both]", MATCH_BY),
    option("--trec", "Write a TREC run file."),
    shared.top_option("10, or 1000 with --trec"),
    shared.where_option,
    shared.reason_options,
    shared.encoding_option,
    shared.output_options,
    shared.threads_option,
)
def search(folder: Path, words: tuple[str, ...] | None = None, trec: bool = False, **options: Any) -> None:
    """Rank documents for TEXT, by its meaning and its words.

    Rows: name, score. With --queries: id, name, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa search "ripe apples" --labels --explain
    """
    from plsa_cli.io.rows import as_trec

    if trec and options.keys() & {"json", "labels", "explain"}:
        raise UsageError("a TREC run file has no room for --json, --labels or --explain")
    defaults = {"text": words and " ".join(words), "top": 1000 if trec else None, "trec": trec}
    print_query("search", folder, defaults | options, as_trec if trec else None)


@command(
    option("--clusters N", "Run k-means.  [default: each one's strongest topic]"),
    option("--summary", "Describe each cluster instead of listing its members."),
    shared.top_option("10 words in a summary"),
    shared.seed_option,
    shared.reason_options,
    shared.output_options,
    shared.threads_option,
)
def cluster(folder: Path, **options: Any) -> None:
    """Group documents or users by their topics.

    Rows: name, cluster. With --summary: cluster, size, top words, most central documents. A log with
    times adds, last, the median days since a user's last event.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa cluster --clusters 6 --summary --labels
    """
    print_query("cluster", folder, options, words=", ", documents=", ", titles=" | ")


@command(
    click.argument("users", metavar="[USER]...", nargs=-1),
    shared.top_option("10"),
    option("--by", "The scorer to rank by.  [default: blend after --auto, else topics]", SCORERS),
    shared.section(
        "Which list",
        option("--all", "Recommend for every user."),
        option("--history FILE", "A log of new users, or of known users' newer events."),
        option("--basket ITEM,...", "Recommend for an anonymous visitor who has these items."),
        option("--all-items", "For every item, list what goes with it."),
        option("--audience ITEM", "List the users who are likeliest to take this item."),
        option("--fallback", "Give an unknown USER the popular items."),
    ),
    shared.section(
        "What may be in it",
        option("--include-seen", "Also rank the items that the user already has."),
        option("--exclude FILE", "Never recommend these items: one a line, or a table."),
        option("--only FILE", "Recommend only these items: one a line, or a table."),
        option("--exclude-pairs FILE", "Keep these items from these users: rows of a user and an item."),
        option("--item-labels FILE", "A catalogue, for titles and for --where.  [default: the model's]"),
        option("--where CONDITION", "Only its items with 'stock>0' or the like. Repeatable.", multiple=True),
        option("--new-items", "Also rank the catalogue's items that the log lacks, by their titles."),
    ),
    shared.reason_options,
    shared.output_options,
    shared.file_options,
    shared.workspace_options,
)
def recommend(folder: Path, **options: Any) -> None:
    """Rank items for each USER, for --all users, or for the users of a --history file.

    Rows: user, item, score; for a --basket: item, score; for --all-items: item, related, score; for an
    --audience: user, score. Items that a user has seen are left out. --labels adds the item's title, and
    --explain the user's items that led to it. A ratings model ranks by predicted rating, shrunk toward the
    user's mean for items that few have rated.

    \b
    Example:
      plsa train sample_data/shop.csv --auto
      plsa recommend C1001 --labels --explain
      plsa recommend --basket CF-01,CF-07
      plsa recommend --audience CF-01 --top 20
      plsa recommend --all --top 5 -o recommendations.tsv
    """
    print_query("recommend", folder, options)


@command(
    click.argument("data", metavar="FILE"),
    shared.labels_option,
    shared.output_options,
    shared.input_options,
    shared.log_options,
    shared.threads_option,
)
def predict(folder: Path, **options: Any) -> None:
    """Predict a rating for each user-item pair in FILE, from a model trained with --ratings.

    Rows: user, item, rating, in the order of FILE, which may be - for standard input. A rating stays
    within the scale of the training data. A pair with an unknown user or item gets a mean, and is counted on
    stderr.

    \b
    Example:
      plsa train sample_data/ratings.csv --ratings --auto
      plsa predict sample_data/ratings.csv -o predictions.tsv
    """
    print_query("predict", folder, options)


@command(
    shared.corpus_argument,
    option("--keep N", "Keep each document's N strongest topics, and renormalise."),
    shared.file_options,
    shared.output_options,
    shared.workspace_options,
)
def infer(
    corpus: tuple[str, ...], folder: Path, output: Path | None = None, json: bool = False, **options: Any
) -> None:
    """Give the documents or users of CORPUS their topic vectors, without retraining.

    CORPUS may be in any form that `train` reads, and is tokenized as the training corpus was.

    Rows, as in doc_topic.N: name, p(z|d) for each topic.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa infer sample_data/english.jsonl --keep 2 -o vectors.tsv
    """
    from plsa_cli.io.rows import form_of, write_rows
    from plsa_cli.runtime.machine import Threads, usable_cores
    from plsa_cli.runtime.writing import open_output
    from plsa_cli.store.snapshots import doc_topic_text

    threads = Threads(options.get("threads") or usable_cores())
    blocks = open_for_one_query(folder, options).infer_blocks(Files(corpus), **options)
    if (form := form_of(output, json)) != "rows":

        def columns(names: Any, rows: Any) -> dict[str, Any]:
            each = {f"topic_{z}": own for z, own in enumerate(rows.T.tolist())} if form != ".jsonl" else None
            return {"name": names.tolist()} | (each or {"topics": rows.tolist()})

        write_rows((columns(*block) for block in blocks), output, form)
        return
    with open_output(output) as file:
        file.writelines(text for block in blocks for text in doc_topic_text(*block, threads))


@command(_PAGE, shared.threads_option)
def report(file: Path, folder: Path, **options: Any) -> None:
    """Write one page to explore the model: its topics, words and documents. It needs no network.

    A large corpus is sampled, to keep the page small enough to mail. FILE.html may be `-`, for stdout.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa report report.html
    """
    from plsa_cli.runtime.writing import open_output

    model = open_for_one_query(folder, options)
    with open_output(file) as page:
        page.write(model.report().encode())


@command(option("--check", "Verify every checksum of the model and its snapshots."), shared.output_options)
def info(folder: Path, check: bool = False, output: Path | None = None, json: bool = False) -> None:
    """Say what the model is, how it was trained, and how far an unfinished run has got.

    Rows: key, value.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa info --check
    """
    from plsa_cli.evaluate.diagnostics import describe
    from plsa_cli.io.rows import form_of, key_value_rows, write_rows
    from plsa_cli.store.manifest import MODEL, no_model, read_stored
    from plsa_cli.store.writer import unfinished_run, verify_snapshots

    facts = {}
    if found := read_stored(folder, MODEL, verify=check):
        manifest, model = found
        facts = describe(model) | {"saved": manifest["saved"], "format_version": manifest["format_version"]}
        if check:
            verify_snapshots(folder, manifest)
            facts["check"] = "ok"
    if not (facts := facts | unfinished_run(folder, verify=check)):
        raise no_model(folder)
    write_rows(key_value_rows("key", facts.items()), output, form_of(output, json))


@command(click.argument("file", metavar="FILE.npz", type=OUTPUT, callback=partial(of_kind, "export")))
def export(file: Path, folder: Path) -> None:
    """Write the main model as a NumPy archive that loads without pickle.

    It holds p_z_given_d (documents x topics), p_w_given_z (topics x words), p_z, documents and words.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa export model.npz
    """
    from plsa_cli.runtime.writing import open_output
    from plsa_cli.store.export import write_npz
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    with open_output(file) as stream:
        write_npz(model, stream)


@command(
    option("--held-out CORPUS", "More words of the trained documents: perplexity."),
    option("--queries FILE", "`id<TAB>text` lines: with --qrels, retrieval."),
    option("--qrels FILE", "TREC relevance judgments for --queries."),
    option("--test FILE", "A log of held-out pairs: recommendation, or rating error."),
    option("--include-seen", "With --test, count repeat purchases too."),
    shared.top_option("20, for --test"),
    shared.file_options,
    shared.output_options,
    shared.workspace_options,
)
def evaluate(folder: Path, **options: Any) -> None:
    """Measure the model. With no option: coherence, diversity and diagnostics.

    Rows: metric, value. Baselines follow as further rows.

    \b
    Higher is better:
      npmi                       -1 to 1; how well a topic's top words go together
      diversity                  0 to 1; the share of the top words that are distinct
      stability                  0 to 1; how well --auto's other members reproduce a topic
      nine_point_precision, map  0 to 1; with --queries
      ndcg, recall, precision    0 to 1; with --queries or --test
      coverage                   0 to 1; the share of the items that anybody is shown
    Lower is better:
      perplexity                 from 1; with --held-out, and to beat unigram_perplexity
      unseen_share               0 to 1; held-out words that the topics lack
      rmse, mae                  from 0, in the ratings' own points; with --test
      empty_topics, duplicate_topics, collapsed_topics, unstable_topics   from 0 to the number of topics

    \b
    Example:
      plsa split sample_data/corpus.txt train.txt held-out.txt
      plsa train train.txt 4 --auto
      plsa evaluate --held-out held-out.txt
      plsa evaluate
    """
    print_query("evaluate", folder, options)
