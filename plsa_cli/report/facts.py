"""What a model is and how it was trained, as the command `info` and the report's page show it.

A model is an ensemble of one or more fits, its members, of which `main` is the one that is shown. `plain`
puts spaces for the control characters in a text.
"""

import math
from typing import Any

from plsa_cli.errors import plain
from plsa_cli.model.trained import Model
from plsa_cli.store.schema import reading_by_keys

# The rows of `info`: each value by its key, in the order in which they are shown.
Facts = dict[str, Any]


def describe(model: Model) -> Facts:
    return _corpus_facts(model) | _fit_facts(model) | _auto_facts(model) | _reading_facts(model)


def _corpus_facts(model: Model) -> Facts:
    """The corpus's path and size. "words" counts those with topics, and "indexed_words" also the pruned."""
    corpus = model.corpus
    facts: Facts = {"corpus": plain(model.provenance.corpus or "data from Python")}
    if model.provenance.more_paths:
        facts["more_paths"] = len(model.provenance.more_paths)
    return facts | {
        "kind": corpus.type_name,
        "documents": corpus.n_documents,
        "words": corpus.n_words,
        "indexed_words": corpus.counts.n_words,
        "non_zeros": corpus.counts.rows.nnz,
        "total_weight": float(corpus.lengths[:].sum()),
    }


def _fit_facts(model: Model) -> Facts:
    """How the main member was fitted, and the ensemble's size. A warm start began from an earlier model."""
    settings = model.settings
    rule = model.main.config.rule
    last_iteration, likelihood = model.main.history[-1]
    facts: Facts = {
        "topics": model.main.n_topics,
        "iterations": last_iteration + 1,
        "likelihood": likelihood,
        "seed": settings.seed,
        "beta": rule.beta,
        "document_smoothing": rule.document_smoothing,
        "word_smoothing": rule.word_smoothing,
    }
    if rule.model_kind:
        # A variant of PLSA, which finds the mixes p(z|d) in another way.
        facts["mixes"] = rule.model_kind
    if settings.seed_words:
        facts["seeded_topics"] = len(settings.seed_words)
    return facts | {
        "tolerance": settings.tolerance,
        "auto": _shown(settings.auto),
        "members": len(model.members),
        "member_topics": " ".join(str(member.n_topics) for member in model.members),
        "start": "warm" if model.provenance.is_warm else "cold",
        "trained_by": f"plsa {model.provenance.version}",
    }


def _auto_facts(model: Model) -> Facts:
    """What --auto chose and why, and what it had to do without. A model trained without it has none."""
    if model.choices is None:
        return {}
    facts: Facts = {f"auto_{name}": reason for name, reason in model.choices.reasons.items()}
    # The blend, or reranker, is the learned combination of several ways to score a user's items. Without it,
    # only the members' weighted scores recommend.
    if model.scoring.member_weights and not model.scoring.reranker:
        facts["auto_blend"] = "none: there is no room for item-to-item tables of so many items"
    basis = model.choices.basis
    if basis and basis.wanted_memory:
        megabytes = math.ceil(basis.wanted_memory / 2**20)
        facts["auto_memory"] = f"too little for the full model, which needs --memory {megabytes}M"
    return facts


def _reading_facts(model: Model) -> Facts:
    """How the corpus was read: its languages, and each option or finding that the model has stored."""
    reading = model.corpus.reading
    facts: Facts = {}
    if reading.text_rules and reading.text_rules.languages:
        facts["language"] = " ".join(reading.text_rules.languages)
    return facts | {f"read_{key}": _shown(value) for key, value in reading_by_keys(reading).items()}


def _shown(setting: Any) -> Any:
    if isinstance(setting, list | dict):
        return f"{len(setting)} entries"
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return plain(setting) if isinstance(setting, str) else setting
