"""A training session that writes snapshots and checkpoints into a model folder, and can go on from one.

A model is an ensemble of fits, its members. Under `auto`, trials come first, and lead to the choices that the
members are fitted by. A snapshot is the main member's matrices after one of its last iterations, as text for
the user. Snapshots are staged: they wait in a private folder until the model is committed. A checkpoint is
the state of the whole run. A worker is a process of a Dask cluster.
"""

import time
from typing import NamedTuple, Protocol

from plsa_cli.api.training_job import TrainingJob
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.reading import Reading
from plsa_cli.corpus.sketch import is_later_version, sketch_of
from plsa_cli.em.axes import axes_of
from plsa_cli.em.fit import Engine
from plsa_cli.em.runner import RunnerFactory
from plsa_cli.em.session import MAIN, Session
from plsa_cli.errors import Stopped, counted, logger
from plsa_cli.io.remembered_columns import options_by_names
from plsa_cli.model.checkpoint import Checkpoint, SavedFit
from plsa_cli.model.fit import DEFAULT_TOPICS, FitConfig, Progress
from plsa_cli.options.training import Settings
from plsa_cli.runtime.ledger import ledger
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import CHECKPOINT, read_stored
from plsa_cli.store.snapshots import SnapshotWriter
from plsa_cli.store.writer import Writer, file_checksum

# Checkpoints are this far apart at least, and far enough apart to cost this share of the time at most.
CHECKPOINT_SECONDS = 10.0
CHECKPOINT_SHARE = 0.025
# A guess at how fast a checkpoint is written, until the first has been timed.
_DISK_BYTES_PER_SECOND = 300e6
_FLOAT32_BYTES = 4


class Watcher(Protocol):
    """Is told how far a run is."""

    def on_start(self, corpus_name: str) -> None: ...

    def on_iteration(self, progress: Progress) -> None:
        """Called after each iteration of the main member. After a lost worker, some come twice."""

    def on_snapshot(self, iteration: int, likelihood: float) -> None: ...

    def on_end(self) -> None:
        """Called once the model is committed."""


class StopSource(Protocol):
    """Says when a run is to stop, as signals and a time limit do."""

    def defer(self) -> None:
        """From now on a stop waits until `reason` is asked, so that the run can be saved first."""

    def reason(self, *, has_advanced: bool) -> Stopped | None:
        """`has_advanced` says whether stopping now would save anything that was not saved before."""


class _Resumable(NamedTuple):
    checkpoint: Checkpoint
    # The name of the folder that holds its snapshots.
    staged: str


