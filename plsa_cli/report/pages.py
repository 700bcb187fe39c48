"""The two pages: that of a model, and that of a sweep."""

from typing import Any, NamedTuple

from plsa_cli.evaluate.diagnostics import DIVERSITY_WORDS, TOP_WORDS, describe, diagnose
from plsa_cli.families import family_of
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.options import subset
from plsa_cli.query.names import Names
from plsa_cli.query.names_file import HIDDEN
from plsa_cli.report.layout import HEIGHT, WIDTH, Circle, line_chart, topic_map
from plsa_cli.report.render import Typography, corpus_name, embedded_size, map_labels, render
from plsa_cli.report.tables import RELEVANCES, Highlights, explorer_tables, nearest_topics
from plsa_cli.report.trends import breakdowns
from plsa_cli.runtime.workspace import Workspace

_STYLES = "overview", "explorer", "detail", "search", "trends"
_SCRIPTS = "model", "route", "parts", "trends", "topic", "subjects", "map", "list", "search", "main"
# The size aimed at, which leaves a margin under 10 MB, and what a topic's markup takes beside its words.
_PAGE_BYTES, _TOPIC_BYTES = 9_400_000, 1000
_SHOWN = "share", "coherence", "flaw", "name", "stability"
# The smallest type on the map, in its own units. A phone shrinks the map.
_LEAST_TYPE = {"wide": 10, "phone": 15}
# A column, its title, how to read it, and the format of its numbers.
_METRICS = (
    ("perplexity", "Held-out perplexity", "How surprising the held-out {}s are. Lower is better.", ",.1f"),
    ("npmi", "Coherence", "NPMI of each topic’s top {}s. Higher is better.", "z.3f"),
    ("seconds", "Seconds", "How long the fit took.", ",.3f"),
)


class TopicRow(NamedTuple):
    """A topic in the list and on the map."""

    share: float
    coherence: float
    words: list[str]
    flaw: str
    circle: Circle
    name: str
    stability: float | None


def model_page(model: Model, workspace: Workspace) -> bytes:
    """The page of `report`: an overview, a map of the topics, and the data that its scripts explore."""
    corpus, family = model.corpus, family_of(model.settings)
    facts, diagnosis = describe(model), diagnose(model, *family.affinities(model.main))
    highlights = Highlights.of(model, family.profiles(model), workspace.threads)
    affinities = highlights.profiles.agreements if highlights.profiles else diagnosis.affinities
    shares, rows = model.main.p_z[:], []
    names = Names.of(model)
    themes, stabilities = names.themes(), diagnosis.stabilities
    for z, circle in enumerate(topic_map(affinities, shares)):
        words, coherence = corpus.shown_words(highlights.leading(z)), float(diagnosis.coherences[z])
        name, flaw = ("", "hidden") if names.names[z] == HIDDEN else (names.names[z], diagnosis.flaw(z))
        stability = None if stabilities is None else float(stabilities[z])
        rows.append(TopicRow(float(shares[z]), coherence, words, flaw, circle, name, stability))
    by_column = breakdowns(model, themes)
    trends = [breakdown.embedded() for breakdown in by_column]
    iterations, likelihoods = zip(*model.main.history, strict=True)
    lettering = Typography.of([word for row in rows for word in row.words])
    room = (
        _PAGE_BYTES - sum(_TOPIC_BYTES + 2 * embedded_size(row.words) for row in rows) - embedded_size(trends)
    )
    shown = [
        subset(row._asdict(), _SHOWN) | {"hue": row.circle.hue, "theme": theme}
        for row, theme in zip(rows, themes.places(), strict=True)
    ]
    data = explorer_tables(model, highlights, room, workspace) | {
        "nouns": {"document": corpus.document_noun, "word": corpus.word_noun},
        "totals": {"documents": corpus.n_documents, "words": corpus.n_words},
        "lettering": lettering._asdict(),
        "relevances": RELEVANCES,
        "nearest": nearest_topics(affinities),
        "topics": shown,
        "trends": trends,
        "rated": highlights.profiles is not None,
    }
    curve = line_chart([iteration + 1 for iteration in iterations], likelihoods, 350, 112)
    overview: dict[str, Any] = {
        "name": corpus_name(facts["corpus"]),
        "corpus": corpus,
        "facts": facts,
        "curve": curve,
    }
    overview |= {"diagnosis": diagnosis, "measures": dict(diagnosis.rows())}
    overview |= {"measured_words": {"npmi": TOP_WORDS, "diversity": DIVERSITY_WORDS}}
    topics = {
        "topics": rows,
        "frame": (WIDTH, HEIGHT),
        "lettering": lettering,
        "breakdowns": by_column,
        "themes": themes,
    }
    words_of, radii = (
        [[row.name] if row.name else row.words for row in rows],
        [row.circle.radius for row in rows],
    )
    labels = {screen: map_labels(words_of, radii, least) for screen, least in _LEAST_TYPE.items()}
    return render("model.html", _STYLES, _SCRIPTS, **overview, **topics, map_labels=labels, data=data)


def sweep_page(corpus: str, columns: Columns, tolerance: float, word_noun: str) -> bytes:
    """The page for the rows of `sweep`, whose recommendation is within `tolerance` of the best perplexity."""
    name, sizes = corpus_name(corpus), columns["topics"]
    charts = {key: line_chart(sizes, columns[key], 340, 220, log_x=True) for key, *_ in _METRICS}
    table = {"sizes": sizes, "columns": columns, "metrics": _METRICS, "word_noun": word_noun}
    advice = {"recommended": sizes[columns["recommended"].index(True)], "tolerance": tolerance}
    return render("sweep.html", ["sweep"], [], name=name, charts=charts, **table, **advice)
