"""What a new corpus means for a stored model: whether it may replace it, and whether its choices hold."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.vocabulary import match_names
from plsa_cli.errors import PlsaError, announce, counted, logger
from plsa_cli.io.source import name_of
from plsa_cli.model import Basis, Model, Provenance, Recipe, supported_topics
from plsa_cli.options import Files, Settings, subset
from plsa_cli.store.arrays import DamagedError
from plsa_cli.store.manifest import NoModelError, open_model, read_recipe

# A corpus may not replace one of which it has less than these shares: of the size, and of the words in use.
_LEAST_SIZE, _LEAST_WORDS = 1 / 4, 1 / 10
# A corpus has outgrown its choices at this many times the non-zeros, or the topics that it supports.
_MORE_NNZ, _MORE_TOPICS = 3, 1.5
# No trial runs longer, so a higher cap on the iterations cannot change a choice.
_LONGEST_TRIAL = 80
# Options that change neither the counts nor what a trial fits.
_INCIDENTAL_SETTINGS = "topics", "iterations", "snapshots", "seed", "tolerance", "seed_words"
_INCIDENTAL_READING = ["format", "encoding", "skip_invalid", "vocab", "found_vocab", "item_labels"]
_INCIDENTAL_READING += ["no_excerpts", "id_column", "user_stop_list", "user_words", "phrase_list"]
_INCIDENTAL_READING += ["stemmer_version", "languages", "metadata"]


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


def check_retrain(corpus: Corpus, source: Provenance, folder: Path) -> None:
    """`check_replaces` for the model in `folder`, if it is whole and was trained on the same path."""
    with suppress(NoModelError, DamagedError):
        stored = open_model(folder)
        if _places(source) & _places(stored.provenance):
            check_replaces(corpus, name_of(Files(source.paths)), stored.corpus)


def check_replaces(corpus: Corpus, name: str, stored: Corpus) -> None:
    """Refuse a corpus that looks like a failed export of the `stored` one."""
    ratios = len(corpus.documents) / len(stored.documents), corpus.counts.rows.nnz / stored.counts.rows.nnz
    if min(ratios) < _LEAST_SIZE:
        cause = "has shrunk to under a quarter"
    elif (share := _share_of_words(stored, corpus)) < _LEAST_WORDS:
        cause = f"has hardly any ({share:.0%}) of the model's {stored.word_noun}s"
    else:
        return
    sizes = f"it has {_size(corpus)}, and the stored model {_size(stored)}"
    remedy = "the model is kept, so check the corpus, or pass --force to train on it anyway"
    raise PlsaError(f"{name}: the corpus {cause}: {sizes}; {remedy}")


def changed_share(corpus: Corpus, stored: Corpus) -> float:
    """The share of the non-zeros, old and new, in documents that have come, gone, or changed in size."""
    ids, sizes = match_names(corpus.documents, stored.documents), corpus.counts.rows.lengths()
    is_same = (ids >= 0) & (sizes == stored.counts.rows.lengths()[ids])
    is_same &= np.isclose(corpus.lengths[:], stored.lengths[:][ids])
    return 1 - 2 * int(sizes[is_same].sum()) / (corpus.counts.rows.nnz + stored.counts.rows.nnz)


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
    if has_changed := is_larger or now.nnz < _LEAST_SIZE * then.nnz:
        cause = f"the corpus has {'outgrown' if is_larger else 'shrunk far below'} what --auto chose for it"
        announce(f"{cause}, and now has {_size(corpus)}: choosing again, and starting cold with new topics")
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
    if basis.iterations < min(settings.iterations, _LONGEST_TRIAL):
        return f"the stored choices were made within {counted(basis.iterations, 'iteration')}"
    if basis.wanted_memory and basis.wanted_memory <= memory:
        return "there is now memory for the full model"
    return None


def stored_basis(stored: Model) -> Basis:
    """What the stored choices were made for. Format 1 recorded at most the topics that were supported."""
    own, known = basis_of(stored.corpus, stored.settings), stored.choices and stored.choices.basis
    return known._replace(nnz=known.nnz or own.nnz) if known else own


def _places(source: Provenance) -> set[str]:
    return {path if path == "-" else os.path.abspath(path) for path in source.paths}


def _share_of_words(stored: Corpus, corpus: Corpus) -> float:
    """The share of the stored non-zeros whose word, or its stem, is in `corpus`."""
    is_found = match_names(stored.words, corpus.words) >= 0
    if stored.stems and corpus.stems:
        is_found |= match_names(stored.stems, corpus.stems) >= 0
    return float(np.average(is_found, weights=stored.frequencies[:]))


def _size(corpus: Corpus) -> str:
    documents = counted(len(corpus.documents), corpus.document_noun)
    return f"{documents} and {counted(corpus.counts.rows.nnz, 'non-zero')}"
