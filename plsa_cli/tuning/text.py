"""The recipe for text and counts: choose the update rule by held-out perplexity. Also `sweep`."""

import math
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np

from plsa_cli.corpus.balance import Balanced, balanced
from plsa_cli.corpus.corpus import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import reweighted, sampled
from plsa_cli.corpus.values import token_size
from plsa_cli.em.fit import Engine, fit, topic_shares
from plsa_cli.em.mixture import MixtureEngine
from plsa_cli.em.multinomial import MultinomialEngine, check_topic_count, require_word_matrices
from plsa_cli.em.session import MAIN, Session
from plsa_cli.em.start import InitialState
from plsa_cli.errors import PlsaError, counted, logger
from plsa_cli.evaluate.diagnostics import TOP_WORDS, npmi
from plsa_cli.evaluate.perplexity import held_out_halves, perplexity, unigram_perplexity
from plsa_cli.io.rows import Columns
from plsa_cli.model import Choices, FitConfig, Member, TopicParams, TrialResult
from plsa_cli.query.topics import duplicate_share
from plsa_cli.runtime.arrays import Array, top_rows
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.search import NO_SEARCH, Search, can_hold, config_of, fit_others, supported_topics
from plsa_cli.tuning.themes import LEAST_EXCESS, SMOOTHING, ThemeFinder, larger_members

HELD_OUT = 0.1
# A larger corpus is sampled for the search.
_SEARCH_NNZ = 3_000_000
# A trial is scored every so many iterations, and ends when they lower its perplexity by less than this share.
_SCORED_EVERY, _LEVELLED = 5, 0.005
# A low beta leaves the starting plateau slowly, so every trial runs for some iterations.
_FEWEST_ITERATIONS, _TRIAL_ITERATIONS = 20, 60
# A small corpus is split several times, to hold out this many non-zeros. Too few allow no search.
_WANTED_NNZ, _MOST_SPLITS, _LEAST_NNZ = 1000, 5, 50
# In units of one token's weight. The search starts from the second value of each.
_SMOOTHINGS = {"word_smoothing": (0.0015, 0.006, 0.025, 0.1), "document_smoothing": (0.001, 0.01, 0.1, 0.5)}
# The other members' sizes, as multiples of the size that the corpus supports.
_SIZES = 0.64, 1.28, 1.92, 2.56
# A corpus this small gets each size twice: its members cost little and differ more.
_SMALL_NNZ = 500_000
# Where the median document has at most this many different words, the main model gives it one topic.
_SHORT, _MIXTURE_ITERATIONS, _MIXTURE_SMOOTHINGS = 16, 20, (0.1, 0.15, 0.22, 0.33, 0.5)
# In a sweep, more topics must lower the perplexity by this share to be worth reading.
WORTHWHILE = 0.02


def train_text(counts: Counts, session: Session, passage_offsets: Array | None = None) -> list[Member]:
    """Choose the settings, unless the session has them, and fit the ensemble. The main member is first."""
    workspace, token = session.workspace, token_size(counts.rows)
    data = balanced(counts, workspace, passage_offsets)
    choices = session.choices = session.choices or _choose(data.counts, token, session)
    # One much-repeated word says less of a document than as many different ones, so the others are fitted to
    # the roots of the weights. A token's weight is then its root, and the smoothing follows it.
    rooted = (
        p._replace(**{name: getattr(p, name) / token**0.5 for name in _SMOOTHINGS}) for p in choices.others
    )
    configs = [config_of(params, choices.iterations, session.settings) for params in rooted]
    roots = balanced(reweighted(counts, "root", workspace), workspace, passage_offsets).counts
    others = fit_others(session, roots, configs, partial(MultinomialEngine, runner=session.runner))
    del roots
    return [_fit_main(data, others, choices, token, session), *others]


