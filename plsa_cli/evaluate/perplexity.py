"""How well a model predicts more words of the documents that it was trained on."""

import math

import numpy as np

from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.values import token_size
from plsa_cli.corpus.vocabulary import in_vocabulary_of, match_names
from plsa_cli.em.matrices import padded
from plsa_cli.em.step import nonzero_dots
from plsa_cli.errors import NAMES_LISTED, PlsaError, counted, listed, logger
from plsa_cli.evaluate.splits import split_tokens
from plsa_cli.model import Member, Model
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace


def perplexity_of(probabilities: Array, weights: Array) -> float:
    """exp(-mean log p), each probability counted by its weight."""
    return math.exp(-np.average(np.log(probabilities, dtype=np.float64), weights=weights))


def perplexity(held_out: CSR, p_z_given_d: Array, p_w_given_z: Array) -> float:
    """The perplexity of the tokens in `held_out`, documents x words, under padded matrices."""
    return perplexity_of(nonzero_dots(held_out, p_z_given_d, p_w_given_z), held_out.coo()[2])


def unigram_perplexity(held_out: CSR, trained_totals: Array) -> float:
    """The perplexity under a model that gives every document the word frequencies `trained_totals`."""
    _, words, weights = held_out.coo()
    return perplexity_of(trained_totals[words] / trained_totals.sum(), weights)


def held_out_halves(rows: CSR, share: float, seed: int, workspace: Workspace) -> tuple[Counts, CSR]:
    """Hold out `share` of the tokens. Returns the rest, and the held-out tokens of words that it has."""
    train, held_out = split_tokens(rows, share, seed, workspace, token_size(rows))
    return with_index(train, workspace), held_out.where((train.column_sums() > 0)[held_out.indices[:]])


def perplexity_measures(model: Model, held_out: Corpus, workspace: Workspace) -> dict[str, float]:
    """The rows of `evaluate --held-out`, given more words of the model's documents under the same names."""
    corpus = model.corpus
    ids = match_names(held_out.documents, corpus.documents.part(0, corpus.n_documents))
    known, strangers = np.flatnonzero(ids >= 0), np.flatnonzero((ids < 0) & (held_out.lengths[:] > 0))
    rows = in_vocabulary_of(held_out, corpus, corpus.n_words, workspace).take(known[np.argsort(ids[known])])
    owners, words, weights = rows.coo()
    counts = CSR.from_coo(np.sort(ids[known])[owners], words, weights, (corpus.n_documents, corpus.n_words))
    scored = float(counts.row_sums().sum())
    if not scored:
        remedy = "it takes more words of the trained documents under the same names, as `plsa split` writes"
        raise PlsaError(f"--held-out has no known word in any document of the model; {remedy}")
    if len(strangers):
        names = listed(held_out.documents.take(strangers[:NAMES_LISTED]), len(strangers))
        documents = counted(len(strangers), corpus.document_noun)
        logger.warning(f"left out {documents} that the model lacks: {names}")

    def predicted(member: Member) -> Array:
        p_z_given_d = padded(member.p_z_given_d, workspace)
        return nonzero_dots(counts, p_z_given_d, padded(member.p_w_given_z, workspace, hot=True))

    p_w_given_d = predicted(model.main)
    results = {"perplexity": perplexity_of(p_w_given_d, weights)}
    if len(model.members) > 1:
        mean = sum(map(predicted, model.members[1:]), p_w_given_d) / len(model.members)
        results["ensemble_perplexity"] = perplexity_of(mean, weights)
    unigram = unigram_perplexity(counts, corpus.counts.rows.column_sums()[: corpus.n_words])
    unseen = max(0.0, 1 - scored / float(held_out.lengths[known].sum()))
    return results | {"unigram_perplexity": unigram, "unseen_share": unseen, "scored_weight": scored}
