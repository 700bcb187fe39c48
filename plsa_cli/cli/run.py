"""What `plsa train` adds to the library's training: snapshots, checkpoints and the Java program's lines."""

import sys
import time
from pathlib import Path
from typing import Any

from plsa_cli.api.retraining import stored_in
from plsa_cli.api.training import TrainingJob, runner_for
from plsa_cli.cli.options import is_quiet, open_workspace
from plsa_cli.cli.signals import Stopper, discard
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.sketch import is_later_version, sketch_of
from plsa_cli.em.fit import Engine
from plsa_cli.em.multinomial import require_word_matrices
from plsa_cli.em.runner import RunnerFactory
from plsa_cli.em.session import MAIN, Session, axes_of
from plsa_cli.errors import PlsaError, Stopped, counted, logger
from plsa_cli.io.source import name_of
from plsa_cli.model import DEFAULT_TOPICS, Checkpoint, FitConfig, Progress, SavedFit
from plsa_cli.options import BY_LANGUAGE, Files, Settings, subset
from plsa_cli.runtime.ledger import ledger
from plsa_cli.runtime.workspace import Workspace, require_disk
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import CHECKPOINT, read_stored
from plsa_cli.store.snapshots import BYTES_PER_NUMBER, SnapshotWriter
from plsa_cli.store.writer import Writer, file_checksum

DEFAULT_CORPUS = "docs/user2vec"
# Checkpoints are this far apart at least, and far enough apart to cost this share of the time at most.
CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 10.0, 0.025
# A guess, until the first checkpoint has been timed.
_DISK_BYTES_PER_SECOND = 300e6
_FOUND_READING = *BY_LANGUAGE, "tokenizer", "passages", "phrase_list"
# What the command puts around a run: its folder, its signals and its standard output.
Host = tuple[Writer, Stopper, "JavaLines"]


def train_in_folder(data: Files, options: dict[str, Any], folder: Path, stopper: Stopper) -> None:
    """Train, and commit the model to `folder`, whose lock the caller holds."""
    writer, stored = Writer(folder), stored_in(folder) if options.get("warm_start") else None
    has_default = not options.get("warm_start") or not (stored or writer.has_model())
    job = TrainingJob(data or (DEFAULT_CORPUS if has_default else None), options, stored)
    workspace = open_workspace(writer.private, options)
    with runner_for(options.get("scheduler"), workspace) as runner, JavaLines(name_of(job.data)) as lines:
        corpus, counts = job.read(workspace, folder)
        _check_room(corpus, job.settings, folder, workspace)
        if corpus.kind != "counts" and not (job.settings.auto or stored or "auto" in options):
            logger.info("this is plain EM; --auto gives a better model, with nothing to tune")
        try:
            run = Run(job, corpus, workspace, runner, (writer, stopper, lines))
            stopper.defer()
            with run.snapshots:
                model = job.fit(corpus, counts, run)
                run.snapshots.wait()
                run.pause(is_done=True)
            writer.commit(model, run.snapshots.folder.name, run.snapshots.files)
        except (PlsaError, Stopped, OSError):
            writer.tidy()
            raise


