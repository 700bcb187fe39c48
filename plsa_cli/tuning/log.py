"""The recipe of `--auto` for an event log: choose everything by held-out NDCG, then fit the whole log.

The choices come in order, and each builds on those before it: the time decay (`time_decay`), the members of
the ensemble (`log_topics`), and the item-to-item tables with the blend of all scorers (`log_scorers`).

A member is one topic model, and the main member is the one whose topics people read. The blend is a
regression that combines the scorers. A fold is one split of the log into training and held-out pairs.
"""

from dataclasses import replace
from functools import partial

from plsa_cli.corpus.balance import balanced
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.derived import narrowed, reweighted, scaled
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.session import MAIN, Session
from plsa_cli.errors import logger
from plsa_cli.model.choices import Choices
from plsa_cli.model.fit import Member
from plsa_cli.model.scoring import Interest, Scoring, TimeDecay
from plsa_cli.recommend.ease import ease_table
from plsa_cli.recommend.interactions import positive_interactions
from plsa_cli.recommend.interest import interest_of
from plsa_cli.recommend.item_tables import covisitation_table, table_width, together_table
from plsa_cli.recommend.scorers import leading_items_by_topic
from plsa_cli.recommend.weighted_events import WeightedEvents
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.ensemble import config_of, fit_others
from plsa_cli.tuning.folds import random_folds
from plsa_cli.tuning.log_scorers import ScorerChooser
from plsa_cli.tuning.log_topics import TopicChooser
from plsa_cli.tuning.log_trials import LogTrials
from plsa_cli.tuning.search import NO_SEARCH
from plsa_cli.tuning.time_decay import choose_time_decay

# With fewer held-out interactions than this, a search would follow noise.
_FEWEST_HELD_OUT = 450
# The iterations of the members beside the main one.
_ITERATIONS = 40
# The main member runs for longer, until it has settled. Otherwise the next warm start, a retraining from this
# model, would move a sixth of the users.
_MAIN_ITERATIONS = 100
# Item-to-item tables are left out if the catalogue is so large that an item could keep fewer entries.
_NARROWEST_TABLE = 10
# The table `together`, of what is taken in one basket, decays with this many times the half-life of a user's
# interest.
_TOGETHER_HALF_LIVES = 2


def train_log(corpus: Corpus, counts: Counts, session: Session) -> tuple[list[Member], Scoring]:
    """Choose the settings, unless the session has them, and fit the ensemble and the item-to-item tables."""
    workspace = session.workspace
    if session.choices is None:
        session.choices = _choose(corpus, counts, session)
    choices = session.choices
    time_decay = choices.time_decay or TimeDecay()
    # The items' popularity and trends, and the share of each pair's weight that time decay has left.
    interest = None
    if corpus.times is not None or corpus.given_mean_weight():
        interest = interest_of(WeightedEvents.of(corpus), time_decay, workspace)

    counts = reweighted(counts, choices.main.weights, workspace)
    counts = _decayed(counts, corpus, interest, workspace)
    # Users who would outweigh the rest, such as bots, are scaled down.
    counts = balanced(counts, workspace).counts
    members = _fit_members(counts, choices, session)
    # A member weighs as much as it has topics, up to the number that the search found best. Where many topics
    # are needed, a small main member would otherwise blur the others.
    member_weights = [min(member.n_topics, choices.usual_topics or 1) for member in members]
    if not _has_room_for_tables(counts) or choices.covisitation is None or choices.ease is None:
        return members, Scoring(member_weights=member_weights, interest=interest)

    logger.info("auto: making the item-to-item tables")
    log = positive_interactions(corpus, workspace, half_life=time_decay.half_life)
    largest_member = max(members, key=lambda member: member.n_topics)
    covisitation = covisitation_table(log, choices.covisitation, workspace, session.pause)
    ease = ease_table(log, choices.ease, largest_member, lambda: covisitation, workspace, session.pause)
    together = None
    # The horizon, the length of the held-out last period, is 0 unless the times helped to predict it.
    if time_decay.horizon:
        together = together_table(log, _TOGETHER_HALF_LIVES * time_decay.half_life, workspace, session.pause)
    return members, Scoring(
        member_weights=member_weights,
        reranker=choices.reranker,
        covisitation=covisitation,
        ease=ease,
        together=together,
        interest=interest,
        topic_items=leading_items_by_topic(members, corpus),
    )


def _choose(corpus: Corpus, counts: Counts, session: Session) -> Choices:
    """Run the searches in order. Whatever is not searched for keeps its default."""
    reasons: dict[str, str] = {}
    time_decay = None
    time_fold = None
    if corpus.times is not None:
        choice = choose_time_decay(corpus, session)
        time_decay = choice.time_decay
        reasons["time"] = choice.reason
        time_fold = choice.fold
    if time_fold is None:
        folds = random_folds(corpus, session.settings.seed, session.workspace, session.pause)
    else:
        folds = [time_fold]

    trials = LogTrials(corpus, folds, session)
    topics = TopicChooser(trials, counts)
    scorers = ScorerChooser(trials, topics.usual_members)
    has_tables = True
    if sum(fold.held_out.nnz for fold in folds) < _FEWEST_HELD_OUT:
        reasons |= NO_SEARCH
        # Only items that are new to a user were counted. The held-out period may still have many repeats,
        # items that are taken again, to learn from.
        if trials.is_split_in_time:
            reasons |= scorers.learn_blend()
    else:
        reasons |= topics.search()
        has_tables = _has_room_for_tables(counts)
        if has_tables:
            reasons |= scorers.search_tables()
            reasons |= scorers.learn_blend()

    others = topics.other_members()
    topics.increase_advised_memory()
    sizes = ", ".join(str(params.topics) for params in (topics.main, *others))
    reasons["ensemble"] = f"members of {sizes} topics, varied around those settings"
    return Choices(
        main=topics.main,
        others=others,
        iterations=_ITERATIONS,
        reasons=reasons,
        covisitation=scorers.covisitation if has_tables else None,
        ease=scorers.ease if has_tables else None,
        reranker=scorers.reranker if has_tables else None,
        usual_topics=topics.usual.topics,
        time_decay=time_decay,
    )


def _has_room_for_tables(counts: Counts) -> bool:
    return table_width(_NARROWEST_TABLE, counts.n_words) == _NARROWEST_TABLE


def _decayed(counts: Counts, corpus: Corpus, interest: Interest | None, workspace: Workspace) -> Counts:
    """`counts` with each weight multiplied by the share that time decay has left of it, if there is any."""
    if interest is None or interest.decay_factors is None:
        return counts
    # The shares cover the whole corpus, and `counts` only the users and items that the topics model.
    shares = replace(corpus.counts.rows, data=interest.decay_factors).view(0, corpus.n_documents)
    shares = narrowed(shares, corpus.n_words, workspace)
    return scaled(counts, shares.data[:], workspace)


def _fit_members(counts: Counts, choices: Choices, session: Session) -> list[Member]:
    """The ensemble, with the main member first. Only that one is guided by any --seed-words."""
    make_engine = partial(MultinomialEngine, runner=session.runner)
    configs = [config_of(params, choices.iterations, session.settings) for params in choices.others]
    others = fit_others(session, counts, configs, make_engine)
    main_config = config_of(choices.main, _MAIN_ITERATIONS, session.settings)
    main = session.fit_member(MAIN, counts, main_config, partial(make_engine, seeds=session.seeds))
    return [main, *others]
