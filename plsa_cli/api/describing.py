"""`info` for a model folder, which may hold a model, an unfinished run, or both."""

from pathlib import Path

from plsa_cli.report.facts import Facts, describe
from plsa_cli.store.inspection import unfinished_run, verify_snapshots
from plsa_cli.store.manifest import MODEL, no_model, read_stored


def describe_folder(folder: Path, *, verify: bool) -> Facts:
    """The facts of the model, with when it was saved, and how far an unfinished run has got."""
    facts: Facts = {}
    if stored := read_stored(folder, MODEL, verify=verify):
        manifest, model = stored
        facts = describe(model)
        facts["saved"] = manifest["saved"]
        facts["format_version"] = manifest["format_version"]
        if verify:
            verify_snapshots(folder, manifest)
            facts["check"] = "ok"
    facts |= unfinished_run(folder, verify=verify)
    if not facts:
        raise no_model(folder)
    return facts