class FolderSession(Session):
    """`Session` calls `on_step` after each iteration of a member, and `pause` wherever the run could stop.

    It keeps what a checkpoint saves: `trials`, `choices`, and each member's latest state in `fits`.
    """

    def __init__(
        self,
        job: TrainingJob,
        corpus: Corpus,
        workspace: Workspace,
        runner: RunnerFactory,
        writer: Writer,
        watcher: Watcher,
        stops: StopSource,
        *,
        resume: bool,
    ) -> None:
        """Starts from the folder's checkpoint if asked to `resume`, or else from the job's stored model."""
        axes = axes_of(corpus)
        super().__init__(job.settings, workspace, axes, runner)
        self._corpus = corpus
        # A hash of the corpus and of plsa's version.
        self._fingerprint = axes.fingerprint
        self._is_warm = job.warm_from is not None
        self._writer = writer
        self._watcher = watcher
        self._stops = stops
        self._has_advanced = False
        self._has_checkpoint = False

        # For a warm start this fills `fits`, and perhaps `trials` and `choices`, from the stored model.
        job.warm_up(corpus, self)
        resumable = self._find_checkpoint() if resume else None
        if resumable:
            self._resume(resumable.checkpoint)
        elif self._is_warm:
            logger.info("warm-starting from the stored model")
        self.snapshots = self._open_snapshots(resumable)
        self._plan_checkpoint(matrix_bytes(corpus, self.settings) / _DISK_BYTES_PER_SECOND)

    def on_step(self, place: int, config: FitConfig, engine: Engine, progress: Progress, fresh: bool) -> None:
        """`place` is the member's in the ensemble. The iteration is `fresh` unless it has run before."""
        if place == MAIN:
            self._report(engine, progress)
        self._has_advanced |= fresh
        must_stop = self._stops.reason(has_advanced=self._has_advanced) is not None
        if progress.done < progress.end and (must_stop or self._is_checkpoint_due()):
            self.fits[place] = SavedFit(config, progress, engine.state(), self.axes)
            self.pause()

    def pause(self, has_advanced: bool = False) -> None:
        """Stop if asked to, or else save a checkpoint if one is due."""
        self._has_advanced |= has_advanced
        self._stop_if_asked(has_advanced=self._has_advanced)
        if self._is_checkpoint_due():
            self._save_checkpoint()

    def finish(self) -> None:
        """Wait for the last snapshots. The run is then as good as done, so only a signal still stops it."""
        self.snapshots.wait()
        self._stop_if_asked(has_advanced=False)

    def recovered(self, place: int, saved: SavedFit | None) -> SavedFit | None:
        """After a worker is lost, a member goes on from this run's last checkpoint, or else as `saved`."""
        stored = read_stored(self._writer.folder, CHECKPOINT) if self._has_checkpoint else None
        if stored is None:
            return saved
        _, checkpoint = stored
        return checkpoint.fits.get(place)

    def _stop_if_asked(self, *, has_advanced: bool) -> None:
        if reason := self._stops.reason(has_advanced=has_advanced):
            self._save_checkpoint()
            advice = "a checkpoint is saved, and the same command with --resume continues it"
            raise Stopped(f"{reason} {self._how_far()}; {advice}", reason.status)

    def _is_checkpoint_due(self) -> bool:
        return time.monotonic() >= self._next_checkpoint

    def _plan_checkpoint(self, seconds_to_save: float) -> None:
        self._next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, seconds_to_save / CHECKPOINT_SHARE)

    def _save_checkpoint(self) -> None:
        self.snapshots.wait()
        began = time.monotonic()
        checkpoint = Checkpoint(
            settings=self.settings,
            reading=self._corpus.reading,
            is_warm=self._is_warm,
            fingerprint=self._fingerprint,
            trials=self.trials,
            choices=self.choices,
            fits=self.fits,
            snapshots=self.snapshots.files,
            sketch=sketch_of(self._corpus),
        )
        self._writer.save_checkpoint(
            checkpoint, self.snapshots.folder.name, self._how_far(), ledger().readers
        )
        self._has_checkpoint = True
        self._plan_checkpoint(time.monotonic() - began)

    def _report(self, engine: Engine, progress: Progress) -> None:
        """Tell the watcher of the iteration, and write its snapshot if it is among the last --snapshots."""
        iteration = progress.done - 1
        first_snapshot = progress.end - self.settings.snapshots
        likelihoods = dict(progress.history[-2:])
        # An iteration's likelihood may be known only after the next one.
        previous = iteration - 1
        if previous >= first_snapshot and previous in likelihoods:
            self._watcher.on_snapshot(previous, likelihoods[previous])
        self._watcher.on_iteration(progress)
        if iteration < first_snapshot:
            return
        state = engine.state()
        self.snapshots.add(
            iteration, self._corpus, self._corpus.by_document(state.p_z_given_d), state.p_w_given_z
        )
        if progress.done == progress.end:
            self._watcher.on_snapshot(iteration, likelihoods[iteration])
            if progress.end < self.settings.iterations:
                # Scripts look for the snapshot of the last iteration that was asked for.
                self.snapshots.repeat(iteration, self.settings.iterations - 1)

    def _find_checkpoint(self) -> _Resumable | None:
        """The folder's checkpoint, if this run can go on from it. If not, the log says why."""
        try:
            stored = read_stored(self._writer.folder, CHECKPOINT, verify=True)
            if stored is None:
                logger.info("nothing to resume: starting a new run")
                return None
            manifest, checkpoint = stored
            if mismatch := self._mismatch_of(checkpoint):
                logger.info(f"the checkpoint {mismatch}: starting a new run")
                return None
            for name, checksum in checkpoint.snapshots.items():
                path = self._writer.private / manifest["staged"] / name
                if file_checksum(path) != checksum:
                    raise DamagedError(path, "its checksum does not match")
        except DamagedError as error:
            logger.warning(f"{error.path}: the checkpoint is damaged: starting a new run")
            return None
        return _Resumable(checkpoint, manifest["staged"])

    def _mismatch_of(self, checkpoint: Checkpoint) -> str | None:
        """Why this run cannot go on from `checkpoint`, or None. A later version of its corpus will do."""
        is_same_run = checkpoint.settings == self.settings and checkpoint.is_warm == self._is_warm
        if not is_same_run or not _is_read_alike(checkpoint.reading, self._corpus.reading):
            return "has other settings"
        has_changed = checkpoint.fingerprint != self._fingerprint
        # The sketch is the size of the checkpoint's corpus, and a sample of its documents.
        if has_changed and checkpoint.sketch and not is_later_version(self._corpus, checkpoint.sketch):
            return "is of another corpus"
        return None

    def _resume(self, checkpoint: Checkpoint) -> None:
        self.trials = checkpoint.trials
        self.choices = checkpoint.choices
        self.fits = checkpoint.fits
        if checkpoint.fingerprint == self._fingerprint:
            logger.info(f"resuming the interrupted run {self._how_far()}")
        else:
            cause = "the corpus has changed, or plsa has"
            logger.info(f"{cause}: warm-starting from the checkpoint {self._how_far()}")

    def _open_snapshots(self, resumable: _Resumable | None) -> SnapshotWriter:
        """Go on with the checkpoint's snapshots if they are of this very corpus, or else start anew."""
        private = self._writer.private
        if resumable and resumable.checkpoint.fingerprint == self._fingerprint:
            return SnapshotWriter(private / resumable.staged, resumable.checkpoint.snapshots, self.workspace)
        return SnapshotWriter(private / self._writer.new_name("staged"), {}, self.workspace)

    def _how_far(self) -> str:
        main = self.fits.get(MAIN)
        if main and not main.is_from_stored_model:
            return f"after {main.progress.done} of {main.progress.end} iterations"
        n_fitted = sum(fit.member is not None and not fit.is_from_stored_model for fit in self.fits.values())
        return f"after {counted(len(self.trials), 'trial')} and {counted(n_fitted, 'member')} of the ensemble"


def matrix_bytes(corpus: Corpus, settings: Settings) -> int:
    """The size of p(z|d) and p(w|z) together."""
    n_topics = settings.topics or DEFAULT_TOPICS
    return _FLOAT32_BYTES * n_topics * (corpus.n_documents + corpus.n_words)


def _is_read_alike(saved: Reading, reading: Reading) -> bool:
    """Whether a run has the options and the word lists of the `saved` one, as far as they bear on the fit.

    The length of the passages that long documents are cut into may follow from the corpus, under `auto`. A
    change in it shows in the fingerprint.
    """
    ignored = ["passages", "metadata"]
    has_same_options = options_by_names(saved, reading).without(ignored) == reading.options.without(ignored)
    return has_same_options and _word_lists(saved) == _word_lists(reading)


def _word_lists(reading: Reading) -> tuple[list[str] | None, list[str] | None]:
    """The contents of --stopwords and of --user-dict."""
    rules = reading.text_rules
    return (rules.user_stop_list, rules.user_words) if rules else (None, None)
