"""`evaluate --test`: a model against a test log, by each scorer's rankings or, for ratings, by its errors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.matching import match_names
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.ranking import grades_of, ndcg, precision, recall
from plsa_cli.model.scoring import Scoring
from plsa_cli.model.trained import Model
from plsa_cli.options.queries import SCORERS
from plsa_cli.recommend.batch import UserBatch
from plsa_cli.recommend.interest import recent_buyers
from plsa_cli.recommend.named_scorers import Scorers
from plsa_cli.recommend.ratings import predict_pairs
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.scorers import PopularityScorer, Scorer
from plsa_cli.recommend.users import unknown_users
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import concatenated
from plsa_cli.runtime.workspace import Workspace

_MEASURES = {"ndcg": ndcg, "recall": recall, "precision": precision}
_NDCG_COLUMN = list(_MEASURES).index("ndcg")
# These get no rows under their own names. "blend" combines the others, and is the default of a model that has
# learned it. "together" is made for baskets, and not for a user's whole past.
_UNLISTED_SCORERS = ("blend", "together")
# These compare a user with every user or every item, so they are measured on a sample of so many users.
_COSTLY_SCORERS = ("topics", "neighbours", "minhash")
_SAMPLED_USERS = 5000
# So many users' lists are held at a time.
_BLOCK_USERS = 1 << 13
# In the baseline `buy_again`, each occasion on which a user took an item counts half after this time.
_BUY_AGAIN_HALF_LIFE = 60 * DAY
# There popularity is scaled down by this, so that it does little more than break ties.
_TIE_BREAK = np.float32(1e-3)


class _MatchedLog(NamedTuple):
    """A test log's users x items, with the model's id, or -1, of each of those users and items."""

    pairs: CSR
    user_ids: Array
    item_ids: Array


class _TestUsers(NamedTuple):
    """The test users who have something to find."""

    # The model's id of each, or -1.
    ids: Array
    # Those users x the model's items, followed by the items that it lacks: 1 for each item to find.
    relevant: CSR


class _Measured(NamedTuple):
    """How a scorer fares on some users."""

    # Those users x _MEASURES.
    by_user: Array
    # The share of the model's items that are in some user's list.
    coverage: float


def ranking_measures(
    model: Model, test: Corpus, top: int, include_seen: bool, workspace: Workspace
) -> dict[str, float]:
    """The rows of `evaluate --test`, the default scorer's first. Unknown users and items count too.

    Without `include_seen`, what a user already has is neither ranked nor looked for.
    """
    trained_log = None if model.corpus.times is None else WeightedEvents.of(model.corpus)
    users = _test_users(model, test, trained_log, include_seen)
    scorers = Scorers(model, workspace)
    judge = _Judge(model, users, scorers, top, include_seen, workspace)
    everyone = np.arange(len(users.ids))
    sample = np.sort(np.random.default_rng(0).permutation(len(everyone))[:_SAMPLED_USERS])

    default = judge.measure(scorers.named(scorers.default, include_seen), everyone)
    default_means = default.by_user.mean(axis=0)
    rows = _scorer_rows("", default_means, default.coverage, top)
    listed = [name for name in SCORERS if name not in _UNLISTED_SCORERS]
    makers: dict[str, Callable[[], Scorer]] = {
        name: partial(scorers.named, name, include_seen) for name in listed
    }
    makers |= _baselines(model.corpus, trained_log, include_seen)
    for name, make_scorer in makers.items():
        if name == scorers.default:
            places = everyone
            measured = default
        else:
            places = sample if name in _COSTLY_SCORERS else everyone
            measured = judge.measure(make_scorer(), places)
        # A sample may be easier or harder than all users. The default scorer, which is measured on both,
        # shows by how much.
        correction = default_means - default.by_user[places].mean(axis=0)
        means = np.clip(measured.by_user.mean(axis=0) + correction, 0, 1)
        rows |= _scorer_rows(f"{name}_", means, measured.coverage, top)

    is_known = users.ids >= 0
    rows["users"] = len(everyone)
    rows["unknown_users"] = int((~is_known).sum())
    if not is_known.all():
        total_ndcg = default.by_user[is_known, _NDCG_COLUMN].sum()
        rows[f"known_users_ndcg@{top}"] = float(total_ndcg / max(is_known.sum(), 1))
    if len(sample) < len(everyone):
        rows["sampled_users"] = len(sample)
    return rows


class _Judge:
    """Measures the lists of `top` items that any scorer gives the test users."""

    def __init__(
        self,
        model: Model,
        users: _TestUsers,
        scorers: Scorers,
        top: int,
        include_seen: bool,
        workspace: Workspace,
    ) -> None:
        self._users = users
        self._scorers = scorers
        self._top = top
        self._include_seen = include_seen
        self._workspace = workspace
        self._n_items = model.corpus.n_words
        self._trained_users = UserBatch.of(model)
        # One user who has seen nothing, as row 0, stands for all those whom the model lacks.
        self._stranger = unknown_users(model, [""]).batch

    def measure(self, scorer: Scorer, places: Array) -> _Measured:
        """How `scorer` fares on the test users at `places`. An unknown user gets the popular items."""
        fallback = scorer if isinstance(scorer, PopularityScorer) else self._scorers.named("popularity")
        recommender = Recommender(scorer, fallback, include_seen=self._include_seen)
        by_user = np.zeros((len(self._users.ids), len(_MEASURES)))
        is_shown = np.zeros(self._n_items, bool)
        is_known = self._users.ids[places] >= 0
        for batch, group in (self._trained_users, places[is_known]), (self._stranger, places[~is_known]):
            for block in blocks(len(group), size=_BLOCK_USERS):
                block_places = group[block]
                rows_in_batch = np.maximum(self._users.ids[block_places], 0)
                rankings = recommender.rank(batch, rows_in_batch, self._top, self._workspace)
                ranking = concatenated(list(rankings))
                is_shown[ranking.ids] = True
                relevant = self._users.relevant.take(block_places)
                for column, measure in enumerate(_MEASURES.values()):
                    by_user[block_places, column] = measure(ranking, relevant, self._top)
        return _Measured(by_user=by_user[places], coverage=float(is_shown.mean()))


def _scorer_rows(prefix: str, means: Array, coverage: float, top: int) -> dict[str, float]:
    values = dict(zip(_MEASURES, means.tolist(), strict=True))
    values["coverage"] = coverage
    return {f"{prefix}{name}@{top}": value for name, value in values.items()}


def _test_users(
    model: Model, test: Corpus, trained_log: WeightedEvents | None, include_seen: bool
) -> _TestUsers:
    """The users who have something to find in `test`, with a warning if it overlaps the training log."""
    pairs, user_ids, item_ids = _matched(model, test)
    # An unknown item gets an id that no ranking holds.
    n_known_items = len(model.corpus.words)
    item_ids = np.where(item_ids >= 0, item_ids, n_known_items + np.arange(len(item_ids)))
    relevant = CSR(
        pairs.indptr, item_ids[pairs.indices[:]], np.ones(pairs.nnz), n_known_items + len(item_ids)
    )
    if not include_seen:
        relevant = _without_trained_pairs(relevant, user_ids, model.corpus)
    if trained_log is not None and test.times is not None:
        _warn_of_early_rows(test, trained_log.now)
    tested = np.flatnonzero(relevant.lengths())
    if not len(tested):
        remedy = "test on other rows, or pass --include-seen"
        raise PlsaError(f"the model was trained on every test pair; {remedy}")
    return _TestUsers(ids=user_ids[tested], relevant=relevant.take(tested))


def _without_trained_pairs(relevant: CSR, user_ids: Array, trained: Corpus) -> CSR:
    """`relevant`, whose rows are the model's `user_ids`, less the pairs in `trained`. It warns of any."""
    rows, items, _ = relevant.coo()
    seen = trained.counts.rows.take(np.maximum(user_ids, 0)).binary()
    is_seen = (grades_of(rows, items, seen) > 0) & (user_ids[rows] >= 0)
    if n_seen := int(is_seen.sum()):
        fact = f"the model was trained on {counted(n_seen, 'test pair')} of {relevant.nnz:,}"
        logger.warning(f"{fact}; those are left out, and --include-seen counts them as repeats")
    return relevant.where(~is_seen)


