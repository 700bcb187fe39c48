"""The recipe of `--auto` for ratings: choose by held-out RMSE, then fit all the ratings.

A prediction is a baseline plus a weighted sum of terms. One term, "topics", comes from an ensemble of
Gaussian PLSA, and the others from how the user rated related items. A search chooses the parameters of the
ensemble, and ridge regression the weights of the terms.

The baseline is the user's mean plus the item's offset. A member is one model of the ensemble, and the main
member is the one whose topics people read. A trial scores one set of parameters on all folds, which are
random splits of the ratings.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.values import RATINGS
from plsa_cli.em.gaussian import GaussianEngine
from plsa_cli.em.scales import gaussians_of
from plsa_cli.em.session import MAIN, Session
from plsa_cli.errors import logger
from plsa_cli.evaluate.splits import Split, split_pairs
from plsa_cli.model.choices import Choices, TopicParams, TrialResult
from plsa_cli.model.fit import FitConfig, Member, derived_seed
from plsa_cli.model.scoring import Scoring
from plsa_cli.options.training import Settings
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.interactions import sampled_users
from plsa_cli.recommend.item_tables import relation_tables
from plsa_cli.recommend.rating_baseline import baseline
from plsa_cli.recommend.ratings import RatingPredictor
from plsa_cli.runtime.arrays import Array
from plsa_cli.tuning.ensemble import config_of, fit_others, topics_supported_by
from plsa_cli.tuning.search import NO_SEARCH, Search

_HELD_OUT_SHARE = 0.12
# With fewer held-out ratings than this, a search would follow noise.
_FEWEST_HELD_OUT = 200
# More ratings than this are sampled, to bound the cost of a trial.
_SEARCH_NNZ = 1_000_000
# A small set is split several times, up to this many ratings in all, so that choices do not follow noise.
_NNZ_OF_ALL_FOLDS = 120_000
_MOST_FOLDS = 3
# An ensemble needs less smoothing than one model. So a trial fits from several seeds, while the ratings of
# all its fits stay within this number.
_TRIAL_NNZ = 250_000
_MOST_SEEDS = 3
# The terms are weighed only once, so that step can afford this many more seeds than a trial.
_EXTRA_SEEDS = 2

# The ensemble has as many members as fit within this many ratings in all, between these bounds.
_ENSEMBLE_NNZ = 4_000_000
_FEWEST_MEMBERS = 4
_MOST_MEMBERS = 16
_ITERATIONS = 80

# Where the search starts. The smoothings are also those of a fit without `--auto`.
_USUAL_TOPICS = 8
_USUAL_MEAN_SMOOTHING = 5.0
_MOST_DOCUMENT_SMOOTHING = 0.3
# For ratings, `word_smoothing` shrinks an item's mean in each topic toward its overall mean.
_GRIDS = {
    "word_smoothing": (0.4, 1.0, 2.5, 5.0, 12.0, 30.0),
    "topics": (2, 4, 8, 16, 32),
    "document_smoothing": (0.03, 0.125, 0.3, 1.0),
}
_LABELS = {"topics": "topics", "document_smoothing": "document smoothing", "word_smoothing": "mean smoothing"}

_ENSEMBLE_TERM = "topics"
# Pulls the weights toward the ensemble's prediction alone, as strongly as this many ratings would.
_RIDGE = 10.0
# Keeps the regression solvable when a term is zero for every rating.
_LEAST_PENALTY = 1e-30


class _HeldOutTerms(NamedTuple):
    """For each held-out rating of a fold: the terms of its prediction, and what they should add up to."""

    by_name: dict[str, Array]
    # The rating minus its baseline.
    residuals: Array


class _TermWeights(NamedTuple):
    """Each term's weight by its name, and the error that the weighted sum leaves."""

    by_name: dict[str, float]
    rmse: float


class _Findings(NamedTuple):
    """The parameters that predict best, the weights of the terms, and the rows of `info` that say why."""

    params: TopicParams
    term_weights: dict[str, float] | None
    reasons: dict[str, str]


def usual_rating_params(n_topics: int, settings: Settings) -> TopicParams:
    """The parameters for ratings when none are searched for, or those that the user fixed.

    Without some smoothing a topic would fit an item's few raters exactly.
    """
    usual = TopicParams(
        topics=n_topics,
        document_smoothing=min(_MOST_DOCUMENT_SMOOTHING, 1 / n_topics),
        word_smoothing=_USUAL_MEAN_SMOOTHING,
    )
    return usual._replace(**settings.given_rule())


