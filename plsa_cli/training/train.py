"""A whole training run, from the lock to the commit."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from plsa_cli import __version__
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.inverted import modelled
from plsa_cli.em.engine import Runner, require_word_matrices
from plsa_cli.em.step import LocalSide
from plsa_cli.errors import PlsaError, Stopped, UsageError, notes
from plsa_cli.model import DEFAULT_TOPICS, Model, Plan, Settings
from plsa_cli.readers.load import load_corpus
from plsa_cli.readers.options import ReadOptions
from plsa_cli.store.checked import DamagedError
from plsa_cli.store.manifest import CHECKPOINT, NoModelError, open_model, read_named
from plsa_cli.store.writer import Writer, file_checksum
from plsa_cli.training import recipes
from plsa_cli.training.journal import RECORDS, Journal, fingerprint_of
from plsa_cli.training.run import Listener, Run, state_of
from plsa_cli.training.snapshots import BYTES_PER_NUMBER, Staging
from plsa_cli.training.stopping import Stopper
from plsa_cli.workspace import Workspace, require_disk

DEFAULT_CORPUS = "docs/user2vec"


@dataclass(frozen=True)
class Request:
    """What `train` was asked for. `settings` has only those fields of Settings that were given."""

    corpus: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)
    resume: bool = False
    warm_start: bool = False


class Training:
    """The caller holds the folder's lock throughout."""

    def __init__(self, request: Request, folder: Path) -> None:
        self._request = request
        self._writer = Writer(folder)
        self._stored = _model_to_start_from(folder) if request.warm_start else None
        self.settings = _settings(request.settings, self._stored)
        self.path = request.corpus or (self._stored.provenance["corpus"] if self._stored else DEFAULT_CORPUS)

    def run(
        self, workspace: Workspace, stopper: Stopper, listener: Listener, runner: Runner | None = None
    ) -> None:
        reading = (
            self._request.reading.over(self._stored.corpus.reading) if self._stored else self._request.reading
        )
        corpus = load_corpus(self.path, reading, workspace, ratings=self.settings.ratings)
        self._check_room(corpus, workspace)
        counts = modelled(corpus, workspace)
        if workspace.spilled:
            notes.info(
                f"the corpus does not fit in memory, so parts of it are on disk in {workspace.scratch}"
            )
        try:
            journal, staging = self._journal(corpus, workspace)
            stopper.defer()
            run = Run(corpus, journal, staging, self._writer, workspace, stopper, listener)
            with staging:
                outcome = recipes.follow(run, counts, runner or LocalSide)
                staging.wait()
                run.pause(is_done=True)
            provenance = {
                "corpus": self.path,
                "start": "warm" if self._stored else "cold",
                "plsa": __version__,
            }
            model = Model(
                corpus,
                outcome.members,
                self.settings,
                provenance,
                outcome.choices,
                outcome.scoring,
                journal.findings,
            )
            self._writer.commit(model, staging.folder.name, staging.files)
        except (PlsaError, Stopped, OSError):
            self._writer.tidy()
            raise

    def _journal(self, corpus: Corpus, workspace: Workspace) -> tuple[Journal, Staging]:
        journal = Journal(self.settings, corpus.reading, self._stored is not None, fingerprint_of(corpus))
        staged = self._writer.new_name("staged")
        if self._request.resume and (checkpoint := self._checkpoint(journal)):
            saved, saved_staged = checkpoint
            if saved.fingerprint == journal.fingerprint:
                notes.info(f"resuming the interrupted run {state_of(saved)}")
                journal, staged = saved, saved_staged
            else:
                notes.info(f"the corpus has changed: warm-starting from the checkpoint {state_of(saved)}")
                journal = replace(saved, fingerprint=journal.fingerprint, snapshots={})
        elif self._stored:
            notes.info("warm-starting from the stored model")
            journal.seed_from(self._stored)
        return journal, Staging(self._writer.private / staged, journal.snapshots, workspace)

    def _checkpoint(self, asked: Journal) -> tuple[Journal, str] | None:
        """The saved journal and its staging folder, if this run can go on from them."""
        try:
            found = read_named(self._writer.folder, CHECKPOINT, verify=True, records=RECORDS)
            if found is None:
                notes.info("nothing to resume: starting a new run")
                return None
            manifest, saved = found
            if not saved.is_same_job(asked):
                notes.info("the checkpoint has other settings: starting a new run")
                return None
            for name, digest in saved.snapshots.items():
                if file_checksum(path := self._writer.private / manifest["staged"] / name) != digest:
                    raise DamagedError(path, "its checksum does not match")
        except DamagedError as error:
            notes.warning(f"{error.path}: the checkpoint is damaged: starting a new run")
            return None
        return saved, manifest["staged"]

    def _check_room(self, corpus: Corpus, workspace: Workspace) -> None:
        n_topics = self.settings.n_topics or DEFAULT_TOPICS
        require_word_matrices(corpus.n_words, Plan(n_topics, 1), workspace)
        n_snapshots = min(self.settings.snapshots, self.settings.iterations)
        snapshots = n_snapshots * (
            corpus.n_documents * n_topics * BYTES_PER_NUMBER + len(corpus.documents.utf8)
        )
        model = 4 * n_topics * (corpus.n_documents + corpus.n_words) + 16 * corpus.counts.rows.n_cells
        require_disk(self._writer.folder, snapshots + model, "the model and its snapshots (see --snapshots)")


def _model_to_start_from(folder: Path) -> Model | None:
    try:
        return open_model(folder)
    except NoModelError:
        notes.info("no model to warm-start from yet: starting cold")
        return None


def _settings(given: dict[str, Any], stored: Model | None) -> Settings:
    settings = Settings(**given)
    if stored:
        n_topics = stored.main.n_topics
        settings = replace(replace(stored.settings, n_topics=n_topics), **given)
        if settings.n_topics != n_topics:
            raise UsageError(
                f"--warm-start keeps the stored model's {n_topics} topics, not {settings.n_topics}; "
                "leave the number of topics out, or train without --warm-start"
            )
        if settings.ratings != stored.settings.ratings:
            raise UsageError("--ratings differs from the stored model; train without --warm-start")
    if settings.ratings and settings.word_smoothing is not None:
        raise UsageError("--word-smoothing does not apply to --ratings; leave it out")
    return settings