def _fit_main(
    data: Balanced, others: list[Member], choices: Choices, token: float, session: Session
) -> Member:
    """Unless it has a state to go on from, the main member starts from the themes of the larger ones."""
    main, saved, start = choices.main, session.fits.get(MAIN), None
    if (parents := larger_members(others, main.topics)) and not (
        saved and saved.config.n_topics == main.topics
    ):
        themes = ThemeFinder(data, parents, main.topics, token, session)
        if choices.mixes == "single":
            main = _smoothed(main, themes, token, session)
            session.choices = choices._replace(main=main)
        start = themes.start()
        del themes
    is_single = choices.mixes == "single"
    config = config_of(
        main, _MIXTURE_ITERATIONS if is_single else choices.iterations, session.settings, not is_single
    )
    config = config._replace(
        rule=config.rule._replace(mixes=choices.mixes, token=token if choices.mixes else None)
    )

    def engine(counts: Counts, config: FitConfig, space: Workspace, initial: InitialState | None) -> Engine:
        if is_single:
            return MixtureEngine(data, config, space, initial or start, session.seeds)
        return MultinomialEngine(counts, config, space, initial or start, session.runner, session.seeds)

    member = session.fit_member(MAIN, data.counts, config, engine)
    return member._replace(p_z=topic_shares(member.p_z_given_d[:], data.lengths))


def _smoothed(params: TopicParams, themes: ThemeFinder, token: float, session: Session) -> TopicParams:
    """`params` with the word smoothing under which the mixture best predicts each document."""

    def measure(params: TopicParams) -> TrialResult:
        smoothing = params.word_smoothing / themes.mixture.unit
        return TrialResult(themes.mixture.run(themes.mixes.copy(), params.topics, smoothing, 3), 3)

    search = Search("mixture", session, measure, _perplexity, 0, {"word_smoothing": "word smoothing"})
    return search.climb_each(params, {"word_smoothing": [token * value for value in _MIXTURE_SMOOTHINGS]})


def _perplexity(score: float) -> str:
    return f"perplexity {math.exp(-score):.1f}"


