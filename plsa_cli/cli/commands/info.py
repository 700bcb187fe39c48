from pathlib import Path

from plsa_cli.cli.options import command, option, output_options


@command(option("--check", "Verify every checksum of the model and its snapshots."), output_options)
def info(folder: Path, check: bool = False, output: Path | None = None, json: bool = False) -> None:
    """Say what the model is, how it was trained, and how far an unfinished run has got.

    Rows: key, value.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa info --check
    """
    from plsa_cli.evaluate.diagnostics import describe
    from plsa_cli.io.rows import key_value_rows, write_rows
    from plsa_cli.store.manifest import MODEL, no_model, read_stored
    from plsa_cli.store.writer import unfinished_run, verify_snapshots

    facts = {}
    if found := read_stored(folder, MODEL, verify=check):
        manifest, model = found
        facts = describe(model) | {"saved": manifest["saved"], "format_version": manifest["format_version"]}
        if check:
            verify_snapshots(folder, manifest)
            facts["check"] = "ok"
    if not (facts := facts | unfinished_run(folder, verify=check)):
        raise no_model(folder)
    write_rows(key_value_rows("key", facts.items()), output, json)
