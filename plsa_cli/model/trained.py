"""A trained model, whole: an ensemble of fits over one corpus."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.model.choices import Choices, Trial
from plsa_cli.model.fit import Member
from plsa_cli.model.provenance import Provenance, Recipe
from plsa_cli.model.scoring import Scoring
from plsa_cli.options.training import Settings
from plsa_cli.runtime.ledger import Readers


class Naming(NamedTuple):
    """The names of a model's topics, as the text of their file, which lies beside the stored model."""

    # The present names, with any changes that were made in memory. None if there is no file of names.
    text: str | None = None
    # The folder that the names were last read from or saved to, and the text that it had then.
    folder: Path | None = None
    text_in_folder: str | None = None


class Model(NamedTuple):
    corpus: Corpus
    # Each is one fit, and the main one is first. Plain EM gives an ensemble of one.
    members: list[Member]
    settings: Settings
    provenance: Provenance
    # What `recommend` and `predict` use beside the topics.
    scoring: Scoring = Scoring()
    # What `auto` chose, and what it tried.
    choices: Choices | None = None
    trials: Sequence[Trial] = ()
    # Who may read the files that it was made from. The store's permissions record that.
    readers: Readers = Readers()
    naming: Naming = Naming()

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.settings, self.corpus.reading, self.provenance)

    @property
    def main(self) -> Member:
        """The member that users see: in doc_topic.N, `topics`, `infer`, `export` and `report`."""
        return self.members[0]
