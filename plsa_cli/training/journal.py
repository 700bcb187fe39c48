"""All that a run has done so far. A checkpoint is a saved journal, and a warm start is a seeded one."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xxhash

from plsa_cli import __version__
from plsa_cli.arrays import Rows, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import matched
from plsa_cli.corpus.strings import Strings
from plsa_cli.em.fit import Progress
from plsa_cli.em.start import Earlier
from plsa_cli.model import Member, Model, Plan, Settings


@dataclass(frozen=True)
class Names:
    """Which corpus a fit's rows belong to."""

    fingerprint: str
    documents: Strings
    words: Strings
    stems: Strings | None

    @classmethod
    def of(cls, corpus: Corpus, fingerprint: str) -> "Names":
        stems = corpus.stems and corpus.stems.part(0, corpus.n_words)
        return cls(
            fingerprint,
            corpus.documents.part(0, corpus.n_documents),
            corpus.words.part(0, corpus.n_words),
            stems,
        )


@dataclass(frozen=True)
class SavedFit:
    """A fit as far as it got. A finished one has its `member`."""

    plan: Plan
    progress: Progress
    arrays: dict[str, Rows]
    names: Names
    member: Member | None = None

    @classmethod
    def finished(cls, member: Member, progress: Progress, names: Names) -> "SavedFit":
        arrays = {"p_z_given_d": member.p_z_given_d, "p_w_given_z": member.p_w_given_z, **member.extras}
        return cls(member.plan, progress, arrays, names, member)

    def carried_to(self, names: Names) -> Earlier:
        if names.stems is not None and self.names.stems is not None:
            words = matched(names.stems, self.names.stems)
        else:
            words = matched(names.words, self.names.words)
        return Earlier(self.arrays, matched(names.documents, self.names.documents), words)


@dataclass
class Journal:
    # What the run was asked for. It can be resumed only by a run that is asked for the same.
    settings: Settings
    reading: dict[str, Any]
    is_warm: bool
    fingerprint: str
    # What `--auto` has found out, as JSON.
    findings: dict[str, Any] = field(default_factory=dict)
    # By the member's place in the ensemble.
    fits: dict[str, SavedFit] = field(default_factory=dict)
    # The snapshots staged so far, with their checksums.
    snapshots: dict[str, str] = field(default_factory=dict)

    def is_same_job(self, other: "Journal") -> bool:
        return (self.settings, self.reading, self.is_warm) == (other.settings, other.reading, other.is_warm)

    def seed_from(self, model: Model) -> None:
        """Start each member from the stored one, and keep what `--auto` found unless it is asked anew."""
        names = Names.of(model.corpus, fingerprint="")
        for place, member in enumerate(model.members):
            self.fits[str(place)] = SavedFit.finished(member, Progress(0, 0), names)
        neutral: dict[str, Any] = {"n_topics": None, "iterations": 0, "snapshots": 0, "seed": 0}
        if replace(model.settings, **neutral) == replace(self.settings, **neutral):
            self.findings = dict(model.findings)


RECORDS = Journal, Names, Progress, SavedFit


def fingerprint_of(corpus: Corpus) -> str:
    """Differs if a fit on this corpus could differ. Another version of plsa counts as such a change."""
    digest = xxhash.xxh3_128(f"{__version__} {corpus.n_documents} {corpus.n_words}".encode())
    rows = corpus.counts.rows
    for array in (rows.starts, rows.columns, rows.weights, corpus.documents.utf8, corpus.words.utf8):
        for part in blocks(len(array)):
            digest.update(np.ascontiguousarray(array[part]).data)
    return digest.hexdigest()
