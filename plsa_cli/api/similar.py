"""`similar`: the documents, users or words that are nearest to one of them, or to each.

A `Ranking` has parallel arrays: `rows` says whose neighbour each is, `ids` which it is, and `scores` how
near. Document 0 is the target when none is named.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from plsa_cli import TYPE_CHECKING
from plsa_cli.api.open_model import OpenModel
from plsa_cli.errors import UsageError, quoted
from plsa_cli.io.rows import Columns
from plsa_cli.options.queries import SimilarOptions
from plsa_cli.query.lookup import id_of
from plsa_cli.query.similarity import SimilarityIndex, neighbour_rows, well_known_items
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import Ranking

if TYPE_CHECKING:
    from plsa_cli.runtime.workspace import Workspace


def similar_rows(opened: OpenModel, options: SimilarOptions) -> Iterator[Columns]:
    corpus = opened.corpus
    if options.word is None:
        target = 0 if options.to is None else opened.lookup.document(options.to)
        index = opened.document_index(options.by)
        is_candidate = opened.documents_where(options.where)
        names = corpus.documents
        titles_of = corpus.document_titles
        reason_for = opened.explainer.for_documents
    else:
        if options.by != "topics":
            raise UsageError(
                f"--by is {quoted(options.by)}, expected topics, by which alone words are compared"
            )
        target = opened.lookup.word(options.word)
        index = opened.word_index
        is_candidate = well_known_items(corpus)
        names = corpus.words
        titles_of = corpus.shown_words
        reason_for = opened.explainer.for_words

    for ranking in _rankings(index, target, is_candidate, options, lambda: opened.workspace):
        columns = neighbour_rows(ranking, names, options.all)
        if options.labels:
            columns["title"] = titles_of(ranking.ids)
        if options.explain:
            columns["reason"] = list(map(reason_for, ranking.rows, ranking.ids))
        yield columns


def snapshot_rows(
    path: Path, encoding: str | None, options: SimilarOptions, open_workspace: Callable[[], Workspace]
) -> Iterator[Columns]:
    """As `similar_rows`, from a snapshot in place of a model: a text file of each document's p(z|d)."""
    from plsa_cli.store.doc_topic_reader import read_doc_topic

    if options.any_of(["word", "labels", "explain", "where"]) or options.by != "topics":
        refused = "--word, --by, --where, --labels and --explain"
        raise UsageError(f"{path} holds only topic vectors; {refused} need `plsa train`")
    names, p_z_given_d = read_doc_topic(path, encoding)
    index = SimilarityIndex(len(names), TopicVectors.of_matrix(p_z_given_d))
    target = 0 if options.to is None else id_of(names, options.to, "document")
    rankings = _rankings(index, target, None, options, open_workspace)
    return (neighbour_rows(ranking, names, options.all) for ranking in rankings)


def _rankings(
    index: SimilarityIndex,
    target: int,
    is_candidate: Array | None,
    options: SimilarOptions,
    open_workspace: Callable[[], Workspace],
) -> Iterable[Ranking]:
    """The neighbours of `target` or, with --all, of everything in `index`."""
    return index.rankings(
        None if options.all else target,
        options.top,
        open_workspace,
        options.min_score,
        is_candidate,
        options.recall,
    )
