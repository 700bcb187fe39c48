"""The recipe of `--auto` for text and counts.

The search chooses the update rule, which is beta and the smoothings, by held-out perplexity. An ensemble of
topic models, its members, is then fitted with that rule, at several sizes (numbers of topics). The main
member, whose topics people read, starts from themes: clusters of documents merged from the larger ones'
topics.

Weights need not be counts, so smoothing is measured in tokens. `token` is the weight of one occurrence of a
word. The main member's `model_kind` is "single" for the mixture of unigrams, or "sized" for PLSA in which
tempering pulls p(z|d) toward the topics' own shares and not toward even ones.
"""

from functools import partial

import numpy as np

from plsa_cli.corpus.balance import Balanced, balanced
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.derived import reweighted
from plsa_cli.corpus.values import token_size
from plsa_cli.em.fit import Engine, topic_shares
from plsa_cli.em.mixture import MixtureEngine
from plsa_cli.em.multinomial import MultinomialEngine
from plsa_cli.em.session import MAIN, Session
from plsa_cli.em.start import InitialState
from plsa_cli.model.choices import Choices, TopicParams, TrialResult
from plsa_cli.model.fit import FitConfig, Member
from plsa_cli.options.training import Settings
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.ensemble import config_of, fit_others, fits_in_memory, topics_supported_by
from plsa_cli.tuning.search import Search
from plsa_cli.tuning.text_rule import choose_rule, format_perplexity
from plsa_cli.tuning.themes import LEAST_SIZE_RATIO, MIXTURE_SMOOTHING, ThemeFinder, larger_members

# The other members' sizes, as multiples of the size that the corpus supports: 32, 64, 96 and 128 for 50.
_SIZE_FACTORS = (0.64, 1.28, 1.92, 2.56)
# A corpus with fewer non-zeros than this gets each size twice: its members cost little and differ more.
_SMALL_NNZ = 500_000
# If the median document has at most this many different words, the main member is a mixture of unigrams,
# which gives each document one topic.
_MOST_WORDS_OF_SHORT = 16
_MIXTURE_ITERATIONS = 20
# The grid for that mixture's word smoothing, in tokens, and the steps of a trial on it.
_MIXTURE_SMOOTHINGS = (0.1, 0.15, 0.22, 0.33, 0.5)
_MIXTURE_TRIAL_STEPS = 3


def train_text(counts: Counts, session: Session, passage_offsets: Array | None = None) -> list[Member]:
    """Choose the settings, unless the session has them, and fit the ensemble. The main member is first.

    With `passage_offsets`, the rows of `counts` are passages of documents, and it has each document's first
    row.
    """
    token = token_size(counts.rows)
    # Huge and much-copied documents are scaled down, so that they cannot own the topics.
    data = balanced(counts, session.workspace, passage_offsets)
    # Choices that lack the kind of model were made for an update rule that is no longer in use.
    if session.choices is None or session.choices.model_kind is None:
        session.choices = _choose(data.counts, token, session)
    choices = session.choices
    others = _fit_others_to_roots(counts, passage_offsets, choices, token, session)
    main = _fit_main(data, others, choices, token, session)
    return [main, *others]


def _choose(counts: Counts, token: float, session: Session) -> Choices:
    """Choose the update rule, the sizes of the other members, and the main member's kind of model."""
    settings = session.settings
    n_topics = settings.n_topics(topics_supported_by(counts))
    rule = choose_rule(counts, n_topics, token, session)
    is_mixture = _suits_mixture(counts, settings)
    sizes = _other_sizes(counts, n_topics, is_mixture=is_mixture)
    others = [rule.params._replace(topics=size, weights="root") for size in sizes]
    others = [params for params in others if fits_in_memory(params, counts.n_words, session)]

    size_reason = (
        "as asked" if settings.topics else "the default, or as many as a corpus of this size supports"
    )
    listing = ", ".join(str(params.topics) for params in others)
    reasons = {
        "topics": f"{n_topics}: {size_reason}",
        **rule.reasons,
        "ensemble": f"the main model and others of {listing} topics" if others else "one model",
    }
    main = rule.params
    if is_mixture:
        main = TopicParams(topics=n_topics, word_smoothing=MIXTURE_SMOOTHING * token)
        main = main._replace(**settings.given_rule())
        reasons["mixes"] = "one topic a document in the main model, since the documents are short"
    model_kind = "single" if is_mixture else "sized"
    return Choices(
        main=main, others=others, iterations=rule.iterations, reasons=reasons, model_kind=model_kind
    )


