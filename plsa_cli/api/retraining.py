"""What a warm start takes from the stored model, and whether the choices that `auto` made still hold."""

from contextlib import suppress
from pathlib import Path

from plsa_cli.api.guard import size_in_words
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.errors import announce, counted, logger
from plsa_cli.model import Basis, Model, Recipe, supported_topics
from plsa_cli.options import Settings, subset
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import NoModelError, open_model, read_recipe

# A corpus has outgrown its choices at this many times the non-zeros, or the topics that it supports.
_MORE_NNZ, _MORE_TOPICS = 3, 1.5
# It has shrunk out of them at this share of the non-zeros.
_LESS_NNZ = 1 / 4
# No trial runs longer, so a higher cap on the iterations cannot change a choice.
_LONGEST_TRIAL = 80
# Options that change neither the counts nor what a trial fits.
_INCIDENTAL_SETTINGS = "topics", "iterations", "snapshots", "seed", "tolerance", "seed_words"
_INCIDENTAL_READING = ["format", "encoding", "skip_invalid", "vocab", "found_vocab", "item_labels"]
_INCIDENTAL_READING += ["no_excerpts", "id_column", "user_stop_list", "user_words", "phrase_list"]
_INCIDENTAL_READING += ["stemmer_version", "languages", "metadata", "header"]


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


def basis_of(corpus: Corpus, settings: Settings, wanted_memory: int | None = None) -> Basis:
    nnz = corpus.counts.rows.nnz
    supported = supported_topics(nnz, corpus.n_documents, corpus.n_words)
    return Basis(nnz, supported, settings.iterations, wanted_memory)


def has_outgrown(corpus: Corpus, stored: Model) -> bool:
    """Whether `corpus` is so unlike, in size, the one that `auto` chose for that it must start afresh."""
    if stored.choices is None:
        return False
    then, now = stored_basis(stored), basis_of(corpus, stored.settings)
    is_larger = now.nnz >= _MORE_NNZ * then.nnz or now.supported >= _MORE_TOPICS * then.supported
    if has_changed := is_larger or now.nnz < _LESS_NNZ * then.nnz:
        cause = f"the corpus has {'outgrown' if is_larger else 'shrunk far below'} what --auto chose for it"
        consequence = "choosing again, and starting cold with new topics"
        announce(f"{cause}, and now has {size_in_words(corpus)}: {consequence}")
    return has_changed


def why_choose_again(stored: Model, settings: Settings, corpus: Corpus, memory: int) -> str | None:
    """Why the stored choices do not hold for a run with these options, or None if they do."""
    basis, reading = stored_basis(stored), corpus.reading
    same_settings = stored.settings._replace(**subset(settings._asdict(), _INCIDENTAL_SETTINGS))
    same_reading = stored.corpus.reading._replace(**subset(reading._asdict(), _INCIDENTAL_READING))
    # Format 1 did not record the version of the tokenizer.
    same_reading = same_reading._replace(tokenizer=same_reading.tokenizer or (reading.tokenizer and 1))
    if (same_settings, same_reading) != (settings, reading):
        return "the options have changed"
    if stored.choices and not settings.ratings and (stored.choices.fading is None) != (corpus.times is None):
        return f"the stored choices were made {'with' if corpus.times is None else 'without'} times"
    if _was_misled_by_dates(stored):
        return "misdated rows decided the stored choices"
    if basis.iterations < min(settings.iterations, _LONGEST_TRIAL):
        return f"the stored choices were made within {counted(basis.iterations, 'iteration')}"
    if basis.wanted_memory and basis.wanted_memory <= memory:
        return "there is now memory for the full model"
    return None


def stored_basis(stored: Model) -> Basis:
    """What the stored choices were made for. Format 1 recorded at most the topics that were supported."""
    own, known = basis_of(stored.corpus, stored.settings), stored.choices and stored.choices.basis
    return known._replace(nnz=known.nnz or own.nnz) if known else own


def _was_misled_by_dates(stored: Model) -> bool:
    """Whether the model took a misdated row for its log's last moment, as release 2.0.0 could."""
    interest = stored.scoring.interest
    return interest is not None and interest.now is not None and interest.now > stored.corpus.period().end
