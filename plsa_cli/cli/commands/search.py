from pathlib import Path

import click

from plsa_cli.cli.options import (
    FILE,
    common_options,
    encoding_option,
    explain_option,
    labels_option,
    output_options,
    threads_option,
    top_option,
)
from plsa_cli.errors import listed, notes


@click.command()
@click.argument("text", nargs=-1)
@click.option("--queries", "queries_file", type=FILE, metavar="FILE", help="A batch of `id<TAB>text` lines.")
@click.option("--by", type=click.Choice(["topics", "words", "both"]), default="both", help="[default: both]")
@click.option("--trec", is_flag=True, help="Write a TREC run file.")
@top_option("10, or 1000 with --trec")
@labels_option
@explain_option
@encoding_option
@output_options
@threads_option
@common_options
def search(
    text: tuple[str, ...],
    queries_file: Path | None,
    by: str,
    trec: bool,
    top: int | None,
    labels: bool,
    explain: bool,
    encoding: str | None,
    as_json: bool,
    output: Path | None,
    threads: int,
    folder: Path,
) -> None:
    """Rank documents for TEXT, by its meaning and its words.

    Rows: name, score. With --queries: id, name, score.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa search "ripe apples" --labels --explain
    """
    if bool(text) == (queries_file is not None):
        raise click.UsageError("Give either TEXT or --queries FILE.")
    if trec and (as_json or labels or explain):
        raise click.UsageError("A TREC run file has no room for --json, --labels or --explain.")
    import numpy as np

    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.cli.progress import with_progress
    from plsa_cli.query.blocked import ranked
    from plsa_cli.query.explain import Explainer
    from plsa_cli.query.lookup import titles_of
    from plsa_cli.query.query_file import read_queries
    from plsa_cli.query.search import QUERIES_AT_ONCE, Searcher, cut_queries
    from plsa_cli.ranking import places
    from plsa_cli.store.manifest import open_model
    from plsa_cli.threads import Threads

    model = open_model(folder)
    searcher, corpus = Searcher(model), model.corpus
    texts = read_queries(queries_file, encoding) if queries_file else {"1": " ".join(text)}
    ids, (queries, unknown) = list(texts), cut_queries(corpus, list(texts.values()))
    for name, words, length in zip(ids, unknown, queries.lengths(), strict=True):
        which = f"query {name}: " if queries_file else ""
        if words:
            notes.warning(f"{which}the model does not know {listed(words)}")
        elif not length:
            notes.warning(f"{which}the query has only stop words, or none at all")

    explainer = Explainer(model) if explain else None
    k = top or (1000 if trec else 10)
    rankings = ranked(
        np.arange(len(ids)),
        len(corpus.documents),
        lambda some: searcher.scores(queries.take(some), by),
        k,
        Threads(threads if queries_file else 1),
        QUERIES_AT_ONCE,
    )
    with open_rows(output, as_json) as rows:
        for ranking in with_progress(rankings, "blocks of queries"):
            owners, names = [ids[row] for row in ranking.rows], corpus.documents.take(ranking.ids)
            if trec:
                fields = zip(owners, names, places(ranking.rows) + 1, ranking.scores, strict=True)
                rows.write_lines(
                    f"{_joined(q)} Q0 {_joined(d)} {rank} {s:.8g} plsa" for q, d, rank, s in fields
                )
                continue
            columns: Columns = {"id": owners} if queries_file else {}
            columns |= {"name": names, "score": ranking.scores.tolist()}
            if labels:
                columns["title"] = titles_of(corpus, ranking.ids)
            if explainer:
                pairs = zip(ranking.rows, ranking.ids, strict=True)
                columns["reason"] = [explainer.matched(queries.row(q)[0], d) for q, d in pairs]
            rows.write(columns)


def _joined(name: str) -> str:
    """A run file's fields are split at any space."""
    return "_".join(name.split())
