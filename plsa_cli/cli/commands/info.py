from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import common_options, output_options


@click.command()
@click.option("--check", is_flag=True, help="Verify every checksum of the model and its snapshots.")
@output_options
@common_options
def info(check: bool, as_json: bool, output: Path | None, folder: Path) -> None:
    """Say what the model is, how it was trained, and how far an unfinished run has got.

    Rows: key, value.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa info --check
    """
    from plsa_cli.cli.output import open_rows
    from plsa_cli.query.description import describe
    from plsa_cli.store.inspection import unfinished_run, verify_snapshots
    from plsa_cli.store.manifest import MODEL, no_model, read_named

    facts: dict[str, Any] = {}
    if found := read_named(folder, MODEL, verify=check):
        manifest, model = found
        facts = describe(model) | {"saved": manifest["saved"], "format_version": manifest["format_version"]}
        if check:
            verify_snapshots(folder, manifest)
            facts["check"] = "ok"
    facts |= unfinished_run(folder, verify=check)
    if not facts:
        raise no_model(folder)
    with open_rows(output, as_json) as rows:
        rows.write_pairs("key", facts.items())
