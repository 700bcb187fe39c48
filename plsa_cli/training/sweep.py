"""Compare numbers of topics on one split."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from plsa_cli.corpus.corpus import Counts
from plsa_cli.em.engine import MultinomialEngine
from plsa_cli.em.fit import fit
from plsa_cli.errors import PlsaError, counted, notes
from plsa_cli.evaluate.coherence import TOP_WORDS, npmi
from plsa_cli.evaluate.perplexity import held_out_halves, perplexity
from plsa_cli.model import Plan, Rule, Settings
from plsa_cli.query.topics import top_rows
from plsa_cli.training.search import HELD_OUT, RuleSearch
from plsa_cli.workspace import Workspace

# More topics must lower the perplexity by this share to be worth reading.
WORTHWHILE = 0.02


@dataclass(frozen=True)
class Candidate:
    n_topics: int
    perplexity: float
    npmi: float
    seconds: float


def sweep(counts: Counts, sizes: Sequence[int], settings: Settings, workspace: Workspace) -> list[Candidate]:
    """Every size gets the rule that `--auto` chooses for the middle one, without seeing the held-out half."""
    train, held_out = held_out_halves(counts.rows, HELD_OUT, settings.seed, workspace)
    if not held_out.n_cells:
        raise PlsaError("the corpus is too small to hold any of it out; use `plsa train` and `plsa evaluate`")
    middle = sorted(sizes)[(len(sizes) - 1) // 2]
    chosen = RuleSearch(train, middle, settings, workspace).chosen()
    candidates = []
    for n_topics in sizes:
        notes.info(f"sweep: fitting {counted(n_topics, 'topic')}")
        began = time.perf_counter()
        plan = Plan(
            n_topics, min(chosen["iterations"], settings.iterations), settings.seed, Rule(**chosen["rule"])
        )
        engine = MultinomialEngine(train, plan, workspace)
        for _ in fit(engine, plan):
            pass
        seconds = round(time.perf_counter() - began, 3)
        coherence = npmi(
            counts, counts.n_documents, top_rows(engine.arrays()["p_w_given_z"], TOP_WORDS)
        ).mean()
        score = perplexity(held_out, *engine.current())
        candidates.append(Candidate(n_topics, float(score), float(coherence), seconds))
    return candidates


def recommended(candidates: Sequence[Candidate]) -> int:
    """The fewest topics whose perplexity is close to the best."""
    best = min(candidate.perplexity for candidate in candidates)
    return min(
        candidate.n_topics for candidate in candidates if candidate.perplexity <= best * (1 + WORTHWHILE)
    )
