"""`predict`: a rating for each pair of a user and an item."""

from collections.abc import Iterator

from plsa_cli.api.open_model import OpenModel
from plsa_cli.errors import counted, logger
from plsa_cli.io.load import read_pairs
from plsa_cli.io.rows import Columns
from plsa_cli.options.queries import PredictOptions
from plsa_cli.options.reading import ReadOptions
from plsa_cli.recommend.ratings import predict_pairs


def prediction_rows(opened: OpenModel, options: PredictOptions) -> Iterator[Columns]:
    opened.family.require("predict")
    corpus = opened.corpus
    workspace = opened.workspace
    n_unknown_pairs = n_unknown_users = n_unknown_items = 0
    pairs = read_pairs(options.data, options.restricted_to(ReadOptions), corpus.reading)
    for user_names, item_names in workspace.progress(pairs, "pairs"):
        # Users stand where documents do, and items where words do. An unknown name gets the id -1.
        users = corpus.documents.find(user_names)
        items = corpus.words.find(item_names)
        ratings, (is_unknown_user, is_unknown_item) = predict_pairs(
            opened.model, users, items, workspace.threads
        )
        n_unknown_pairs += (is_unknown_user | is_unknown_item).sum()
        n_unknown_users += is_unknown_user.sum()
        n_unknown_items += is_unknown_item.sum()
        columns: Columns = {"user": user_names, "item": item_names, "rating": ratings.tolist()}
        if options.labels:
            columns["title"] = corpus.item_titles(items)
        yield columns
    if n_unknown_pairs:
        causes = f"{n_unknown_users:,} with an unknown user, {n_unknown_items:,} with an unknown item"
        logger.warning(f"{counted(n_unknown_pairs, 'pair')} got a mean: {causes}")
