"""The recipe for ratings: choose the smoothing and the topics by held-out error, and weigh the corrections."""

from functools import partial

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.values import RATINGS
from plsa_cli.em.gaussian import GaussianEngine
from plsa_cli.em.scales import gaussians_of
from plsa_cli.em.session import MAIN, Session
from plsa_cli.errors import logger
from plsa_cli.evaluate.splits import split_pairs
from plsa_cli.model import Choices, FitConfig, Member, Scoring, TopicParams, TrialResult
from plsa_cli.options import Settings
from plsa_cli.recommend.item_tables import relation_tables, sampled_interactions
from plsa_cli.recommend.ratings import RatingPredictor, baseline
from plsa_cli.recommend.users import UserBatch
from plsa_cli.runtime.arrays import Array
from plsa_cli.tuning.search import NO_SEARCH, Search, config_of, fit_others, supported_topics

_HELD_OUT = 0.12
_SEARCH_NNZ, _FEWEST_HELD_OUT = 1_000_000, 200
# A trial fits several members where that is cheap, since an ensemble needs less smoothing than one model.
_TRIAL_NNZ, _MOST_SEEDS = 250_000, 3
# A small log is split several times, so that choices do not follow noise.
_FOLDED_NNZ, _MOST_FOLDS = 120_000, 3
_ENSEMBLE_NNZ, _MEMBERS = 4_000_000, (4, 16)
_ITERATIONS = 80
_GRIDS = {
    "word_smoothing": (0.4, 1.0, 2.5, 5.0, 12.0, 30.0),
    "topics": (2, 4, 8, 16, 32),
    "document_smoothing": (0.03, 0.125, 0.3, 1.0),
}
# Held-out ratings' worth of the belief that the ensemble is right as it is.
_RIDGE = 10.0


def usual_rating_params(n_topics: int, settings: Settings) -> TopicParams:
    """Without some smoothing a topic would fit an item's few raters exactly."""
    return TopicParams(n_topics, "raw", 1.0, min(0.3, 1 / n_topics), 5.0)._replace(**settings.given_rule())


def train_ratings(corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
    """Choose the settings, unless the session has them, and fit the ensemble and the tables to all the ratings."""
    choices = session.choices = session.choices or _choose(corpus, counts, session)
    main, *configs = (
        _config(params, session, choices.iterations) for params in (choices.main, *choices.others)
    )
    others = fit_others(session, counts, configs, GaussianEngine)
    members = [session.fit_member(MAIN, counts, main, GaussianEngine), *others]
    if choices.rating_terms is None:
        return members, Scoring()
    return members, relation_tables(counts.rows, session.workspace, session.pause)._replace(
        rating_terms=choices.rating_terms
    )


def _choose(corpus: Corpus, counts: Counts, session: Session) -> Choices:
    settings, workspace = session.settings, session.workspace
    ratings = sampled_interactions(corpus, lambda part: np.ones(part.nnz, bool), workspace, _SEARCH_NNZ).rows
    n_folds = int(np.clip(_FOLDED_NNZ // max(ratings.nnz, 1), 1, _MOST_FOLDS))
    folds = [split_pairs(ratings, _HELD_OUT, settings.seed + (i << 32), workspace) for i in range(n_folds)]
    usual, terms, reasons = usual_rating_params(min(8, supported_topics(counts)), settings), None, NO_SEARCH
    if sum(held_out.nnz for _, held_out in folds) >= _FEWEST_HELD_OUT:
        n_seeds = int(np.clip(_TRIAL_NNZ // (n_folds * ratings.nnz), 1, _MOST_SEEDS))

        def measure(params: TopicParams) -> TrialResult:
            # The ensemble's term will be scaled, so a setting is not blamed for overshooting.
            found = (_terms(rest, held_out, params, n_seeds, Scoring(), session) for rest, held_out in folds)
            return TrialResult(
                -_least_squares([({"topics": own["topics"]}, wanted) for own, wanted in found])[1]
            )

        search = Search("ratings", session, measure, lambda score: f"RMSE {-score:.4f}")
        for name, grid in _GRIDS.items():
            usual = usual if name in settings.given_rule() else search.climb(usual, name, grid)
        logger.info("auto: weighing the ensemble against related items")
        tables = partial(relation_tables, workspace=workspace, pause=session.pause)
        terms, error = _least_squares(
            [_terms(rest, held_out, usual, n_seeds + 2, tables(rest), session) for rest, held_out in folds]
        )
        weights = ", ".join(f"{name.replace('_', ' ')} {weight:.2g}" for name, weight in terms.items())
        reasons = {"members": search.reason(usual), "blend": f"{weights}: held-out RMSE {error:.4f}"}
    main = (
        usual
        if settings.topics in (None, usual.topics)
        else usual_rating_params(settings.topics or 1, settings)
    )
    others = [usual] * (int(np.clip(_ENSEMBLE_NNZ // corpus.counts.rows.nnz, *_MEMBERS)) - 1)
    why = "as asked" if settings.topics else "as many as these ratings support"
    ensemble = f"the main model and {len(others)} others of {usual.topics} topics"
    reasons = {"topics": f"{main.topics}: {why}", **reasons, "ensemble": ensemble}
    return Choices(main, others, _ITERATIONS, reasons, rating_terms=terms)


def _config(params: TopicParams, session: Session, iterations: int = _ITERATIONS) -> FitConfig:
    return config_of(params, iterations, session.settings, accelerated=False)


def _terms(
    rest: CSR, held_out: CSR, params: TopicParams, n_members: int, tables: Scoring, session: Session
) -> tuple[dict[str, Array], Array]:
    """Fit `rest`. Returns the terms of each held-out rating, and how far the rating is from the baseline."""
    members = session.trial_members(
        with_index(rest, session.workspace), _config(params, session), n_members, GaussianEngine
    )
    frequencies = np.bincount(rest.indices[:], minlength=rest.n_columns)
    # A pair with an item that nobody else rated gets a mean, not these terms.
    users, items, values = held_out.where(frequencies[held_out.indices[:]] > 0).coo()
    terms = RatingPredictor(frequencies, tables).terms(
        UserBatch(rest, rest.n_columns, members, RATINGS), users, items
    )
    return terms, values - baseline(gaussians_of(members[0]).scales, users, items)


def _least_squares(folds: list[tuple[dict[str, Array], Array]]) -> tuple[dict[str, float], float]:
    """The weight of each term, by ridge regression over all `folds`, and the RMSE that is left."""
    names = list(folds[0][0])
    terms = np.vstack([np.column_stack(list(terms.values())) for terms, _ in folds], dtype=float)
    wanted, usual = np.concatenate([wanted for _, wanted in folds]), np.array(names) == "topics"
    gram, n = terms.T @ terms, max(len(wanted), 1)
    ridge = np.diag(_RIDGE * np.diag(gram) / n + 1e-30)
    weights = usual + np.linalg.solve(gram + ridge, terms.T @ (wanted - terms @ usual))
    return dict(zip(names, weights.tolist(), strict=True)), float(
        np.sqrt(np.sum((terms @ weights - wanted) ** 2) / n)
    )
