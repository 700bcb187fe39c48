"""The page of a sweep: each of its metrics against the number of topics."""

from collections.abc import Mapping, Sequence
from typing import Any

from plsa_cli.report.chart import line_chart
from plsa_cli.report.lettering import corpus_name
from plsa_cli.report.render import render

# A column, its title, how to read it, and the format of its numbers.
_METRICS = (
    ("perplexity", "Held-out perplexity", "How surprising the held-out words are. Lower is better.", ",.1f"),
    ("npmi", "Coherence", "NPMI of each topic’s top words. Higher is better.", "z.3f"),
    ("seconds", "Seconds", "How long the fit took.", ",.3f"),
)


def sweep_page(
    corpus: str, columns: Mapping[str, Sequence[Any]], recommended: int, tolerance: float
) -> bytes:
    """`columns` are those that `sweep` prints. `recommended` is within `tolerance` of the best perplexity."""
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
        recommended=recommended,
        tolerance=tolerance,
    )
