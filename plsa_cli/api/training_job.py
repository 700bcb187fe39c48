"""The steps of training, in memory or in a folder: settle the options, read the corpus, and fit a model.

A model is an ensemble of fits, its members, and the first is the main one. A warm start begins from the
members of a stored model, and a cold one at random. `auto` runs trials on held-out data to make its choices
of parameters, and their basis records what corpus and limits they were made for. A recipe is a model's
options and the paths of its corpus. A theme is a named list of --seed-words.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli import __version__
from plsa_cli.api import guard, warm_start
from plsa_cli.api.seed_words import read_themes, seeds_in
from plsa_cli.corpus.corpus import Corpus, Texts, passages_of
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.derived import modelled
from plsa_cli.corpus.identity import changed_share
from plsa_cli.corpus.inverted import with_index
from plsa_cli.corpus.reading import Reading
from plsa_cli.em.multinomial import check_topic_count
from plsa_cli.em.runner import LocalRunner, RunnerFactory
from plsa_cli.em.session import Session
from plsa_cli.errors import PlsaError, UsageError, announce, logger
from plsa_cli.evaluate.stability import stabilities
from plsa_cli.families import family_of
from plsa_cli.io.load import load_corpus
from plsa_cli.io.source import name_of, paths_of
from plsa_cli.model.choices import Choices
from plsa_cli.model.fit import Member
from plsa_cli.model.provenance import Provenance, Recipe, is_relative
from plsa_cli.model.trained import Model
from plsa_cli.options.reading import Files, ReadOptions
from plsa_cli.options.training import SPARE_TOPICS, JobOptions, Settings
from plsa_cli.runtime.ledger import Readers, keeping_ledger
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.workspace import Workspace


class TrainingJob:
    """What to train on, and how: the options that were given, over those of any stored model.

    Call `read`, `warm_up` and `fit`, in that order.
    """

    def __init__(self, options: JobOptions, stored: Model | Recipe | None = None) -> None:
        """A warm start has a `stored` model or, if that is damaged, perhaps still its recipe."""
        recipe = stored.recipe if isinstance(stored, Model) else stored
        self._force = options.force
        # Who may read the input files, and so the model. The ledger of a job's files works that out.
        self._readers = Readers()

        given_settings = _given_settings(options)
        self._asked = given_settings.falling_back_on(recipe.settings) if recipe else given_settings
        self._family = family_of(self._asked)
        given_reading = options.restricted_to(ReadOptions)
        self._reading = (
            warm_start.inherited_reading(recipe, given_reading) if recipe else Reading(given_reading)
        )

        # The model that the result replaces, and the one that it starts from. A cold start has no second.
        self._previous_model = stored if isinstance(stored, Model) else None
        self.warm_from = self._previous_model
        if self.warm_from and _theme_names(self._asked) != _theme_names(self.warm_from.settings):
            announce("the seeded themes have changed, so this run starts cold, with new topics")
            self.warm_from = None
        self._check_settings(given_settings)

        self.data: Any = options.data
        self._directory = os.getcwd()
        if self.data is None:
            self.data = _corpus_of(recipe)
            # A model stays with the directory of its corpus, from wherever it is trained again.
            if recipe and recipe.provenance.directory:
                self._directory = recipe.provenance.directory

    @property
    def settings(self) -> Settings:
        """What was asked for, with the number of topics that a warm start keeps."""
        return self._asked.replace(topics=self.warm_from.main.n_topics) if self.warm_from else self._asked

    def read(self, workspace: Workspace, folder: Path | None = None) -> tuple[Corpus, Counts]:
        """The corpus, and the part of its counts that the topics are fitted to.

        Without `force`, it must be fit to replace that of the stored model, or of the one in `folder`. A
        corpus that has outgrown the stored choices makes the run cold, and so changes `settings`.
        """
        with keeping_ledger() as ledger:
            corpus = load_corpus(
                self.data,
                self._reading.options,
                workspace,
                self._family.values,
                auto=self._asked.auto,
                inherited=self._reading,
            )
            self._readers = ledger.readers
        if replaced := self._replaced_corpus(folder):
            guard.check_replaces(corpus, name_of(self.data), replaced, force=self._force)
        if self.warm_from and self._asked.auto and warm_start.has_outgrown(corpus, self.warm_from):
            self.warm_from = None
        # Long documents may be fitted as shorter passages. Either way the pruned words are left out.
        passages = passages_of(corpus)
        counts = with_index(passages.rows, workspace) if passages else modelled(corpus, workspace)
        check_topic_count(self._asked.topics or 0, counts.n_documents)
        if workspace.spilled:
            logger.info(
                f"the corpus does not fit in memory, so parts of it are on disk in {workspace.scratch}"
            )
        return corpus, counts

    def warm_up(self, corpus: Corpus, session: Session) -> None:
        """For a warm start, give `session` the stored members, and the stored choices if they still hold."""
        stored = self.warm_from
        if stored is None:
            return
        session.start_from(stored)
        session.change = changed_share(corpus, stored.corpus)
        if not (stored.choices and self._asked.auto):
            return
        if reason := warm_start.why_choose_again(stored, self._asked, corpus, session.workspace.memory):
            logger.info(f"auto: choosing again, since {reason}")
        else:
            session.trials = list(stored.trials)
            session.choices = stored.choices._replace(basis=warm_start.stored_basis(stored))

    def fit(self, corpus: Corpus, counts: Counts, session: Session) -> Model:
        if self._asked.seed_words:
            session.seeds = seeds_in(corpus, self._asked.seed_words)
        with one_blas_thread() if self._asked.auto else nullcontext():
            (main, *others), scoring = self._family.train(corpus, counts, session)
            main = main._replace(stability=stabilities(main, others))
        # The budget that the full model needs, if a lack of memory has made this one smaller.
        wanted_memory = session.workspace.warn_of_shortfalls()
        # A fit to passages is pooled into one p(z|d) for each document.
        members = [
            member._replace(p_z_given_d=corpus.by_document(member.p_z_given_d)) for member in (main, *others)
        ]
        # Models share a lineage if their topics have the same numbers, as after a warm start.
        lineage = self.warm_from.provenance.lineage if self.warm_from else _new_lineage(main)
        provenance = self._provenance()._replace(lineage=lineage)
        # The paths of --item-labels and --vocab are stored relative to `provenance.directory`.
        corpus = replace(corpus, reading=warm_start.with_paths(corpus.reading, provenance.recorded))
        if isinstance(corpus, Texts):
            corpus = replace(corpus, passages=None)
        return Model(
            corpus=corpus,
            members=members,
            settings=self._asked,
            provenance=provenance,
            scoring=scoring,
            choices=self._completed_choices(session.choices, corpus, wanted_memory),
            trials=session.trials,
            readers=self._readers,
        )

    def _check_settings(self, given_settings: Settings) -> None:
        n_themes = len(_theme_names(self._asked))
        if self._asked.topics and n_themes > self._asked.topics:
            cause = f"--seed-words has {n_themes} themes, which is more than the topics"
            raise UsageError(
                f"{cause}; ask for {n_themes + SPARE_TOPICS} or more, to leave room for the rest"
            )
        if self.warm_from and given_settings.topics not in (None, self.warm_from.main.n_topics):
            cause = (
                f"keeps the stored model's {self.warm_from.main.n_topics} topics, not {given_settings.topics}"
            )
            remedy = "leave the number of topics out, or train without --warm-start"
            raise UsageError(f"--warm-start {cause}; {remedy}")
        if self.warm_from and self._asked.ratings != self.warm_from.settings.ratings:
            raise UsageError("--ratings differs from the stored model; train without --warm-start")
        if self._asked.word_smoothing is not None:
            self._family.require("word_smoothing")
        if given_settings.seed_words:
            self._family.require("seed_words")

    def _replaced_corpus(self, folder: Path | None) -> Corpus | None:
        """The corpus of the model that this run would replace, if the new one is meant to succeed it."""
        if self._previous_model:
            return self._previous_model.corpus
        return guard.corpus_of_same_path(self._provenance(), folder) if folder else None

    def _completed_choices(
        self, choices: Choices | None, corpus: Corpus, wanted_memory: int | None
    ) -> Choices | None:
        """New `choices`, with their basis and the reason for a kept number of topics. Stored ones stay."""
        if choices is None or choices.basis is not None:
            return choices
        basis = warm_start.basis_of(corpus, self._asked, wanted_memory)
        if self.warm_from and self.warm_from.choices:
            # The number of topics is still the one that an earlier corpus supported.
            basis = basis._replace(supported=warm_start.stored_basis(self.warm_from).supported)
        if self.warm_from and not self._asked.topics:
            kept = f"{choices.main.topics}: kept from the stored model"
            choices = choices._replace(reasons=choices.reasons | {"topics": kept})
        return choices._replace(basis=basis)

    def _provenance(self) -> Provenance:
        provenance = Provenance(
            corpus=None, is_warm=self.warm_from is not None, version=__version__, directory=self._directory
        )
        paths = list(map(provenance.recorded, paths_of(self.data)))
        if not paths:
            return provenance
        return provenance._replace(corpus=paths[0], more_paths=paths[1:] or None)


@contextmanager
def runner_for(scheduler: str | None, workspace: Workspace) -> Iterator[RunnerFactory]:
    """Where the steps of EM run: in this process, or on the Dask cluster at `scheduler`."""
    if scheduler is None:
        yield LocalRunner
        return
    if find_spec("distributed") is None:
        remedy = 'install it with `pip install ".[all]"` in a checkout of plsa'
        raise PlsaError(f"--scheduler needs Dask; {remedy}")
    with imported("plsa_cli.em.dask_client").connected(scheduler, workspace) as connection:
        yield imported("plsa_cli.em.cluster").DaskCluster(connection).runner


def _given_settings(options: JobOptions) -> Settings:
    settings = options.restricted_to(Settings)
    if options.seed_words is None:
        return settings
    return settings.replace(seed_words=read_themes(options.seed_words, options.encoding))


def _theme_names(settings: Settings) -> list[str]:
    return list(settings.seed_words or ())


def _new_lineage(main: Member) -> str:
    """A name for the topics of a cold start, which is the same whenever the fit is."""
    return xxhash.xxh3_64_hexdigest(main.p_z[:].tobytes() + main.p_w_given_z[0].tobytes())


def _corpus_of(recipe: Recipe | None) -> Files:
    """The files that the stored model was trained on."""
    if recipe is None or recipe.provenance.corpus is None:
        raise UsageError("there is no corpus to train on, and no stored model that names one; give one")
    path = recipe.provenance.corpus
    if is_relative(path) and recipe.provenance.directory is None:
        raise UsageError(f"it is not clear which {path} the stored model was trained on; give its path")
    return Files(recipe.provenance.paths)
