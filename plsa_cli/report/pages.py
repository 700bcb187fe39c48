"""The two pages: that of a model, and that of a sweep."""

from typing import Any, NamedTuple

import numpy as np

from plsa_cli.evaluate.diagnostics import DIVERSITY_WORDS, TOP_WORDS, Diagnosis, describe, diagnose
from plsa_cli.families import family_of
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.report.chart import line_chart
from plsa_cli.report.layout import HEIGHT, WIDTH, Circle, topic_map
from plsa_cli.report.render import Typography, corpus_name, distinct_labels, embedded_size, fitting, render
from plsa_cli.report.tables import (
    RELEVANCES,
    Highlights,
    chosen_documents,
    chosen_words,
    document_table,
    flaws,
    nearest_topics,
    topic_documents,
    topic_words,
    word_table,
)
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.workspace import Workspace

_STYLES = "overview.css", "explorer.css", "detail.css", "search.css"
_SCRIPTS = [
    f"{name}.js" for name in ("model", "route", "parts", "topic", "subjects", "map", "list", "search", "main")
]
# The size aimed at, which leaves a margin under 10 MB, and what a topic's markup takes beside its words.
_PAGE_BYTES, _TOPIC_BYTES = 9_400_000, 1000
# A column, its title, how to read it, and the format of its numbers.
_METRICS = (
    ("perplexity", "Held-out perplexity", "How surprising the held-out words are. Lower is better.", ",.1f"),
    ("npmi", "Coherence", "NPMI of each topic’s top words. Higher is better.", "z.3f"),
    ("seconds", "Seconds", "How long the fit took.", ",.3f"),
)


class TopicRow(NamedTuple):
    """A topic in the list and on the map."""

    share: float
    coherence: float
    words: list[str]
    flaw: str
    circle: Circle


def model_page(model: Model, workspace: Workspace) -> bytes:
    family = family_of(model.settings)
    diagnosis = diagnose(model, *family.affinities(model.main))
    highlights = Highlights.of(model, family.profiles(model), workspace.threads)
    affinities = highlights.profiles.agreements if highlights.profiles else diagnosis.affinities
    rows, facts = _topic_rows(model, diagnosis, highlights, affinities), describe(model)
    iterations, likelihoods = zip(*model.main.history, strict=True)
    lettering = Typography.of([word for row in rows for word in row.words])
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
        frame=(WIDTH, HEIGHT),
        lettering=lettering,
        fitting=fitting,
        map_labels=distinct_labels([row.words for row in rows]),
        data=_tables(model, highlights, room, workspace)
        | _overview(model, affinities, rows, lettering)
        | {"rated": highlights.profiles is not None},
    )


def _topic_rows(
    model: Model, diagnosis: Diagnosis, highlights: Highlights, affinities: Array
) -> list[TopicRow]:
    shares, faults = model.main.p_z[:], flaws(diagnosis)
    return [
        TopicRow(
            float(shares[z]),
            float(diagnosis.coherences[z]),
            model.corpus.shown_words(highlights.leading(z)),
            faults.get(z, ""),
            circle,
        )
        for z, circle in enumerate(topic_map(affinities, shares))
    ]


def _tables(model: Model, highlights: Highlights, room: int, workspace: Workspace) -> dict[str, Any]:
    """The documents get the `room`, in bytes, that the topics and the words leave."""
    words = chosen_words(model, highlights.all_words())
    tables = {"words": word_table(model, words), "bars": topic_words(model, highlights, words)}
    documents = chosen_documents(model, np.unique(highlights.documents), words, room - embedded_size(tables))
    return tables | {
        "documents": document_table(model, documents, words, workspace),
        "strongest": topic_documents(model, highlights, documents),
    }


def _overview(model: Model, affinities: Array, rows: list[TopicRow], lettering: Typography) -> dict[str, Any]:
    corpus = model.corpus
    return {
        "nouns": {"document": corpus.document_noun, "word": corpus.word_noun},
        "totals": {"documents": corpus.n_documents, "words": corpus.n_words},
        "lettering": lettering._asdict(),
        "relevances": RELEVANCES,
        "nearest": nearest_topics(affinities),
        "topics": [
            {"share": row.share, "coherence": row.coherence, "flaw": row.flaw, "hue": row.circle.hue}
            for row in rows
        ],
    }


def sweep_page(corpus: str, columns: Columns, tolerance: float) -> bytes:
    """`columns` are the rows of `sweep`. Its recommended size is within `tolerance` of the best perplexity."""
    sizes = columns["topics"]
    return render(
        "sweep.html",
        ["sweep.css"],
        [],
        name=corpus_name(corpus),
        sizes=sizes,
        columns=columns,
        metrics=_METRICS,
        charts={key: line_chart(sizes, columns[key], 340, 220, logarithmic=True) for key, *_ in _METRICS},
        recommended=sizes[columns["recommended"].index(True)],
        tolerance=tolerance,
    )