def _warn_of_early_rows(test: Corpus, end_of_training: float) -> None:
    if n_early := int((test.all_events().times[:] < end_of_training).sum()):
        fact = f"{counted(n_early, 'test row')} came before the model's last"
        logger.warning(f"{fact}, so this does not measure the future; `plsa split --at` does")


def _baselines(
    corpus: Corpus, log: WeightedEvents | None, include_seen: bool
) -> dict[str, Callable[[], Scorer]]:
    """By its name, a function that makes each scorer that needs no model. `log` is None without times."""
    baselines: dict[str, Callable[[], Scorer]] = {
        "popularity": lambda: PopularityScorer(lambda: corpus.frequencies)
    }
    if log is None:
        return baselines
    n_recent_buyers = recent_buyers(log)
    recent_popularity = PopularityScorer(lambda: n_recent_buyers / len(corpus.documents))
    baselines["recent_popularity"] = lambda: recent_popularity
    if include_seen:
        baselines["buy_again"] = lambda: _BuyAgain(log, recent_popularity)
    return baselines


class _BuyAgain(NamedTuple):
    """A scorer that counts the occasions on which the user took each item, with time decay."""

    log: WeightedEvents
    # Breaks ties, and orders the items that the user never took.
    recent_popularity: PopularityScorer
    can_be_sparse: bool = False

    def scores(self, batch: UserBatch, users: Array) -> Array:
        timeline = self.log.timeline(users)
        rows, items, _ = timeline.pairs.coo()
        scores = self.recent_popularity.scores(batch, users) * _TIE_BREAK
        scores[rows, items] += timeline.decayed_weights("visits", _BUY_AGAIN_HALF_LIFE)
        return scores

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return self.recent_popularity.contributions(batch, user, items)


