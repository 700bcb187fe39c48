"""`cluster`: each document's strongest topic or its cluster by k-means, or a summary of each cluster."""

from collections.abc import Iterator

from plsa_cli.api.open_model import OpenModel
from plsa_cli.io.rows import Columns
from plsa_cli.options.queries import ClusterOptions
from plsa_cli.query import clusters
from plsa_cli.query.k_means import k_means

# How many of its most central documents a cluster's summary names.
_N_EXAMPLES = 3


def cluster_rows(opened: OpenModel, options: ClusterOptions) -> Iterator[Columns]:
    model = opened.model
    if options.clusters:
        clustering = k_means(model, options.clusters, options.seed, opened.workspace.threads)
    else:
        clustering = clusters.strongest_topics(model)
    needs_summaries = options.summary or options.explain
    summaries = clusters.summaries(model, clustering, options.top, _N_EXAMPLES) if needs_summaries else []
    explainer = opened.explainer if options.explain else None

    if options.summary:
        columns = clusters.summary_rows(opened.corpus, summaries, options.labels, explainer)
        columns |= _topic_names(opened, options, columns)
        yield columns | clusters.recency_columns(opened.corpus, clustering, summaries)
        return
    for columns in clusters.member_rows(opened.corpus, clustering, summaries, options.labels, explainer):
        yield columns | _topic_names(opened, options, columns)


def _topic_names(opened: OpenModel, options: ClusterOptions, columns: Columns) -> Columns:
    """With --labels, a column of names, if the clusters are the topics and the user has named any."""
    if options.clusters or not options.labels or not any(opened.names.names):
        return {}
    return {"topic_name": [opened.names.names[topic] for topic in columns["cluster"]]}
