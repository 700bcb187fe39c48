"""An unfinished run, with all that is needed to go on with it.

A run fits an ensemble, each fit of which is a member. Under `auto` it first runs trials, and makes choices
from them. A snapshot is a text file of a matrix after one of the last iterations, and is staged in a private
folder until the model is done.
"""

from typing import NamedTuple

from plsa_cli.corpus.reading import Reading
from plsa_cli.corpus.sketch import Sketch
from plsa_cli.corpus.strings import Strings
from plsa_cli.model.choices import Choices, Trial
from plsa_cli.model.fit import FitConfig, Member, Progress, State
from plsa_cli.options.training import Settings
from plsa_cli.runtime.arrays import LazyArray


class Axes(NamedTuple):
    """The documents and words of a fit, by which it can be carried over to another corpus."""

    # Equal only for the same counts and the same version of plsa.
    fingerprint: str
    documents: Strings
    words: Strings
    # Only text has them.
    stems: Strings | None
    # A hash of each document's words, by which it is found again under another name.
    contents: LazyArray | None = None


class SavedFit(NamedTuple):
    """A member's fit as far as it got. A finished one has its `member`."""

    config: FitConfig
    progress: Progress
    state: State
    axes: Axes | None
    member: Member | None = None

    @property
    def is_from_stored_model(self) -> bool:
        """Whether it is only the starting point of a warm start, for which no iterations are planned yet."""
        return self.progress.end == 0


class Checkpoint(NamedTuple):
    # A run can resume it only if it agrees in these three.
    settings: Settings
    reading: Reading
    is_warm: bool
    # That of the `Axes` of its corpus.
    fingerprint: str
    trials: list[Trial]
    choices: Choices | None
    # By the member's place in the ensemble. The main one is 0.
    fits: dict[int, SavedFit]
    # The checksum of each snapshot that is staged, by its name.
    snapshots: dict[str, str]
    # Its corpus's size and a sample of its documents, to tell a later version of it from another corpus.
    sketch: Sketch | None = None
