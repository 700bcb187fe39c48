"""Choosing the update rule for text by held-out perplexity: beta, both smoothings, and when to stop.

Beta tempers the E-step. A token is one occurrence of a word, whose weight need not be 1. A trial fits one set
of parameters, and its score is minus the logarithm of its perplexity, so that higher is better.
"""

import math
from statistics import fmean
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import sampled
from plsa_cli.em.fit import fit
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.session import Session
from plsa_cli.evaluate.perplexity import TokenSplit, held_out_split, perplexity, unigram_perplexity
from plsa_cli.model.choices import TopicParams, TrialResult
from plsa_cli.model.fit import FitConfig, derived_seed
from plsa_cli.query.topics import duplicate_share
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.ensemble import config_of
from plsa_cli.tuning.search import BETA_STEP, NO_SEARCH, Search

HELD_OUT_SHARE = 0.1
# A corpus with more non-zeros than this is sampled, to bound the cost of a trial.
_SEARCH_NNZ = 3_000_000
# Sets the draw of that sample apart from others that come from the same seed.
_RANDOM_STREAM = 4
# A small corpus is split several times, to hold out this many non-zeros in all.
_WANTED_HELD_OUT = 1000
_MOST_SPLITS = 5
# With fewer held-out non-zeros than this, a search would follow noise.
_FEWEST_HELD_OUT = 50

# A trial is scored every so many iterations, and ends when they lower its perplexity by less than this share.
_SCORED_EVERY = 5
_LEAST_IMPROVEMENT = 0.005
# A low beta leaves the starting plateau slowly, so no trial ends before this many iterations.
_FEWEST_ITERATIONS = 20
_MOST_ITERATIONS = 60

# Where the search starts, and the grids that it climbs. Smoothing is in tokens.
_STARTING_BETA = 0.85
_STARTING_DOCUMENT_SMOOTHING = 0.01
_STARTING_WORD_SMOOTHING = 0.006
_SMOOTHING_GRIDS = {
    "word_smoothing": (0.0015, 0.006, 0.025, 0.1),
    "document_smoothing": (0.001, 0.01, 0.1, 0.5),
}
_LABELS = {"beta": "beta", "document_smoothing": "document smoothing", "word_smoothing": "word smoothing"}


class ChosenRule(NamedTuple):
    """The parameters of a fit, how long it should run, and the rows of `info` that say why."""

    params: TopicParams
    iterations: int
    reasons: dict[str, str]


def choose_rule(counts: Counts, n_topics: int, token: float, session: Session) -> ChosenRule:
    """Search for beta, then each smoothing, and then beta again in half steps. A token weighs `token`."""
    fixed_by_user = session.settings.given_rule()
    params = TopicParams(
        topics=n_topics,
        beta=_STARTING_BETA,
        document_smoothing=token * _STARTING_DOCUMENT_SMOOTHING,
        word_smoothing=token * _STARTING_WORD_SMOOTHING,
    )
    params = params._replace(**fixed_by_user)
    splits = _splits(counts.rows, session.settings.seed, session.workspace)
    if sum(split.held_out.nnz for split in splits) < _FEWEST_HELD_OUT or n_topics == 1:
        return ChosenRule(params=params, iterations=_MOST_ITERATIONS, reasons=NO_SEARCH)

    def measure(params: TopicParams) -> TrialResult:
        config = config_of(params, _MOST_ITERATIONS, session.settings)
        results = [_fit_until_level(split, config, session) for split in splits]
        return TrialResult(
            score=fmean(result.score for result in results),
            iterations=round(fmean(result.iterations for result in results)),
            duplicates=fmean(result.duplicates for result in results),
        )

    search = Search("text", session, measure, format_perplexity, least_gain=0, labels=_LABELS)
    if "beta" not in fixed_by_user:
        params = search.best_beta(params)
    grids = {name: [token * n_tokens for n_tokens in grid] for name, grid in _SMOOTHING_GRIDS.items()}
    params = search.climb_each(params, grids)
    nearby_betas = [min(round(params.beta + step, 3), 1) for step in (-BETA_STEP / 2, BETA_STEP / 2)]
    params = search.climb_each(params, {"beta": nearby_betas})

    best = search.result(params)
    unigram = fmean(unigram_perplexity(split.held_out, split.train.rows.column_sums()) for split in splits)
    reasons = {
        "beta": "as asked" if "beta" in fixed_by_user else _beta_reason(search, params.beta),
        "rule": f"{search.params_text(params)}: the best of {len(search.tried)} trials",
        "stopping": f"perplexity levelled after {best.iterations} iterations; a third more are run",
        "held_out": f"{HELD_OUT_SHARE:.0%} of the tokens: {search.result_text(best)}; unigram {unigram:.1f}",
    }
    return ChosenRule(params=params, iterations=best.iterations + best.iterations // 3, reasons=reasons)


def format_perplexity(score: float) -> str:
    return f"perplexity {math.exp(-score):.1f}"


def _beta_reason(search: Search[TopicParams], chosen: float) -> str:
    """The chosen beta, with the result of the first trial at each beta that was tried."""
    first_results: dict[float, TrialResult] = {}
    for params, result in search.tried.items():
        first_results.setdefault(params.beta, result)
    listing = "; ".join(
        f"{beta}, {search.result_text(first_results[beta])}" for beta in sorted(first_results)
    )
    return f"{chosen}: the best with distinct topics, of {listing}"


def _splits(rows: CSR, seed: int, workspace: Workspace) -> list[TokenSplit]:
    """Random splits of the tokens: several of a small corpus, or one of a sample of a large one."""
    if rows.nnz > _SEARCH_NNZ:
        n_sampled = math.ceil(len(rows) * _SEARCH_NNZ / rows.nnz)
        generator = np.random.default_rng([seed, _RANDOM_STREAM])
        documents = np.sort(generator.choice(len(rows), n_sampled, replace=False))
        rows = sampled(rows, documents, workspace)
    n_splits = min(math.ceil(_WANTED_HELD_OUT / (HELD_OUT_SHARE * rows.nnz)), _MOST_SPLITS)
    seeds = [derived_seed(seed, split_number) for split_number in range(n_splits)]
    splits = (held_out_split(rows, HELD_OUT_SHARE, split_seed, workspace) for split_seed in seeds)
    return [split for split in splits if split.held_out.nnz]


def _fit_until_level(split: TokenSplit, config: FitConfig, session: Session) -> TrialResult:
    """Fit until the held-out perplexity levels off. The result has the best score, and its iteration."""
    engine = MultinomialEngine(split.train, config, session.workspace)
    best_score = -math.inf
    best_iteration = config.iterations
    for progress in fit(engine, config._replace(tolerance=0)):
        session.pause()
        is_scored = progress.done % _SCORED_EVERY == 0 or progress.done >= progress.end
        if not is_scored:
            continue
        score = -math.log(perplexity(split.held_out, *engine.padded_matrices()))
        has_levelled = score < best_score + _LEAST_IMPROVEMENT and progress.done >= _FEWEST_ITERATIONS
        if score > best_score:
            best_score = score
            best_iteration = progress.done
        if has_levelled:
            break
    duplicates = duplicate_share(engine.state().p_w_given_z)
    return TrialResult(score=best_score, iterations=best_iteration, duplicates=duplicates)
