"""The page of a model: what is drawn as it is written, and the data that its script explores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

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
# What the page aims to stay under, and what its frame and each topic's markup take of that.
_PAGE_BYTES, _FRAME_BYTES, _TOPIC_BYTES = 9_500_000, 100_000, 1200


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
    rows, facts = _topic_rows(model, diagnosis, highlights), describe(model)
    iterations, likelihoods = zip(*model.main.history, strict=True)
    lettering = Lettering.of([word for row in rows for word in row.words])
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
        curve=line_chart([iteration + 1 for iteration in iterations], likelihoods, 400, 112),
        topics=rows,
        frame=(layout.WIDTH, layout.HEIGHT),
        lettering=lettering,
        fitting=fitting,
        map_labels=distinct_labels([row.words for row in rows]),
        data=_tables(model, highlights, workspace) | _notes(model, diagnosis, rows, lettering),
    )


def _topic_rows(model: Model, diagnosis: Diagnosis, highlights: topics.Highlights) -> list[TopicRow]:
    shares, flaws = model.main.p_z[:], topics.flaws(diagnosis)
    return [
        TopicRow(
            float(shares[z]),
            float(diagnosis.coherences[z]),
            model.corpus.shown_words(highlights.words[z, 0, :TOP_WORDS]),
            flaws.get(z, ""),
            circle,
        )
        for z, circle in enumerate(layout.topic_map(diagnosis.affinities, shares))
    ]


def _tables(model: Model, highlights: topics.Highlights, workspace: Workspace) -> dict[str, Any]:
    """The documents get the room that the topics and the words leave."""
    words = chosen_words(model, highlights.all_words())
    tables = {"words": word_table(model, words), "bars": topics.topic_words(model, highlights, words)}
    room = _PAGE_BYTES - _FRAME_BYTES - _TOPIC_BYTES * model.main.n_topics - embedded_size(tables)
    documents = chosen_documents(model, np.unique(highlights.documents), words, room)
    return tables | {
        "documents": document_table(model, documents, words, workspace),
        "strongest": topics.topic_documents(model, highlights, documents),
    }


def _notes(model: Model, diagnosis: Diagnosis, rows: list[TopicRow], lettering: Lettering) -> dict[str, Any]:
    corpus = model.corpus
    return {
        "nouns": {"document": corpus.document_noun, "word": corpus.word_noun},
        "totals": {"documents": corpus.n_documents, "words": corpus.n_words},
        "rated": model.settings.ratings,
        "lettering": vars(lettering),
        "relevances": topics.RELEVANCES,
        "nearest": topics.nearest_topics(diagnosis),
        "topics": [
            {"share": row.share, "coherence": row.coherence, "flaw": row.flaw, "hue": row.circle.hue}
            for row in rows
        ],
    }
