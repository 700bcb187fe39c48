"""A training run in memory: its settings, what it has found and fitted so far, and how it fits one member."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import xxhash

from plsa_cli import __version__, model
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.identity import Identities, content_hashes, match_documents
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.vocabulary import match_names
from plsa_cli.em.fit import Engine, EngineFactory, fit
from plsa_cli.em.runner import LocalRunner, RunnerFactory, WorkerLostError
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.start import InitialState
from plsa_cli.errors import PlsaError, logger
from plsa_cli.model import DEFAULT_TOPICS, Axes, Choices, FitConfig, Member, Model, Progress, SavedFit, Trial
from plsa_cli.options import Settings
from plsa_cli.runtime.arrays import blocks
from plsa_cli.runtime.workspace import Workspace

MAIN = 0  # the main member's place in the ensemble
# Iterations that a finished member runs again when the corpus has changed under it.
_REFRESH = 5
# Under `auto`, a warm start runs this many accelerated iterations at least, or twice as many plain ones.
_FEWEST_WARM = 10
# Workers that may be lost without a new iteration in between.
_MOST_LOSSES = 3


class Session:
    """Remembers the trials, choices and fits of a run, so that running it again skips those that are done.

    A warm start fills it from a stored model, and `--resume` from a checkpoint. The `train` command's
    subclass adds files and signals.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        axes: Axes | None = None,
        runner: RunnerFactory = LocalRunner,
    ) -> None:
        self.settings, self.workspace, self.axes, self.runner = settings, workspace, axes, runner
        self.trials: list[Trial] = []
        self.choices: Choices | None = None
        self.fits: dict[int, SavedFit] = {}
        # For a warm start: the share of the corpus that is new or has changed.
        self.change = 1.0
        # The seed words of the main member.
        self.seeds: Seeds | None = None

    def start_from(self, stored: Model) -> None:
        """Start each member from that of `stored`."""
        axes = axes_of(stored.corpus, fingerprint="")
        for place, member in enumerate(stored.members):
            self.fits[place] = SavedFit(member.config, Progress(0, 0, []), member.state(), axes, member)

    def pause(self, has_advanced: bool = False) -> None:
        """Called wherever the run could stop. `has_advanced` says that there is something new to save."""

    def on_step(self, place: int, config: FitConfig, engine: Engine, progress: Progress, fresh: bool) -> None:
        """Called after each iteration of a member. It is `fresh` unless a lost worker made it run again."""

    def recovered(self, place: int, saved: SavedFit | None) -> SavedFit | None:
        """Where a member goes on from after a worker was lost, given where it had started."""
        return saved

    def fit_member(self, place: int, counts: Counts, config: FitConfig, make_engine: EngineFactory) -> Member:
        """Fit member `place` of the ensemble, or go on with it. The MAIN one must be fitted last."""
        saved = self.fits.get(place)
        if saved and saved.member and self._is_current(saved):
            return saved.member
        snapshots = max(self.settings.snapshots, 1) if place == MAIN else 0
        reached, losses = saved.progress.done if saved else 0, Counter[int]()
        while True:
            try:
                initial, start = self._starting_point(saved, config, snapshots)
                engine = make_engine(counts, config, self.workspace, initial)
                steps: Iterable[Progress] = fit(engine, config, start, snapshots)
                if place != MAIN:
                    steps = self.workspace.progress(steps, "EM", start.end - start.done)
                for progress in steps:
                    self.on_step(place, config, engine, progress, progress.done > reached)
                    reached = max(reached, progress.done)
                member = engine.member(progress.history)
                break
            except WorkerLostError as error:
                losses[reached] += 1
                if losses[reached] > _MOST_LOSSES:
                    remedy = "check the workers' logs and memory"
                    raise PlsaError(f"{error}, again and again; {remedy}") from error
                saved = self.recovered(place, saved)
                logger.warning(f"{error}; going back to iteration {saved.progress.done if saved else 0}")
        self.fits[place] = SavedFit(config, progress, member.state(), self.axes, member)
        if place != MAIN:
            self.pause()
        return member

    def fit_alone(self, counts: Counts, rule: model.UpdateRule, make_engine: EngineFactory) -> list[Member]:
        """Fit an ensemble of one, as the settings ask."""
        settings, n_topics = self.settings, self.settings.n_topics(DEFAULT_TOPICS)
        config = FitConfig(n_topics, settings.iterations, settings.seed, rule, settings.tolerance)
        return [self.fit_member(MAIN, counts, config, make_engine)]

    def trial_members(
        self, counts: Counts, config: FitConfig, n: int, make_engine: EngineFactory
    ) -> list[Member]:
        """Fit `config` from `n` seeds, for a trial. The fits are not kept."""
        members, config = [], config._replace(tolerance=0)
        for place in range(n):
            engine = make_engine(counts, seeded(config, place), self.workspace, None)
            for _ in fit(engine, config):
                self.pause()
            members.append(engine.member([]))
        return members

    def _is_current(self, saved: SavedFit) -> bool:
        return not (saved.axes and self.axes) or saved.axes.fingerprint == self.axes.fingerprint

    def _starting_point(
        self, saved: SavedFit | None, config: FitConfig, snapshots: int
    ) -> tuple[InitialState | None, Progress]:
        if saved is None or saved.config.n_topics != config.n_topics:
            return None, Progress(0, config.iterations, [])
        old, new = saved.axes, self.axes
        if not (old and new) or self._is_current(saved):
            return InitialState(saved.state), saved.progress
        words = (new.stems, old.stems) if new.stems and old.stems else (new.words, old.words)
        # A word whose stem has changed with the stemmer still has its spelling.
        word_ids = np.where((by_stem := match_names(*words)) >= 0, by_stem, match_names(new.words, old.words))
        document_ids = match_documents(
            Identities(new.documents, new.contents), Identities(old.documents, old.contents)
        )
        initial = InitialState(saved.state, document_ids, word_ids)
        # The snapshots must all be of this corpus, so go back to before the first of them.
        end = min(saved.progress.end or self._warm_iterations(saved.config, config), config.iterations)
        return initial, Progress(max(0, min(saved.progress.done, end - max(snapshots, _REFRESH))), end, [])

    def _warm_iterations(self, old: FitConfig, new: FitConfig) -> int:
        """Under `auto`, as many as the change calls for. More would move documents and gain nothing."""
        is_alike = (old.rule, old.weighting) == (new.rule, new.weighting) and old.iterations >= new.iterations
        if not (self.settings.auto and is_alike):
            return new.iterations
        return max(round(2 * self.change * new.iterations), _FEWEST_WARM * (2 - new.rule.accelerated))


