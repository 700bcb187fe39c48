"""The page of a model: what is drawn as it is written, and the data that its script explores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plsa_cli.arrays import Array
from plsa_cli.evaluate.coherence import DIVERSITY_WORDS, TOP_WORDS
from plsa_cli.evaluate.diagnostics import Diagnosis, diagnose
from plsa_cli.model import Model
from plsa_cli.query.description import describe
from plsa_cli.report import layout, topics
from plsa_cli.report.chart import line_chart
from plsa_cli.report.documents import chosen_documents, document_table
from plsa_cli.report.lettering import Lettering, corpus_name, distinct_labels, fitting
from plsa_cli.report.render import embedded_size, render
from plsa_cli.report.words import chosen_words, word_table
from plsa_cli.workspace import Workspace

_STYLES = "overview.css", "explorer.css", "detail.css", "search.css"
_SCRIPTS = (
    "model.js",
    "route.js",
    "parts.js",
    "topic.js",
    "subjects.js",
    "map.js",
    "list.js",
    "search.js",
    "main.js",
)
# The size aimed at, which leaves a margin under 10 MB, and what a topic's markup takes beside its words.
_PAGE_BYTES, _TOPIC_BYTES = 9_400_000, 1000


@dataclass(frozen=True)
class TopicRow:
    """A topic in the list and on the map."""

    share: float
    coherence: float
    words: list[str]
    flaw: str
    circle: layout.Circle


def model_page(model: Model, workspace: Workspace) -> bytes:
    diagnosis, highlights = diagnose(model), topics.Highlights.of(model, workspace.threads)
    affinities = highlights.tastes.agreements if highlights.tastes else diagnosis.affinities
    rows, facts = _topic_rows(model, diagnosis, highlights, affinities), describe(model)
    iterations, likelihoods = zip(*model.main.history, strict=True)
    lettering = Lettering.of([word for row in rows for word in row.words])
    room = _PAGE_BYTES - sum(_TOPIC_BYTES + 2 * embedded_size(row.words) for row in rows)
    return render(
        "model.html",
        _STYLES,
        _SCRIPTS,
        name=corpus_name(facts["corpus"]),
        corpus=model.corpus,
        facts=facts,
        diagnosis=diagnosis,
        measures=dict(diagnosis.rows()),
        measured_words={"npmi": TOP_WORDS, "diversity": DIVERSITY_WORDS},
        curve=line_chart([iteration + 1 for iteration in iterations], likelihoods, 350, 112),
        topics=rows,
        frame=(layout.WIDTH, layout.HEIGHT),
        lettering=lettering,
        fitting=fitting,
        map_labels=distinct_labels([row.words for row in rows]),
        data=_tables(model, highlights, room, workspace) | _notes(model, affinities, rows, lettering),
    )


def _topic_rows(
    model: Model, diagnosis: Diagnosis, highlights: topics.Highlights, affinities: Array
) -> list[TopicRow]:
    shares, flaws = model.main.p_z[:], topics.flaws(diagnosis)
    return [
        TopicRow(
            float(shares[z]),
            float(diagnosis.coherences[z]),
            model.corpus.shown_words(highlights.leading(z)),
            flaws.get(z, ""),
            circle,
        )
        for z, circle in enumerate(layout.topic_map(affinities, shares))
    ]


def _tables(model: Model, highlights: topics.Highlights, room: int, workspace: Workspace) -> dict[str, Any]:
    """The documents get the `room`, in bytes, that the topics and the words leave."""
    words = chosen_words(model, highlights.all_words())
    tables = {"words": word_table(model, words), "bars": topics.topic_words(model, highlights, words)}
    documents = chosen_documents(model, np.unique(highlights.documents), words, room - embedded_size(tables))
    return tables | {
        "documents": document_table(model, documents, words, workspace),
        "strongest": topics.topic_documents(model, highlights, documents),
    }


def _notes(model: Model, affinities: Array, rows: list[TopicRow], lettering: Lettering) -> dict[str, Any]:
    corpus = model.corpus
    return {
        "nouns": {"document": corpus.document_noun, "word": corpus.word_noun},
        "totals": {"documents": corpus.n_documents, "words": corpus.n_words},
        "rated": model.settings.ratings,
        "lettering": vars(lettering),
        "relevances": topics.RELEVANCES,
        "nearest": topics.nearest_topics(affinities),
        "topics": [
            {"share": row.share, "coherence": row.coherence, "flaw": row.flaw, "hue": row.circle.hue}
            for row in rows
        ],
    }
