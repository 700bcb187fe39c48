"""`search`: the documents that best match a query, or each of a batch of queries."""

from collections.abc import Iterator

from plsa_cli.api.open_model import OpenModel
from plsa_cli.errors import UsageError, listed, logger
from plsa_cli.io.rows import Columns
from plsa_cli.options.queries import SearchOptions


def search_rows(opened: OpenModel, options: SearchOptions) -> Iterator[Columns]:
    is_batch = options.queries is not None
    if is_batch == (options.text is not None):
        raise UsageError("give either TEXT or --queries FILE")
    opened.family.require("search")
    texts_by_id = _read_queries(options) if is_batch else {"": options.text or ""}
    query_ids = list(texts_by_id)
    # `counts` is queries x words.
    counts, unknown_words = opened.lookup.queries(list(texts_by_id.values()))
    for query_id, words, n_known in zip(query_ids, unknown_words, counts.lengths(), strict=True):
        _warn_of_missing_words(query_id, words, n_known)

    is_candidate = opened.documents_where(options.where)
    if is_batch:
        workspace = opened.workspace
        blocks = opened.searcher.rankings(
            counts, options.by, options.top, workspace.threads.map, is_candidate
        )
        rankings = workspace.progress(blocks, "query blocks")
    else:
        rankings = opened.searcher.rankings(counts, options.by, options.top, map, is_candidate)

    # A ranking has parallel arrays: `rows` are the queries' numbers, and `ids` the documents.
    for ranking in rankings:
        columns: Columns = {"id": [query_ids[row] for row in ranking.rows]} if is_batch else {}
        columns["name"] = opened.corpus.documents.take(ranking.ids)
        columns["score"] = ranking.scores.tolist()
        if options.labels:
            columns["title"] = opened.corpus.document_titles(ranking.ids)
        if options.explain:
            # A row of `counts` is its word ids and their weights, and a reason needs only the ids.
            columns["reason"] = [
                opened.explainer.for_query(counts.row(query)[0], document)
                for query, document in zip(ranking.rows, ranking.ids, strict=True)
            ]
        yield columns


def _read_queries(options: SearchOptions) -> dict[str, str]:
    from plsa_cli.io.lists import read_queries

    return read_queries(options.queries, options.encoding)


def _warn_of_missing_words(query_id: str, unknown_words: list[str], n_known: int) -> None:
    prefix = f"query {query_id}: " if query_id else ""
    if unknown_words:
        logger.warning(f"{prefix}the model does not know {listed(unknown_words)}")
    elif not n_known:
        logger.warning(f"{prefix}the query has only stop words, or none at all")