class Run(Session):
    """A session that writes snapshots and checkpoints into a model folder, and stops when it is told to."""

    def __init__(
        self, job: TrainingJob, corpus: Corpus, workspace: Workspace, runner: RunnerFactory, host: Host
    ) -> None:
        super().__init__(job.settings, workspace, axes := axes_of(corpus), runner)
        self._corpus, (self._writer, self._stopper, self._lines) = corpus, host
        # The first four fields of a Checkpoint.
        self._identity = job.settings, corpus.reading, job.stored is not None, axes.fingerprint
        self._has_advanced = self._has_checkpoint = False
        staged, files = self._writer.new_name("staged"), {}
        job.warm_up(corpus, self)
        if job.options.get("resume") and (found := self._usable_checkpoint()):
            saved_staged, saved = found
            self.trials, self.choices, self.fits = saved.trials, saved.choices, saved.fits
            if saved.fingerprint == axes.fingerprint:
                logger.info(f"resuming the interrupted run {self._state()}")
                staged, files = saved_staged, saved.snapshots
            else:
                why = "the corpus has changed, or plsa has"
                logger.info(f"{why}: warm-starting from the checkpoint {self._state()}")
        elif job.stored:
            logger.info("warm-starting from the stored model")
        self.snapshots = SnapshotWriter(self._writer.private / staged, files, workspace)
        self._plan_checkpoint(_matrix_bytes(corpus, self.settings) / _DISK_BYTES_PER_SECOND)

    def on_step(self, place: int, config: FitConfig, engine: Engine, progress: Progress, fresh: bool) -> None:
        if place == MAIN:
            self._report(engine, progress)
        self._has_advanced |= fresh
        must_stop = self._stopper.reason(has_advanced=self._has_advanced) is not None
        if progress.done < progress.end and (must_stop or time.monotonic() >= self._next_checkpoint):
            self.fits[place] = SavedFit(config, progress, engine.state(), self.axes)
            self.pause()

    def pause(self, has_advanced: bool = False, is_done: bool = False) -> None:
        """Save a checkpoint if one is due, then stop if asked to. Once `is_done`, only a signal stops it."""
        self._has_advanced |= has_advanced
        reason = self._stopper.reason(has_advanced=self._has_advanced and not is_done)
        if reason is None and (is_done or time.monotonic() < self._next_checkpoint):
            return
        self.snapshots.wait()
        began = time.monotonic()
        found = self.trials, self.choices, self.fits
        checkpoint = Checkpoint(*self._identity, *found, self.snapshots.files, sketch_of(self._corpus))
        self._writer.save_checkpoint(checkpoint, self.snapshots.folder.name, self._state(), ledger().readers)
        self._has_checkpoint = True
        self._plan_checkpoint(time.monotonic() - began)
        if reason:
            advice = "a checkpoint is saved, and the same command with --resume continues it"
            raise Stopped(f"{reason} {self._state()}; {advice}", reason.status)

    def recovered(self, place: int, saved: SavedFit | None) -> SavedFit | None:
        found = read_stored(self._writer.folder, CHECKPOINT) if self._has_checkpoint else None
        return found[1].fits.get(place) if found else saved

    def _plan_checkpoint(self, cost: float) -> None:
        self._next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)

    def _report(self, engine: Engine, progress: Progress) -> None:
        """Print the iteration, and write its snapshot if due. Its likelihood may be known one step later."""
        number, first_snapshot = progress.done - 1, progress.end - self.settings.snapshots
        likelihoods = dict(progress.history[-2:])
        if number - 1 >= first_snapshot and number - 1 in likelihoods:
            self._lines.snapshot(number - 1, likelihoods[number - 1])
        self._lines.iteration(progress)
        if number >= first_snapshot:
            mixes, p_w_given_z, *_ = engine.state()
            self.snapshots.add(number, self._corpus, self._corpus.by_document(mixes), p_w_given_z)
            if progress.done == progress.end:
                self._lines.snapshot(number, likelihoods[number])
                if progress.end < self.settings.iterations:
                    self.snapshots.repeat(number, self.settings.iterations - 1)

    def _usable_checkpoint(self) -> tuple[str, Checkpoint] | None:
        """The folder of the checkpoint's snapshots, and the checkpoint, if this run can go on from them."""
        try:
            if (found := read_stored(self._writer.folder, CHECKPOINT, verify=True)) is None:
                logger.info("nothing to resume: starting a new run")
                return None
            staged, saved = found[0]["staged"], found[1]
            settings, reading, is_warm, fingerprint = self._identity
            # How text is cut may follow from the corpus or the release. A change shows in the fingerprint.
            same_reading = saved.reading._replace(**subset(reading._asdict(), _FOUND_READING))
            if (saved.settings, same_reading, saved.is_warm) != (settings, reading, is_warm):
                logger.info("the checkpoint has other settings: starting a new run")
                return None
            has_changed = saved.fingerprint != fingerprint
            if has_changed and saved.sketch and not is_later_version(self._corpus, saved.sketch):
                logger.info("the checkpoint is of another corpus: starting a new run")
                return None
            for name, digest in saved.snapshots.items():
                if file_checksum(path := self._writer.private / staged / name) != digest:
                    raise DamagedError(path, "its checksum does not match")
        except DamagedError as error:
            logger.warning(f"{error.path}: the checkpoint is damaged: starting a new run")
            return None
        return staged, saved

    def _state(self) -> str:
        """How far the run is, in words."""
        if (main := self.fits.get(MAIN)) and main.progress.end:
            return f"after {main.progress.done} of {main.progress.end} iterations"
        n_fitted = sum(fit.member is not None and fit.progress.end > 0 for fit in self.fits.values())
        return f"after {counted(len(self.trials), 'trial')} and {counted(n_fitted, 'member')} of the ensemble"


class JavaLines:
    """Prints the Java program's lines on stdout. On a terminal, a bar on stderr replaces `iteration N`."""

    def __init__(self, corpus: str) -> None:
        self._corpus = corpus
        self._wants_bar = sys.stdout.isatty() and sys.stderr.isatty() and not is_quiet()
        self._bar: Any = None
        # After a lost worker, some iterations run twice.
        self._last_iteration = self._last_snapshot = -1

    def __enter__(self) -> "JavaLines":
        self._print(f"train data in {self._corpus}")
        return self

    def __exit__(self, failure: type | None, *_details: object) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if failure is None:
            self._print("end PLSA")

    def iteration(self, progress: Progress) -> None:
        if progress.done - 1 <= self._last_iteration:
            return
        self._last_iteration = progress.done - 1
        if not self._wants_bar:
            self._print(f"iteration {progress.done - 1}")
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc="EM", total=progress.end, initial=progress.done - 1, leave=False)
        self._bar.total = progress.end
        self._bar.update(progress.done - self._bar.n)

    def snapshot(self, number: int, likelihood: float) -> None:
        if number > self._last_snapshot:
            self._last_snapshot = number
            self._print(f"[{number}]\tlikelihood: {likelihood!r}")

    def _print(self, line: str) -> None:
        if is_quiet():
            return
        try:
            print(line) if self._bar is None else self._bar.write(line, sys.stdout)
            sys.stdout.flush()
        except OSError:
            # These lines are only progress: a closed pipe or terminal must not cost the run.
            discard(sys.stdout.fileno())


def _matrix_bytes(corpus: Corpus, settings: Settings) -> int:
    return 4 * (settings.topics or DEFAULT_TOPICS) * (corpus.n_documents + corpus.n_words)


def _check_room(corpus: Corpus, settings: Settings, folder: Path, workspace: Workspace) -> None:
    n_topics = settings.topics or DEFAULT_TOPICS
    require_word_matrices(corpus.n_words, FitConfig(n_topics, 1), workspace)
    snapshot = corpus.n_documents * n_topics * BYTES_PER_NUMBER + len(corpus.documents.utf8)
    n_bytes = min(settings.snapshots, settings.iterations) * snapshot + _matrix_bytes(corpus, settings)
    n_bytes += 16 * corpus.counts.rows.nnz
    require_disk(folder, n_bytes, "the model and its snapshots (see --snapshots)")
