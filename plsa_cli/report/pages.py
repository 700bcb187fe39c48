"""The two pages, that of a model and that of a sweep: the values with which their templates are filled.

A sweep fits one corpus with several numbers of topics, to compare them. A model may be an ensemble of fits,
and its page shows the topics of the main one. A theme is a topic, or several that a person has given one
name; a topic with the name HIDDEN is in none. The templates, styles and scripts are in `assets/`.
"""

from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from plsa_cli.evaluate.diagnostics import DIVERSITY_WORDS, TOP_WORDS, Diagnosis, diagnose
from plsa_cli.families import family_of
from plsa_cli.io.rows import Columns
from plsa_cli.model.trained import Model
from plsa_cli.query.names import Names, Themes
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.report.charts import line_chart
from plsa_cli.report.document_tables import document_tables
from plsa_cli.report.encoding import Table, encoded
from plsa_cli.report.facts import describe
from plsa_cli.report.highlights import RELEVANCES, Highlights
from plsa_cli.report.lettering import MapLabel, Typography, map_labels
from plsa_cli.report.render import embedded_size, render
from plsa_cli.report.topic_map import HEIGHT, WIDTH, Circle, topic_map
from plsa_cli.report.trends import breakdowns
from plsa_cli.report.word_tables import word_tables
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_k
from plsa_cli.runtime.workspace import Workspace

# The files in `assets/` of a model's page, in the order in which they are joined.
_STYLES = ["overview", "explorer", "detail", "search", "trends"]
_SCRIPTS = ["model", "route", "parts", "trends", "topic", "subjects", "map", "list", "search", "main"]
# The size that a model's page aims at, which leaves a margin under 10 MB.
_PAGE_BYTES = 9_400_000
# What a topic's markup takes beside its words, which stand both in the list and on the map.
_TOPIC_BYTES = 1000
_NEAREST_TOPICS = 5
# The smallest font on the map for each kind of screen, in the map's units. A phone shrinks the map.
_LEAST_FONT_SIZES = {"wide": 10, "phone": 15}


class _TopicRow(NamedTuple):
    """A topic in the list and on the map."""

    # p(z), and the NPMI of its top words.
    share: float
    coherence: float
    # How well the ensemble's other fits reproduce it, from 0 to 1. None if there are no others.
    stability: float | None
    words: list[str]
    # Empty if it has none, or is hidden.
    name: str
    # "hidden", or its worst fault, such as "duplicate". Empty if it has none.
    flaw: str
    circle: Circle


class _Metric(NamedTuple):
    """A column of a sweep that its page plots. The {} in `advice` stands for the corpus's noun for a word."""

    column: str
    title: str
    advice: str
    number_format: str


_SWEEP_METRICS = [
    _Metric(
        "perplexity", "Held-out perplexity", "How surprising the held-out {}s are. Lower is better.", ",.1f"
    ),
    _Metric("npmi", "Coherence", "NPMI of each topic’s top {}s. Higher is better.", "z.3f"),
    _Metric("seconds", "Seconds", "How long the fit took.", ",.3f"),
]


def model_page(model: Model, workspace: Workspace) -> bytes:
    """The page of `report`: an overview, a map and a list of the topics, and the data for its script."""
    corpus = model.corpus
    # The family is that of counts or of ratings. Only the latter has profiles: how each topic rates items.
    family = family_of(model.settings)
    between_topics, to_corpus = family.affinities(model.main)
    diagnosis = diagnose(model, between_topics, to_corpus)
    # The words and documents that each topic shows.
    highlights = Highlights.of(model, family.profiles(model), workspace.threads)
    # Topics x topics, from 0 to 1: how alike their ratings are, or else their words.
    affinities = highlights.profiles.agreements if highlights.profiles else diagnosis.affinities
    names = Names.of(model)
    themes = names.themes()

    topics = _topic_rows(model, names, diagnosis, highlights, affinities)
    lettering = Typography.of([word for topic in topics for word in topic.words])
    # The themes' shares over time, and by each column of metadata.
    by_column = breakdowns(model, themes)
    trends = [breakdown.embedded() for breakdown in by_column]
    topics_bytes = sum(_TOPIC_BYTES + 2 * embedded_size(topic.words) for topic in topics)
    free_bytes = _PAGE_BYTES - topics_bytes - embedded_size(trends)

    script_data = {
        **_words_and_documents(model, highlights, free_bytes, workspace),
        "nouns": {"document": corpus.document_noun, "word": corpus.word_noun},
        "totals": {"documents": corpus.n_documents, "words": corpus.n_words},
        "lettering": lettering._asdict(),
        "relevances": RELEVANCES,
        "nearest": _nearest_topics(affinities),
        "topics": _embedded_topics(topics, themes),
        "trends": trends,
        "rated": highlights.profiles is not None,
    }
    values = {
        **_overview(model, diagnosis),
        "corpus": corpus,
        "topics": topics,
        "frame": (WIDTH, HEIGHT),
        "lettering": lettering,
        "map_labels": _labels_by_screen(topics),
        "breakdowns": by_column,
        "themes": themes,
        "data": script_data,
    }
    return render("model.html", values, styles=_STYLES, scripts=_SCRIPTS)


