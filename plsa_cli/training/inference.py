"""Topic vectors for a whole new corpus, a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from plsa_cli.arrays import Array, blocks
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import in_words_of
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.weighting import WEIGHTINGS
from plsa_cli.em.fold_in import Folder
from plsa_cli.errors import NAMES_LISTED, counted, listed, notes
from plsa_cli.model import Model
from plsa_cli.ranking import top_k
from plsa_cli.workspace import Workspace


def inferred(model: Model, new: Corpus, workspace: Workspace) -> Iterator[tuple[Strings, Array]]:
    corpus = model.corpus
    rows = in_words_of(new, corpus, corpus.n_words, workspace)
    strangers = np.flatnonzero((rows.lengths() if model.settings.ratings else rows.row_totals()) == 0)
    if len(strangers):
        names = listed(new.documents.take(strangers[:NAMES_LISTED]), len(strangers))
        many = counted(len(strangers), corpus.document_noun)
        notes.warning(f"{many} with no known {corpus.word_noun} got the topics' shares, p(z): {names}")
    fold_in = _folding(model, workspace)
    for block in blocks(len(rows), model.main.n_topics, 1 << 21):
        yield new.documents.part(block.start, block.stop), fold_in(rows.part(block.start, block.stop))


def strongest_only(p_z_given_d: Array, n: int) -> Array:
    best, kept = top_k(p_z_given_d, n), np.zeros(p_z_given_d.shape, np.float32)
    kept[best.rows, best.ids] = best.scores
    return kept / kept.sum(axis=1, keepdims=True)


def _folding(model: Model, workspace: Workspace) -> Callable[[Sparse], Array]:
    if model.settings.ratings:
        from plsa_cli.em.gaussian import fold_in_ratings

        return partial(fold_in_ratings, model.main, workspace=workspace)
    folder, weigh = Folder(model.main, workspace), WEIGHTINGS[model.main.plan.weighting]
    return lambda rows: folder.fold_in(replace(rows, weights=weigh(rows.weights[:])))
