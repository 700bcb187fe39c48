"""What a warm start takes from the stored model, and whether the choices that `auto` made still hold.

A warm start trains again from the stored model's topics, and a cold one from random ones. `auto` makes its
choices of parameters by trials on held-out data. Their `Basis` is what they were made for: the corpus's
non-zeros, the number of topics that so much data supports, the cap on iterations and any lack of memory. A
`Recipe` is a model's options and the paths of its corpus. Format 1 is the earlier format of stored models.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from plsa_cli.api.guard import size_in_words
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.reading import FoundLayout, Reading
from plsa_cli.errors import announce, counted, logger
from plsa_cli.io.remembered_columns import options_by_names
from plsa_cli.model.choices import Basis
from plsa_cli.model.fit import supported_topics
from plsa_cli.model.provenance import Recipe
from plsa_cli.model.trained import Model
from plsa_cli.options.reading import LOG_COLUMNS, TEXT_COLUMNS, ReadOptions
from plsa_cli.options.training import Settings
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import NoModelError, open_model, read_recipe
from plsa_cli.text.languages import stemmer_for
from plsa_cli.text.rules import TextRules

# A corpus has outgrown its choices at this many times the non-zeros, or the topics that it supports.
_MORE_NNZ = 3
_MORE_TOPICS = 1.5
# It has shrunk out of them at this share of the non-zeros.
_LESS_NNZ = 1 / 4
# No trial runs more iterations, so a higher cap on them cannot change a choice.
_LONGEST_TRIAL = 80


def stored_in(folder: Path) -> Model | Recipe | None:
    """What a warm start has to go on: the folder's model or, if it is damaged, perhaps still its recipe."""
    try:
        return open_model(folder, verify=True)
    except NoModelError:
        logger.info("no model to warm-start from yet: starting cold")
    except DamagedError as error:
        announce(f"{error.path}: the stored model is damaged, so this run starts cold")
        with suppress(DamagedError):
            return read_recipe(folder)
    return None


def inherited_reading(recipe: Recipe, asked: ReadOptions) -> Reading:
    """How a warm start reads: by the options now `asked` over the stored ones, and by today's rules for text.

    Of the stored rules, the reader takes only the word lists and the phrases. The language is found
    afresh, since the corpus of an earlier run may have been too small to show it.
    """
    stored = with_paths(recipe.reading, recipe.provenance.located)
    inherited = stored.options
    if asked.language in (None, inherited.language):
        inherited = inherited.replace(stemmer=_chosen_stemmer(stored))
    names_columns_anew = asked.any_of(TEXT_COLUMNS + LOG_COLUMNS)
    header = None if names_columns_anew else stored.layout.header
    return Reading(asked.falling_back_on(inherited), FoundLayout(header=header), stored.text_rules)


def with_paths(reading: Reading, respell: Callable[[str], str]) -> Reading:
    """`reading` with `respell` applied to the paths of the side files that its options name."""
    options = reading.options
    if options.item_labels is not None:
        options = options.replace(item_labels=respell(options.item_labels))
    if isinstance(options.vocab, str):
        options = options.replace(vocab=respell(options.vocab))
    return reading._replace(options=options)


def basis_of(corpus: Corpus, settings: Settings, wanted_memory: int | None = None) -> Basis:
    nnz = corpus.counts.rows.nnz
    supported = supported_topics(nnz, corpus.n_documents, corpus.n_words)
    return Basis(nnz=nnz, supported=supported, iterations=settings.iterations, wanted_memory=wanted_memory)


def stored_basis(stored: Model) -> Basis:
    """What the stored choices were made for. Where format 1 did not record it, its corpus stands in."""
    of_corpus = basis_of(stored.corpus, stored.settings)
    if stored.choices is None or stored.choices.basis is None:
        return of_corpus
    return stored.choices.basis._replace(nnz=stored.choices.basis.nnz or of_corpus.nnz)


def has_outgrown(corpus: Corpus, stored: Model) -> bool:
    """Whether `corpus` is so unlike, in size, the one that `auto` chose for that it must start afresh."""
    if stored.choices is None:
        return False
    then = stored_basis(stored)
    now = basis_of(corpus, stored.settings)
    if now.nnz >= _MORE_NNZ * then.nnz or now.supported >= _MORE_TOPICS * then.supported:
        change = "outgrown"
    elif now.nnz < _LESS_NNZ * then.nnz:
        change = "shrunk far below"
    else:
        return False
    cause = f"the corpus has {change} what --auto chose for it, and now has {size_in_words(corpus)}"
    announce(f"{cause}: choosing again, and starting cold with new topics")
    return True


def why_choose_again(stored: Model, settings: Settings, corpus: Corpus, memory: int) -> str | None:
    """Why the stored choices do not hold for a run with these options, or None if they do."""
    basis = stored_basis(stored)
    if _have_options_changed(stored, settings, corpus):
        return "the options have changed"
    if _built_in_rules(corpus) != _built_in_rules(stored.corpus):
        return "the rules for text have changed"
    has_times = corpus.times is not None
    chose_with_times = stored.choices is not None and stored.choices.time_decay is not None
    if not settings.ratings and has_times != chose_with_times:
        return f"the stored choices were made {'with' if chose_with_times else 'without'} times"
    if _was_misled_by_dates(stored):
        return "misdated rows decided the stored choices"
    if basis.iterations < min(settings.iterations, _LONGEST_TRIAL):
        return f"the stored choices were made within {counted(basis.iterations, 'iteration')}"
    if basis.wanted_memory and basis.wanted_memory <= memory:
        return "there is now memory for the full model"
    return None


def _chosen_stemmer(reading: Reading) -> str | None:
    """The stored stemmer, if it is not the one that its languages would give, and so was asked for."""
    rules = reading.text_rules
    if rules is None:
        return None
    # Format 1 took all text for English.
    usual = stemmer_for(rules.languages or ["english"])
    return None if rules.stemmer == usual else rules.stemmer


def _have_options_changed(stored: Model, settings: Settings, corpus: Corpus) -> bool:
    """Whether the run differs from `stored` in an option that changes the counts, or what a trial fits."""
    if settings.without_incidental() != stored.settings.without_incidental():
        return True
    stored_options = options_by_names(stored.corpus.reading, corpus.reading)
    return corpus.reading.options.without_incidental() != stored_options.without_incidental()


def _built_in_rules(corpus: Corpus) -> TextRules | None:
    """The rules for text without the user's lists. They change with language, stemmer and release."""
    rules = corpus.reading.text_rules
    return None if rules is None else rules.built_in()


def _was_misled_by_dates(stored: Model) -> bool:
    """Whether the model took a row dated far ahead for its log's last moment, as release 2.0.0 could."""
    interest = stored.scoring.interest
    return interest is not None and interest.now is not None and interest.now > stored.corpus.period().end
