"""The options of `train`, and of the commands that read a corpus as it does.

Each class has the options of those below it:

    TrainOptions, FolderTrainOptions   of `train` in memory, and of `train` in a model folder
      JobOptions                       what those share
        FitOptions                     the fit; with its seed words read, they are a model's `Settings`
          RuleOptions                  the update rule
        NightlyOptions, ReadOptions, WorkspaceOptions, DataOption

An option that `is_incidental` can change without making a warm start choose the parameters of `auto` again.
One with `kw_only=False` may be given by position in Python. `like` declares another option again, with some
details changed. A theme is a name with its seed words, and guides one topic.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from plsa_cli.options import checks
from plsa_cli.options.declaration import Option, Options, like, option, switch
from plsa_cli.options.reading import CorpusOptions, ReadOptions
from plsa_cli.options.workspace import WorkspaceOptions

_NIGHTLY = "Nightly and long runs"
_FIT = "The fit"
# Seeded themes leave this many topics for the rest of the corpus, unless a number of topics is given.
SPARE_TOPICS = 2


class DataOption(Options):
    """As the last base of a class, it makes the data the first argument of a call."""

    # The input: a command's files or, from Python, also a list, a frame or a matrix.
    data: Option[Any] = option(checks.DATA, default=None, kw_only=False)


class SeedOption(Options):
    seed: Option[int] = option(
        checks.number(int, lambda n: 0 <= n < 2**32, "a whole number from 0 to 4294967295"),
        default=0,
        metavar="N",
        help="Random seed.",
        is_incidental=True,
    )


class RuleOptions(Options, section=_FIT):
    """The parameters of the update rule. One that is not given is plain EM's, or is chosen by `auto`."""

    beta: Option[float | None] = option(
        checks.number(float, lambda x: 0 < x <= 1, "a number above 0 and up to 1"),
        default=None,
        metavar="X",
        help="Temper the E-step by this power, above 0 and up to 1.  [default: 1]",
    )
    document_smoothing: Option[float | None] = option(
        checks.WEIGHT,
        default=None,
        metavar="X",
        help="Weight added to each topic of a document.  [default: 0]",
    )
    word_smoothing: Option[float | None] = option(
        checks.WEIGHT, default=None, metavar="X", help="Weight added to each word of a topic.  [default: 0]"
    )


class FitOptions(RuleOptions):
    topics: Option[int | None] = option(
        checks.POSITIVE,
        default=None,
        kw_only=False,
        aliases=("-k",),
        metavar="N",
        help="Number of topics.  [default: 50]",
        is_incidental=True,
    )
    iterations: Option[int] = option(
        checks.POSITIVE,
        default=100,
        kw_only=False,
        aliases=("-n",),
        metavar="N",
        help="Number of iterations.",
        is_incidental=True,
    )
    auto: Option[bool] = switch(
        "Fit the best model, with settings chosen on held-out data.", default=False, opposite="--no-auto"
    )
    ratings: Option[bool] = switch("Fit Gaussian PLSA to a log of explicit ratings.", default=False)
    seed_words: Option[str | dict[str, list[str]] | None] = option(
        checks.PATH_OR_THEMES,
        default=None,
        metavar="FILE",
        help="Lines of `Name: word word ...`, which guide the first topics.",
        is_incidental=True,
    )
    seed: Option[int] = like(SeedOption.seed, default=0, section=_FIT)
    snapshots: Option[int] = option(
        checks.number(int, lambda n: n >= 0, "a whole number from 0"),
        default=10,
        metavar="N",
        help="Last iterations to write.",
        section=_FIT,
        is_incidental=True,
    )
    tolerance: Option[float] = option(
        checks.NOT_NEGATIVE,
        default=0.0,
        metavar="T",
        help="Stop early once the relative gain is below T; 0 is never.",
        section=_FIT,
        is_incidental=True,
    )


class Settings(FitOptions):
    """What a model is fitted by, and stores. Its seed words have been read from their file."""

    # Each theme's words, by its name.
    seed_words: Option[dict[str, list[str]] | None] = like(FitOptions.seed_words, default=None)  # type: ignore[arg-type]

    def n_topics(self, default: int) -> int:
        """The number asked for, or else `default`, raised to leave room beside the seeded topics."""
        if self.topics:
            return self.topics
        return max(default, len(self.seed_words) + SPARE_TOPICS) if self.seed_words else default

    def given_rule(self) -> dict[str, Any]:
        """The parameters of the update rule that the user fixed, by name."""
        return self.restricted_to(RuleOptions).given()


class NightlyOptions(Options, section=_NIGHTLY):
    force: Option[bool] = switch(
        "Replace the model even if the corpus has shrunk or changed beyond recognition.", default=False
    )
    scheduler: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="ADDRESS",
        help="Run on this Dask cluster, or on a temporary one: local.",
    )


class JobOptions(NightlyOptions, FitOptions, ReadOptions, WorkspaceOptions, DataOption):
    """What training in memory and training in a folder share."""


class TrainOptions(JobOptions):
    """Of `train` from Python, which trains in memory."""

    # A `TopicModel` to start from, or True for the one in the folder `model`.
    warm_start: Option[Any] = option(checks.DATA, default=False)
    model: Option[str | None] = option(checks.PATH, default=None)

    @classmethod
    def advice_on_unknown(cls, name: str) -> str:
        if name in FolderTrainOptions.fields:
            return "; it keeps checkpoints in a folder, so run `plsa train` for that"
        return super().advice_on_unknown(name)


class FolderTrainOptions(JobOptions, section=_NIGHTLY):
    """Of the command `train`, which trains in a model folder and keeps its checkpoints there."""

    warm_start: Option[bool] = switch(
        "Start from the stored model and its settings, if there is one.", default=False
    )
    resume: Option[bool] = switch("Continue an interrupted run, if there is one.", default=False)
    time_limit: Option[float | None] = option(
        checks.DURATION,
        default=None,
        metavar="DURATION",
        help="Save a checkpoint and exit with 124 after this long.",
    )


class SweepOptions(SeedOption, CorpusOptions, WorkspaceOptions, DataOption):
    topics: Option[Sequence[int]] = option(
        checks.SIZES,
        default=(10, 20, 50, 100),
        kw_only=False,
        aliases=("-k",),
        metavar="N,N,...",
        help="Numbers of topics.",
    )
    iterations: Option[int] = like(FitOptions.iterations, default=100, help="At most this many.")


class SplitOptions(SeedOption, CorpusOptions, WorkspaceOptions, DataOption):
    fraction: Option[float | None] = option(
        checks.number(float, lambda x: 0 < x < 1, "a number between 0 and 1"),
        default=None,
        metavar="X",
        help="The share to hold out.  [default: 0.1, or 0.2 of a log]",
    )
    by_time: Option[bool] = switch("Hold out each user's latest items instead of random ones.", default=False)
    at: Option[str | None] = option(
        checks.TEXT,
        default=None,
        metavar="DATE",
        help="Hold out a log's rows from this date on, as 2024-03-31.",
        excludes=("fraction", "by_time", "seed"),
    )


class ConvertOptions(CorpusOptions, WorkspaceOptions, DataOption):
    pass