def _overview(model: Model, diagnosis: Diagnosis) -> dict[str, object]:
    """The values for the top of a model's page: its settings, its quality, and its likelihood's curve."""
    facts = describe(model)
    # The history counts iterations from 0.
    iterations = [iteration + 1 for iteration, _ in model.main.history]
    likelihoods = [likelihood for _, likelihood in model.main.history]
    return {
        "name": _corpus_name(facts["corpus"]),
        "facts": facts,
        "curve": line_chart(iterations, likelihoods, width=350, height=112),
        "diagnosis": diagnosis,
        "measures": dict(diagnosis.rows()),
        "measured_words": {"npmi": TOP_WORDS, "diversity": DIVERSITY_WORDS},
    }


def _topic_rows(
    model: Model, names: Names, diagnosis: Diagnosis, highlights: Highlights, affinities: Array
) -> list[_TopicRow]:
    p_z = model.main.p_z[:]
    stabilities = diagnosis.stabilities
    rows = []
    for z, circle in enumerate(topic_map(affinities, p_z)):
        is_hidden = names.names[z] == HIDDEN
        row = _TopicRow(
            share=float(p_z[z]),
            coherence=float(diagnosis.coherences[z]),
            stability=None if stabilities is None else float(stabilities[z]),
            words=model.corpus.shown_words(highlights.leading_words(z)),
            name="" if is_hidden else names.names[z],
            flaw="hidden" if is_hidden else diagnosis.flaw(z),
            circle=circle,
        )
        rows.append(row)
    return rows


def _labels_by_screen(topics: list[_TopicRow]) -> dict[str, list[MapLabel]]:
    """The circles' labels for each kind of screen. A topic that has a name is labelled with that."""
    words_by_topic = [[topic.name] if topic.name else topic.words for topic in topics]
    radii = [topic.circle.radius for topic in topics]
    return {screen: map_labels(words_by_topic, radii, size) for screen, size in _LEAST_FONT_SIZES.items()}


def _words_and_documents(model: Model, highlights: Highlights, n_bytes: int, workspace: Workspace) -> Table:
    """The tables that the script explores, in about `n_bytes`. The documents get what the words leave."""
    page_words, tables = word_tables(model, highlights)
    document_bytes = n_bytes - embedded_size(tables)
    return tables | document_tables(model, highlights, page_words, document_bytes, workspace)


def _nearest_topics(affinities: Array) -> list[list[int]]:
    """For each topic, the others most like it, as a flat list: a topic, its affinity in thousandths, ..."""
    is_itself = np.eye(len(affinities), dtype=bool)
    nearest = top_k(np.where(is_itself, -np.inf, affinities), _NEAREST_TOPICS)
    return encoded(nearest, len(affinities))


def _embedded_topics(topics: list[_TopicRow], themes: Themes) -> list[Table]:
    """The topics as the script reads them. "theme" is a place in the trends' lists, or None if hidden."""
    return [
        {
            "share": topic.share,
            "coherence": topic.coherence,
            "flaw": topic.flaw,
            "name": topic.name,
            "stability": topic.stability,
            "hue": topic.circle.hue,
            "theme": theme,
        }
        for topic, theme in zip(topics, themes.places(), strict=True)
    ]


def sweep_page(corpus: str, columns: Columns, tolerance: float, word_noun: str) -> bytes:
    """The page for the rows `columns` of a sweep over the corpus whose path is `corpus`.

    The caller has marked one row as recommended: that with the fewest topics whose perplexity is within
    `tolerance` of the best. The page only quotes the tolerance.
    """
    sizes = columns["topics"]
    charts = {
        metric.column: line_chart(sizes, columns[metric.column], width=340, height=220, log_x=True)
        for metric in _SWEEP_METRICS
    }
    values = {
        "name": _corpus_name(corpus),
        "sizes": sizes,
        "columns": columns,
        "metrics": _SWEEP_METRICS,
        "charts": charts,
        "recommended": sizes[columns["recommended"].index(True)],
        "tolerance": tolerance,
        "word_noun": word_noun,
    }
    return render("sweep.html", values, styles=["sweep"])


def _corpus_name(path: str) -> str:
    if path == "-":
        return "Standard input"
    return PurePath(path).name or path