def rating_errors(model: Model, test: Corpus, workspace: Workspace) -> dict[str, float]:
    """The rows of `evaluate --test` for ratings: the errors of the model, and of some baselines."""
    matched = _matched(model, test)
    test_users, test_items, ratings = matched.pairs.coo()
    users = matched.user_ids[test_users]
    items = matched.item_ids[test_items]
    trained = model.corpus.counts.rows
    user_totals = trained.row_sums()
    global_mean = user_totals.sum() / trained.nnz

    def means_of(ids: Array, totals: Array, n_ratings: Array) -> Array:
        """The mean training rating of each user or item in `ids`, or the global mean for an unknown one."""
        return np.where(ids >= 0, totals[ids] / np.maximum(n_ratings[ids], 1), global_mean)

    by_model, is_unknown = predict_pairs(model, users, items, workspace.threads)
    # An empty `Scoring` has no tables of related items and no learned weights, which leaves the topics.
    without_tables = model._replace(scoring=Scoring())
    by_topics, _ = predict_pairs(without_tables, users, items, workspace.threads)
    predictions_by_prefix = {
        "": by_model,
        "topics_": by_topics,
        "global_mean_": global_mean,
        "user_mean_": means_of(users, user_totals, trained.lengths()),
        "item_mean_": means_of(items, trained.column_sums(), model.corpus.frequencies[:]),
    }
    rows: dict[str, float] = {}
    for prefix, predictions in predictions_by_prefix.items():
        errors = np.abs(predictions - ratings.astype(float))
        rows[f"{prefix}rmse"] = float(np.sqrt(np.mean(errors**2)))
        rows[f"{prefix}mae"] = float(errors.mean())
    rows["ratings"] = len(ratings)
    # `is_unknown` has a row for the users and one for the items.
    rows["unknown_pairs"] = int(is_unknown.any(axis=0).sum())
    return rows


def _matched(model: Model, test: Corpus) -> _MatchedLog:
    """The pairs of `test` that have a weight or a rating, with its names looked up in the model."""
    pairs = test.counts.rows.where(test.values.is_observed(test.counts.rows.data[:]))
    if not pairs.nnz:
        raise PlsaError("the test file has no user-item pair with a weight; check the file")
    return _MatchedLog(
        pairs=pairs,
        user_ids=match_names(test.documents, model.corpus.documents),
        item_ids=match_names(test.words, model.corpus.words),
    )
