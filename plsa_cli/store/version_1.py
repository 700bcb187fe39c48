"""The migration from format version 1: its JSON tree, for a model or a checkpoint, as that of version 2.

It uses no class of ours, and repeats each fact of version 1 that it needs, so no later change can break it.
"""

import re
from typing import Any

import numpy as np

Json = dict[str, Any]
# For each of version 1's records, the keys that have other names now.
_KEYS = {
    "Sparse": {"starts": "indptr", "columns": "indices", "weights": "data"},
    "Strings": {"starts": "offsets"},
    "Counts": {"bounds": "shard_bounds", "index": "inverted"},
    "Corpus": {"frequencies": "document_frequencies", "lengths": "document_weights", "labels": "item_titles"},
    "Settings": {"n_topics": "topics"},
    "Plan": {"n_topics": "topics"},
    "Member": {"plan": "config"},
    "SavedFit": {"plan": "config", "names": "axes"},
    "Journal": {"is_warm": "warm"},
}
_RULE = "beta", "document_smoothing", "word_smoothing"
_COVISITATION = {"user_power": 0.5, "source_power": 0.6, "target_power": 0.3, "window": 2_592_000}
_EASE = {"penalty": 100.0, "degree_penalty": 2.5}


def migrated(stored: Json) -> Json:
    tree = _renamed(stored)
    findings, settings = tree["findings"], tree["settings"]
    tree["trials"] = _trials(findings, settings)
    tree["choices"] = _choices(findings, settings, tree.get("choices"))
    for fit in tree.get("fits", {}).values():
        fit["state"] = fit["arrays"] | {"gaussians": _gaussians(fit["arrays"])}
        fit["progress"].setdefault("owes_likelihood", False)
    for member in filter(None, tree.get("members") or [fit["member"] for fit in tree["fits"].values()]):
        member["gaussians"] = _gaussians(member["extras"])
    if "corpus" in tree:
        provenance, scoring = tree["provenance"], tree["scoring"]
        tree["corpus"]["values"] = "ratings" if settings["ratings"] else "weights"
        provenance |= {"warm": provenance["start"] == "warm", "version": provenance["plsa"]}
        scoring |= {"ease": scoring.get("items"), "rating_terms": scoring.get("terms")}
        scoring["reranker"] = _reranker(scoring.get("blend"))
        if choices := tree["choices"]:
            # A corpus too small for a search supported few topics, whether or not that was recorded.
            supported = findings.get("supported topics", 2 if "search" in choices["reasons"] else 50)
            choices["basis"] = {"nnz": 0, "supported": supported, "iterations": settings["iterations"]}
        # A warm start recorded the number of topics that it kept as if it had been asked for.
        if provenance["warm"] and settings["topics"] == findings.get("supported topics"):
            settings["topics"] = None
    return tree


def without_reversals(value: Any, arrays: dict[str, Any]) -> None:
    """Put a space, in the `arrays` of a migrated tree, for each mark that turns the text's direction."""
    if isinstance(value, dict) and "utf8" in value:
        utf8, n_found = re.subn(
            rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])", b" ", arrays[value["utf8"]][:].data
        )
        if n_found:
            arrays[value["utf8"]] = changed = np.frombuffer(utf8, np.uint8)
            arrays[value["offsets"]] = np.append(0, np.flatnonzero(changed == ord("\n")) + 1)
    elif isinstance(value, dict):
        for inner in value.values():
            without_reversals(inner, arrays)


def _renamed(value: Any) -> Any:
    """Version 1 wrote `{"$record": class, field: ...}` for a record, and `{"$array": file}` for an array."""
    if isinstance(value, list):
        return list(map(_renamed, value))
    if not isinstance(value, dict):
        return value
    keys = _KEYS.get(value.get("$record", ""), {})
    return value.get("$array") or {keys.get(key, key): _renamed(inner) for key, inner in value.items()}


