"""Perplexity: how well a model predicts more words of the documents that it was trained on.

A token is one occurrence of a word. A member is one topic model of an ensemble.
"""

import math
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.matching import in_vocabulary_of, match_names
from plsa_cli.corpus.values import token_size
from plsa_cli.em.matrices import padded
from plsa_cli.em.step import nonzero_dots
from plsa_cli.errors import NAMES_LISTED, PlsaError, counted, listed, logger
from plsa_cli.evaluate.splits import split_tokens
from plsa_cli.model.fit import Member
from plsa_cli.model.trained import Model
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace


class TokenSplit(NamedTuple):
    """Counts that are ready to be fitted, and other tokens of the same documents to judge the fit on."""

    train: Counts
    held_out: CSR


def held_out_split(rows: CSR, share: float, seed: int, workspace: Workspace) -> TokenSplit:
    """Hold out `share` of the tokens. A word that is held out entirely cannot be scored, and is dropped."""
    train, held_out = split_tokens(rows, share, seed, workspace, token_size(rows))
    indexed = with_index(train, workspace)
    is_trained_word = train.column_sums() > 0
    return TokenSplit(train=indexed, held_out=held_out.where(is_trained_word[held_out.indices[:]]))


def perplexity(held_out: CSR, p_z_given_d: Array, p_w_given_z: Array) -> float:
    """The perplexity of the tokens in `held_out`, documents x words.

    Both matrices have a column for each topic, and must be `padded` with zeros to the kernels' width.
    """
    p_w_given_d = nonzero_dots(held_out, p_z_given_d, p_w_given_z)
    _, _, weights = held_out.coo()
    return _perplexity_of(p_w_given_d, weights)


def unigram_perplexity(held_out: CSR, word_totals: Array) -> float:
    """The perplexity under a model in which every document has words in proportion to `word_totals`."""
    _, words, weights = held_out.coo()
    return _perplexity_of(word_totals[words] / word_totals.sum(), weights)


def perplexity_measures(model: Model, held_out: Corpus, workspace: Workspace) -> dict[str, float]:
    """The rows of `evaluate --held-out`, given more words of the model's documents under the same names."""
    corpus = model.corpus
    model_ids = match_names(held_out.documents, corpus.documents.part(0, corpus.n_documents))
    counts = _aligned_counts(held_out, model_ids, corpus, workspace)
    scored_weight = float(counts.row_sums().sum())
    if not scored_weight:
        remedy = "it takes more words of the trained documents under the same names, as `plsa split` writes"
        raise PlsaError(f"--held-out has no known word in any document of the model; {remedy}")
    _warn_of_unknown_documents(held_out, model_ids, corpus.document_noun)

    weights = counts.data[:]
    p_w_given_d = _probabilities(model.main, counts, workspace)
    measures = {"perplexity": _perplexity_of(p_w_given_d, weights)}
    if len(model.members) > 1:
        by_others = (_probabilities(member, counts, workspace) for member in model.members[1:])
        ensemble_mean = sum(by_others, start=p_w_given_d) / len(model.members)
        measures["ensemble_perplexity"] = _perplexity_of(ensemble_mean, weights)
    word_totals = corpus.counts.rows.column_sums()[: corpus.n_words]
    weight_of_known_documents = float(held_out.lengths[np.flatnonzero(model_ids >= 0)].sum())
    return measures | {
        "unigram_perplexity": unigram_perplexity(counts, word_totals),
        "unseen_share": max(0.0, 1 - scored_weight / weight_of_known_documents),
        "scored_weight": scored_weight,
    }


def _perplexity_of(probabilities: Array, weights: Array) -> float:
    """exp(-mean log p), where each probability counts by its weight."""
    return math.exp(-np.average(np.log(probabilities, dtype=np.float64), weights=weights))


def _probabilities(member: Member, counts: CSR, workspace: Workspace) -> Array:
    """p(w|d) under `member`, for each non-zero of `counts`."""
    p_z_given_d = padded(member.p_z_given_d, workspace)
    p_w_given_z = padded(member.p_w_given_z, workspace, hot=True)
    return nonzero_dots(counts, p_z_given_d, p_w_given_z)


def _aligned_counts(held_out: Corpus, model_ids: Array, trained: Corpus, workspace: Workspace) -> CSR:
    """The weights of `held_out` as the `trained` corpus's documents x words. What that lacks is dropped.

    `model_ids` has the id in `trained` of each held-out document, or -1.
    """
    known = np.flatnonzero(model_ids >= 0)
    known = known[np.argsort(model_ids[known])]
    rows = in_vocabulary_of(held_out, trained, trained.n_words, workspace).take(known)
    places, words, weights = rows.coo()
    return CSR.from_coo(model_ids[known][places], words, weights, (trained.n_documents, trained.n_words))


def _warn_of_unknown_documents(held_out: Corpus, model_ids: Array, noun: str) -> None:
    unknown = np.flatnonzero((model_ids < 0) & (held_out.lengths[:] > 0))
    if len(unknown):
        names = listed(held_out.documents.take(unknown[:NAMES_LISTED]), len(unknown))
        logger.warning(f"left out {counted(len(unknown), noun)} that the model lacks: {names}")
