from pathlib import Path

import click

from plsa_cli.cli.options import (
    FILE,
    common_options,
    explain_option,
    labels_option,
    output_options,
    top_option,
    workspace_options,
)
from plsa_cli.cli.reading import file_options
from plsa_cli.readers.options import ReadOptions
from plsa_cli.recommend import SIGNALS


@click.command()
@click.argument("users", metavar="[USER]...", nargs=-1)
@click.option("--all", "for_all", is_flag=True, help="Recommend for every user.")
@click.option("--history", metavar="FILE", help="A log of new users, or of known users' newer events.")
@click.option(
    "--by",
    type=click.Choice(SIGNALS),
    help="The signal to rank by.  [default: blend after --auto, else topics]",
)
@top_option("10")
@click.option("--include-seen", is_flag=True, help="Also rank the items that the user already has.")
@click.option("--exclude", type=FILE, metavar="FILE", help="Never recommend these items, one a line.")
@click.option("--only", type=FILE, metavar="FILE", help="Recommend only these items, one a line.")
@click.option("--fallback", is_flag=True, help="Give an unknown USER the popular items.")
@labels_option
@explain_option
@output_options
@file_options
@workspace_options
@common_options
def recommend(
    users: tuple[str, ...],
    for_all: bool,
    history: str | None,
    by: str | None,
    top: int | None,
    include_seen: bool,
    exclude: Path | None,
    only: Path | None,
    fallback: bool,
    labels: bool,
    explain: bool,
    as_json: bool,
    output: Path | None,
    reading: ReadOptions,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
) -> None:
    """Rank items for each USER, for --all users, or for the users of a --history file.

    Rows: user, item, score. Items that a user has seen are left out. --labels adds the item's title, and
    --explain the user's items that led to it. A ratings model ranks by predicted rating, shrunk toward the
    user's mean for items that few have rated.

    \b
    Example:
      plsa train sample_data/shop.csv --auto
      plsa recommend C1001 --labels --explain
      plsa recommend --all --top 5 -o recommendations.tsv
    """
    if users and for_all:
        raise click.UsageError("Give USER or --all, not both.")
    if not (users or for_all or history is not None):
        raise click.UsageError("Give a USER, --all or --history FILE.")
    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.cli.progress import with_progress
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.recommend.catalogue import barred_items, item_titles
    from plsa_cli.recommend.requests import by_name, everybody, from_history
    from plsa_cli.recommend.serving import Recommender
    from plsa_cli.recommend.signals import Signals, default_signal
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    corpus, workspace = model.corpus, open_workspace(folder, threads, memory, scratch)
    barred = barred_items(corpus, exclude, only, reading.encoding)
    with open_rows(output, as_json) as rows:
        newer = None if history is None else from_history(model, history, reading, workspace)
        if users:
            requests = by_name(model, newer, users, fallback)
        else:
            requests = [newer] if newer and not for_all else everybody(model, newer)
        signals = Signals(model, workspace)
        recommender = Recommender(
            signals.named(by or default_signal(model)), signals.named("popularity"), include_seen, barred
        )
        for request in with_progress([piece for whole in requests for piece in whole.pieces()], "users"):
            for ranking in recommender.rank(request.audience, request.users, top or 10, workspace):
                columns: Columns = {
                    "user": request.names.take(request.users[ranking.rows]),
                    "item": corpus.words.take(ranking.ids),
                    "score": ranking.scores.tolist(),
                }
                if labels:
                    columns["title"] = item_titles(corpus, ranking.ids)
                if explain:
                    columns["reason"] = recommender.reasons(corpus, request.audience, request.users, ranking)
                rows.write(columns)
