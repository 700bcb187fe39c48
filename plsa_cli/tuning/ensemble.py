"""What `--auto` needs, for any kind of corpus, to go from chosen parameters to a fitted ensemble.

A member is one topic model of the ensemble. The main member is the one whose topics people read.
"""

from plsa_cli.corpus.counts import Counts
from plsa_cli.em.fit import EngineFactory
from plsa_cli.em.multinomial import word_matrix_bytes
from plsa_cli.em.session import Session, seeded
from plsa_cli.errors import counted, logger
from plsa_cli.model.choices import TopicParams
from plsa_cli.model.fit import FitConfig, Member, UpdateRule, supported_topics
from plsa_cli.options.training import Settings


def topics_supported_by(counts: Counts) -> int:
    """The default number of topics, or fewer if `counts` has too little data to tell that many apart."""
    return supported_topics(counts.rows.nnz, counts.n_documents, counts.n_words)


def config_of(
    params: TopicParams, iterations: int, settings: Settings, *, accelerated: bool = True
) -> FitConfig:
    """A fit with `params`, of so many `iterations`, or fewer if `settings` allow no more."""
    rule = UpdateRule(
        beta=params.beta,
        document_smoothing=params.document_smoothing,
        word_smoothing=params.word_smoothing,
        accelerated=accelerated,
    )
    return FitConfig(
        n_topics=params.topics,
        iterations=min(iterations, settings.iterations),
        seed=settings.seed,
        rule=rule,
        tolerance=settings.tolerance,
        weighting=params.weights,
    )


def member_bytes(params: TopicParams, n_words: int) -> int:
    """The size of the words x topics matrices that a fit with `params` holds in memory."""
    return word_matrix_bytes(n_words, config_of(params, iterations=1, settings=Settings()))


def fits_in_memory(params: TopicParams, n_words: int, session: Session) -> bool:
    """Whether the memory budget allows a member with `params`. If not, the run will end with a warning."""
    return session.workspace.allows(member_bytes(params, n_words), "the ensemble lacks its largest members")


def fit_others(
    session: Session, counts: Counts, configs: list[FitConfig], make_engine: EngineFactory
) -> list[Member]:
    """Fit all members but the main one, each from its own seed, and announce that the main one is next."""
    n_members = len(configs) + 1
    members = []
    for place, config in enumerate(configs, 1):
        logger.info(f"auto: fitting member {place} of {n_members}, with {counted(config.n_topics, 'topic')}")
        members.append(session.fit_member(place, counts, seeded(config, place), make_engine))
    logger.info("auto: fitting the main model")
    return members
