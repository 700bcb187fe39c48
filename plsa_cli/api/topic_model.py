"""A trained model, and every question that it answers."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli import options as types
from plsa_cli.api.queries import Row, as_rows, checked_call, query, warn_of_idle_options
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.metadata import matching
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import NAMES_LISTED, UsageError, counted, listed, logger
from plsa_cli.families import family_of
from plsa_cli.io.rows import Columns, key_value_rows
from plsa_cli.model import Model
from plsa_cli.options import FILE_OPTIONS, WORKSPACE_OPTIONS, ReadOptions, at_most_one, check, checked, one_of
from plsa_cli.query.lookup import Explainer, Lookup, words_from_topic
from plsa_cli.query.names import Names
from plsa_cli.query.search import Searcher
from plsa_cli.query.similarity import SimilarityIndex, neighbour_rows, well_known_items
from plsa_cli.query.topics import DISTINCTIVE, senses, strongest_documents, strongest_only, top_words
from plsa_cli.query.trends import NO_METADATA, shares_among, trend_of
from plsa_cli.query.vectors import TopicVectors
from plsa_cli.runtime.arrays import Array, blocks, top_of
from plsa_cli.store.manifest import open_model

if TYPE_CHECKING:
    from plsa_cli.io.table_writer import Frames
    from plsa_cli.recommend.recommender import Scorers
    from plsa_cli.runtime.workspace import Workspace

# `topics --word` and `--document` list the topics down to this share.
_STRONG_SHARE = 0.01
_EXAMPLES = 3
# A path, a list of strings, a pandas or polars frame, or a scipy matrix.
Data = Any
# A condition such as "year>=1950", or several.
Where = Any


def load(model: str | os.PathLike[str] = "model", **options: Any) -> TopicModel:
    """Open the model folder that `plsa train` or `save` wrote, and verify it.

    `options` are `threads`, `memory` and `scratch`. Retraining the folder does not disturb the result.
    """
    options = checked(options, WORKSPACE_OPTIONS)
    return TopicModel(open_model(Path(check("--model", model, types.PATH)), verify=True), options)


class TopicModel:
    """A model in memory or mapped from its folder. Only its names can change. Any threads may use it.

    A query's keyword arguments are its command's options, with `_` for `-`. It returns a list of named tuples
    with the fields of the command's --json rows.
    """

    def __init__(
        self, model: Model, options: dict[str, Any], *, is_serving: bool = True, is_forced: bool = False
    ) -> None:
        """Use `train` or `load`. A model that `is_serving` spends memory to answer many queries sooner."""
        if is_serving:
            names = {key: getattr(model.corpus, key) for key in ("documents", "words", "stems")}
            hashed = {key: own and own.hashed() for key, own in names.items()}
            model = model._replace(corpus=model.corpus._replace(**hashed))
        self._model, self._corpus, self._family = model, model.corpus, family_of(model.settings)
        self._options, self._is_serving, self._is_forced = options, is_serving, is_forced
        self._lookup, self._explainer = Lookup(model.corpus), Explainer(model)
        self._indexes: dict[str | None, SimilarityIndex] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process: the model without the threads and vectors that its queries have made."""
        return TopicModel, (self._model, self._options)

    def __repr__(self) -> str:
        corpus = self._corpus
        sizes = counted(corpus.n_documents, corpus.document_noun), counted(corpus.n_words, corpus.word_noun)
        return f"<TopicModel of {counted(self._model.main.n_topics, 'topic')}, {sizes[0]} and {sizes[1]}>"

    @property
    def p_z_given_d(self) -> Array:
        """Documents x topics."""
        return _read_only(self._model.main.p_z_given_d[:])

    @property
    def p_w_given_z(self) -> Array:
        """Topics x words."""
        return _read_only(self._model.main.p_w_given_z[:].T)

    @property
    def p_z(self) -> Array:
        """Each topic's share of the corpus."""
        return _read_only(self._model.main.p_z[:])

    @cached_property
    def documents(self) -> Array:
        """The name of each row of `p_z_given_d`. A document that had no words has no row."""
        return _read_only(np.array(self._corpus.documents.tolist(0, self._corpus.n_documents), object))

    @cached_property
    def words(self) -> Array:
        """The word of each column of `p_w_given_z`, in order of falling document frequency."""
        return _read_only(np.array(self._corpus.words.tolist(0, self._corpus.n_words), object))

    def save(self, model: str | os.PathLike[str] = "model", *, force: bool = False) -> None:
        """Replace the model in that folder, whole or not at all, and write the final snapshot beside it.

        As `plsa train` does, it keeps a model of the same path that is far larger, unless `force` is given
        here or was given to `train`.
        """
        from plsa_cli.api.training import save_model

        force = check("--force", force, types.SWITCH) or self._is_forced
        naming = save_model(self._model, Path(check("--model", model, types.PATH)), self._workspace, force)
        self._model = self._model._replace(naming=naming)
        self._names = Names.read(self._model, naming.text)

    def stream(self, name: str, /, *arguments: Any, **options: Any) -> Iterator[Columns]:
        """The query `name`, a block of rows at a time. A block is a dict with a list for each field."""
        if not (method := getattr(vars(TopicModel).get(name), "__wrapped__", None)):
            raise UsageError(f"there is no query {name}; name one that returns rows, such as recommend")
        model, options = self._with_workspace(checked_call(method, arguments, options))
        warn_of_idle_options(name, options)
        return method(model, **options)

    @query
    def info(self) -> Iterator[Columns]:
        """What the model is and how it was trained. Rows: key, value."""
        from plsa_cli.evaluate.diagnostics import describe

        return key_value_rows("key", describe(self._model).items())

    @query
    def topics(
        self,
        *,
        top: int = 10,
        distinctive: bool = False,
        word: str | None = None,
        document: str | None = None,
        user: str | None = None,
        by: str | None = None,
        every: str | None = None,
        where: Where = None,
        labels: bool = False,
        explain: bool = False,
    ) -> Iterator[Columns]:
        """Each topic, or the strongest of a `word`, `document` or `user`. Rows: topic, share, words, name.

        `by` a column, each theme's shares. Rows: value, topic, share, low, high, documents, name.
        """
        at_most_one(word=word, document=document, user=user, by=by)
        at_most_one(word=word, document=document, user=user, where=where)
        model, corpus, main, chosen = self._model, self._corpus, self._model.main, self._chosen(where)
        if by is not None:
            trend = trend_of(model, themes := self._names.themes(), by, every, chosen)
            yield trend.columns(themes, self._names.labels(model))
            return
        name = user if document is None else document
        d = None if name is None else self._lookup.document(name)
        shares, shown = (
            main.p_z[:] if chosen is None else shares_among(model, chosen),
            np.arange(main.n_topics),
        )
        if word is not None or d is not None:
            w = None if word is None else np.array([self._lookup.word(word)])
            shares = main.p_z_given_d[d] if w is None else senses(main, w)[0]
            shown = top_of(shares, max(1, int((shares >= _STRONG_SHARE).sum())))
        words = map(corpus.shown_words, top_words(main, top, DISTINCTIVE if distinctive else 1)[shown])
        columns: Columns = {"topic": shown.tolist(), "share": shares[shown].tolist(), "words": list(words)}
        columns["name"] = [self._names.names[z] for z in shown]
        if main.stability is not None:
            columns["stability"] = main.stability[:][shown].tolist()
        if labels:
            columns["title"] = corpus.document_titles(strongest_documents(model, 1)[shown, 0])
        if explain and d is not None:
            columns["reason"] = [words_from_topic(model, d, z) for z in shown.tolist()]
        elif explain:
            examples = strongest_documents(model, _EXAMPLES)[shown]
            columns["reason"] = [", ".join(corpus.documents.take(ids)) for ids in examples]
        yield columns

    def name(self, topic: int | None = None, name: str | None = None, *, hide: bool = False) -> list[Row]:
        """Give `topic` a `name`, or `hide` it; `save` stores that. Returns all names. Rows: topic, name."""
        from plsa_cli.api.naming import changed, name_rows

        given = checked({"topic": topic, "name": name, "hide": hide})
        self._names = changed(self._names, given.get("topic"), given.get("name"), "hide" in given)
        if topic is not None:
            naming = self._model.naming._replace(text=self._names.text(self._model))
            self._model = self._model._replace(naming=naming)
        return as_rows([name_rows(self._names)])

    @query
    def tag(self, data: Data, *, min_share: float = 0, **options: Any) -> Iterator[Columns]:
        """The rows of `data`, with topic, topic_name, topic_share, second_topic and known_share added."""
        from plsa_cli.api.tagging import tagged_columns

        return tagged_columns(
            self._model, self._names, data, min_share, ReadOptions(**options), self._workspace
        )

    def tag_frames(self, data: Data, min_share: float = 0, **options: Any) -> Frames:
        """As `tag`, with the rows as polars frames in the result's `frames`."""
        from plsa_cli.api.tagging import tagged

        return tagged(self._model, self._names, data, min_share, ReadOptions(**options), self._workspace)

    @query
    def similar(
        self,
        to: str | None = None,
        *,
        all: bool = False,
        word: str | None = None,
        by: str = "topics",
        top: int | None = None,
        min_score: float | None = None,
        recall: float | None = None,
        where: Where = None,
        labels: bool = False,
        explain: bool = False,
    ) -> Iterator[Columns]:
        """The documents nearest `to` one (or the first), or the words nearest a `word`. Rows: name, score.

        With `all`, every document's neighbours, or the share `recall` of them. Rows: name, neighbour, score.
        """
        at_most_one(to=to, all=all or None, word=word)
        at_most_one(word=word, where=where)
        corpus, by = self._corpus, check("--by", by, one_of(types.MATCH_BY if word is None else ["topics"]))
        one = self._lookup.word(word) if word is not None else 0 if to is None else self._lookup.document(to)
        index = self._index(by if word is None else None)
        names, titles, reason = corpus.documents, corpus.document_titles, self._explainer.for_documents
        if word is not None:
            names, titles, reason = corpus.words, corpus.shown_words, self._explainer.for_words
        chosen = self._chosen(where) if word is None else well_known_items(corpus)
        for ranking in index.rankings(
            None if all else one, top, lambda: self._workspace, min_score, chosen, recall
        ):
            columns = neighbour_rows(ranking, names, all) | ({"title": titles(ranking.ids)} if labels else {})
            yield columns | ({"reason": list(map(reason, ranking.rows, ranking.ids))} if explain else {})

    @query
    def search(
        self,
        text: str | None = None,
        *,
        queries: Data = None,
        by: str = "both",
        top: int = 10,
        where: Where = None,
        labels: bool = False,
        explain: bool = False,
        encoding: str | None = None,
    ) -> Iterator[Columns]:
        """The documents that best match `text`. Rows: name, score.

        `queries` is instead a file, a frame or a dict of texts by id. Rows: id, name, score.
        """
        if (text is None) == (queries is None):
            raise UsageError("give either TEXT or --queries FILE")
        self._family.require("search")
        corpus, searcher, by = self._corpus, self._searcher, check("--by", by, one_of(types.MATCH_BY))
        texts, each = {"": text or ""}, cast(Any, map)
        if queries is not None:
            from plsa_cli.io.lists import read_queries

            texts, each = read_queries(queries, encoding), self._workspace.threads.map
        ids, (counts, unknown) = list(texts), self._lookup.queries(list(texts.values()))
        for name, words, length in zip(ids, unknown, counts.lengths(), strict=True):
            which = f"query {name}: " if name else ""
            if words:
                logger.warning(f"{which}the model does not know {listed(words)}")
            elif not length:
                logger.warning(f"{which}the query has only stop words, or none at all")
        rankings = searcher.rankings(counts, by, top, each, self._chosen(where))
        for ranking in rankings if queries is None else self._workspace.progress(rankings, "query blocks"):
            columns: Columns = {} if queries is None else {"id": [ids[row] for row in ranking.rows]}
            columns |= {"name": corpus.documents.take(ranking.ids), "score": ranking.scores.tolist()}
            if labels:
                columns["title"] = corpus.document_titles(ranking.ids)
            if explain:
                pairs = zip(ranking.rows, ranking.ids, strict=True)
                columns["reason"] = [self._explainer.for_query(counts.row(q)[0], d) for q, d in pairs]
            yield columns

    @query
    def cluster(
        self,
        *,
        clusters: int | None = None,
        summary: bool = False,
        top: int = 10,
        seed: int = 0,
        labels: bool = False,
        explain: bool = False,
    ) -> Iterator[Columns]:
        """Each document's strongest topic, or its cluster by k-means. Rows: name, cluster.

        With `summary`, a row for each cluster: cluster, size, words, documents; on a timed log also recency.
        """
        from plsa_cli.query import clusters as clustering

        model = self._model
        if clusters:
            found = clustering.k_means(model, clusters, seed, self._workspace.threads)
        else:
            found = clustering.strongest_topics(model)
        groups = clustering.summaries(model, found, top, _EXAMPLES) if summary or explain else []
        explainer = self._explainer if explain else None
        if summary:
            results = iter([clustering.summary_rows(self._corpus, groups, labels, explainer)])
        else:
            results = clustering.member_rows(self._corpus, found, groups, labels, explainer)
        names = self._names.names if labels and not clusters else []
        for columns in results:
            columns |= {"topic_name": [names[z] for z in columns["cluster"]]} if any(names) else {}
            yield columns | (clustering.recency_columns(self._corpus, found, groups) if summary else {})

    @query
    def recommend(
        self,
        users: str | Iterable[str] | None = None,
        *,
        all: bool = False,
        basket: Iterable[str] | None = None,
        all_items: bool = False,
        audience: str | None = None,
        history: Data = None,
        by: str | None = None,
        top: int = 10,
        include_seen: bool = False,
        exclude: Data = None,
        only: Data = None,
        exclude_pairs: Data = None,
        item_labels: str | None = None,
        where: Where = None,
        new_items: bool = False,
        fallback: bool = False,
        labels: bool = False,
        explain: bool = False,
        **options: Any,
    ) -> Iterator[Columns]:
        """The best items for one or more `users`, `all`, or those of a `history`. Rows: user, item, score.

        For an anonymous `basket` of items, rows are item, score. For `all_items`: item, related, score.
        For an item's `audience`: user, score. `exclude`, `only` and `exclude_pairs` are files or lists.
        """
        given: dict[str, Any] = locals() | {"encoding": options.get("encoding")}
        from plsa_cli.api.recommending import Recommending, Request

        anonymous = {"basket": basket, "all_items": all_items or None}
        at_most_one(USER=users, all=all or None, audience=audience, **anonymous)
        at_most_one(history=history, **anonymous)
        at_most_one(exclude_pairs=exclude_pairs, **anonymous)
        at_most_one(all_items=all_items or None, include_seen=include_seen or None)
        for name in ("exclude", "only", "where"):
            at_most_one(audience=audience, **{name: given[name]})
        given["history"] = None if history is None else self._read_history(history, options)
        asked = Request(**types.subset(given, Request._fields))
        return Recommending(self._model, self._scorers, asked, self._workspace).rows()

    @query
    def predict(self, data: Data, *, labels: bool = False, **options: Any) -> Iterator[Columns]:
        """A rating for each user-item pair of a file or a frame, in order. Rows: user, item, rating."""
        from plsa_cli.io.load import read_pairs
        from plsa_cli.recommend.ratings import predicted

        self._family.require("predict")
        corpus, workspace, unknown = self._corpus, self._workspace, np.zeros(3, int)
        pairs = read_pairs(data, ReadOptions(**options), corpus.reading)
        for users, items in workspace.progress(pairs, "pairs"):
            ids = corpus.words.find(items)
            ratings, is_unknown = predicted(self._model, corpus.documents.find(users), ids, workspace.threads)
            unknown += [is_unknown.any(axis=0).sum(), *is_unknown.sum(axis=1)]
            titles = {"title": corpus.item_titles(ids)} if labels else {}
            yield {"user": users, "item": items, "rating": ratings.tolist()} | titles
        if unknown.any():
            causes = f"{unknown[1]:,} with an unknown user, {unknown[2]:,} with an unknown item"
            logger.warning(f"{counted(unknown[0], 'pair')} got a mean: {causes}")

    @query
    def evaluate(
        self,
        *,
        held_out: Data = None,
        queries: Data = None,
        qrels: Data = None,
        test: Data = None,
        top: int = 20,
        include_seen: bool = False,
        **options: Any,
    ) -> Iterator[Columns]:
        """Measures of the model on the data given or, with none, of its topics. Rows: metric, value."""
        if (queries is None) != (qrels is None):
            raise UsageError("--queries and --qrels go together")
        model, encoding, results = self._model, options.get("encoding"), list[tuple[str, Any]]()
        if held_out is not None:
            from plsa_cli.evaluate.perplexity import perplexity_measures

            self._family.require("held_out")
            results += perplexity_measures(model, self._read(held_out, options), self._workspace).items()
        if queries is not None:
            from plsa_cli.evaluate.ranking import retrieval_measures
            from plsa_cli.io.lists import read_judgments, read_queries

            self._family.require("search")
            texts, judgments = read_queries(queries, encoding), read_judgments(qrels, encoding)
            results += retrieval_measures(model, texts, judgments, self._workspace.threads).items()
        if test is not None:
            events = self._read(test, options)
            results += self._family.test_measures(model, events, top, include_seen, self._workspace).items()
        if not results:
            from plsa_cli.evaluate.diagnostics import diagnose

            results = diagnose(model, *self._family.affinities(model.main)).rows()
        return key_value_rows("metric", results)

    def infer(self, data: Data, *, keep: int | None = None, **options: Any) -> Array:
        """p(z|d) for new documents or users, as documents x topics, with all but the `keep` largest at 0."""
        options = checked({"keep": keep, **options}, ("keep", *FILE_OPTIONS, *WORKSPACE_OPTIONS))
        model, options = self._with_workspace(options)
        found = [vectors for _, vectors in model.infer_blocks(data, **options)]
        return np.concatenate([np.zeros((0, self._model.main.n_topics), np.float32), *found])

    def infer_blocks(self, data: Data, keep: int = 0, **options: Any) -> Iterator[tuple[Strings, Array]]:
        """As `infer`, a block of documents at a time, with their names."""
        from plsa_cli.corpus.vocabulary import in_vocabulary_of

        corpus, main, new = self._corpus, self._model.main, self._read(data, options)
        rows = in_vocabulary_of(new, corpus, corpus.n_words, self._workspace)
        empty = np.flatnonzero(rows.where(corpus.values.is_observed(rows.data[:])).lengths() == 0)
        if len(empty):
            many = f"{counted(len(empty), corpus.document_noun)} with no known {corpus.word_noun}"
            names = listed(new.documents.take(empty[:NAMES_LISTED]), len(empty))
            logger.warning(f"{many} got the topics' shares, p(z): {names}")
        for block in self._workspace.progress(blocks(len(rows), main.n_topics, 1 << 21), "blocks"):
            span = block.start, block.stop
            vectors = self._family.fold_in([main], rows.part(*span), self._workspace)[0].p_z_given_d[:]
            if keep:
                is_empty = np.isin(np.arange(*span), empty)[:, None]
                vectors = np.where(is_empty, vectors, strongest_only(vectors, keep))
            yield new.documents.part(*span), vectors

    def report(self) -> str:
        """The page that `plsa report` writes, as HTML."""
        from plsa_cli.report.pages import model_page

        return model_page(self._model, self._workspace).decode()

    def _read(self, data: Data, options: dict[str, Any]) -> Corpus:
        from plsa_cli.io.load import load_like

        return load_like(data, ReadOptions(**options), self._corpus, self._workspace)

    def _read_history(self, data: Data, options: dict[str, Any]) -> Corpus:
        from plsa_cli.corpus.redating import redate_history
        from plsa_cli.io.load import load_like

        reading = ReadOptions(**options)
        trusts_dates = (
            self._corpus.reading.trust_dates if reading.trust_dates is None else reading.trust_dates
        )
        redate = None if trusts_dates else partial(redate_history, self._scorers.now)
        return load_like(data, reading, self._corpus, self._workspace, redate=redate)

    def _chosen(self, where: Where) -> Array | None:
        """A mask of the documents that meet the conditions, if there are any."""
        return matching(self._corpus.metadata or {}, list(where), NO_METADATA) if where else None

    def _with_workspace(self, options: dict[str, Any]) -> tuple[TopicModel, dict[str, Any]]:
        """This model, or a copy with the threads and memory that `options` set, and the other options."""
        model, own = self, types.subset(options, WORKSPACE_OPTIONS)
        if own:
            # Not `copy.copy`, which goes through `__reduce__` and so would lose the kept vectors.
            vars(model := object.__new__(TopicModel)).update(vars(self), _options=self._options | own)
            vars(model).pop("_workspace", None)
        return model, {name: value for name, value in options.items() if name not in own}

    def _index(self, by: str | None) -> SimilarityIndex:
        """Of the documents `by` topics, words or both or, for None, of the words."""
        if by not in self._indexes:
            model = self._model
            if by:
                index = SimilarityIndex.of_documents(model, by)
            else:
                index = SimilarityIndex(model.corpus.n_words, TopicVectors.of_words(model))
            self._indexes[by] = index.keep(self._workspace) if self._is_serving else index
        return self._indexes[by]

    @cached_property
    def _names(self) -> Names:
        return Names.of(self._model)

    @cached_property
    def _workspace(self) -> Workspace:
        from plsa_cli.runtime.workspace import Workspace

        return Workspace(**self._options)

    @cached_property
    def _scorers(self) -> Scorers:
        return self._family.scorers(self._model, self._workspace)

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self._model).keep(self._workspace) if self._is_serving else Searcher(self._model)


def _read_only(array: Array) -> Array:
    (view := array.view()).flags.writeable = False
    return view
