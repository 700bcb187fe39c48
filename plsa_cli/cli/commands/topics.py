import sys
from pathlib import Path
from typing import Any

from plsa_cli.cli.options import command, option, output_options, print_query, reason_options

_BAR_WIDTH = 12


@command(
    option("--top N", "Words for each topic.  [default: 10]"),
    option("--distinctive", "Rank words by relevance, so that common ones do not lead."),
    option("--word WORD", "Show the senses of a word: the topics that use it."),
    option("--document --user NAME", "Show a document's strongest topics."),
    reason_options,
    output_options,
)
def topics(folder: Path, **options: Any) -> None:
    """Show each topic's share and top words.

    Rows: topic, share, word, word, ... With --word or --document the share is that of the word or the
    document, and topics come strongest first, down to 1%. --labels adds the title of the topic's
    strongest document. --explain adds the document's words that the topic accounts for, or else its
    strongest documents.

    \b
    Example:
      plsa train sample_data/english.jsonl 6
      plsa topics --distinctive
      plsa topics --word apple
    """
    is_read_by_eye = sys.stdout.isatty() and not options.keys() & {"json", "output"}
    print_query("topics", folder, options, _with_bars if is_read_by_eye else None)


def _with_bars(columns: dict[str, Any]) -> dict[str, Any]:
    shares = columns["share"]
    return columns | {"share": [f"{share:6.1%} {_bar(share / max(shares))}" for share in shares]}


def _bar(fraction: float) -> str:
    whole, eighths = divmod(round(fraction * _BAR_WIDTH * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(_BAR_WIDTH)
