"""Training without a folder: `train` and `sweep`, and the steps of `train` that its command shares."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import xxhash

from plsa_cli import __version__
from plsa_cli import options as types
from plsa_cli.api import guard, retraining
from plsa_cli.api.naming import with_names_of
from plsa_cli.api.queries import Row, as_rows
from plsa_cli.api.seed_words import read_themes, seeds_in
from plsa_cli.api.topic_model import TopicModel
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.identity import changed_share
from plsa_cli.corpus.inverted import modelled, with_index
from plsa_cli.em.multinomial import check_topic_count
from plsa_cli.em.runner import LocalRunner, RunnerFactory
from plsa_cli.em.session import Session, axes_of
from plsa_cli.errors import PlsaError, UsageError, announce, logger
from plsa_cli.evaluate.stability import stabilities
from plsa_cli.families import family_of
from plsa_cli.io.load import load_corpus
from plsa_cli.io.rows import Columns
from plsa_cli.io.source import name_of, paths_of
from plsa_cli.model import Model, Naming, Provenance, Recipe
from plsa_cli.options import (
    BY_LANGUAGE,
    LOG_COLUMNS,
    READ_OPTIONS,
    TEXT_COLUMNS,
    WORKSPACE_OPTIONS,
    Files,
    ReadOptions,
    Settings,
    check,
    checked,
    subset,
)
from plsa_cli.runtime.ledger import Readers, keeping_ledger
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.lock import locked
from plsa_cli.store.names import read_naming
from plsa_cli.store.snapshots import SnapshotWriter
from plsa_cli.store.writer import Writer
from plsa_cli.text.languages import stemmer_for

TRAIN_OPTIONS = *Settings._fields, *READ_OPTIONS, *WORKSPACE_OPTIONS, "scheduler", "force"


def train(
    data: Any = None,
    topics: int | None = None,
    iterations: int | None = None,
    *,
    warm_start: bool | TopicModel = False,
    model: str | os.PathLike[str] | None = None,
    **options: Any,
) -> TopicModel:
    """Fit a model to `data`: paths, a list of strings, a pandas or polars frame, or a scipy matrix.

    `options` are those of `plsa train`, such as `auto=True` or `text_column="body"`. Nothing is written until
    the result's `save`. `warm_start` is a model to start from, or True for the one in the folder `model`.
    """
    if unattended := [name for name in ("resume", "time_limit") if name in options]:
        raise UsageError(f"{unattended[0]} keeps checkpoints in a folder; run `plsa train` for that")
    if model is not None and warm_start is not True:
        raise UsageError("`model` names the folder for `warm_start=True`; to write a model, call its `save`")
    options = checked({"topics": topics, "iterations": iterations, **options}, TRAIN_OPTIONS)
    stored: Model | Recipe | None = warm_start._model if isinstance(warm_start, TopicModel) else None
    if not stored and check("--warm-start", warm_start, types.SWITCH):
        stored = retraining.stored_in(Path(check("--model", model or "model", types.PATH)))
    job, own = TrainingJob(data, options, stored), subset(options, WORKSPACE_OPTIONS)
    workspace = Workspace(**own)
    with runner_for(options.get("scheduler"), workspace) as runner:
        corpus, counts = job.read(workspace)
        session = Session(job.settings, workspace, axes_of(corpus), runner)
        job.warm_up(corpus, session)
        trained = job.fit(corpus, counts, session)
    if isinstance(stored, Model):
        trained = with_names_of(stored, trained)
    return TopicModel(trained, own, is_forced="force" in options)


def sweep(data: Any, topics: Iterable[int] = (10, 20, 50, 100), **options: Any) -> list[Row]:
    """Fit each number of `topics` to `data`. Rows: topics, perplexity, npmi, seconds, recommended."""
    options = checked(options, ("iterations", "seed", *READ_OPTIONS, *WORKSPACE_OPTIONS))
    return as_rows([sweep_columns(data, topics, options, Workspace(**subset(options, WORKSPACE_OPTIONS)))[0]])


def sweep_columns(
    data: Any, topics: Any, options: dict[str, Any], workspace: Workspace
) -> tuple[Columns, str]:
    """The rows, and what the corpus calls a word."""
    from plsa_cli.tuning.text import sweep_rows

    sizes, job = check("--topics", topics, types.SIZES), TrainingJob(data, options, None)
    with one_blas_thread():
        corpus, counts = job.read(workspace)
        return sweep_rows(counts, sizes, Session(job.settings, workspace)), corpus.word_noun


class TrainingJob:
    """What to train on, and how: the `options` that were given, over those of any `stored` model.

    `stored` is then the model that the job starts from, or None for a cold start.
    """

    def __init__(self, data: Any, options: dict[str, Any], stored: Model | Recipe | None) -> None:
        if "seed_words" in options:
            options = options | {"seed_words": read_themes(options["seed_words"], options.get("encoding"))}
        self.options, self.stored = options, stored if isinstance(stored, Model) else None
        # The model that was to be started from, even if the run turns out to start cold.
        self._previous = self.stored
        recipe = stored.recipe if isinstance(stored, Model) else stored
        self._asked = (recipe.settings if recipe else Settings())._replace(
            **subset(options, Settings._fields)
        )
        self.reading = _reading_for(options, recipe)
        self._family, self._readers = family_of(self._asked), Readers()
        if self.stored and [*(self._asked.seed_words or ())] != [*(self.stored.settings.seed_words or ())]:
            announce("the seeded themes have changed, so this run starts cold, with new topics")
            self.stored = None
        if (n_themes := len(self._asked.seed_words or ())) > (self._asked.topics or n_themes):
            cause = f"--seed-words has {n_themes} themes, which is more than the topics"
            raise UsageError(f"{cause}; ask for {n_themes + 2} or more, to leave room for the rest")
        if self.stored and options.get("topics", n_topics := self.stored.main.n_topics) != n_topics:
            cause = f"keeps the stored model's {n_topics} topics, not {options['topics']}"
            remedy = "leave the number of topics out, or train without --warm-start"
            raise UsageError(f"--warm-start {cause}; {remedy}")
        if self.stored and self._family.values is not self.stored.corpus.values:
            raise UsageError("--ratings differs from the stored model; train without --warm-start")
        self._family.require(*self._asked.given_rule(), *subset(options, ["seed_words"]))
        self.data: Any = _corpus_of(recipe) if data is None else data
        # A model stays with the directory of its corpus, from wherever it is trained again.
        self._directory = (recipe and data is None and recipe.provenance.directory) or os.getcwd()

    @property
    def settings(self) -> Settings:
        """What was asked for, with the number of topics that a warm start keeps."""
        return self._asked._replace(topics=self.stored.main.n_topics) if self.stored else self._asked

    def read(self, workspace: Workspace, folder: Path | None = None) -> tuple[Corpus, Counts]:
        """The corpus, and the part of its counts that the topics are fitted to.

        Without `force`, it must be fit to replace that of the stored model, or of the one in `folder`.
        """
        with keeping_ledger() as ledger:
            corpus = load_corpus(
                self.data, self.reading, workspace, self._family.values, auto=self._asked.auto
            )
            self._readers = ledger.readers
        replaced = self._previous.corpus if self._previous else None
        if replaced is None and folder:
            replaced = guard.corpus_of_same_path(self._provenance(), folder)
        if replaced:
            guard.check_replaces(corpus, name_of(self.data), replaced, force="force" in self.options)
        if self.stored and self._asked.auto and retraining.has_outgrown(corpus, self.stored):
            self.stored = None
        counts = (
            with_index(corpus.passages.rows, workspace) if corpus.passages else modelled(corpus, workspace)
        )
        check_topic_count(self._asked.topics or 0, counts.n_documents)
        if where := workspace.spilled and workspace.scratch:
            logger.info(f"the corpus does not fit in memory, so parts of it are on disk in {where}")
        return corpus, counts

    def warm_up(self, corpus: Corpus, session: Session) -> None:
        """Fill `session` from the stored model, if any: its members, and its choices if they still hold."""
        if (stored := self.stored) is None:
            return
        session.start_from(stored)
        session.change = changed_share(corpus, stored.corpus)
        if stored.choices and self._asked.auto:
            memory = session.workspace.memory
            if why := retraining.why_choose_again(stored, self._asked, corpus, memory):
                logger.info(f"auto: choosing again, since {why}")
            else:
                basis = retraining.stored_basis(stored)
                session.trials, session.choices = list(stored.trials), stored.choices._replace(basis=basis)

    def fit(self, corpus: Corpus, counts: Counts, session: Session) -> Model:
        if themes := self._asked.seed_words:
            session.seeds = seeds_in(corpus, themes)
        with one_blas_thread() if self.settings.auto else nullcontext():
            (main, *others), scoring = self._family.train(corpus, counts, session)
            members = [main._replace(stability=stabilities(main, others)), *others]
        wanted_memory, choices = session.workspace.warn_of_shortfalls(), session.choices
        if choices and choices.basis is None:
            basis = retraining.basis_of(corpus, self._asked, wanted_memory)
            if self.stored and self.stored.choices:
                # The number of topics is still the one that an earlier corpus supported.
                basis = basis._replace(supported=retraining.stored_basis(self.stored).supported)
            choices = choices._replace(basis=basis)
        source, trials = self._provenance(), session.trials
        members = [member._replace(p_z_given_d=corpus.by_document(member.p_z_given_d)) for member in members]
        corpus = corpus._replace(reading=_with_paths(corpus.reading, source.recorded), passages=None)
        lineage = xxhash.xxh3_64_hexdigest(members[0].p_z[:].tobytes() + members[0].p_w_given_z[0].tobytes())
        source = source._replace(lineage=self.stored.provenance.lineage if self.stored else lineage)
        return Model(corpus, members, self._asked, source, scoring, choices, trials, self._readers)

    def _provenance(self) -> Provenance:
        source = Provenance(None, bool(self.stored), __version__, self._directory)
        paths = list(map(source.recorded, paths_of(self.data)))
        return source._replace(corpus=paths[0], more=paths[1:] or None) if paths else source


def _reading_for(options: dict[str, Any], recipe: Recipe | None) -> ReadOptions:
    """How to read the corpus: by the `options` that were given, over those of a stored model's `recipe`."""
    inherited = _asked_reading(recipe, options) if recipe else ReadOptions()
    given = subset(options, READ_OPTIONS)
    # A switch that has been turned off is stored as one that was never given.
    return inherited._replace(**{name: None if value is False else value for name, value in given.items()})


