"""`sweep`: the perplexity and the coherence of several numbers of topics, and the one to recommend."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.values import token_size
from plsa_cli.em.fit import fit
from plsa_cli.em.multinomial import MultinomialEngine, check_topic_count, require_word_matrices
from plsa_cli.em.session import Session
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.coherence import npmi
from plsa_cli.evaluate.diagnostics import TOP_WORDS
from plsa_cli.evaluate.perplexity import held_out_split, perplexity
from plsa_cli.io.rows import Columns
from plsa_cli.model.fit import FitConfig
from plsa_cli.runtime.ranking import top_rows
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.ensemble import config_of
from plsa_cli.tuning.text_rule import HELD_OUT_SHARE, choose_rule

# In a sweep, more topics must lower the perplexity by this share to be worth reading.
WORTHWHILE = 0.02


class _SweepRow(NamedTuple):
    perplexity: float
    npmi: float
    seconds: float


def sweep_rows(counts: Counts, sizes: Sequence[int], session: Session) -> Columns:
    """The rows of `sweep`: a fit for each number of topics in the ascending `sizes`, all on one split.

    All get the beta, smoothing and iterations that `--auto` would choose for the middle size. The smallest
    size whose perplexity is near the best is recommended.
    """
    workspace = session.workspace
    check_topic_count(sizes[-1], counts.n_documents)
    # Fail now, and not after the smaller fits, if the largest would not fit in memory.
    require_word_matrices(counts.n_words, FitConfig(n_topics=sizes[-1], iterations=1), workspace)
    train, held_out = held_out_split(counts.rows, HELD_OUT_SHARE, session.settings.seed, workspace)
    if not held_out.nnz:
        raise PlsaError("the corpus is too small to hold any of it out; use `plsa train` and `plsa evaluate`")
    middle_size = sizes[(len(sizes) - 1) // 2]
    # Smoothing is measured in tokens, and `token_size` is the weight of one occurrence of a word.
    rule = choose_rule(train, middle_size, token_size(train.rows), session)
    rows = []
    for n_topics in sizes:
        logger.info(f"sweep: fitting {counted(n_topics, 'topic')}")
        config = config_of(rule.params._replace(topics=n_topics), rule.iterations, session.settings)
        rows.append(_sweep_row(counts, train, held_out, config, workspace))
    perplexities = [row.perplexity for row in rows]
    is_near_best = np.array(perplexities) <= min(perplexities) * (1 + WORTHWHILE)
    recommended = sizes[int(np.argmax(is_near_best))]
    return {
        "topics": sizes,
        "perplexity": perplexities,
        "npmi": [row.npmi for row in rows],
        "seconds": [row.seconds for row in rows],
        "recommended": [size == recommended for size in sizes],
    }


def _sweep_row(
    whole: Counts, train: Counts, held_out: CSR, config: FitConfig, workspace: Workspace
) -> _SweepRow:
    """Fit `train`. Perplexity is measured on `held_out`, and coherence on the `whole` corpus."""
    began = time.perf_counter()
    engine = MultinomialEngine(train, config, workspace)
    for _ in fit(engine, config):
        pass
    seconds = round(time.perf_counter() - began, 3)
    top_words = top_rows(engine.state().p_w_given_z, TOP_WORDS)
    coherence = float(npmi(whole, whole.n_documents, top_words).mean())
    p_z_given_d, p_w_given_z = engine.padded_matrices()
    return _SweepRow(
        perplexity=perplexity(held_out, p_z_given_d, p_w_given_z), npmi=coherence, seconds=seconds
    )
