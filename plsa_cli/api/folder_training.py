"""Training in a model folder, with snapshots and checkpoints, so that a run can be stopped and resumed.

A snapshot is the model's matrices after one of the last iterations, as text for the user. A checkpoint is the
state of the whole run. Both are written under `writer.private`, and only `commit` replaces the folder's model
and moves the snapshots into view.
"""

from collections.abc import Callable
from pathlib import Path

from plsa_cli.api.checkpoints import FolderSession, StopSource, Watcher, matrix_bytes
from plsa_cli.api.training_job import TrainingJob, runner_for
from plsa_cli.api.warm_start import stored_in
from plsa_cli.corpus.corpus import Corpus, Log, Texts
from plsa_cli.em.multinomial import require_word_matrices
from plsa_cli.errors import PlsaError, Stopped, logger
from plsa_cli.io.source import name_of
from plsa_cli.model.fit import DEFAULT_TOPICS, FitConfig
from plsa_cli.native.layouts import BYTES_PER_NUMBER
from plsa_cli.options.training import FolderTrainOptions, Settings
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.runtime.workspace import Workspace, require_disk
from plsa_cli.store.writer import Writer

# What the Java program, which plsa replaces, reads when it is given no corpus.
DEFAULT_CORPUS = "docs/user2vec"
# A stored non-zero is an int32 and a float32, once by rows and once in the inverted index.
_BYTES_PER_NON_ZERO = 16


def train_in_folder(
    options: FolderTrainOptions,
    folder: Path,
    watcher: Watcher,
    stops: StopSource,
    open_workspace: Callable[[WorkspaceOptions, Path], Workspace],
) -> None:
    """Train, and commit the model to `folder`, whose lock the caller holds.

    `watcher` is told of the progress, and `stops` says when a signal or the time limit ends the run.
    `open_workspace` is given the options, and the usual folder for scratch files.
    """
    writer = Writer(folder)
    stored = stored_in(folder) if options.warm_start else None
    # Even a model that is too damaged to name its corpus must not be replaced by the default one.
    takes_stored_corpus = options.warm_start and (stored is not None or writer.has_model())
    if options.data is None and not takes_stored_corpus:
        options = options.replace(data=DEFAULT_CORPUS)
    job = TrainingJob(options, stored)
    workspace = open_workspace(options, writer.private)

    with runner_for(options.scheduler, workspace) as runner:
        watcher.on_start(name_of(job.data))
        corpus, counts = job.read(workspace, folder)
        _require_room(corpus, job.settings, folder, workspace)
        if isinstance(corpus, Texts | Log) and stored is None and "auto" not in options.given():
            logger.info("this is plain EM; --auto gives a better model, with nothing to tune")
        try:
            session = FolderSession(
                job, corpus, workspace, runner, writer, watcher, stops, resume=options.resume
            )
            # From here on, a signal waits until a checkpoint can be saved.
            stops.defer()
            with session.snapshots:
                model = job.fit(corpus, counts, session)
                session.finish()
            writer.commit(model, session.snapshots.folder.name, session.snapshots.files)
        except (PlsaError, Stopped, OSError):
            # Remove what this run wrote, unless a checkpoint needs it.
            writer.tidy()
            raise
        watcher.on_end()


def _require_room(corpus: Corpus, settings: Settings, folder: Path, workspace: Workspace) -> None:
    """Refuse now, and not after hours of work, a model that the memory or the disk cannot hold."""
    n_topics = settings.topics or DEFAULT_TOPICS
    require_word_matrices(corpus.n_words, FitConfig(n_topics, iterations=1), workspace)
    n_snapshots = min(settings.snapshots, settings.iterations)
    snapshot_bytes = corpus.n_documents * n_topics * BYTES_PER_NUMBER + len(corpus.documents.utf8)
    model_bytes = matrix_bytes(corpus, settings) + _BYTES_PER_NON_ZERO * corpus.counts.rows.nnz
    n_bytes = n_snapshots * snapshot_bytes + model_bytes
    require_disk(folder, n_bytes, "the model and its snapshots (see --snapshots)")
