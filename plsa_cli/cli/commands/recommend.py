from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import (
    command,
    file_options,
    option,
    output_options,
    print_query,
    reason_options,
    top_option,
    workspace_options,
)
from plsa_cli.options import SCORERS


@command(
    click.argument("users", metavar="[USER]...", nargs=-1),
    option("--all", "Recommend for every user."),
    option("--basket ITEM,...", "Recommend for an anonymous visitor who has these items."),
    option("--history FILE", "A log of new users, or of known users' newer events."),
    option("--by", "The scorer to rank by.  [default: blend after --auto, else topics]", SCORERS),
    top_option("10"),
    option("--include-seen", "Also rank the items that the user already has."),
    option("--exclude FILE", "Never recommend these items, one a line."),
    option("--only FILE", "Recommend only these items, one a line."),
    option("--fallback", "Give an unknown USER the popular items."),
    reason_options,
    output_options,
    file_options,
    workspace_options,
)
def recommend(folder: Path, **options: Any) -> None:
    """Rank items for each USER, for --all users, or for the users of a --history file.

    Rows: user, item, score; for a --basket: item, score. Items that a user has seen are left out. --labels
    adds the item's title, and --explain the user's items that led to it. A ratings model ranks by predicted
    rating, shrunk toward the user's mean for items that few have rated.

    \b
    Example:
      plsa train sample_data/shop.csv --auto
      plsa recommend C1001 --labels --explain
      plsa recommend --basket CF-01,CF-07
      plsa recommend --all --top 5 -o recommendations.tsv
    """
    print_query("recommend", folder, options)