def seeded(config: FitConfig, place: int) -> FitConfig:
    """`config` with the seed of member `place`, which no --seed can equal."""
    return config._replace(seed=config.seed + (place << 32))


def axes_of(corpus: Corpus, fingerprint: str | None = None) -> Axes:
    """By default the fingerprint is a hash of the counts, their names and times, and the version of plsa."""
    if fingerprint is None:
        digest = xxhash.xxh3_128(f"{__version__} {corpus.n_documents} {corpus.n_words}".encode())
        rows = corpus.passages.rows if corpus.passages else corpus.counts.rows
        times = [] if corpus.times is None else [corpus.all_events().times]
        for array in (rows.indptr, rows.indices, rows.data, corpus.documents.utf8, corpus.words.utf8, *times):
            for part in blocks(len(array)):
                digest.update(np.ascontiguousarray(array[part]).data)
        fingerprint = digest.hexdigest()
    words, stems = corpus.words.part(0, corpus.n_words), corpus.stems and corpus.stems.part(0, corpus.n_words)
    documents = corpus.documents.part(0, corpus.n_documents)
    contents = content_hashes(corpus)[: corpus.n_documents]
    if corpus.passages:
        # A passage stands for its document, so that it is matched with the same one of an earlier fit.
        owners = np.repeat(np.arange(len(documents)), np.diff(corpus.passages.offsets))
        documents = Strings.from_lines(documents.bytes_of(owners))
        contents = contents[owners]
    return Axes(fingerprint, documents, words, stems, contents)
