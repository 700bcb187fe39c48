"""Training without a folder: `train` and `sweep`, and the steps of `train` that its command shares."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from plsa_cli import __version__
from plsa_cli import options as types
from plsa_cli.api.queries import Row, as_rows
from plsa_cli.api.topic_model import TopicModel
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.inverted import modelled
from plsa_cli.em.session import Session, axes_of
from plsa_cli.em.step import LocalRunner, RunnerFactory
from plsa_cli.errors import PlsaError, UsageError, logger
from plsa_cli.families import family_of
from plsa_cli.io.lists import is_path
from plsa_cli.io.load import load_corpus
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model, Provenance
from plsa_cli.options import READ_OPTIONS, WORKSPACE_OPTIONS, ReadOptions, Settings, check, checked, subset
from plsa_cli.runtime.libraries import imported, one_blas_thread
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.lock import locked
from plsa_cli.store.manifest import NoModelError, open_model
from plsa_cli.store.snapshots import SnapshotWriter
from plsa_cli.store.writer import Writer

TRAIN_OPTIONS = *Settings._fields, *READ_OPTIONS, *WORKSPACE_OPTIONS, "scheduler"


def train(
    data: Any = None,
    topics: int | None = None,
    iterations: int | None = None,
    *,
    warm_start: bool | TopicModel = False,
    model: str | os.PathLike[str] | None = None,
    **options: Any,
) -> TopicModel:
    """Fit a model to `data`: a path, a list of strings, a pandas or polars frame, or a scipy matrix.

    `options` are those of `plsa train`, such as `auto=True` or `text_column="body"`. Nothing is written until
    the result's `save`. `warm_start` is a model to start from, or True for the one in the folder `model`.
    """
    if unattended := [name for name in ("resume", "time_limit") if name in options]:
        raise UsageError(f"{unattended[0]} keeps checkpoints in a folder; run `plsa train` for that")
    if model is not None and warm_start is not True:
        raise UsageError("`model` names the folder for `warm_start=True`; to write a model, call its `save`")
    options = checked({"topics": topics, "iterations": iterations, **options}, TRAIN_OPTIONS)
    stored = warm_start._model if isinstance(warm_start, TopicModel) else None
    if not stored and check("--warm-start", warm_start, types.SWITCH):
        stored = model_to_start_from(Path(check("--model", model or "model", types.PATH)))
    job, own = TrainingJob(data, options, stored), subset(options, WORKSPACE_OPTIONS)
    workspace = Workspace(**own)
    with runner_for(options.get("scheduler"), workspace) as runner:
        corpus, counts = job.read(workspace)
        session = Session(job.settings, workspace, axes_of(corpus), runner)
        if job.stored:
            session.start_from(job.stored)
        return TopicModel(job.fit(corpus, counts, session), own)


def sweep(data: Any, topics: Iterable[int] = (10, 20, 50, 100), **options: Any) -> list[Row]:
    """Fit each number of `topics` to `data`. Rows: topics, perplexity, npmi, seconds, recommended."""
    options = checked(options, ("iterations", "seed", *READ_OPTIONS, *WORKSPACE_OPTIONS))
    return as_rows([sweep_columns(data, topics, options, Workspace(**subset(options, WORKSPACE_OPTIONS)))])


def sweep_columns(data: Any, topics: Any, options: dict[str, Any], workspace: Workspace) -> Columns:
    from plsa_cli.tuning.text import sweep_rows

    sizes, job = check("--topics", topics, types.SIZES), TrainingJob(data, options, None)
    with one_blas_thread():
        return sweep_rows(job.read(workspace)[1], sizes, Session(job.settings, workspace))


class TrainingJob:
    """What to train on, and how: the `options` that were given, over those of any `stored` model."""

    def __init__(self, data: Any, options: dict[str, Any], stored: Model | None) -> None:
        settings = stored.settings._replace(topics=stored.main.n_topics) if stored else Settings()
        self.settings, self.stored = settings._replace(**subset(options, Settings._fields)), stored
        reading = (stored.corpus.reading if stored else ReadOptions())._replace(found_vocab=None)
        self.reading = reading._replace(found_index_base=None, **subset(options, READ_OPTIONS))
        if stored and self.settings.topics != settings.topics:
            cause = f"keeps the stored model's {settings.topics} topics, not {self.settings.topics}"
            remedy = "leave the number of topics out, or train without --warm-start"
            raise UsageError(f"--warm-start {cause}; {remedy}")
        self._family, self.options = family_of(self.settings), options
        if stored and self._family.values is not stored.corpus.values:
            raise UsageError("--ratings differs from the stored model; train without --warm-start")
        self._family.require(*self.settings.given_rule())
        self.data: Any = stored.provenance.corpus if data is None and stored else data
        if self.data is None:
            raise UsageError("there is no corpus to train on, and no stored model that names one; give one")

    def read(self, workspace: Workspace) -> tuple[Corpus, Counts]:
        """The corpus, and the part of its counts that the topics are fitted to."""
        corpus = load_corpus(self.data, self.reading, workspace, self._family.values)
        counts = modelled(corpus, workspace)
        if where := workspace.spilled and workspace.scratch:
            logger.info(f"the corpus does not fit in memory, so parts of it are on disk in {where}")
        return corpus, counts

    def fit(self, corpus: Corpus, counts: Counts, session: Session) -> Model:
        with one_blas_thread() if self.settings.auto else nullcontext():
            members, scoring = self._family.train(corpus, counts, session)
        path = os.fspath(self.data) if is_path(self.data) else None
        provenance = Provenance(path, bool(self.stored), __version__)
        return Model(corpus, members, self.settings, provenance, scoring, session.choices, session.trials)


def model_to_start_from(folder: Path) -> Model | None:
    try:
        return open_model(folder)
    except NoModelError:
        logger.info("no model to warm-start from yet: starting cold")
        return None


@contextmanager
def runner_for(scheduler: str | None, workspace: Workspace) -> Iterator[RunnerFactory]:
    """Where the steps run: in this process, or on the Dask cluster at `scheduler`."""
    if scheduler is None:
        yield LocalRunner
        return
    if find_spec("distributed") is None:
        remedy = 'install it with `pip install ".[all]"` in a checkout of plsa'
        raise PlsaError(f"--scheduler needs Dask; {remedy}")
    with imported("plsa_cli.em.cluster").connected(scheduler, workspace) as cluster:
        yield cluster.runner


def save_model(model: Model, folder: Path, workspace: Workspace) -> None:
    with locked(folder):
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
