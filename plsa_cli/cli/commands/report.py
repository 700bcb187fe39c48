from pathlib import Path

import click

from plsa_cli.cli.options import FILE, common_options, threads_option


def page_path(_ctx: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    """Other commands take a corpus first, and a slip must not write the page over one."""
    if path is not None and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        with open(path, "rb") as file:
            if file.read(9).lower() not in (b"", b"<!doctype"):
                raise click.BadParameter(f"{str(path)!r} exists and is not a page; name a new .html file.")
    return path


@click.command()
@click.argument("file", metavar="FILE.html", type=FILE, callback=page_path)
@threads_option
@common_options
def report(file: Path, threads: int, folder: Path) -> None:
    """Write one page to explore the model: its topics, words and documents. It needs no network.

    A large corpus is sampled, to keep the page small enough to mail. FILE.html may be `-`, for stdout.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa report report.html
    """
    from plsa_cli.cli.output import open_rows
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.report.model_page import model_page
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    with open_rows(file, as_json=False) as page:
        page.write_bytes(model_page(model, open_workspace(folder, threads, None, None)))
