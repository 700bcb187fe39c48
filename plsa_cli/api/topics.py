"""`topics`: each topic's share and top words, in the whole corpus or in a part of it.

The topics are those of `model.main`, the ensemble's main fit. With --by, the rows are instead of themes: a
theme is all the topics that the user has given one name.
"""

from collections.abc import Iterator

import numpy as np

from plsa_cli.api.open_model import OpenModel
from plsa_cli.io.rows import Columns
from plsa_cli.options.queries import TopicsOptions
from plsa_cli.query.reasons import words_from_topic
from plsa_cli.query.topics import DISTINCTIVE, senses, strongest_documents, top_words
from plsa_cli.query.trends import shares_among, trend_of
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_of

# The topics of one word or document are listed down to this share.
_STRONG_SHARE = 0.01
# How many documents --explain names for a topic.
_N_EXAMPLES = 3


def topic_rows(opened: OpenModel, options: TopicsOptions) -> Iterator[Columns]:
    model = opened.model
    is_chosen = opened.documents_where(options.where)
    if options.by is not None:
        themes = opened.names.themes()
        trend = trend_of(model, themes, options.by, options.every, is_chosen)
        yield trend.columns(themes, opened.names.labels(model))
        return

    name = options.user if options.document is None else options.document
    document = None if name is None else opened.lookup.document(name)
    if options.word is not None:
        # p(z|w).
        [shares] = senses(model.main, np.array([opened.lookup.word(options.word)]))
        topics = _strongest(shares)
    elif document is not None:
        shares = model.main.p_z_given_d[document]
        topics = _strongest(shares)
    else:
        shares = model.main.p_z[:] if is_chosen is None else shares_among(model, is_chosen)
        topics = np.arange(model.main.n_topics)

    # At a relevance of 1 words rank by p(w|z). A lower one favours those that are rare elsewhere.
    words = top_words(model.main, options.top, DISTINCTIVE if options.distinctive else 1)[topics]
    columns: Columns = {
        "topic": topics.tolist(),
        "share": shares[topics].tolist(),
        "words": list(map(opened.corpus.shown_words, words)),
        "name": [opened.names.names[topic] for topic in topics],
    }
    if model.main.stability is not None:
        columns["stability"] = model.main.stability[:][topics].tolist()
    if options.labels:
        columns["title"] = opened.corpus.document_titles(strongest_documents(model, 1)[topics, 0])
    if options.explain:
        columns["reason"] = _reasons(opened, topics, document)
    yield columns


def _strongest(shares: Array) -> Array:
    """The topics with a strong share, or else the strongest one, in order of falling share."""
    n_strong = int((shares >= _STRONG_SHARE).sum())
    return top_of(shares, max(1, n_strong))


def _reasons(opened: OpenModel, topics: Array, document: int | None) -> list[str]:
    """For each topic, the words of `document` that it accounts for, or else its strongest documents."""
    if document is not None:
        return [words_from_topic(opened.model, document, topic) for topic in topics.tolist()]
    examples = strongest_documents(opened.model, _N_EXAMPLES)[topics]
    return [", ".join(opened.corpus.documents.take(documents)) for documents in examples]
