"""A stored model's perplexity on a file of more words of its documents."""

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.matching import in_words_of, matched
from plsa_cli.corpus.sparse import Sparse
from plsa_cli.em.matrices import padded
from plsa_cli.em.step import cell_dots
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.evaluate.perplexity import perplexity_of, unigram_perplexity
from plsa_cli.model import Model
from plsa_cli.workspace import Workspace


def measure(model: Model, held_out: Corpus, workspace: Workspace) -> dict[str, float]:
    corpus = model.corpus
    ids = matched(held_out.documents, corpus.documents.part(0, corpus.n_documents))
    known, strangers = np.flatnonzero(ids >= 0), np.flatnonzero((ids < 0) & (held_out.lengths[:] > 0))
    rows = in_words_of(held_out, corpus, corpus.n_words, workspace).take(known[np.argsort(ids[known])])
    owners, words, weights = rows.cells()
    cells = Sparse.of_cells(np.sort(ids[known])[owners], words, weights, (corpus.n_documents, corpus.n_words))
    scored = float(cells.row_totals().sum())
    if not scored:
        raise PlsaError(
            "--held-out has no known word in any document of the model; it takes more words of the trained "
            "documents under the same names, as `plsa split` writes"
        )
    if len(strangers):
        names = listed(held_out.documents.take(strangers[:20]), len(strangers))
        notes.warning(
            f"left out {counted(len(strangers), corpus.document_noun)} that the model lacks: {names}"
        )

    predictions = (
        cell_dots(
            cells, padded(member.p_z_given_d, workspace), padded(member.p_w_given_z, workspace, hot=True)
        )
        for member in model.members
    )
    p_w_given_d = next(predictions)
    results = {"perplexity": perplexity_of(p_w_given_d, weights)}
    if len(model.members) > 1:
        results["ensemble_perplexity"] = perplexity_of(
            sum(predictions, p_w_given_d) / len(model.members), weights
        )
    return results | {
        "unigram_perplexity": unigram_perplexity(cells, corpus.counts.rows.column_totals()[: corpus.n_words]),
        "unseen_share": max(0.0, 1 - scored / float(held_out.lengths[known].sum())),
        "scored_weight": scored,
    }
