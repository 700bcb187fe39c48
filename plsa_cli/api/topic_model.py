"""`TopicModel`: the face that a trained model shows to Python. Each query's work is in its own module.

The decorators let a method that is written with one object of `options` be called with that class's options
as its arguments, and `@query` turns the blocks of columns that it yields into a list of rows.

A method imports its module when it is called, if that would load more than numpy.
"""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from plsa_cli.api.calls import STREAMS, Row, as_rows, function_with, method_with, query
from plsa_cli.api.open_model import OpenModel
from plsa_cli.api.searching import search_rows
from plsa_cli.api.similar import similar_rows
from plsa_cli.api.topics import topic_rows
from plsa_cli.errors import UsageError, counted
from plsa_cli.io.rows import Columns, key_value_rows
from plsa_cli.model.trained import Model
from plsa_cli.options import checks, queries
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.query.names import Names
from plsa_cli.report.facts import describe
from plsa_cli.runtime.arrays import Array
from plsa_cli.store.manifest import open_model


@function_with(queries.LoadOptions)
def load(options: queries.LoadOptions) -> "TopicModel":
    """Open the model folder that `plsa train` or `save` wrote, and verify it.

    Retraining the folder does not disturb the result.
    """
    return TopicModel(open_model(Path(options.model), verify=True), options)


