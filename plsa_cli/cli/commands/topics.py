"""The commands about topics: showing them, naming them, and finding them in new documents."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from plsa_cli import TYPE_CHECKING
from plsa_cli.cli.command import command
from plsa_cli.cli.opening import open_for_one_query
from plsa_cli.cli.printing import Output, with_output
from plsa_cli.options.queries import (
    InferOptions,
    NameOptions,
    TagOptions,
    TopicsOptions,
)
from plsa_cli.options.reading import Files
from plsa_cli.options.workspace import WorkspaceOptions

if TYPE_CHECKING:
    from collections.abc import Sequence

    from plsa_cli.corpus.strings import Strings
    from plsa_cli.io.rows import Columns
    from plsa_cli.runtime.arrays import Array

# A topic's bar on a terminal is so many characters wide, and is drawn to an eighth of one.
_BAR_WIDTH = 12
_EIGHTHS = "", "▏", "▎", "▍", "▌", "▋", "▊", "▉"


@command(TopicsOptions, omitting=WorkspaceOptions)
@with_output
def topics(options: TopicsOptions, folder: Path, output: Output) -> None:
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
    from plsa_cli.api.topics import topic_rows

    blocks = topic_rows(open_for_one_query(folder, options), options)
    if output.is_tab_separated:
        has_bars = sys.stdout.isatty() and output.path is None and options.by is None
        blocks = (_as_printed(columns, has_labels=options.labels, has_bars=has_bars) for columns in blocks)
    output.write(blocks)


def _as_printed(columns: Columns, *, has_labels: bool, has_bars: bool) -> Columns:
    """The columns of tab-separated rows, in which scripts must always find the same fields.

    So stability is left out, and names go last, only with --labels and if some topic has one.
    """
    names = columns.get("name", [])
    printed = {field: values for field, values in columns.items() if field not in ("name", "stability")}
    if has_labels and any(names):
        printed["name"] = names
    if has_bars:
        printed["share"] = _shares_with_bars(columns["share"], names)
        printed["words"] = [", ".join(words) for words in columns["words"]]
    return printed


def _shares_with_bars(shares: Sequence[float], names: Sequence[str]) -> list[str]:
    """Each topic's percentage, a bar in proportion to the largest share, and its name if any has one."""
    largest = max(shares)
    name_width = max(map(len, names), default=0)
    cells = [f"{share:6.1%} {_bar(share / largest)}" for share in shares]
    if not name_width:
        return cells
    return [f"{cell} {name:{name_width}}" for cell, name in zip(cells, names, strict=True)]


def _bar(fraction: float) -> str:
    n_whole, n_eighths = divmod(round(fraction * _BAR_WIDTH * len(_EIGHTHS)), len(_EIGHTHS))
    return ("█" * n_whole + _EIGHTHS[n_eighths]).ljust(_BAR_WIDTH)


@command(NameOptions)
@click.argument("topic", required=False)
@click.argument("words", metavar="[NAME]", nargs=-1)
@with_output
def name(options: NameOptions, words: tuple[str, ...], folder: Path, output: Output) -> None:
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

    if words:
        options = options.replace(name=" ".join(words))
    rows = name_in_folder(folder, options)
    if output.is_tab_separated:
        rows["topic"] = ["-" if topic is None else str(topic) for topic in rows["topic"]]
    # Giving a name prints nothing.
    if options.topic is None or output.path is not None:
        output.write([rows])


@command(TagOptions)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@with_output
def tag(options: TagOptions, files: tuple[str, ...], folder: Path, output: Output) -> None:
    """Give back the table in FILE, every row and column of it, with each row's topic.

    It has a header, and these added columns: topic, topic_name, topic_share, second_topic, known_share. The
    topic is empty where the topics know under a fifth of the words, or only hidden ones fit. A row of a log
    gets its user's topic.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa tag sample_data/english.jsonl -o tagged.xlsx
    """
    from plsa_cli.api.tagging import tagged_frames
    from plsa_cli.io.table_writer import write_table
    from plsa_cli.runtime.writing import open_output

    opened = open_for_one_query(folder, options)
    with open_output(output.path) as file:
        frames = tagged_frames(opened, options.replace(data=Files(files)))
        write_table(file, frames, output.path, output.form)


@command(InferOptions)
@click.argument("corpus", metavar="CORPUS...", nargs=-1, required=True)
@with_output
def infer(options: InferOptions, corpus: tuple[str, ...], folder: Path, output: Output) -> None:
    """Give the documents or users of CORPUS their topic vectors, without retraining.

    CORPUS may be in any form that `train` reads, and is tokenized as the training corpus was.

    Rows, as in doc_topic.N: name, p(z|d) for each topic.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa infer sample_data/english.jsonl --keep 2 -o vectors.tsv
    """
    from plsa_cli.api.inferring import inferred_blocks
    from plsa_cli.runtime.writing import open_output
    from plsa_cli.store.snapshots import doc_topic_text

    opened = open_for_one_query(folder, options)
    blocks = inferred_blocks(opened, options.replace(data=Files(corpus)))
    if not output.is_tab_separated:
        output.write(_vector_columns(names, p_z_given_d, output.form) for names, p_z_given_d in blocks)
        return
    with open_output(output.path) as file:
        for names, p_z_given_d in blocks:
            file.writelines(doc_topic_text(names, p_z_given_d, opened.workspace.threads))


def _vector_columns(names: Strings, p_z_given_d: Array, form: str) -> Columns:
    """JSON has each document's vector as one list, and a table has a column for each topic."""
    columns: Columns = {"name": names.tolist()}
    if form == ".jsonl":
        return columns | {"topics": p_z_given_d.tolist()}
    return columns | {f"topic_{topic}": shares for topic, shares in enumerate(p_z_given_d.T.tolist())}
