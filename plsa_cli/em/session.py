"""A training run in memory: its settings, what it has found and fitted so far, and how it fits one member.

A model is an ensemble of fits, its members, and a member's place is its index there. `auto` runs trials on
held-out data to make its choices of parameters. An engine does the EM steps of one fit, and a runner spreads
them over threads or over a cluster's workers. The snapshots are the main member's last iterations, whose
matrices are written to files.
"""

from collections import Counter
from collections.abc import Iterable

from plsa_cli.corpus.counts import Counts
from plsa_cli.em.axes import axes_of, carried_over
from plsa_cli.em.fit import Engine, EngineFactory, fit
from plsa_cli.em.runner import LocalRunner, RunnerFactory, WorkerLostError
from plsa_cli.em.seeds import Seeds
from plsa_cli.em.start import InitialState
from plsa_cli.errors import PlsaError, logger
from plsa_cli.model.checkpoint import Axes, SavedFit
from plsa_cli.model.choices import Choices, Trial
from plsa_cli.model.fit import DEFAULT_TOPICS, FitConfig, Member, Progress, UpdateRule, derived_seed
from plsa_cli.model.trained import Model
from plsa_cli.options.training import Settings
from plsa_cli.runtime.workspace import Workspace

# The main member's place in the ensemble.
MAIN = 0
# Iterations that a finished member runs again when the corpus has changed under it.
_REFRESH_ITERATIONS = 5
# Under `auto`, a warm start runs at least so many iterations, by whether they are accelerated.
_FEWEST_WARM_ITERATIONS = {True: 10, False: 20}
# It runs as many as a cold start once this share of the corpus has changed. Chosen by trial.
_CHANGE_LIKE_COLD = 0.5
# Workers that may be lost without a new iteration in between.
_MOST_LOSSES = 3


class Session:
    """Remembers the trials, choices and fits of a run, so that running it again skips those that are done.

    A warm start fills it from a stored model, and `--resume` from a checkpoint. Its subclass
    `FolderSession` adds files and stopping, through `pause`, `on_step` and `recovered`.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Workspace,
        axes: Axes | None = None,
        runner: RunnerFactory = LocalRunner,
    ) -> None:
        self.settings = settings
        self.workspace = workspace
        # The names of the documents and words that are being fitted, and a fingerprint of their corpus. A
        # bare matrix has none, and no fit is carried over to it.
        self.axes = axes
        self.runner = runner
        self.trials: list[Trial] = []
        self.choices: Choices | None = None
        # By the place of each member in the ensemble.
        self.fits: dict[int, SavedFit] = {}
        # For a warm start: the share of the corpus that is new or has changed.
        self.change = 1.0
        # The seed words of the main member.
        self.seeds: Seeds | None = None

    def start_from(self, stored: Model) -> None:
        """Start each member from that of `stored`."""
        # No corpus has this fingerprint, so each member is fitted again even if the corpus is the same.
        axes = axes_of(stored.corpus, fingerprint="")
        for place, member in enumerate(stored.members):
            self.fits[place] = SavedFit(
                member.config, Progress(done=0, end=0, history=[]), member.state(), axes, member
            )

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
        n_snapshots = max(self.settings.snapshots, 1) if place == MAIN else 0
        # `reached` is the furthest that the fit has got. `losses` counts the workers lost at each such point.
        reached = saved.progress.done if saved else 0
        losses = Counter[int]()
        while True:
            try:
                initial, start = self._starting_point(saved, config, n_snapshots)
                engine = make_engine(counts, config, self.workspace, initial)
                steps: Iterable[Progress] = fit(engine, config, start, n_snapshots)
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

    def fit_alone(self, counts: Counts, rule: UpdateRule, make_engine: EngineFactory) -> list[Member]:
        """Fit an ensemble of one, as the settings ask."""
        config = FitConfig(
            n_topics=self.settings.n_topics(DEFAULT_TOPICS),
            iterations=self.settings.iterations,
            seed=self.settings.seed,
            rule=rule,
            tolerance=self.settings.tolerance,
        )
        return [self.fit_member(MAIN, counts, config, make_engine)]

    def trial_members(
        self, counts: Counts, config: FitConfig, n: int, make_engine: EngineFactory
    ) -> list[Member]:
        """Fit `config` from `n` seeds, for a trial. The fits are not kept."""
        config = config._replace(tolerance=0)
        members = []
        for place in range(n):
            engine = make_engine(counts, seeded(config, place), self.workspace, None)
            for _ in fit(engine, config):
                self.pause()
            members.append(engine.member([]))
        return members

    def _is_current(self, saved: SavedFit) -> bool:
        """Whether `saved` was fitted to this very corpus."""
        return saved.axes is None or self.axes is None or saved.axes.fingerprint == self.axes.fingerprint

    def _starting_point(
        self, saved: SavedFit | None, config: FitConfig, n_snapshots: int
    ) -> tuple[InitialState | None, Progress]:
        """The state to start from, or None for a random one, and the iterations that count as done."""
        if saved is None or saved.config.n_topics != config.n_topics:
            return None, Progress(done=0, end=config.iterations, history=[])
        if self._is_current(saved):
            return InitialState(saved.state), saved.progress
        assert saved.axes is not None
        assert self.axes is not None
        end = (
            self._warm_iterations(saved.config, config) if saved.is_from_stored_model else saved.progress.end
        )
        end = min(end, config.iterations)
        # The snapshots must all be of this corpus, so go back to before the first of them.
        done = min(saved.progress.done, end - max(n_snapshots, _REFRESH_ITERATIONS))
        return carried_over(saved.state, saved.axes, self.axes), Progress(max(done, 0), end, history=[])

    def _warm_iterations(self, old: FitConfig, new: FitConfig) -> int:
        """The iterations of a warm start: all, unless `auto` has kept the `old` way of fitting.

        Then they are in proportion to the corpus's change. More would shift p(z|d) and gain nothing.
        """
        is_alike = (
            old.rule == new.rule and old.weighting == new.weighting and old.iterations >= new.iterations
        )
        if not (self.settings.auto and is_alike):
            return new.iterations
        by_change = round(self.change / _CHANGE_LIKE_COLD * new.iterations)
        return max(by_change, _FEWEST_WARM_ITERATIONS[new.rule.accelerated])


def seeded(config: FitConfig, place: int) -> FitConfig:
    """`config` with the seed of member `place`."""
    return config._replace(seed=derived_seed(config.seed, place))
