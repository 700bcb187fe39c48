from pathlib import Path

import click

from plsa_cli.cli.options import FILE, command


@command(click.argument("file", metavar="FILE.npz", type=FILE))
def export(file: Path, folder: Path) -> None:
    """Write the main model as a NumPy archive that loads without pickle.

    It holds p_z_given_d (documents x topics), p_w_given_z (topics x words), p_z, documents and words.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa export model.npz
    """
    from plsa_cli.runtime.files import write_atomically
    from plsa_cli.store.export import write_npz
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    with write_atomically(file) as stream:
        write_npz(model, stream)
