"""A model that is open for questions: its data, and what its queries build and share."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.metadata import matching
from plsa_cli.families import family_of
from plsa_cli.model.trained import Model
from plsa_cli.options.reading import FileOptions
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.query.lookup import Lookup
from plsa_cli.runtime.arrays import Array

if TYPE_CHECKING:
    from plsa_cli.query.names import Names
    from plsa_cli.query.reasons import Explainer
    from plsa_cli.query.search import Searcher
    from plsa_cli.query.similarity import SimilarityIndex
    from plsa_cli.recommend.named_scorers import Scorers
    from plsa_cli.runtime.workspace import Workspace


def workspace_for(options: WorkspaceOptions) -> Workspace:
    from plsa_cli.runtime.workspace import Workspace

    return Workspace(memory=options.memory, scratch=options.scratch, threads=options.threads)


class OpenModel:
    """Each part is imported and built when a query first needs it, so that a single answer stays quick."""

    def __init__(
        self,
        model: Model,
        options: WorkspaceOptions,
        *,
        is_serving: bool,
        make_workspace: Callable[[WorkspaceOptions], Workspace] = workspace_for,
    ) -> None:
        """A model that `is_serving` many queries hashes its names and precomputes its vectors."""
        if is_serving:
            model = model._replace(corpus=model.corpus.with_hashed_names())
        self.model = model
        self.corpus = model.corpus
        # What differs between a model of counts and one of ratings.
        self.family = family_of(model.settings)
        self.lookup = Lookup(model.corpus)
        self.workspace_options = options.restricted_to(WorkspaceOptions)
        self._make_workspace = make_workspace
        self._is_serving = is_serving
        self._document_indexes: dict[str, SimilarityIndex] = {}

    def within(self, options: WorkspaceOptions) -> OpenModel:
        """This model or, if `options` set the threads or the memory, a copy that keeps to them.

        The copy shares the parts that are built already. Those go on using the earlier limits.
        """
        limits = options.restricted_to(WorkspaceOptions)
        if not limits.given():
            return self
        limited = copy.copy(self)
        limited.workspace_options = limits.falling_back_on(self.workspace_options)
        # Forget the cached workspace.
        vars(limited).pop("workspace", None)
        return limited

    @cached_property
    def workspace(self) -> Workspace:
        """The threads, the memory budget and the scratch files that a query may use."""
        return self._make_workspace(self.workspace_options)

    @cached_property
    def names(self) -> Names:
        """The names that the user has given to the topics."""
        from plsa_cli.query.names import Names

        return Names.of(self.model)

    @cached_property
    def explainer(self) -> Explainer:
        """What writes the reasons of --explain."""
        from plsa_cli.query.reasons import Explainer

        return Explainer(self.model)

    @cached_property
    def scorers(self) -> Scorers:
        """The ways to score items for users, by the names that `recommend --by` takes."""
        return self.family.scorers(self.model, self.workspace)

    @cached_property
    def searcher(self) -> Searcher:
        from plsa_cli.query.search import Searcher

        searcher = Searcher(self.model)
        return searcher.keep(self.workspace) if self._is_serving else searcher

    @cached_property
    def word_index(self) -> SimilarityIndex:
        from plsa_cli.query.similarity import SimilarityIndex
        from plsa_cli.query.vectors import TopicVectors

        return self._precomputed_if_serving(
            SimilarityIndex(self.corpus.n_words, TopicVectors.of_words(self.model))
        )

    def document_index(self, by: str) -> SimilarityIndex:
        """For comparing documents `by` topics, words or both."""
        from plsa_cli.query.similarity import SimilarityIndex

        if by not in self._document_indexes:
            self._document_indexes[by] = self._precomputed_if_serving(
                SimilarityIndex.of_documents(self.model, by)
            )
        return self._document_indexes[by]

    def documents_where(self, conditions: list[str] | None) -> Array | None:
        """A mask of the documents whose metadata meets the `conditions`, or None if there are none."""
        if not conditions:
            return None
        from plsa_cli.query.trends import NO_METADATA

        return matching(self.corpus.metadata or {}, conditions, NO_METADATA)

    def read(self, data: Any, layout: FileOptions) -> Corpus:
        """New documents or users, cut into words and weighted as the model's were."""
        from plsa_cli.io.load import load_like

        return load_like(data, layout, self.corpus, self.workspace)

    def _precomputed_if_serving(self, index: SimilarityIndex) -> SimilarityIndex:
        return index.keep(self.workspace) if self._is_serving else index
