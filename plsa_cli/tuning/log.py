"""The recipe for a log: choose the topics, the item tables and the reranker by held-out NDCG."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import cycle, islice
from statistics import fmean
from typing import Any

import numpy as np

from plsa_cli import model
from plsa_cli.corpus.balance import balanced
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.corpus.events import VISIT
from plsa_cli.corpus.inverted import narrowed, reweighted, scaled, with_index
from plsa_cli.corpus.values import WEIGHTINGS
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.session import MAIN, Session
from plsa_cli.errors import logger
from plsa_cli.model import Choices, Fading, Member, RerankerParams, Scoring, TopicParams, TrialResult
from plsa_cli.query.topics import duplicate_share
from plsa_cli.recommend.ease import ease_table
from plsa_cli.recommend.interest import Log, interest_of
from plsa_cli.recommend.item_tables import (
    covisitation_table,
    positive_interactions,
    table_width,
    together_table,
)
from plsa_cli.recommend.neighbours import NeighbourScorer, overlapping_users
from plsa_cli.recommend.reranker import INPUTS, Sources
from plsa_cli.recommend.scorers import ItemScorer, Scorer, TopicScorer, topic_table
from plsa_cli.recommend.users import LARGE_CATALOGUE
from plsa_cli.runtime.workspace import budget_for
from plsa_cli.tuning.blend import examples_of, learned_reranker, with_repeats
from plsa_cli.tuning.fading import CLEAR_GAIN, chosen_fading
from plsa_cli.tuning.folds import HELD_OUT_PAIRS, Fold, random_folds
from plsa_cli.tuning.search import (
    BETAS,
    NO_SEARCH,
    Search,
    can_hold,
    config_of,
    fit_others,
    member_bytes,
    supported_topics,
)

# With fewer held-out interactions than this, a search would follow noise.
_FEWEST_HELD_OUT = 450
_TRIAL_ITERATIONS, _ITERATIONS = 30, 40
# The main member runs until it has settled, or the next warm start would move a sixth of the users.
_MAIN_ITERATIONS = 100
_SIZES = 4, 8, 16, 32, 128, 256, 512
_WORD_SMOOTHINGS = 0.0015, 0.006, 0.025
# An ensemble does best at a higher beta than one model, so a trial fits several where that is cheap.
_TRIAL_NNZ, _MOST_SEEDS = 500_000, 3
# One query reads items x the ensemble's topics, and each iteration of training non-zeros x topics.
_QUERY_FLOATS, _TRAINING_FLOATS = 32_000_000, 2_000_000_000
# Beyond this many topics in all, the blend gained nothing on a shop's log, and a query took twice as long.
_MOST_MEMBERS, _MOST_TOPICS = 16, 3600
# Members that differ in more than their seeds err differently. Each row has a factor for the size, a step
# for beta, and factors for the document and the word smoothing.
_VARIATIONS = (
    (1, 0, 1, 1),
    (1, -0.025, 0.3, 0.5),
    (1, 0.05, 1, 2),
    (2, 0.025, 0.3, 1),
    (0.5, 0.025, 5, 0.5),
    (1.5, 0, 0.3, 1),
    (1, 0.1, 1, 4),
    (2.5, 0.05, 1, 2),
)
_LARGEST_FACTOR = max(factor for factor, *_ in _VARIATIONS)
# A table that could keep fewer entries than this for each item is left out.
_NARROWEST = 10
_WINDOWS = 0, 365 * DAY, 30 * DAY, DAY, VISIT
_POWERS = {"target_power": (0, 0.15, 0.3, 0.45, 0.6, 0.75), "user_power": (0, 0.25, 0.5, 0.75, 1)}
_PENALTIES = {"penalty": (3000, 1000, 300, 100, 30, 10, 3), "degree_penalty": (15, 6, 2.5, 1, 0.3)}
# The share of the final table's work that an EASE table gets in a trial, and for learning the blend.
_TRIAL_EFFORT, _BLEND_EFFORT = 0.15, 0.4


def train_log(corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
    """Choose the settings, unless the session has them, and fit the ensemble and the item tables."""
    workspace, settings = session.workspace, session.settings
    has_tables = table_width(_NARROWEST, counts.n_words) == _NARROWEST
    choices = session.choices = session.choices or _LogSearch(corpus, counts, session).choices(has_tables)
    fading, interest = choices.fading or Fading(), None
    if corpus.times is not None or corpus.given_unit():
        interest = interest_of(Log.of(corpus), fading, workspace)
    counts = reweighted(counts, choices.main.weights, workspace)
    if interest and interest.fades is not None:
        fades = replace(corpus.counts.rows, data=interest.fades).view(0, corpus.n_documents)
        counts = scaled(counts, narrowed(fades, corpus.n_words, workspace).data[:], workspace)
    counts = balanced(counts, workspace).counts
    engine = partial(MultinomialEngine, runner=session.runner)
    configs = [config_of(params, choices.iterations, settings) for params in choices.others]
    main = config_of(choices.main, _MAIN_ITERATIONS, settings)
    others = fit_others(session, counts, configs, engine)
    members = [session.fit_member(MAIN, counts, main, partial(engine, seeds=session.seeds)), *others]
    # Where many topics are needed, a small main member would only blur the others.
    weights = [min(member.n_topics, choices.usual_topics or 1) for member in members]
    if not (has_tables and choices.covisitation and choices.ease):
        return members, Scoring(weights, interest=interest)
    logger.info("auto: making the item-to-item tables")
    log = positive_interactions(corpus, workspace, half_life=fading.half_life)
    largest = max(members, key=lambda member: member.n_topics)
    covisitation = covisitation_table(log, choices.covisitation, workspace, session.pause)
    ease = ease_table(log, choices.ease, largest, lambda: covisitation, workspace, session.pause)
    together = together_table(log, 2 * fading.half_life, workspace, session.pause) if fading.horizon else None
    return members, Scoring(
        weights,
        choices.reranker,
        covisitation,
        ease,
        together=together,
        interest=interest,
        topic_items=topic_table(members, corpus),
    )


class _LogSearch:
    """The searches, in order. The fits and tables that one needs are made only if it has a trial to run."""

    def __init__(self, corpus: Corpus, counts: Counts, session: Session) -> None:
        self._corpus, self._session, self._given = corpus, session, session.settings.given_rule()
        self._workspace, self._pause = session.workspace, session.pause
        self._reasons: dict[str, str] = {}
        self._fading: Fading | None
        self._fading, future = None, None
        if corpus.times is not None:
            self._fading, future, self._reasons["time"] = chosen_fading(corpus, session)
        seed = session.settings.seed
        self._folds = [future] if future else random_folds(corpus, seed, session.workspace, session.pause)
        trial_nnz, nnz = sum(fold.log.rows.nnz for fold in self._folds), corpus.counts.rows.nnz
        self._n_seeds = int(np.clip(_TRIAL_NNZ // max(trial_nnz, 1), 1, _MOST_SEEDS))
        affordable = min(_QUERY_FLOATS // corpus.n_words, _TRAINING_FLOATS // nnz)
        self._most_topics = int(np.clip(affordable, 128, _MOST_TOPICS))
        has_unit_weights = all(np.isin(part.data[:], (0, 1)).all() for _, part in corpus.counts.rows.parts())
        weights = "raw" if corpus.reading.weights or corpus.given_unit() or has_unit_weights else "binary"
        n_topics = session.settings.n_topics(supported_topics(counts))
        self._main = self._usual = TopicParams(n_topics, weights, 0.8, 0.004, 0.006)._replace(**self._given)
        self._covisitation, self._ease = model.CovisitationParams(), model.EaseParams()
        self._fits = partial(can_hold, n_words=corpus.n_words, session=session)
        # For each search, what its best trial so far has made, by the parameters and the fold.
        self._best: dict[str, dict[tuple[Any, int], Any]] = defaultdict(dict)
        # Fold i's members and table, with the parameters chosen by the time of their first use.
        self._members = cache(
            lambda i: self._best["topics"].get((self._usual, i)) or self._fitted(self._folds[i], self._usual)
        )
        self._covisitations = cache(
            lambda i: (
                self._best["covisitation"].get((self._covisitation, i))
                or self._covisitation_table(self._covisitation, i)
            )
        )

    def choices(self, has_tables: bool) -> Choices:
        reranker = RerankerParams(list(INPUTS))
        if sum(fold.held_out.nnz for fold in self._folds) < _FEWEST_HELD_OUT:
            self._reasons, has_tables = self._reasons | NO_SEARCH, True
            reranker = self._learn_reranker() if self._folds[0].past else reranker
        else:
            self._choose_topics()
            if has_tables:
                self._choose_tables()
                reranker = self._learn_reranker()
        others = self._varied()
        if self._workspace.shortfalls:
            # With more memory the search may take another path, so name enough for any that it could take.
            largest = min(
                self._most_topics, round(_LARGEST_FACTOR * max(*self._sizes(), self._main.topics, 1))
            )
            shortfalls = self._workspace.shortfalls
            shortfalls |= {what: max(need, self._need(largest)) for what, need in shortfalls.items()}
        sizes = ", ".join(str(params.topics) for params in (self._main, *others))
        reasons = self._reasons | {"ensemble": f"members of {sizes} topics, varied around those settings"}
        choices = Choices(
            self._main, others, _ITERATIONS, reasons, usual_topics=self._usual.topics, fading=self._fading
        )
        tables = choices._replace(covisitation=self._covisitation, ease=self._ease, reranker=reranker)
        return tables if has_tables else choices

    def _choose_topics(self) -> None:
        """Choose for the main member, which must not collapse, and then for a typical other member."""
        main, given = self._main, self._given

        def measure(params: TopicParams) -> TrialResult:
            scores, duplicates, fits = [], [], {}
            for i, fold in enumerate(self._folds):
                members = fits[params, i] = self._fitted(fold, params)
                scores.append(fold.ndcg(TopicScorer([1] * len(members)), members, self._workspace))
                # Only the main member is read by people, so only its topics need be distinct.
                is_main = params.topics == main.topics
                duplicates.append(duplicate_share(members[0].p_w_given_z) if is_main else 0)
            self._keep_if_best(search, fmean(scores), fits)
            return TrialResult(fmean(scores), members[0].config.iterations, fmean(duplicates))

        search = self._search("topics", measure)
        main = main if main.weights == "raw" else search.best_of(main, "weights", ["binary", "log", "raw"])
        main = main if "beta" in given else search.best_beta(main)
        sizes = self._sizes()
        held = [n for n in sizes if self._need(n) <= self._workspace.memory]
        usual = search.climb(main, "topics", held)
        if held != sizes and usual.topics >= max(held, default=0):
            self._fits(main._replace(topics=sizes[-1]))
        # Where trials are costly beta moves in double steps, since the members vary around it anyway.
        betas = [beta for beta in BETAS if self._n_seeds > 1 or round((beta - usual.beta) * 20) % 2 == 0]
        usual = search.climb_each(usual, {"beta": betas[::-1] if usual.topics > main.topics else betas})
        # Smoothing matters little to a log that is large enough to make trials costly.
        if self._n_seeds > 1:
            usual = search.climb_each(usual, {"word_smoothing": _WORD_SMOOTHINGS})
        self._main, self._usual = usual if usual.topics == main.topics else main, usual
        users = f"{sum(len(fold.users) for fold in self._folds):,} users"
        held_out = f"{HELD_OUT_PAIRS:.0%} of the items of {users}, counted over {len(self._folds)} split(s)"
        held_out = f"the new items of {users} in the log's last period" if self._folds[0].past else held_out
        self._reasons.update(main=search.reason(self._main), others=search.reason(usual), held_out=held_out)

    def _sizes(self) -> list[int]:
        """The numbers of topics to try for the other members."""
        most = min(self._most_topics, self._corpus.n_documents, self._corpus.n_words) / 2
        return [size for size in _SIZES if size <= most and not 0.7 < size / self._main.topics < 1.4]

    def _need(self, n_topics: int) -> int:
        return budget_for(member_bytes(TopicParams(n_topics), self._corpus.n_words))

    def _choose_tables(self) -> None:
        search, times = (
            self._table_search("covisitation", self._covisitation_table),
            self._folds[0].log.timeline,
        )
        span = np.nanmax(times.ages, initial=0) if times else 0
        best = search.best_of(self._covisitation, "window", [window for window in _WINDOWS if window <= span])
        self._covisitation = search.climb_each(best, _POWERS)
        self._reasons["covisitation"] = search.reason(self._covisitation)
        search = self._table_search(
            "items", partial(self._ease_table, effort=_TRIAL_EFFORT / len(self._folds))
        )
        self._ease = search.climb_each(self._ease, _PENALTIES)
        self._reasons["items"] = search.reason(self._ease)

    def _learn_reranker(self) -> RerankerParams:
        logger.info("auto: learning the blend")
        examples, repeats = [], []
        for i, fold in enumerate(self._folds):
            members, counts = self._members(i), with_index(fold.log.rows, self._workspace)
            scorers: dict[str, Scorer] = {
                "topics": TopicScorer([1] * len(members)),
                "overlap": NeighbourScorer(
                    fold.batch([]),
                    overlapping_users(counts, fold.demand.degrees, self._workspace),
                    self._workspace,
                ),
                "items": ItemScorer(self._blended_ease(i)),
                "covisitation": ItemScorer(self._covisitations(i)),
            }
            sources = Sources.of(
                list(INPUTS),
                scorers.__getitem__,
                partial(self._covisitations, i),
                topic_table(members, self._corpus),
            )
            for new, own in examples_of(fold, sources, members, self._workspace):
                examples.append(new)
                repeats += [(new, own)] if own else []
                self._pause()
        reranker, score = learned_reranker(INPUTS, examples, self._workspace, self._pause)
        left_out = "".join(f"; {name} earned nothing" for name in INPUTS if name not in reranker.scorers)
        self._reasons["blend"] = f"{', '.join(reranker.scorers)}: held-out NDCG {score:.4f}{left_out}"
        return with_repeats(reranker, repeats, self._pause) if repeats else reranker

    def _varied(self) -> list[TopicParams]:
        """Parameters around the usual ones, for as many members as training and a query can afford."""
        (topics, weights, beta, document_smoothing, word_smoothing), others = self._usual, list[TopicParams]()
        for size, step, document_factor, word_factor in islice(cycle(_VARIATIONS), _MOST_MEMBERS):
            smoothings = document_smoothing * document_factor, word_smoothing * word_factor
            varied = TopicParams(max(round(topics * size), 1), weights, min(beta + step, 1), *smoothings)
            if sum(params.topics for params in (*others, varied)) <= self._most_topics and self._fits(varied):
                others.append(varied._replace(**self._given))
        return others

    def _fitted(self, fold: Fold, params: TopicParams) -> list[Member]:
        weights = WEIGHTINGS[params.weights](fold.log.rows.data[:])
        rows = fold.log.rows.with_data(weights if fold.log.fades is None else weights * fold.log.fades)
        config = config_of(params, _TRIAL_ITERATIONS, self._session.settings)
        counts = balanced(with_index(rows, self._workspace), self._workspace).counts
        return self._session.trial_members(counts, config, self._n_seeds, MultinomialEngine)

    def _table_search(self, name: str, make_table: Callable[[Any, int], CSR]) -> Search[Any]:
        def measure(params: Any) -> TrialResult:
            tables = {(params, i): make_table(params, i) for i in range(len(self._folds))}
            pairs = zip(self._folds, map(ItemScorer, tables.values()), strict=True)
            score = fmean(fold.ndcg(scorer, [], self._workspace) for fold, scorer in pairs)
            self._keep_if_best(search, score, tables)
            return TrialResult(score)

        search = self._search(name, measure)
        return search

    def _keep_if_best(self, search: Search[Any], score: float, made: dict[tuple[Any, int], Any]) -> None:
        if all(score > result.score for result in search.tried.values()):
            self._best[search.name] = made

    def _search(self, name: str, measure: Callable[[Any], TrialResult]) -> Search[Any]:
        search: Search[Any] = Search(name, self._session, measure, "NDCG {:.4f}".format)
        return replace(search, least_gain=CLEAR_GAIN) if self._folds[0].past else search

    def _covisitation_table(self, params: model.CovisitationParams, i: int) -> CSR:
        return covisitation_table(self._folds[i].log, params, self._workspace, self._pause)

    def _blended_ease(self, i: int) -> CSR:
        """A large catalogue is solved in groups at any effort, so there a trial's table serves."""
        if self._n_seeds > 1 or self._corpus.n_words < LARGE_CATALOGUE:
            return self._ease_table(self._ease, i, _BLEND_EFFORT)
        return self._best["items"].get((self._ease, i)) or self._ease_table(self._ease, i, _TRIAL_EFFORT)

    def _ease_table(self, params: model.EaseParams, i: int, effort: float) -> CSR:
        log, member, covisitation = self._folds[i].log, self._members(i)[0], partial(self._covisitations, i)
        return ease_table(log, params, member, covisitation, self._workspace, self._pause, effort)
