"""Writing a model that is in memory into a model folder."""

from pathlib import Path

from plsa_cli.api import guard
from plsa_cli.errors import PlsaError
from plsa_cli.io.source import name_of
from plsa_cli.model.trained import Model, Naming
from plsa_cli.options.reading import Files
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.lock import locked
from plsa_cli.store.names import read_naming
from plsa_cli.store.snapshots import SnapshotWriter
from plsa_cli.store.writer import Writer


def save_model(model: Model, folder: Path, workspace: Workspace, *, force: bool) -> Naming:
    """Commit `model` to `folder`. Returns its topics' names there, with any that the folder had.

    Unless `force` is given, it refuses to replace a model of the same files whose corpus was far larger or
    quite different.
    """
    with locked(folder):
        if replaced := guard.corpus_of_same_path(model.provenance, folder):
            guard.check_replaces(model.corpus, name_of(Files(model.provenance.paths)), replaced, force=force)
        writer = Writer(folder)
        try:
            # The final snapshot, the matrices as text, waits in a private folder until `commit` moves it.
            with SnapshotWriter(writer.private / writer.new_name("staged"), {}, workspace) as snapshots:
                if model.settings.snapshots:
                    last_iteration = model.settings.iterations - 1
                    snapshots.add(
                        last_iteration, model.corpus, model.main.p_z_given_d, model.main.p_w_given_z
                    )
                snapshots.wait()
            writer.commit(model, snapshots.folder.name, snapshots.files)
        except PlsaError:
            # Remove what was written in vain.
            writer.tidy()
            raise
        return read_naming(folder)