def _asked_reading(recipe: Recipe, options: dict[str, Any]) -> ReadOptions:
    """The options that a stored corpus was read with, less what the reader worked out for itself.

    That includes the language, which the corpus of an earlier night may have been too small to show.
    """
    reading = recipe.reading._replace(found_vocab=None, found_index_base=None)
    reading = _with_paths(reading, recipe.provenance.located)
    if subset(options, (*TEXT_COLUMNS, *LOG_COLUMNS)):
        reading = reading._replace(header=None)
    # Format 1 recorded no version of the rules. Only its stop list shows that it has the first.
    is_format_1 = reading.tokenizer is None and reading.stop_list is not None
    if is_format_1 and not subset(options, ("language", "tokenizer")):
        return reading
    was_stemmer_chosen = reading.languages and reading.stemmer != stemmer_for(reading.languages)
    keeps_stemmer = was_stemmer_chosen and options.get("language", reading.language) == reading.language
    forgotten: dict[str, Any] = dict.fromkeys(BY_LANGUAGE)
    return reading._replace(**forgotten)._replace(stemmer=reading.stemmer if keeps_stemmer else None)


def _with_paths(reading: ReadOptions, respell: Callable[[str], str]) -> ReadOptions:
    paths = subset(reading.given(), ("item_labels", "vocab"))
    respelled: dict[str, Any] = {name: respell(path) for name, path in paths.items()}
    return reading._replace(**respelled)


