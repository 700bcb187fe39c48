from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import FILE, command, open_for_one_query, threads_option


def page_path(_ctx: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    """Other commands take a corpus first, and a slip must not write the page over one."""
    if path is not None and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        with open(path, "rb") as file:
            if file.read(9).lower() not in (b"", b"<!doctype"):
                raise click.BadParameter(f"{str(path)!r} exists and is not a page; name a new .html file.")
    return path


@command(click.argument("file", metavar="FILE.html", type=FILE, callback=page_path), threads_option)
def report(file: Path, folder: Path, **options: Any) -> None:
    """Write one page to explore the model: its topics, words and documents. It needs no network.

    A large corpus is sampled, to keep the page small enough to mail. FILE.html may be `-`, for stdout.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa report report.html
    """
    from plsa_cli.runtime.files import open_output

    model = open_for_one_query(folder, options)
    with open_output(file) as page:
        page.write(model.report().encode())
