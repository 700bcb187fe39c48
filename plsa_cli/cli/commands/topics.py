import sys
from pathlib import Path

import click

from plsa_cli.cli.options import POSITIVE, common_options, explain_option, labels_option, output_options

_BAR_WIDTH = 12
_STRONG_SHARE = 0.01
_EXAMPLES = 3


@click.command()
@click.option("--top", type=POSITIVE, default=10, metavar="N", help="Words for each topic.  [default: 10]")
@click.option("--distinctive", is_flag=True, help="Rank words by relevance, so that common ones do not lead.")
@click.option("--word", metavar="WORD", help="Show the senses of a word: the topics that use it.")
@click.option("--document", "--user", metavar="NAME", help="Show a document's strongest topics.")
@labels_option
@explain_option
@output_options
@common_options
def topics(
    top: int,
    distinctive: bool,
    word: str | None,
    document: str | None,
    labels: bool,
    explain: bool,
    as_json: bool,
    output: Path | None,
    folder: Path,
) -> None:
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
    if word is not None and document is not None:
        raise click.UsageError("Give --word or --document, not both.")
    import numpy as np

    from plsa_cli.cli.output import Columns, open_rows
    from plsa_cli.query.explain import words_from_topic
    from plsa_cli.query.lookup import document_id, titles_of, word_id
    from plsa_cli.query.topics import DISTINCTIVE, senses, strongest_documents, top_words
    from plsa_cli.ranking import top_of
    from plsa_cli.store.manifest import open_model

    model = open_model(folder)
    corpus, main = model.corpus, model.main
    shares, shown = main.p_z[:], np.arange(main.n_topics)
    d = None if document is None else document_id(corpus, document)
    if word is not None or d is not None:
        shares = (
            senses(main, np.array([word_id(corpus, word)]))[0] if word is not None else main.p_z_given_d[d]
        )
        shown = top_of(shares, max(1, int((shares >= _STRONG_SHARE).sum())))

    columns: Columns = {"topic": shown.tolist(), "share": shares[shown].tolist()}
    if sys.stdout.isatty() and not (as_json or output):
        columns["share"] = [f"{share:6.1%} {_bar(share / shares.max())}" for share in shares[shown]]
    columns["words"] = [
        corpus.shown_words(ids) for ids in top_words(main, top, DISTINCTIVE if distinctive else 1)[shown]
    ]
    if labels:
        columns["title"] = titles_of(corpus, strongest_documents(model, 1)[shown, 0])
    if explain and d is not None:
        columns["reason"] = [words_from_topic(model, d, z) for z in shown.tolist()]
    elif explain:
        columns["reason"] = [
            ", ".join(corpus.documents.take(ids)) for ids in strongest_documents(model, _EXAMPLES)[shown]
        ]
    with open_rows(output, as_json) as rows:
        rows.write(columns)


def _bar(fraction: float) -> str:
    whole, eighths = divmod(round(fraction * _BAR_WIDTH * 8), 8)
    return ("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()).ljust(_BAR_WIDTH)