def _corpus_of(recipe: Recipe | None) -> Files:
    if recipe is None or (path := recipe.provenance.corpus) is None:
        raise UsageError("there is no corpus to train on, and no stored model that names one; give one")
    if path != "-" and not os.path.isabs(path) and recipe.provenance.directory is None:
        raise UsageError(f"it is not clear which {path} the stored model was trained on; give its path")
    return Files(recipe.provenance.paths)


@contextmanager
def runner_for(scheduler: str | None, workspace: Workspace) -> Iterator[RunnerFactory]:
    """Where the steps run: in this process, or on the Dask cluster at `scheduler`."""
    if scheduler is None:
        yield LocalRunner
        return
    if find_spec("distributed") is None:
        remedy = 'install it with `pip install ".[all]"` in a checkout of plsa'
        raise PlsaError(f"--scheduler needs Dask; {remedy}")
    with imported("plsa_cli.em.dask_client").connected(scheduler, workspace) as connection:
        yield imported("plsa_cli.em.cluster").DaskCluster(connection).runner


def save_model(model: Model, folder: Path, workspace: Workspace, force: bool) -> Naming:
    """Commit `model` to `folder`. Returns the names that it has there, which include the folder's own."""
    with locked(folder):
        if replaced := guard.corpus_of_same_path(model.provenance, folder):
            guard.check_replaces(model.corpus, name_of(Files(model.provenance.paths)), replaced, force=force)
        writer, last = Writer(folder), model.settings.iterations - 1
        try:
            with SnapshotWriter(writer.private / writer.new_name("staged"), {}, workspace) as snapshots:
                if model.settings.snapshots:
                    snapshots.add(last, model.corpus, model.main.p_z_given_d, model.main.p_w_given_z)
                snapshots.wait()
            writer.commit(model, snapshots.folder.name, snapshots.files)
        except PlsaError:
            writer.tidy()
            raise
        return read_naming(folder)
