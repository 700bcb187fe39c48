"""The recipe for ratings: choose the settings, and the weights of a prediction's terms, by held-out RMSE."""

from collections.abc import Iterable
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
from plsa_cli.model import Choices, Member, Scoring, TopicParams, TrialResult
from plsa_cli.options import Settings
from plsa_cli.recommend.item_tables import relation_tables, sampled_users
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
_LABELS = {"topics": "topics", "document_smoothing": "document smoothing", "word_smoothing": "mean smoothing"}
# Pulls the weights toward the ensemble's prediction alone, as strongly as this many ratings would.
_RIDGE = 10.0
# For some held-out ratings: each term of their predictions, and their differences from the baseline.
_Terms = tuple[dict[str, Array], Array]


def usual_rating_params(n_topics: int, settings: Settings) -> TopicParams:
    """Without some smoothing a topic would fit an item's few raters exactly."""
    return TopicParams(n_topics, "raw", 1.0, min(0.3, 1 / n_topics), 5.0)._replace(**settings.given_rule())


def train_ratings(corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
    """Choose the settings, unless the session has them, and fit the ensemble and the item tables."""
    choices = session.choices = session.choices or _choose(corpus, counts, session)
    config = partial(config_of, n=choices.iterations, settings=session.settings, accelerated=False)
    others = fit_others(session, counts, [*map(config, choices.others)], GaussianEngine)
    members = [session.fit_member(MAIN, counts, config(choices.main), GaussianEngine), *others]
    if choices.rating_terms is None:
        return members, Scoring()
    tables = relation_tables(counts.rows, session.workspace, session.pause)
    return members, tables._replace(rating_terms=choices.rating_terms)


def _choose(corpus: Corpus, counts: Counts, session: Session) -> Choices:
    settings, workspace = session.settings, session.workspace
    ratings = corpus.counts.rows.take(sampled_users(corpus, workspace, _SEARCH_NNZ)).first_columns(
        corpus.n_words
    )
    n_folds = int(np.clip(_FOLDED_NNZ // max(ratings.nnz, 1), 1, _MOST_FOLDS))
    folds = [split_pairs(ratings, _HELD_OUT, settings.seed + (i << 32), workspace) for i in range(n_folds)]
    usual, terms, reasons = usual_rating_params(min(8, supported_topics(counts)), settings), None, NO_SEARCH
    if sum(held_out.nnz for _, held_out in folds) >= _FEWEST_HELD_OUT:
        n_seeds = int(np.clip(_TRIAL_NNZ // (n_folds * ratings.nnz), 1, _MOST_SEEDS))

        def measure(params: TopicParams) -> TrialResult:
            # The ensemble's term will be scaled, so a setting is not blamed for overshooting.
            found = (_terms(rest, held_out, params, n_seeds, Scoring(), session) for rest, held_out in folds)
            return TrialResult(-_least_squares(found, only="topics")[1])

        search = Search("ratings", session, measure, lambda score: f"RMSE {-score:.4f}", labels=_LABELS)
        usual = search.climb_each(usual, _GRIDS)
        logger.info("auto: weighing the ensemble against related items")
        tables = partial(relation_tables, workspace=workspace, pause=session.pause)
        found = (_terms(rest, test, usual, n_seeds + 2, tables(rest), session) for rest, test in folds)
        terms, error = _least_squares(found)
        weights = ", ".join(f"{name.replace('_', ' ')} {weight:.2g}" for name, weight in terms.items())
        reasons = {"members": search.reason(usual), "blend": f"{weights}: held-out RMSE {error:.4f}"}
    n_topics = settings.topics or usual.topics
    main = usual if n_topics == usual.topics else usual_rating_params(n_topics, settings)
    others = [usual] * (int(np.clip(_ENSEMBLE_NNZ // corpus.counts.rows.nnz, *_MEMBERS)) - 1)
    why = "as asked" if settings.topics else "as many as these ratings support"
    ensemble = f"the main model and {len(others)} others of {usual.topics} topics"
    reasons = {"topics": f"{main.topics}: {why}", **reasons, "ensemble": ensemble}
    return Choices(main, others, _ITERATIONS, reasons, rating_terms=terms)


def _terms(rest: CSR, test: CSR, params: TopicParams, n: int, tables: Scoring, session: Session) -> _Terms:
    """Fit `n` members to `rest`, and compute the terms of their predictions for `test`."""
    config = config_of(params, _ITERATIONS, session.settings, accelerated=False)
    members = session.trial_members(with_index(rest, session.workspace), config, n, GaussianEngine)
    frequencies = np.bincount(rest.indices[:], minlength=rest.n_columns)
    # A pair with an item that nobody else rated gets a mean, not these terms.
    users, items, values = test.where(frequencies[test.indices[:]] > 0).coo()
    batch = UserBatch(rest, rest.n_columns, members, RATINGS)
    terms = RatingPredictor(frequencies, tables).terms(batch, users, items)
    return terms, values - baseline(gaussians_of(members[0]).scales, users, items)


def _least_squares(folds: Iterable[_Terms], only: str | None = None) -> tuple[dict[str, float], float]:
    """The weight of each term, or of `only` one, by ridge regression over all `folds`, and the RMSE."""
    by_name, residuals = zip(*folds, strict=True)
    names = [only] if only else list(by_name[0])
    terms = np.vstack([np.column_stack([fold[name] for name in names]) for fold in by_name], dtype=float)
    wanted, usual = np.concatenate(residuals), np.array(names) == "topics"
    gram, n = terms.T @ terms, max(len(wanted), 1)
    ridge = np.diag(_RIDGE * np.diag(gram) / n + 1e-30)
    weights = usual + np.linalg.solve(gram + ridge, terms.T @ (wanted - terms @ usual))
    error = float(np.sqrt(np.sum((terms @ weights - wanted) ** 2) / n))
    return dict(zip(names, weights.tolist(), strict=True)), error
