from pathlib import Path

import click

from plsa_cli.cli.options import common_options, labels_option, output_options, threads_option
from plsa_cli.cli.reading import file_options
from plsa_cli.readers.options import ReadOptions


@click.command()
@click.argument("file")
@labels_option
@output_options
@file_options
@threads_option
@common_options
def predict(
    file: str,
    labels: bool,
    as_json: bool,
    output: Path | None,
    reading: ReadOptions,
    threads: int,
    folder: Path,
) -> None:
    """Predict a rating for each user-item pair in FILE, from a model trained with --ratings.

    Rows: user, item, rating, in the order of FILE, which may be - for standard input. A rating stays
    within the scale of the training data. A pair with an unknown user or item gets a mean, and is counted on
    stderr.

    \b
    Example:
      plsa train sample_data/ratings.csv --ratings --auto
      plsa predict sample_data/ratings.csv -o predictions.tsv
    """
    from plsa_cli.cli.output import open_rows
    from plsa_cli.cli.progress import with_progress
    from plsa_cli.errors import UsageError
    from plsa_cli.readers.load import read_pairs
    from plsa_cli.recommend.catalogue import item_titles
    from plsa_cli.recommend.prediction import Unknowns, predicted
    from plsa_cli.store.manifest import open_model
    from plsa_cli.threads import Threads

    model = open_model(folder)
    if not model.settings.ratings:
        raise UsageError(
            f"{folder}: this is not a ratings model; train it with --ratings, or use `plsa recommend`"
        )
    corpus, pool, unknown = model.corpus, Threads(threads), Unknowns()
    with open_rows(output, as_json) as rows:
        for pairs in with_progress(read_pairs(file, reading, model.corpus.reading), "pairs"):
            user_names, item_names = (names.to_list() for names in pairs)
            users, items = corpus.documents.find(user_names), corpus.words.find(item_names)
            ratings = predicted(model, users, items, pool, unknown).tolist()
            titles = {"title": item_titles(corpus, items)} if labels else {}
            rows.write({"user": user_names, "item": item_names, "rating": ratings, **titles})
    unknown.report(file)
