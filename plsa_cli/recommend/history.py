"""Users of a newer log, folded into a trained model."""

from dataclasses import replace

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.inverted import joined
from plsa_cli.corpus.matching import in_words_of, matched
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.em.fold_in import Folder
from plsa_cli.em.standardise import Scales
from plsa_cli.model import Member, Model
from plsa_cli.recommend.audience import Audience, first_columns
from plsa_cli.workspace import Workspace


def folded_audience(model: Model, events: Corpus, workspace: Workspace) -> Audience:
    """A user for each of `events`. One whom the model knows keeps what they were trained with, too."""
    corpus = model.corpus
    if not len(events.documents):
        return replace(Audience.of(model), trained_ids=np.zeros(0, np.int64))
    ids = matched(events.documents, corpus.documents)
    newer = in_words_of(events, corpus, corpus.counts.n_words, workspace)
    parts = (
        _merged(model, ids[some], newer.part(some.start, some.stop)) for some in blocks(len(ids), size=4096)
    )
    rows = joined(parts, newer.n_columns, workspace)
    modelled = joined(
        (first_columns(part, corpus.n_words) for _, part in rows.parts()), corpus.n_words, workspace
    )
    fold = _with_ratings if model.settings.ratings else _with_counts
    members = [fold(member, modelled, workspace) for member in model.members]
    return Audience(rows, corpus.n_words, members, model.settings.ratings, ids)


def _merged(model: Model, ids: Array, newer: Sparse) -> Sparse:
    known = np.flatnonzero(ids >= 0)
    owners, items, weights = model.corpus.counts.rows.take(ids[known]).cells()
    owners, items, weights = map(
        np.concatenate, zip((known[owners], items, weights), newer.cells(), strict=True)
    )
    keys, places = np.unique(owners.astype(np.int64) * newer.n_columns + items, return_inverse=True)
    if model.settings.ratings:
        latest = np.zeros(len(keys), np.int64)
        np.maximum.at(latest, places, np.arange(len(places)))
        merged = weights[latest]
    else:
        # Weights that --weights has already changed cannot be added.
        merged = np.zeros(len(keys), np.float32)
        combine = np.add if model.corpus.reading.get("weights", "raw") == "raw" else np.maximum
        combine.at(merged, places, weights)
    return Sparse.of_cells(
        keys // newer.n_columns, keys % newer.n_columns, merged, (len(ids), newer.n_columns)
    )


def _with_counts(member: Member, rows: Sparse, workspace: Workspace) -> Member:
    weighted = replace(rows, weights=WEIGHTINGS[member.plan.weighting](rows.weights[:]))
    return replace(member, p_z_given_d=Folder(member, workspace).fold_in(weighted))


def _with_ratings(member: Member, rows: Sparse, workspace: Workspace) -> Member:
    from plsa_cli.em.gaussian import fold_in_ratings

    extras = member.extras | vars(Scales.among(member.extras).for_users(rows))
    return replace(member, p_z_given_d=fold_in_ratings(member, rows, workspace), extras=extras)
