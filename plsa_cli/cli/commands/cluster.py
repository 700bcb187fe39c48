from pathlib import Path

import click

from plsa_cli.cli.options import (
    POSITIVE,
    common_options,
    explain_option,
    labels_option,
    output_options,
    seed_option,
    threads_option,
    top_option,
)

_CENTRAL_DOCUMENTS = 3


@click.command()
@click.option(
    "--clusters", type=POSITIVE, metavar="N", help="Run k-means.  [default: each one's strongest topic]"
)
@click.option("--summary", is_flag=True, help="Describe each cluster instead of listing its members.")
@top_option("10 words in a summary")
@seed_option()
@labels_option
@explain_option
@output_options
@threads_option
@common_options
def cluster(
    clusters: int | None,
    summary: bool,
    top: int | None,
    seed: int,
    labels: bool,
    explain: bool,
    as_json: bool,
    output: Path | None,
    threads: int,
    folder: Path,
) -> None:
    """Group documents or users by their topics.

    Rows: name, cluster. With --summary: cluster, size, top words, most central documents.

    \b
    Example:
      plsa train sample_data/english.jsonl --auto
      plsa cluster --clusters 6 --summary --labels
    """
    import numpy as np

    from plsa_cli.arrays import blocks
    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.query.cluster import k_means, strongest_topics, summaries
    from plsa_cli.query.explain import Explainer
    from plsa_cli.query.lookup import titles_of
    from plsa_cli.store.manifest import open_model
    from plsa_cli.threads import Threads

    model = open_model(folder)
    corpus = model.corpus
    with open_rows(output, as_json) as rows:
        found = k_means(model, clusters, seed, Threads(threads)) if clusters else strongest_topics(model)
        groups = summaries(model, found, top or 10, _CENTRAL_DOCUMENTS) if summary or explain else []
        explainer = Explainer(model) if explain else None
        columns: Columns
        if summary:

            def cell(strings: list[str], separator: str) -> list[str] | str:
                return strings if as_json else separator.join(strings)

            columns = {
                "cluster": [group.cluster for group in groups],
                "size": [group.size for group in groups],
                "words": [cell(corpus.shown_words(group.words), ", ") for group in groups],
                "documents": [cell(corpus.documents.take(group.documents), ", ") for group in groups],
            }
            if labels:
                columns["titles"] = [cell(titles_of(corpus, group.documents), " | ") for group in groups]
            if explainer:
                columns["reason"] = [explainer.with_document(g.mix, g.words, g.documents[0]) for g in groups]
            rows.write(columns)
            return
        by_number = {group.cluster: group for group in groups}
        for part in blocks(len(found), size=1 << 16):
            ids = np.arange(part.start, part.stop)
            columns = {"name": corpus.documents.take(ids), "cluster": found[part].tolist()}
            if labels:
                columns["title"] = titles_of(corpus, ids)
            if explainer:
                own = [by_number[number] for number in found[part]]
                columns["reason"] = [
                    explainer.with_document(g.mix, g.words, d) for g, d in zip(own, ids, strict=True)
                ]
            rows.write(columns)
