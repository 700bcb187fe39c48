"""A model against a test log: ranking measures for each signal or, on ratings, the errors."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import matched
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.errors import PlsaError, counted, notes
from plsa_cli.evaluate.ranking_metrics import gains_of, ndcg, precision, recall
from plsa_cli.model import Model
from plsa_cli.ranking import Ranking, joined_rankings
from plsa_cli.recommend import SIGNALS
from plsa_cli.recommend.audience import Audience
from plsa_cli.recommend.prediction import Unknowns, predicted
from plsa_cli.recommend.requests import Request, strangers
from plsa_cli.recommend.serving import Recommender
from plsa_cli.recommend.signals import Signals, default_signal
from plsa_cli.workspace import Workspace

_MEASURES = {"ndcg": ndcg, "recall": recall, "precision": precision}
_MOST_PRODUCTS = 1e13


def measure(model: Model, test: Corpus, top: int, workspace: Workspace) -> dict[str, float | int]:
    """`metric value` rows, the default's first. A user or item that the model lacks counts all the same."""
    users, items = matched(test.documents, model.corpus.documents), matched(test.words, model.corpus.words)
    rows = (
        test.counts.rows
        if model.settings.ratings
        else test.counts.rows.where(test.counts.rows.weights[:] > 0)
    )
    if not rows.n_cells:
        raise PlsaError("the test file has no user-item pair with a weight; check the file")
    if model.settings.ratings:
        owners, columns, values = rows.cells()
        return _rating_errors(model, users[owners], items[columns], values, workspace)
    # An unknown item gets an id that no ranking holds.
    items = np.where(items >= 0, items, len(model.corpus.words) + np.arange(len(items)))
    judged = Sparse(
        rows.starts, items[rows.columns[:]], np.ones(rows.n_cells), len(model.corpus.words) + len(items)
    )
    tested = np.flatnonzero(judged.lengths())
    return _ranking_measures(model, users[tested], judged.take(tested), top, workspace)


def _ranking_measures(
    model: Model, users: Array, judged: Sparse, top: int, workspace: Workspace
) -> dict[str, float | int]:
    known, unknown = np.flatnonzero(users >= 0), np.flatnonzero(users < 0)
    requests = [
        (Request(Audience.of(model), model.corpus.documents, users[known]), judged.take(known)),
        (strangers(model, [""] * len(unknown)), judged.take(unknown)),
    ]
    _warn_of_overlap(*requests[0])
    signals, default = Signals(model, workspace), default_signal(model)
    found = {}
    for name in _signals_to_measure(model, len(users)):
        recommender = Recommender(signals.named(name), signals.named("popularity"))
        totals, is_shown = dict.fromkeys(_MEASURES, 0.0), np.zeros(model.corpus.n_words, bool)
        for ranking, relevant in _rankings(recommender, requests, top, workspace):
            is_shown[ranking.ids] = True
            for metric, of_rows in _MEASURES.items():
                totals[metric] += float(of_rows(ranking, relevant, top).sum()) / len(users)
        found[name] = {
            f"{metric}@{top}": value
            for metric, value in (totals | {"coverage": float(is_shown.mean())}).items()
        }
    by_signal = {
        f"{name}_{metric}": value
        for name in found
        if name != "blend"
        for metric, value in found[name].items()
    }
    return found[default] | by_signal | {"users": len(users), "unknown_users": len(unknown)}


def _signals_to_measure(model: Model, n_users: int) -> list[str]:
    names = [name for name in SIGNALS if name != "blend" or name == default_signal(model)]
    if n_users * model.corpus.n_documents * sum(member.n_topics for member in model.members) > _MOST_PRODUCTS:
        notes.warning(
            "left out `neighbours`, which compares every test user with every user; use a smaller test file"
        )
        names.remove("neighbours")
    return [*names, "popularity"]


def _rankings(
    recommender: Recommender, requests: list[tuple[Request, Sparse]], top: int, workspace: Workspace
) -> Iterator[tuple[Ranking, Sparse]]:
    for request, judged in requests:
        for part in blocks(len(judged), size=1 << 13):
            rankings = recommender.rank(request.audience, request.users[part], top, workspace)
            yield joined_rankings(list(rankings)), judged.part(part.start, part.stop)


def _warn_of_overlap(request: Request, judged: Sparse) -> None:
    owners, items, _ = judged.cells()
    seen = request.audience.rows.take(request.users)
    marked = Sparse(seen.starts, seen.columns, np.ones(seen.n_cells), seen.n_columns)
    if n_seen := int(gains_of(Ranking(owners, items, items), marked).sum()):
        notes.warning(
            f"the model was trained on {counted(n_seen, 'test pair')} of {judged.n_cells:,}; "
            "those count as misses, since seen items are not recommended"
        )


def _rating_errors(
    model: Model, users: Array, items: Array, values: Array, workspace: Workspace
) -> dict[str, float | int]:
    unknown, trained = Unknowns(), model.corpus.counts.rows
    mean = trained.row_totals().sum() / trained.n_cells

    def means(ids: Array, totals: Array, counts: Array) -> Array:
        return np.where(ids >= 0, totals[ids] / np.maximum(counts[ids], 1), mean)

    predictions = {
        "": predicted(model, users, items, workspace.threads, unknown),
        "topics_": predicted(replace(model, scoring={}), users, items, workspace.threads, Unknowns()),
        "global_mean_": mean,
        "user_mean_": means(users, trained.row_totals(), trained.lengths()),
        "item_mean_": means(items, trained.column_totals(), model.corpus.frequencies[:]),
    }
    rows: dict[str, float | int] = {}
    for prefix, prediction in predictions.items():
        errors = np.abs(prediction - values.astype(float))
        rows |= {f"{prefix}rmse": float(np.sqrt(np.mean(errors**2))), f"{prefix}mae": float(errors.mean())}
    return rows | {"ratings": len(values), "unknown_pairs": unknown.pairs}
