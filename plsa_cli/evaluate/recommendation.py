"""A model against a test log: ranking measures for each scorer or, on ratings, the errors."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.vocabulary import match_names
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.ranking import gains_of, ndcg, precision, recall
from plsa_cli.model import Model, Scoring
from plsa_cli.options import SCORERS
from plsa_cli.recommend.interest import Log, recent_buyers
from plsa_cli.recommend.ratings import predicted
from plsa_cli.recommend.recommender import Recommender, Scorers
from plsa_cli.recommend.scorers import Popularity, Scorer
from plsa_cli.recommend.users import UserBatch, strangers
from plsa_cli.runtime.arrays import Array, Ranking, blocks, concatenated
from plsa_cli.runtime.workspace import Workspace

_MEASURES = {"ndcg": ndcg, "recall": recall, "precision": precision}
# These scorers compare a user with every user or every item, so they are measured on a sample.
_COSTLY, _SAMPLE = ("topics", "neighbours", "minhash"), 5000
_BUY_AGAIN_HALF_LIFE = 60 * DAY


def ranking_measures(
    model: Model, test: Corpus, top: int, repeats: bool, workspace: Workspace
) -> dict[str, float]:
    """The rows of `evaluate --test`, the default scorer's first. Unknown users and items count too.

    Unless `repeats` count, what a user already has is neither ranked nor looked for.
    """
    users, judged = _judged(model, test, repeats)
    scorers, everyone, is_known = Scorers(model, workspace), np.arange(len(users)), users >= 0
    sample = np.sort(np.random.default_rng(0).permutation(len(users))[:_SAMPLE])

    def measured(scorer: Scorer, places: Array) -> tuple[Array, float]:
        """`places` x the measures, and the coverage."""
        fallback = scorer if isinstance(scorer, Popularity) else scorers.named("popularity")
        recommender, is_shown = Recommender(scorer, fallback, repeats), np.zeros(model.corpus.n_words, bool)
        found, new = np.zeros((len(users), len(_MEASURES))), strangers(model, [""]).batch
        for batch, own in (trained, places[is_known[places]]), (new, places[~is_known[places]]):
            for some in (own[part] for part in blocks(len(own), size=1 << 13)):
                ranking = concatenated(
                    list(recommender.rank(batch, np.maximum(users[some], 0), top, workspace))
                )
                is_shown[ranking.ids], relevant = True, judged.take(some)
                found[some] = np.column_stack(
                    [measure(ranking, relevant, top) for measure in _MEASURES.values()]
                )
        return found[places], float(is_shown.mean())

    def rows(prefix: str, means: Array, coverage: float) -> dict[str, float]:
        pairs = zip([*_MEASURES, "coverage"], [*means.tolist(), coverage], strict=True)
        return {f"{prefix}{metric}@{top}": value for metric, value in pairs}

    trained = UserBatch.of(model)
    own, own_coverage = measured(scorers.named(scorers.default, repeats), everyone)
    found = rows("", own.mean(axis=0), own_coverage)
    named = {
        name: partial(scorers.named, name, repeats) for name in SCORERS if name not in ("blend", "together")
    }
    for name, make in (named | _baselines(model, repeats)).items():
        places = sample if name in _COSTLY and name != scorers.default else everyone
        each, coverage = (own, own_coverage) if name == scorers.default else measured(make(), places)
        # A sample's luck, which shows in the default scorer's figures, is taken out.
        means = each.mean(axis=0) + (own.mean(axis=0) - own[places].mean(axis=0))
        found |= rows(f"{name}_", np.clip(means, 0, 1), coverage)
    found |= {"users": len(users), "unknown_users": int((~is_known).sum())}
    if not is_known.all():
        found[f"known_users_ndcg@{top}"] = float(own[is_known, 0].sum() / max(is_known.sum(), 1))
    return found | ({"sampled_users": len(sample)} if len(sample) < len(users) else {})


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
        buyers = recent_buyers(log)
        recent = Popularity(lambda: buyers / len(corpus.documents))
        found["recent_popularity"] = lambda: recent
        found |= {"buy_again": lambda: _BuyAgain(log, recent)} if repeats else {}
    return found


class _BuyAgain(NamedTuple):
    """A user's own visits to each item, fading with age. Ties go by what is `recent`."""

    log: Log
    recent: Popularity
    can_be_sparse: bool = False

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


def _tell_of_overlap(trained: Corpus, test: Corpus, n_seen: int, n_pairs: int) -> None:
    if n_seen:
        fact = f"the model was trained on {counted(n_seen, 'test pair')} of {n_pairs:,}"
        logger.warning(f"{fact}; those are left out, and --include-seen counts them as repeats")
    if trained.times is None or test.times is None:
        return
    if n_early := int((test.all_events().times[:] < Log.of(trained).now).sum()):
        fact = f"{counted(n_early, 'test row')} came before the model's last"
        logger.warning(f"{fact}, so this does not measure the future; `plsa split --at` does")
