"""A model against a test log: ranking measures for each scorer or, on ratings, the errors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import DAY
from plsa_cli.corpus.vocabulary import match_names
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.ranking import gains_of, ndcg, precision, recall
from plsa_cli.model import Model, Scoring
from plsa_cli.options import SCORERS
from plsa_cli.recommend.interest import Log
from plsa_cli.recommend.ratings import predicted
from plsa_cli.recommend.recommender import Recommender, Scorers
from plsa_cli.recommend.scorers import Popularity, Scorer
from plsa_cli.recommend.users import UserBatch, strangers
from plsa_cli.runtime.arrays import Array, Ranking, blocks, concatenated
from plsa_cli.runtime.workspace import Workspace

_MEASURES = {"ndcg": ndcg, "recall": recall, "precision": precision}
_MOST_PRODUCTS = 1e13
_RECENT, _BUY_AGAIN_HALF_LIFE = 14 * DAY, 60 * DAY


def ranking_measures(
    model: Model, test: Corpus, top: int, repeats: bool, workspace: Workspace
) -> dict[str, float]:
    """The rows of `evaluate --test`, the default scorer's first. Unknown users and items count too.

    Unless `repeats` count, what a user already has is neither ranked nor looked for.
    """
    users, judged = _judged(model, test, repeats)
    known, unknown = np.flatnonzero(users >= 0), np.flatnonzero(users < 0)
    trained, new = UserBatch.of(model), strangers(model, [""] * len(unknown))
    groups = [
        (batch, ids[part], judged.take(places[part]))
        for batch, ids, places in ((trained, users[known], known), (new.batch, new.users, unknown))
        for part in blocks(len(ids), size=1 << 13)
    ]
    scorers, found, of_known = Scorers(model, workspace), {}, 0.0
    names = _scorers_to_measure(model, scorers.default, len(users))
    named = {name: partial(scorers.named, name, repeats) for name in names} | _baselines(model, repeats)
    for name, make in named.items():
        scorer = make()
        fallback = scorer if isinstance(scorer, Popularity) else scorers.named("popularity")
        totals, is_shown = dict.fromkeys(_MEASURES, 0.0), np.zeros(model.corpus.n_words, bool)
        for batch, ids, relevant in groups:
            ranking = concatenated(
                list(Recommender(scorer, fallback, repeats).rank(batch, ids, top, workspace))
            )
            is_shown[ranking.ids] = True
            sums = {
                metric: float(of_rows(ranking, relevant, top).sum()) for metric, of_rows in _MEASURES.items()
            }
            totals = {metric: totals[metric] + sums[metric] / len(users) for metric in totals}
            of_known += sums["ndcg"] / len(known) if name == scorers.default and batch is trained else 0
        totals["coverage"] = float(is_shown.mean())
        found[name] = {f"{metric}@{top}": value for metric, value in totals.items()}
    prefixed = {f"{name}_{key}": found[name][key] for name in found if name != "blend" for key in found[name]}
    sizes: dict[str, float] = {"users": len(users), "unknown_users": len(unknown)}
    return (
        found[scorers.default]
        | prefixed
        | sizes
        | ({f"known_users_ndcg@{top}": of_known} if len(unknown) else {})
    )


def _judged(model: Model, test: Corpus, repeats: bool) -> tuple[Array, CSR]:
    """The model's id, or -1, of each user who has something to find, and those items."""
    users, items, rows = _matched(model, test)
    # An unknown item gets an id that no ranking holds.
    n_known = len(model.corpus.words)
    items = np.where(items >= 0, items, n_known + np.arange(len(items)))
    judged = CSR(rows.indptr, items[rows.indices[:]], np.ones(rows.nnz), n_known + len(items))
    owners, items, _ = judged.coo()
    seen = model.corpus.counts.rows.take(np.maximum(users, 0)).binary()
    is_seen = (gains_of(Ranking(owners, items, items), seen) > 0) & (users[owners] >= 0)
    _tell_of_overlap(model.corpus, test, 0 if repeats else int(is_seen.sum()), judged.nnz)
    judged = judged if repeats else judged.where(~is_seen)
    if not len(tested := np.flatnonzero(judged.lengths())):
        raise PlsaError(
            "the model was trained on every test pair; test on other rows, or pass --include-seen"
        )
    return users[tested], judged.take(tested)