class TopicModel:
    """A model in memory or mapped from its folder. Only its names can change. Any threads may use it.

    A query's keyword arguments are its command's options, with `_` for `-`. It returns a list of named tuples
    with the fields of the command's --json rows. Data is a path, a list, a frame or a scipy matrix.
    """

    def __init__(self, model: Model, options: WorkspaceOptions, *, is_forced: bool = False) -> None:
        """Use `train` or `load`. A model that `is_forced` was trained with `force`, and is saved with it."""
        self._opened = OpenModel(model, options, is_serving=True)
        self._is_forced = is_forced

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process: the model without the threads and vectors that its queries have made."""
        return TopicModel, (self._model, self._opened.workspace_options)

    def __repr__(self) -> str:
        corpus = self._model.corpus
        topics = counted(self._model.main.n_topics, "topic")
        documents = counted(corpus.n_documents, corpus.document_noun)
        words = counted(corpus.n_words, corpus.word_noun)
        return f"<TopicModel of {topics}, {documents} and {words}>"

    @property
    def _model(self) -> Model:
        return self._opened.model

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
        corpus = self._model.corpus
        return _read_only(np.array(corpus.documents.tolist(0, corpus.n_documents), object))

    @cached_property
    def words(self) -> Array:
        """The word of each column of `p_w_given_z`, in order of falling document frequency."""
        corpus = self._model.corpus
        return _read_only(np.array(corpus.words.tolist(0, corpus.n_words), object))

    def save(self, model: str | os.PathLike[str] = "model", *, force: bool = False) -> None:
        """Replace the model in that folder, whole or not at all, and write the final snapshot beside it.

        As `plsa train` does, it refuses to replace a model that was trained on the same path when that
        held far more, unless `force` is given here or was given to `train`.
        """
        from plsa_cli.api.saving import save_model

        folder = Path(checks.PATH.apply("--model", model))
        force = checks.SWITCH.apply("--force", force) or self._is_forced
        naming = save_model(self._model, folder, self._opened.workspace, force=force)
        self._opened.model = self._model._replace(naming=naming)
        self._opened.names = Names.read(self._model, naming.text)

    def stream(self, name: str, /, *arguments: Any, **options: Any) -> Iterator[Columns]:
        """The query `name`, a block of rows at a time. A block is a dict with a list for each field."""
        if name not in STREAMS:
            raise UsageError(f"there is no query {name}; name one that returns rows, such as recommend")
        return STREAMS[name](self, *arguments, **options)

    @query(WorkspaceOptions)
    def info(self, options: WorkspaceOptions) -> Iterator[Columns]:
        """What the model is and how it was trained. Rows: key, value."""
        return key_value_rows("key", describe(self._model).items())

    @query(queries.TopicsOptions)
    def topics(self, options: queries.TopicsOptions) -> Iterator[Columns]:
        """Each topic, or the strongest of a `word`, `document` or `user`. Rows: topic, share, words, name.

        With `by`, a column of metadata: each theme's share for each of its values, where a theme is all the
        topics of one name. Rows: value, topic, share, low, high, documents, name.
        """
        return topic_rows(self._opened.within(options), options)

    @method_with(queries.NameOptions)
    def name(self, options: queries.NameOptions) -> list[Row]:
        """Give `topic` a `name`, or `hide` it; `save` stores that. Returns all names. Rows: topic, name."""
        from plsa_cli.api.naming import name_in_memory

        return as_rows([name_in_memory(self._opened, options)])

    @query(queries.TagOptions)
    def tag(self, options: queries.TagOptions) -> Iterator[Columns]:
        """The rows of `data`, with topic, topic_name, topic_share, second_topic and known_share added."""
        from plsa_cli.api.tagging import tagged_columns

        return tagged_columns(self._opened.within(options), options)

    @query(queries.SimilarOptions)
    def similar(self, options: queries.SimilarOptions) -> Iterator[Columns]:
        """The documents nearest `to` one (or the first), or the words nearest a `word`. Rows: name, score.

        With `all`, every document's neighbours, or the share `recall` of them. Rows: name, neighbour, score.
        """
        return similar_rows(self._opened.within(options), options)

    @query(queries.SearchOptions)
    def search(self, options: queries.SearchOptions) -> Iterator[Columns]:
        """The documents that best match `text`. Rows: name, score.

        In place of `text`, `queries` is a file, a frame or a dict of texts by id. Rows: id, name, score.
        """
        return search_rows(self._opened.within(options), options)

    @query(queries.ClusterOptions)
    def cluster(self, options: queries.ClusterOptions) -> Iterator[Columns]:
        """Each document's strongest topic, or its cluster by k-means. Rows: name, cluster.

        With `summary`, a row for each cluster: cluster, size, words, documents; on a timed log also recency.
        """
        from plsa_cli.api.clustering import cluster_rows

        return cluster_rows(self._opened.within(options), options)

    @query(queries.RecommendOptions)
    def recommend(self, options: queries.RecommendOptions) -> Iterator[Columns]:
        """The best items for one or more `users`, `all`, or those of a `history`. Rows: user, item, score.

        For an anonymous `basket` of items, rows are item, score. For `all_items`: item, related, score.
        For an item's `audience`: user, score. `exclude`, `only` and `exclude_pairs` are files or lists.
        """
        from plsa_cli.api.recommending import recommendation_rows

        return recommendation_rows(self._opened.within(options), options)

    @query(queries.PredictOptions)
    def predict(self, options: queries.PredictOptions) -> Iterator[Columns]:
        """A rating for each user-item pair of a file or a frame, in order. Rows: user, item, rating."""
        from plsa_cli.api.predicting import prediction_rows

        return prediction_rows(self._opened.within(options), options)

    @query(queries.EvaluateOptions)
    def evaluate(self, options: queries.EvaluateOptions) -> Iterator[Columns]:
        """Measures of the model on the data given or, with none, of its topics. Rows: metric, value."""
        from plsa_cli.api.evaluating import evaluation_rows

        return evaluation_rows(self._opened.within(options), options)

    @method_with(queries.InferOptions)
    def infer(self, options: queries.InferOptions) -> Array:
        """p(z|d) for new documents or users, as documents x topics, with all but the `keep` largest at 0."""
        from plsa_cli.api.inferring import inferred_blocks

        no_rows = np.zeros((0, self._model.main.n_topics), np.float32)
        blocks = [p_z_given_d for _, p_z_given_d in inferred_blocks(self._opened.within(options), options)]
        return np.concatenate([no_rows, *blocks])

    @method_with(WorkspaceOptions)
    def report(self, options: WorkspaceOptions) -> str:
        """The page that `plsa report` writes, as HTML."""
        from plsa_cli.report.pages import model_page

        return model_page(self._model, self._opened.within(options).workspace).decode()


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
