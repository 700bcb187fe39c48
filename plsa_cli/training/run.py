"""The caller's side of the fit loop: snapshots, checkpoints and stopping, for a sequence of fits."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.em.engine import Engine
from plsa_cli.em.fit import Progress, fit
from plsa_cli.em.start import Earlier
from plsa_cli.em.step import SideLostError
from plsa_cli.errors import PlsaError, Stopped, notes
from plsa_cli.model import DEFAULT_TOPICS, Member, Plan
from plsa_cli.store.manifest import CHECKPOINT, read_named
from plsa_cli.store.writer import Writer
from plsa_cli.training.journal import RECORDS, Journal, Names, SavedFit
from plsa_cli.training.snapshots import Staging
from plsa_cli.training.stopping import Stopper
from plsa_cli.workspace import Workspace

MAIN = 0
# Checkpoints are this far apart at least, and far enough apart to cost this share of the time at most.
CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 10.0, 0.025
# A guess, until the first checkpoint has been timed.
_DISK_BYTES_PER_SECOND = 300e6
# Iterations that a finished member runs again when the corpus has changed under it.
_REFRESH = 5
# Workers that may be lost without a new iteration in between.
_MOST_LOSSES = 3

EngineMaker = Callable[[Counts, Plan, Workspace, Earlier | None], Engine]


class Listener(Protocol):
    """Hears how the main fit goes."""

    def iteration(self, progress: Progress) -> None: ...
    def snapshot(self, number: int, likelihood: float) -> None: ...


class Run:
    """Each finding and fit is entered in the journal, so running the same sequence again resumes it."""

    def __init__(
        self,
        corpus: Corpus,
        journal: Journal,
        staging: Staging,
        writer: Writer,
        workspace: Workspace,
        stopper: Stopper,
        listener: Listener,
    ) -> None:
        self.corpus, self.workspace, self.settings = corpus, workspace, journal.settings
        self._journal, self._staging, self._writer = journal, staging, writer
        self._stopper, self._listener = stopper, listener
        self._names = Names.of(corpus, journal.fingerprint)
        self._has_advanced = self._has_checkpoint = False
        self._reached = 0
        n_topics = self.settings.n_topics or DEFAULT_TOPICS
        self._plan_checkpoint(4 * n_topics * (corpus.n_documents + corpus.n_words) / _DISK_BYTES_PER_SECOND)

    def remember(self, key: str, find: Callable[[], Any]) -> Any:
        """`find()`, which returns JSON that names no document or word, unless it was found before."""
        if key not in self._journal.findings:
            self._journal.findings[key] = json.loads(json.dumps(find()))
            self._has_advanced = True
            self.pause()
        return self._journal.findings[key]

    def fit_member(self, place: int, counts: Counts, plan: Plan, make_engine: EngineMaker) -> Member:
        """Fit member `place` of the ensemble. The main one writes the snapshots, and must be fitted last."""
        saved = self._journal.fits.get(str(place))
        if saved and saved.member and saved.names.fingerprint == self._names.fingerprint:
            return saved.member
        self._reached = saved.progress.done if saved else 0
        losses: Counter[int] = Counter()
        while True:
            try:
                return self._fit_from(saved, place, counts, plan, make_engine)
            except SideLostError as error:
                losses[self._reached] += 1
                if losses[self._reached] > _MOST_LOSSES:
                    raise PlsaError(
                        f"{error}, again and again; check the workers' logs and memory"
                    ) from error
                if self._has_checkpoint and (
                    found := read_named(self._writer.folder, CHECKPOINT, records=RECORDS)
                ):
                    saved = found[1].fits.get(str(place))
                notes.warning(f"{error}; going back to iteration {saved.progress.done if saved else 0}")

    def _fit_from(
        self, saved: SavedFit | None, place: int, counts: Counts, plan: Plan, make_engine: EngineMaker
    ) -> Member:
        snapshots = max(self.settings.snapshots, 1) if place == MAIN else 0
        earlier, start = self._starting_point(saved, plan, snapshots)
        engine = make_engine(counts, plan, self.workspace, earlier)

        def save_fit() -> None:
            self._journal.fits[str(place)] = SavedFit(plan, progress, engine.arrays(), self._names)

        steps: Iterable[Progress] = fit(engine, plan, start, snapshots)
        for progress in (
            steps if place == MAIN else self.workspace.watched(steps, "EM", start.end - start.done)
        ):
            if progress.done > self._reached:
                self._reached, self._has_advanced = progress.done, True
            if place == MAIN:
                self._report(engine, progress)
            if progress.done < progress.end:
                self.pause(save_fit)
        member = engine.member(progress.history)
        self._journal.fits[str(place)] = SavedFit.finished(member, progress, self._names)
        self.pause(is_done=place == MAIN)
        return member

    def pause(
        self, bring_journal_up_to_date: Callable[[], None] = lambda: None, is_done: bool = False
    ) -> None:
        """Save a checkpoint if one is due, and stop if asked to. Call this often during long work."""
        reason = self._stopper.reason(has_advanced=self._has_advanced and not is_done)
        if reason is None and (is_done or time.monotonic() < self._next_checkpoint):
            return
        self._staging.wait()
        began = time.monotonic()
        bring_journal_up_to_date()
        self._writer.save_checkpoint(
            self._journal, self._staging.folder.name, {"state": state_of(self._journal)}
        )
        self._has_checkpoint = True
        self._plan_checkpoint(time.monotonic() - began)
        if reason:
            advice = "a checkpoint is saved, and the same command with --resume continues it"
            raise Stopped(f"{reason} {state_of(self._journal)}; {advice}", reason.status)

    def _plan_checkpoint(self, cost: float) -> None:
        self._next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)

    def _starting_point(
        self, saved: SavedFit | None, plan: Plan, snapshots: int
    ) -> tuple[Earlier | None, Progress]:
        if saved is None or saved.plan.n_topics != plan.n_topics:
            return None, Progress(0, plan.iterations)
        if saved.names.fingerprint == self._names.fingerprint:
            return Earlier(saved.arrays), saved.progress
        # The snapshots must all be of this corpus, so go back to before the first of them.
        end = min(saved.progress.end or plan.iterations, plan.iterations)
        done = max(0, min(saved.progress.done, end - max(snapshots, _REFRESH)))
        return saved.carried_to(self._names), Progress(done, end)

    def _report(self, engine: Engine, progress: Progress) -> None:
        """Write a snapshot if one is due, and tell the listener. Only the last comes with its likelihood."""
        number, first_snapshot = progress.done - 1, progress.end - self.settings.snapshots
        likelihoods = dict(progress.history[-2:])
        if number - 1 >= first_snapshot and number - 1 in likelihoods:
            self._listener.snapshot(number - 1, likelihoods[number - 1])
        self._listener.iteration(progress)
        if number >= first_snapshot:
            arrays = engine.arrays()
            self._staging.add(number, self.corpus, arrays["p_z_given_d"], arrays["p_w_given_z"])
            if progress.done == progress.end:
                self._listener.snapshot(number, likelihoods[number])
                if progress.end < self.settings.iterations:
                    self._staging.repeat(number, self.settings.iterations - 1)


def state_of(journal: Journal) -> str:
    """How far the run is, in words."""
    main = journal.fits.get(str(MAIN))
    if main and main.progress.done:
        return f"after {main.progress.done} of {main.progress.end} iterations"
    finished = sum(1 for saved in journal.fits.values() if saved.member and saved.progress.done)
    return f"after {len(journal.findings)} trials and {finished} members of the ensemble"
