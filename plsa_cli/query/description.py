"""What a model is and how it was trained, as keys and values."""

from typing import Any

from plsa_cli.corpus.strings import plain
from plsa_cli.model import Model


def describe(model: Model) -> dict[str, Any]:
    corpus, main, rule = model.corpus, model.main, model.main.plan.rule
    last_iteration, likelihood = main.history[-1]
    facts = {
        "corpus": plain(model.provenance["corpus"]),
        "kind": "ratings" if model.settings.ratings else corpus.kind,
        "documents": corpus.n_documents,
        "words": corpus.n_words,
        "indexed_words": corpus.counts.n_words,
        "non_zeros": corpus.counts.rows.n_cells,
        "total_weight": float(corpus.lengths[:].sum()),
        "topics": main.n_topics,
        "iterations": last_iteration + 1,
        "likelihood": likelihood,
        "seed": model.settings.seed,
        "beta": rule.beta,
        "document_smoothing": rule.document_smoothing,
        "word_smoothing": rule.word_smoothing,
        "tolerance": model.settings.tolerance,
        "auto": "yes" if model.settings.auto else "no",
        "members": len(model.members),
        "member_topics": " ".join(str(member.n_topics) for member in model.members),
        "start": model.provenance["start"],
        "trained_by": f"plsa {model.provenance['plsa']}",
    }
    facts |= {f"auto_{name}": reason for name, reason in model.choices.items()}
    return facts | {f"read_{name}": _shown(value) for name, value in corpus.reading.items()}


def _shown(setting: Any) -> Any:
    if isinstance(setting, list | dict):
        return f"{len(setting)} entries"
    if isinstance(setting, bool):
        return "yes" if setting else "no"
    return plain(setting) if isinstance(setting, str) else setting
