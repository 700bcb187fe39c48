"""A model against a test log: ranking measures for each scorer or, on ratings, the errors."""

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.vocabulary import match_names
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.ranking import gains_of, ndcg, precision, recall
from plsa_cli.model import Model, Scoring
from plsa_cli.options import SCORERS
from plsa_cli.recommend.ratings import predicted
from plsa_cli.recommend.recommender import Recommender, Scorers
from plsa_cli.recommend.users import UserBatch, strangers
from plsa_cli.runtime.arrays import Array, Ranking, blocks, concatenated
from plsa_cli.runtime.workspace import Workspace

_MEASURES = {"ndcg": ndcg, "recall": recall, "precision": precision}
_MOST_PRODUCTS = 1e13


def ranking_measures(model: Model, test: Corpus, top: int, workspace: Workspace) -> dict[str, float]:
    """The rows of `evaluate --test`, the default scorer's first. Unknown users and items count too."""
    users, items, rows = _matched(model, test)
    # An unknown item gets an id that no ranking holds.
    n_known = len(model.corpus.words)
    items = np.where(items >= 0, items, n_known + np.arange(len(items)))
    judged = CSR(rows.indptr, items[rows.indices[:]], np.ones(rows.nnz), n_known + len(items))
    tested = np.flatnonzero(judged.lengths())
    users, judged = users[tested], judged.take(tested)
    known, unknown = np.flatnonzero(users >= 0), np.flatnonzero(users < 0)
    trained, new = UserBatch.of(model), strangers(model, [""] * len(unknown))
    _warn_of_overlap(trained.rows.take(users[known]), judged.take(known))
    groups = [
        (batch, ids[part], judged.take(places[part]))
        for batch, ids, places in ((trained, users[known], known), (new.batch, new.users, unknown))
        for part in blocks(len(ids), size=1 << 13)
    ]
    scorers, found = Scorers(model, workspace), {}
    for name in _scorers_to_measure(model, scorers.default, len(users)):
        recommender = Recommender(scorers.named(name), scorers.named("popularity"))
        totals, is_shown = dict.fromkeys(_MEASURES, 0.0), np.zeros(model.corpus.n_words, bool)
        for batch, ids, relevant in groups:
            ranking = concatenated(list(recommender.rank(batch, ids, top, workspace)))
            is_shown[ranking.ids] = True
            for metric, of_rows in _MEASURES.items():
                totals[metric] += float(of_rows(ranking, relevant, top).sum()) / len(users)
        totals["coverage"] = float(is_shown.mean())
        found[name] = {f"{metric}@{top}": value for metric, value in totals.items()}
    prefixed = {f"{name}_{key}": found[name][key] for name in found if name != "blend" for key in found[name]}
    return found[scorers.default] | prefixed | {"users": len(users), "unknown_users": len(unknown)}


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
    names = [name for name in SCORERS if name != "blend" or name == default]
    if n_users * model.corpus.n_documents * sum(member.n_topics for member in model.members) > _MOST_PRODUCTS:
        why = "which compares every test user with every user"
        logger.warning(f"left out `neighbours`, {why}; use a smaller test file")
        names.remove("neighbours")
    return [*names, "popularity"]


def _warn_of_overlap(seen: CSR, judged: CSR) -> None:
    owners, items, _ = judged.coo()
    if n_seen := int(gains_of(Ranking(owners, items, items), seen.binary()).sum()):
        fact = f"the model was trained on {counted(n_seen, 'test pair')} of {judged.nnz:,}"
        logger.warning(f"{fact}; those count as misses, since seen items are not recommended")