def sweep_rows(counts: Counts, sizes: Sequence[int], session: Session) -> Columns:
    """Fit each number of topics on one split. All get the rule that `auto` chooses for the middle one."""
    settings, workspace = session.settings, session.workspace
    check_topic_count(sizes[-1], counts.n_documents)
    require_word_matrices(counts.n_words, FitConfig(sizes[-1], 1), workspace)
    train, held_out = held_out_halves(counts.rows, HELD_OUT, settings.seed, workspace)
    if not held_out.nnz:
        raise PlsaError("the corpus is too small to hold any of it out; use `plsa train` and `plsa evaluate`")
    params, iterations, _ = _choose_rule(train, sizes[(len(sizes) - 1) // 2], token_size(train.rows), session)
    rows = []
    for n_topics in sizes:
        logger.info(f"sweep: fitting {counted(n_topics, 'topic')}")
        began, config = time.perf_counter(), config_of(params._replace(topics=n_topics), iterations, settings)
        deque(fit(engine := MultinomialEngine(train, config, workspace), config), 0)
        seconds = round(time.perf_counter() - began, 3)
        coherence = npmi(counts, counts.n_documents, top_rows(engine.state().p_w_given_z, TOP_WORDS)).mean()
        rows.append((perplexity(held_out, *engine.padded_matrices()), float(coherence), seconds))
    perplexities, coherences, times = zip(*rows, strict=True)
    best = sizes[int(np.argmax(np.array(perplexities) <= min(perplexities) * (1 + WORTHWHILE)))]
    measures = {"perplexity": perplexities, "npmi": coherences, "seconds": times}
    return {"topics": sizes, **measures, "recommended": [size == best for size in sizes]}


def _choose(counts: Counts, token: float, session: Session) -> Choices:
    settings, supported = session.settings, supported_topics(counts)
    main, iterations, reasons = _choose_rule(counts, settings.n_topics(supported), token, session)
    is_short = np.median(counts.rows.lengths()) <= _SHORT and settings.given_rule().keys() <= {
        "word_smoothing"
    }
    factors = _SIZES * (2 if counts.rows.nnz < _SMALL_NNZ else 1)
    sizes = [max(2, round(supported * factor)) for factor in factors]
    if is_short and max(sizes) < LEAST_EXCESS * main.topics:
        sizes.append(2 * main.topics)
    others = [main._replace(topics=size, weights="root") for size in sizes]
    others = [params for params in others if can_hold(params, counts.n_words, session)]
    why = "as asked" if settings.topics else "the default, or as many as a corpus of this size supports"
    listing = ", ".join(str(params.topics) for params in others)
    ensemble = f"the main model and others of {listing} topics" if others else "one model"
    reasons = {"topics": f"{main.topics}: {why}", **reasons, "ensemble": ensemble}
    if is_short:
        main = TopicParams(main.topics, word_smoothing=SMOOTHING * token)._replace(**settings.given_rule())
        reasons["mixes"] = "one topic a document in the main model, since the documents are short"
    return Choices(main, others, iterations, reasons, mixes="single" if is_short else "sized")


def _choose_rule(
    counts: Counts, n_topics: int, token: float, session: Session
) -> tuple[TopicParams, int, dict[str, str]]:
    """The parameters, the number of iterations, and the reasons for them."""
    given = session.settings.given_rule()
    grids = {name: [token * value for value in grid] for name, grid in _SMOOTHINGS.items()}
    params = TopicParams(n_topics, "raw", 0.85, grids["document_smoothing"][1], grids["word_smoothing"][1])
    params = params._replace(**given)
    splits = _splits(counts.rows, session.settings.seed, session.workspace)
    if sum(held_out.nnz for _, held_out in splits) < _LEAST_NNZ or n_topics == 1:
        return params, _TRIAL_ITERATIONS, NO_SEARCH

    def measure(params: TopicParams) -> TrialResult:
        config = config_of(params, _TRIAL_ITERATIONS, session.settings)
        results = [_trial(train, held_out, config, session) for train, held_out in splits]
        score, iterations, duplicates = map(fmean, zip(*results, strict=True))
        return TrialResult(score, round(iterations), duplicates)

    labels = {name: name.replace("_", " ") for name in ("beta", "document_smoothing", "word_smoothing")}
    search = Search("text", session, measure, _perplexity, 0, labels)
    params = search.climb_each(params if "beta" in given else search.best_beta(params), grids)
    nearby = [min(round(params.beta + step, 3), 1) for step in (-0.025, 0.025)]
    params = search.climb_each(params, {"beta": nearby})
    best = search.result(params)
    first_at = {other.beta: result for other, result in reversed(search.tried.items())}
    each = "; ".join(f"{beta}, {search.in_words(first_at[beta])}" for beta in sorted(first_at))
    unigram = fmean(unigram_perplexity(held_out, train.rows.column_sums()) for train, held_out in splits)
    reasons = {
        "beta": "as asked" if "beta" in given else f"{params.beta}: the best with distinct topics, of {each}",
        "rule": f"{search.described(params)}: the best of {len(search.tried)} trials",
        "stopping": f"perplexity levelled after {best.iterations} iterations; a third more are run",
        "held_out": f"{HELD_OUT:.0%} of the tokens: {search.in_words(best)}; unigram {unigram:.1f}",
    }
    return params, best.iterations * 4 // 3, reasons


def _splits(rows: CSR, seed: int, workspace: Workspace) -> list[tuple[Counts, CSR]]:
    """Pairs of counts to train on and held-out tokens: several of a small corpus, or one of a sample."""
    if rows.nnz > _SEARCH_NNZ:
        n_rows = math.ceil(len(rows) * _SEARCH_NNZ / rows.nnz)
        chosen = np.sort(np.random.default_rng([seed, 4]).choice(len(rows), n_rows, replace=False))
        rows = sampled(rows, chosen, workspace)
    n_splits = min(math.ceil(_WANTED_NNZ / (HELD_OUT * rows.nnz)), _MOST_SPLITS)
    splits = (held_out_halves(rows, HELD_OUT, seed + (i << 32), workspace) for i in range(n_splits))
    return [(train, held_out) for train, held_out in splits if held_out.nnz]


def _trial(train: Counts, held_out: CSR, config: FitConfig, session: Session) -> TrialResult:
    """Fit until the held-out perplexity levels off. The score is minus its logarithm."""
    engine, best, best_at = MultinomialEngine(train, config, session.workspace), -math.inf, config.iterations
    for progress in fit(engine, config._replace(tolerance=0)):
        session.pause()
        if progress.done % _SCORED_EVERY and progress.done < progress.end:
            continue
        score = -math.log(perplexity(held_out, *engine.padded_matrices()))
        has_levelled = score < best + _LEVELLED and progress.done >= _FEWEST_ITERATIONS
        if score > best:
            best, best_at = score, progress.done
        if has_levelled:
            break
    return TrialResult(best, best_at, duplicate_share(engine.state().p_w_given_z))