def _gaussians(arrays: dict[str, str]) -> Json | None:
    return arrays | {"scales": arrays} if "means" in arrays else None


def _reranker(blend: Json | None) -> Json | None:
    """Version 1 kept the weights in the order of the features' columns."""
    if blend is None:
        return None
    inputs = [name for name in ("topics", "overlap", "items", "covisitation") if name in blend["signals"]]
    inputs += ["covisitation_max", "covisitation_onward"] if "covisitation" in inputs else []
    basics = [*inputs, "popularity"]
    curved = [*basics, *(f"log {name}" for name in inputs), "popularity^2"]
    names = [*curved, *(f"{name} * {trait}" for trait in ("activity", "mainstream") for name in curved)]
    names += [f"{first} * {second}" for i, first in enumerate(inputs) for second in basics[i:]]
    names += ["rarity", *(f"rarity * {name}" for name in basics)]
    weights = dict(zip(names, blend["weights"], strict=True)) if "weights" in blend else None
    means = dict(zip(("mean_activity", "mean_mainstream"), blend.get("habits", (0, 0)), strict=True))
    return {"scorers": blend["signals"], "weights": weights, **means}


def _trials(findings: Json, settings: Json) -> list[Json]:
    """Version 1 keyed a trial by a sentence, such as "items: penalty 100.0, degree penalty 2.5"."""
    trials = []
    for key, result in findings.items():
        if found := re.fullmatch(r"(?:trial of|(\w+):) (.*)", key):
            pairs = (phrase.replace(" ", "_").rsplit("_", 1) for phrase in found[2].split(", "))
            params = {name: value if name == "weights" else float(value) for name, value in pairs}
            if found[1] is None:
                topics = settings["topics"] or findings["supported topics"]
                params |= {"topics": topics, "weights": "raw", **_given(settings)}
            elif found[1] == "ratings":
                params = _rating_params(settings, **params)
            trials.append({"search": found[1] or "text", "params": params, "result": result})
    return trials


def _choices(findings: Json, settings: Json, reasons: Json | None) -> Json | None:
    """What `--auto` chose, if its search had ended. Only a model has the final `reasons`."""
    topics = settings["topics"] or findings.get("supported topics")
    if "sizes" in findings:
        found = findings["rule"]
        main = found["rule"] | {"topics": topics, "weights": "raw"}
        others = [main | {"topics": size, "weights": "root"} for size in findings["sizes"]]
        rest = {"iterations": found["iterations"]}
    elif "log members" in findings:
        found = findings["log"]
        main, others = found["main"] | {"topics": topics}, findings["log members"]
        rest = {"iterations": 40, "usual_topics": found["other"]["topics"]}
        if "blend" in found:
            rest |= {"covisitation": _COVISITATION | found["covisitation"], "ease": _EASE | found["items"]}
            rest["reranker"] = _reranker(found["blend"])
    elif "ratings" in findings:
        found = findings["ratings"]
        main = usual = _rating_params(settings, **found["setting"])
        if topics not in (None, usual["topics"]):
            main = _rating_params(settings, topics, min(0.3, 1 / topics), 5.0)
        others, rest = [usual] * found["members"], {"iterations": 80, "rating_terms": found.get("terms")}
    else:
        return None
    sizes = ", ".join(str(params["topics"]) for params in (main, *others))
    reasons = reasons or found["reasons"] | {"ensemble": f"members of {sizes} topics"}
    return {"main": main, "others": others, "reasons": reasons, **rest}


def _rating_params(settings: Json, topics: Any, document_smoothing: Any, mean_smoothing: Any) -> Json:
    rule = {"beta": 1.0, "document_smoothing": document_smoothing, "word_smoothing": mean_smoothing}
    return {"topics": topics, "weights": "raw", **rule} | _given(settings)


def _given(settings: Json) -> dict[str, float]:
    return {name: settings[name] for name in _RULE if settings[name] is not None}
