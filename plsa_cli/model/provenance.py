"""Where a model came from: the files that it was trained on, and how."""

import os
from typing import NamedTuple

from plsa_cli.corpus.reading import Reading
from plsa_cli.options.training import Settings


def is_relative(path: str) -> bool:
    """Whether `path` depends on the working directory. "-" is standard input, and does not."""
    return path != "-" and not os.path.isabs(path)


class Provenance(NamedTuple):
    # The corpus's path as it was typed, or None for data in memory.
    corpus: str | None
    # Whether the model was started from an earlier one.
    is_warm: bool
    # Of plsa.
    version: str
    # The working directory that relative paths start from, or None if it is not known.
    directory: str | None = None
    # The relative path of `directory` from the model folder, which finds it if both are moved together.
    directory_from_model: str | None = None
    # The further paths of a corpus that was given as several.
    more_paths: list[str] | None = None
    # An id of the topics, which a cold start makes and a warm start keeps. Models that share it number their
    # topics alike.
    lineage: str | None = None

    @property
    def paths(self) -> list[str]:
        """All the corpus's paths, as they must be spelled in the present working directory."""
        if self.corpus is None:
            return []
        return [self.located(path) for path in [self.corpus, *(self.more_paths or [])]]

    def located(self, path: str) -> str:
        """A `path` that was typed for this model, as it must be spelled in the present working directory."""
        if self.directory is None or not self._needs_respelling(path):
            return path
        return os.path.relpath(os.path.join(self.directory, path))

    def recorded(self, path: str) -> str:
        """The inverse of `located`: a `path` from the present working directory, as the model stores it."""
        if self.directory is None or not self._needs_respelling(path):
            return path
        return os.path.relpath(path, self.directory)

    def _needs_respelling(self, path: str) -> bool:
        return is_relative(path) and self.directory != os.getcwd()


class Recipe(NamedTuple):
    """How a model was made: all that training it again needs."""

    settings: Settings
    reading: Reading
    provenance: Provenance

    @property
    def catalogue(self) -> str | None:
        """The path of --item-labels, as it must be spelled in the present working directory."""
        path = self.reading.options.item_labels
        return self.provenance.located(path) if path else None

    def sources(self) -> list[tuple[str, str]]:
        """The files that training it again would read, as pairs of a role and a path."""
        sources = [("corpus", path) for path in self.provenance.paths]
        if self.catalogue:
            sources.append(("catalogue", self.catalogue))
        if self.reading.layout.vocabulary:
            sources.append(("vocabulary", self.provenance.located(self.reading.layout.vocabulary)))
        return sources