def _suits_mixture(counts: Counts, settings: Settings) -> bool:
    """Whether the documents are short, and the user has fixed no parameter that a mixture lacks."""
    are_short = bool(np.median(counts.rows.lengths()) <= _MOST_WORDS_OF_SHORT)
    return are_short and settings.given_rule().keys() <= {"word_smoothing"}


def _other_sizes(counts: Counts, n_main_topics: int, *, is_mixture: bool) -> list[int]:
    """The other members' numbers of topics. A mixture always gets one that is large enough to start from."""
    n_supported = topics_supported_by(counts)
    sizes = [max(2, round(n_supported * factor)) for factor in _SIZE_FACTORS]
    if counts.rows.nnz < _SMALL_NNZ:
        sizes = sizes + sizes
    if is_mixture and max(sizes) < LEAST_SIZE_RATIO * n_main_topics:
        sizes.append(2 * n_main_topics)
    return sizes


def _fit_others_to_roots(
    counts: Counts, passage_offsets: Array | None, choices: Choices, token: float, session: Session
) -> list[Member]:
    """Fit the members beside the main one to the square roots of the weights.

    One much-repeated word says less of a document than as many different ones. A token then weighs the root
    of `token`, so the smoothing is scaled to match.
    """
    configs = []
    for params in choices.others:
        rescaled = params._replace(
            document_smoothing=params.document_smoothing / token**0.5,
            word_smoothing=params.word_smoothing / token**0.5,
        )
        configs.append(config_of(rescaled, choices.iterations, session.settings))
    workspace = session.workspace
    roots = balanced(reweighted(counts, "root", workspace), workspace, passage_offsets).counts
    return fit_others(session, roots, configs, partial(MultinomialEngine, runner=session.runner))


def _fit_main(
    data: Balanced, others: list[Member], choices: Choices, token: float, session: Session
) -> Member:
    """Fit the main member. Unless it has a saved fit to go on from, it starts from the `others`' themes."""
    is_mixture = choices.model_kind == "single"
    saved = session.fits.get(MAIN)
    can_go_on = saved is not None and saved.config.n_topics == choices.main.topics
    sources = larger_members(others, choices.main.topics)
    from_themes = None
    if sources and not can_go_on:
        themes = ThemeFinder(data, sources, choices.main.topics, token, session)
        if is_mixture:
            choices = choices._replace(main=_with_best_smoothing(choices.main, themes, token, session))
            session.choices = choices
        from_themes = themes.initial_state()
        del themes

    def make_engine(
        counts: Counts, config: FitConfig, workspace: Workspace, initial: InitialState | None
    ) -> Engine:
        start = initial or from_themes
        if is_mixture:
            return MixtureEngine(data, config, workspace, start, session.seeds)
        return MultinomialEngine(counts, config, workspace, start, session.runner, session.seeds)

    member = session.fit_member(
        MAIN, data.counts, _main_config(choices, token, session.settings), make_engine
    )
    # Balancing gave the copies of a document less weight, but in a topic's share they count in full.
    return member._replace(p_z=topic_shares(member.p_z_given_d[:], data.lengths))


def _main_config(choices: Choices, token: float, settings: Settings) -> FitConfig:
    if choices.model_kind == "single":
        config = config_of(choices.main, _MIXTURE_ITERATIONS, settings, accelerated=False)
    else:
        config = config_of(choices.main, choices.iterations, settings)
    return config._replace(rule=config.rule._replace(model_kind=choices.model_kind, token=token))


def _with_best_smoothing(
    params: TopicParams, themes: ThemeFinder, token: float, session: Session
) -> TopicParams:
    """`params` with the word smoothing under which the mixture best predicts each document from the rest."""

    def measure(params: TopicParams) -> TrialResult:
        # The mixture counts in multiples of `unit`, which is normally a token, and it runs in place.
        smoothing = params.word_smoothing / themes.mixture.unit
        score = themes.mixture.run(themes.p_z_given_d.copy(), params.topics, smoothing, _MIXTURE_TRIAL_STEPS)
        return TrialResult(score=score, iterations=_MIXTURE_TRIAL_STEPS)

    labels = {"word_smoothing": "word smoothing"}
    search = Search("mixture", session, measure, format_perplexity, least_gain=0, labels=labels)
    grid = [token * n_tokens for n_tokens in _MIXTURE_SMOOTHINGS]
    return search.climb_each(params, {"word_smoothing": grid})
