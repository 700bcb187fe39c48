"""The two families of model, of counts and of ratings, behind one interface.

Each method imports what it needs when it is called, so that a single query loads no compiled code or scipy.

A model is an ensemble of fits, its members. Its `Scoring` is what else it needs to recommend, such as
item-to-item tables. `auto` chooses the parameters on held-out data.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Literal

from plsa_cli import TYPE_CHECKING
from plsa_cli.corpus.corpus import Corpus, EventLog, passages_of
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import RATINGS, WEIGHTS, Weights
from plsa_cli.errors import UsageError, logger
from plsa_cli.model.fit import DEFAULT_TOPICS, Member, UpdateRule
from plsa_cli.model.scoring import Scoring
from plsa_cli.model.trained import Model
from plsa_cli.options.declaration import warn_unused
from plsa_cli.options.training import Settings
from plsa_cli.query.topics import count_affinities
from plsa_cli.runtime.arrays import Array

if TYPE_CHECKING:
    from plsa_cli.em.session import Session
    from plsa_cli.recommend.named_scorers import Scorers
    from plsa_cli.recommend.rating_profiles import RatingProfiles
    from plsa_cli.runtime.workspace import Workspace

# What only one of the families can do.
Feature = Literal["predict", "search", "held_out", "basket", "audience", "seed_words", "word_smoothing"]

_NO_RATINGS = "this is not a ratings model; train it with --ratings, or use `plsa recommend`"
_IN_MEMORY = "--ratings trains in memory and on this machine: it uses neither the disk nor a cluster"


class Family:
    """Multinomial PLSA, on the counts of words or the weights of items."""

    # What the numbers of the corpus mean: weights that add up, or ratings.
    values: Weights = WEIGHTS
    # What a model of this family cannot do, and what to say when it is asked to.
    refusals: Mapping[Feature, str] = {"predict": _NO_RATINGS}

    def require(self, *features: Feature) -> None:
        """Refuse the first of `features` that a model of this family lacks."""
        for feature in features:
            if feature in self.refusals:
                raise UsageError(self.refusals[feature])

    def train(self, corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
        """Fit the members to `counts`, the part of `corpus` that topics cover. The main one is first."""
        if session.settings.auto and isinstance(corpus, EventLog):
            from plsa_cli.tuning.log import train_log

            return train_log(corpus, counts, session)
        passages = passages_of(corpus)
        return fit_counts(counts, session, passages.offsets if passages else None), Scoring()

    def fold_in(self, members: list[Member], rows: CSR, workspace: Workspace) -> list[Member]:
        """Copies of `members` whose p(z|d) is that of `rows`, which are new documents x their words."""
        from plsa_cli.em.folding import fold_in_counts

        return fold_in_counts(members, rows, workspace)

    def scorers(self, model: Model, workspace: Workspace) -> Scorers:
        from plsa_cli.recommend.named_scorers import Scorers

        return Scorers(model, workspace)

    def test_measures(
        self, model: Model, test: Corpus, top: int, include_seen: bool, workspace: Workspace
    ) -> dict[str, float]:
        """The measures of `evaluate --test`, by their names."""
        from plsa_cli.evaluate.recommendation import ranking_measures

        return ranking_measures(model, test, top, include_seen, workspace)

    def affinities(self, member: Member) -> tuple[Array, Array]:
        """How alike the topics are, from 0 to 1: topics x topics, and each topic to the whole corpus."""
        return count_affinities(member)

    def profiles(self, model: Model) -> RatingProfiles | None:
        """What tells the topics apart, if their top words do not."""
        return None


class RatingFamily(Family):
    """Gaussian PLSA, on explicit ratings."""

    values = RATINGS
    refusals: Mapping[Feature, str] = {
        "search": "a --ratings model has no words to search; use `plsa recommend` or `plsa similar`",
        "held_out": "a --ratings model has no perplexity; use --test for its rating error",
        "basket": "a --ratings model needs a rating for each item; give them with --history",
        "audience": "a --ratings model does not know who will take an item; use `plsa predict`",
        "seed_words": "--seed-words does not apply to --ratings; leave it out",
        "word_smoothing": "--word-smoothing does not apply to --ratings; leave it out",
    }

    def train(self, corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
        from plsa_cli.em.gaussian import GaussianEngine
        from plsa_cli.em.runner import LocalRunner
        from plsa_cli.runtime.machine import usable_memory
        from plsa_cli.tuning.ratings import train_ratings, usual_rating_params

        settings = session.settings
        if session.runner is not LocalRunner or session.workspace.memory != usable_memory():
            logger.info(_IN_MEMORY)
        if settings.auto:
            return train_ratings(corpus, counts, session)
        usual = usual_rating_params(settings.topics or DEFAULT_TOPICS, settings)
        rule = UpdateRule(
            beta=usual.beta, document_smoothing=usual.document_smoothing, word_smoothing=usual.word_smoothing
        )
        return session.fit_alone(counts, rule, GaussianEngine), Scoring()

    def fold_in(self, members: list[Member], rows: CSR, workspace: Workspace) -> list[Member]:
        from plsa_cli.em.gaussian import fold_in_ratings

        return [fold_in_ratings(member, rows, workspace) for member in members]

    def scorers(self, model: Model, workspace: Workspace) -> Scorers:
        from plsa_cli.recommend.named_scorers import RatingScorers

        return RatingScorers(model, workspace)

    def test_measures(
        self, model: Model, test: Corpus, top: int, include_seen: bool, workspace: Workspace
    ) -> dict[str, float]:
        from plsa_cli.evaluate.recommendation import rating_errors

        if include_seen:
            warn_unused(["include_seen"], "on a --ratings model")
        return rating_errors(model, test, workspace)

    def affinities(self, member: Member) -> tuple[Array, Array]:
        from plsa_cli.recommend.rating_profiles import rating_affinities

        return rating_affinities(member)

    def profiles(self, model: Model) -> RatingProfiles | None:
        from plsa_cli.recommend.rating_profiles import RatingProfiles

        return RatingProfiles.of(model)


def family_of(settings: Settings) -> Family:
    return RatingFamily() if settings.ratings else Family()


def fit_counts(counts: Counts, session: Session, passage_offsets: Array | None = None) -> list[Member]:
    """Fit a matrix of counts, by the update rule that was asked for or, under `auto`, tuned as for text.

    If its rows are passages of longer documents, `passage_offsets` has each document's first row.
    """
    if session.settings.auto:
        from plsa_cli.tuning.text import train_text

        return train_text(counts, session, passage_offsets)
    from plsa_cli.em.multinomial import MultinomialEngine

    rule = UpdateRule(**session.settings.given_rule())
    make_engine = partial(MultinomialEngine, runner=session.runner, seeds=session.seeds)
    return session.fit_alone(counts, rule, make_engine)