def train_ratings(corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
    """Choose the settings, unless the session has them, and fit the ensemble and the item-to-item tables."""
    if session.choices is None:
        session.choices = _choose(corpus, counts, session)
    choices = session.choices
    configs = [_gaussian_config(params, choices.iterations, session) for params in choices.others]
    others = fit_others(session, counts, configs, GaussianEngine)
    main_config = _gaussian_config(choices.main, choices.iterations, session)
    members = [session.fit_member(MAIN, counts, main_config, GaussianEngine), *others]
    if choices.rating_terms is None:
        return members, Scoring()
    tables = relation_tables(counts.rows, session.workspace, session.pause)
    return members, tables._replace(rating_terms=choices.rating_terms)


def _gaussian_config(params: TopicParams, iterations: int, session: Session) -> FitConfig:
    return config_of(params, iterations, session.settings, accelerated=False)


def _choose(corpus: Corpus, counts: Counts, session: Session) -> Choices:
    """All members get the best parameters, except the main one if --topics asks for another size."""
    settings = session.settings
    start = usual_rating_params(min(_USUAL_TOPICS, topics_supported_by(counts)), settings)
    findings = _search(corpus, start, session)
    main = findings.params
    if settings.topics and settings.topics != main.topics:
        main = usual_rating_params(settings.topics, settings)
    n_members = int(np.clip(_ENSEMBLE_NNZ // corpus.counts.rows.nnz, _FEWEST_MEMBERS, _MOST_MEMBERS))
    others = [findings.params] * (n_members - 1)
    size_reason = "as asked" if settings.topics else "as many as these ratings support"
    reasons = {
        "topics": f"{main.topics}: {size_reason}",
        **findings.reasons,
        "ensemble": f"the main model and {len(others)} others of {findings.params.topics} topics",
    }
    return Choices(
        main=main, others=others, iterations=_ITERATIONS, reasons=reasons, rating_terms=findings.term_weights
    )


def _search(corpus: Corpus, start: TopicParams, session: Session) -> _Findings:
    """Climb from `start` by the ensemble's error alone, and then learn the weights of all the terms."""
    folds = _folds(corpus, session)
    if sum(fold.held_out.nnz for fold in folds) < _FEWEST_HELD_OUT:
        return _Findings(params=start, term_weights=None, reasons=NO_SEARCH)
    nnz_of_folds = sum(fold.train.nnz + fold.held_out.nnz for fold in folds)
    n_seeds = int(np.clip(_TRIAL_NNZ // nnz_of_folds, 1, _MOST_SEEDS))

    def measure(params: TopicParams) -> TrialResult:
        terms = [_held_out_terms(fold, params, n_seeds, tables=Scoring(), session=session) for fold in folds]
        # The ensemble's term will get a weight, so it gets one here, and is not blamed for overshooting.
        return TrialResult(score=-_ridge_regression(terms, [_ENSEMBLE_TERM]).rmse)

    search = Search("ratings", session, measure, lambda score: f"RMSE {-score:.4f}", labels=_LABELS)
    best = search.climb_each(start, _GRIDS)
    weights = _weigh_terms(folds, best, n_seeds + _EXTRA_SEEDS, session)
    listing = ", ".join(f"{name.replace('_', ' ')} {weight:.2g}" for name, weight in weights.by_name.items())
    reasons = {"members": search.reason(best), "blend": f"{listing}: held-out RMSE {weights.rmse:.4f}"}
    return _Findings(params=best, term_weights=weights.by_name, reasons=reasons)


def _folds(corpus: Corpus, session: Session) -> list[Split]:
    """Random splits of the ratings: several of a small set, or one of a sample of the users."""
    users = sampled_users(corpus, session.workspace, _SEARCH_NNZ)
    ratings = corpus.counts.rows.take(users).first_columns(corpus.n_words)
    n_folds = int(np.clip(_NNZ_OF_ALL_FOLDS // max(ratings.nnz, 1), 1, _MOST_FOLDS))
    seeds = [derived_seed(session.settings.seed, fold_number) for fold_number in range(n_folds)]
    return [split_pairs(ratings, _HELD_OUT_SHARE, seed, session.workspace) for seed in seeds]


def _weigh_terms(folds: list[Split], params: TopicParams, n_seeds: int, session: Session) -> _TermWeights:
    logger.info("auto: weighing the ensemble against related items")

    def all_terms(fold: Split) -> _HeldOutTerms:
        tables = relation_tables(fold.train, session.workspace, session.pause)
        return _held_out_terms(fold, params, n_seeds, tables, session)

    terms = [all_terms(fold) for fold in folds]
    return _ridge_regression(terms, list(terms[0].by_name))


def _held_out_terms(
    fold: Split, params: TopicParams, n_seeds: int, tables: Scoring, session: Session
) -> _HeldOutTerms:
    """Fit `n_seeds` members to the fold's training ratings, and predict the held-out ones.

    `tables` has the tables of related items. If it is empty, there are no terms from those.
    """
    train, held_out = fold
    config = _gaussian_config(params, _ITERATIONS, session)
    members = session.trial_members(with_index(train, session.workspace), config, n_seeds, GaussianEngine)
    n_raters = np.bincount(train.indices[:], minlength=train.n_columns)
    # An item that nobody else rated is predicted by a mean, and has no terms.
    users, items, ratings = held_out.where(n_raters[held_out.indices[:]] > 0).coo()
    batch = UserBatch(rows=train, n_items=train.n_columns, members=members, values=RATINGS)
    terms = RatingPredictor(n_raters, tables).terms(batch, users, items)
    baselines = baseline(gaussians_of(members[0]).scales, users, items)
    return _HeldOutTerms(by_name=terms, residuals=ratings - baselines)


def _ridge_regression(folds: list[_HeldOutTerms], names: list[str]) -> _TermWeights:
    """Fit the weights of the terms `names` to the residuals of all `folds`.

    They minimise |terms @ weights - residuals|^2 + sum(penalties * (weights - prior)^2). The prior is 1 for
    the ensemble's term and 0 for the others, and a term's penalty is in proportion to its mean square.
    """
    by_fold = [np.column_stack([fold.by_name[name] for name in names]) for fold in folds]
    terms = np.vstack(by_fold, dtype=float)
    del by_fold
    residuals = np.concatenate([fold.residuals for fold in folds])
    n_ratings = max(len(residuals), 1)
    prior = np.array([name == _ENSEMBLE_TERM for name in names], float)
    gram = terms.T @ terms
    penalties = _RIDGE * np.diag(gram) / n_ratings + _LEAST_PENALTY
    weights = prior + np.linalg.solve(gram + np.diag(penalties), terms.T @ (residuals - terms @ prior))
    rmse = float(np.sqrt(np.sum((terms @ weights - residuals) ** 2) / n_ratings))
    return _TermWeights(by_name=dict(zip(names, weights.tolist(), strict=True)), rmse=rmse)