def _baselines(model: Model, repeats: bool) -> dict[str, Callable[[], Scorer]]:
    corpus = model.corpus
    found: dict[str, Callable[[], Scorer]] = {"popularity": lambda: Popularity(lambda: corpus.frequencies)}
    if corpus.times is not None:
        log = Log.of(corpus)
        buyers = sum(log.by_item(own, own.age_of_last() <= _RECENT) for own in log.timelines())
        recent = Popularity(lambda: np.asarray(buyers) / len(corpus.documents))
        found["recent_popularity"] = lambda: recent
        found |= {"buy_again": lambda: _BuyAgain(log, recent)} if repeats else {}
    return found


class _BuyAgain(NamedTuple):
    """A user's own visits to each item, fading with age. Ties go by what is `recent`."""

    log: Log
    recent: Scorer

    def scores(self, batch: UserBatch, users: Array) -> Array:
        timeline, scores = self.log.timeline(users), self.recent.scores(batch, users) * np.float32(1e-3)
        scores[timeline.pairs.coo()[:2]] += timeline.faded("visits", _BUY_AGAIN_HALF_LIFE)
        return scores

    def contributions(self, batch: UserBatch, user: Array, items: Array) -> Array:
        return self.recent.contributions(batch, user, items)


def rating_errors(model: Model, test: Corpus, workspace: Workspace) -> dict[str, float]:
    """The rows of `evaluate --test` for ratings: the model's errors, and those of some baselines."""
    users, items, rows = _matched(model, test)
    owners, columns, values = rows.coo()
    users, items, trained = users[owners], items[columns], model.corpus.counts.rows
    mean = (user_totals := trained.row_sums()).sum() / trained.nnz

    def means(ids: Array, totals: Array, counts: Array) -> Array:
        return np.where(ids >= 0, totals[ids] / np.maximum(counts[ids], 1), mean)

    ratings, is_unknown = predicted(model, users, items, workspace.threads)
    alone, _ = predicted(model._replace(scoring=Scoring()), users, items, workspace.threads)
    predictions = {"": ratings, "topics_": alone, "global_mean_": mean}
    predictions["user_mean_"] = means(users, user_totals, trained.lengths())
    predictions["item_mean_"] = means(items, trained.column_sums(), model.corpus.frequencies[:])
    found: dict[str, float] = {}
    for prefix, prediction in predictions.items():
        errors = np.abs(prediction - values.astype(float))
        found |= {f"{prefix}rmse": float(np.sqrt(np.mean(errors**2))), f"{prefix}mae": float(errors.mean())}
    return found | {"ratings": len(values), "unknown_pairs": int(is_unknown.any(axis=0).sum())}


def _matched(model: Model, test: Corpus) -> tuple[Array, Array, CSR]:
    """The model's id, or -1, for each user and each item of `test`, and the test's observed pairs."""
    rows = test.counts.rows.where(test.values.is_observed(test.counts.rows.data[:]))
    if not rows.nnz:
        raise PlsaError("the test file has no user-item pair with a weight; check the file")
    users = match_names(test.documents, model.corpus.documents)
    return users, match_names(test.words, model.corpus.words), rows


def _scorers_to_measure(model: Model, default: str, n_users: int) -> list[str]:
    names = [name for name in SCORERS if name not in ("blend", "together") or name == default]
    if n_users * model.corpus.n_documents * sum(member.n_topics for member in model.members) > _MOST_PRODUCTS:
        why = "which compares every test user with every user"
        logger.warning(f"left out `neighbours`, {why}; use a smaller test file")
        names.remove("neighbours")
    return names


def _tell_of_overlap(trained: Corpus, test: Corpus, n_seen: int, n_pairs: int) -> None:
    if n_seen:
        fact = f"the model was trained on {counted(n_seen, 'test pair')} of {n_pairs:,}"
        logger.warning(f"{fact}; those are left out, and --include-seen counts them as repeats")
    if trained.times is None or test.times is None:
        return
    if n_early := int((test.all_events().times[:] < Log.of(trained).now).sum()):
        fact = f"{counted(n_early, 'test row')} came before the model's last"
        logger.warning(f"{fact}, so this does not measure the future; `plsa split --at` does")
