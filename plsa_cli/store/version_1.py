"""Converting a stored model or checkpoint of format version 1 to version 2, in memory.

What is converted is its tree: the JSON in which a name stands for each array. docs/formats.md lists its keys.
This uses no class of ours, and repeats each fact of version 1 that it needs, so no later change can break it.
Keys that version 2 lacks are left in the tree, where nothing reads them.

A model is an ensemble of fits, called members, of which the first is the main one. It is of text, of a log of
users and items, or of ratings. Its "settings" are what the user asked for. `--auto` searches for the other
parameters: each trial scores one set of them, and a "rule" is EM's tempering and smoothing. The "supported"
topics are the number that the corpus was judged to bear.

Version 1 kept all that `--auto` had learned in one object, its "findings": each trial under a sentence that
described it, and what was chosen under keys such as "rule" and "log". Version 2 has "trials" and "choices".
"""

import re
from typing import Any

import numpy as np

from plsa_cli.runtime.arrays import LazyArray

Json = dict[str, Any]

# For each of version 1's records, the keys that have other names now.
_RENAMED_KEYS = {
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
_RULE_SETTINGS = ("beta", "document_smoothing", "word_smoothing")

# Version 1 did not store the following, since they were fixed in its code.
# The parameters of the two item-to-item recommenders, where no search changed them. Version 1 called the
# second, EASE, "items". The window is 30 days, in seconds.
_COVISITATION_DEFAULTS = {"user_power": 0.5, "source_power": 0.6, "target_power": 0.3, "window": 2_592_000}
_EASE_DEFAULTS = {"penalty": 100.0, "degree_penalty": 2.5}
# The iterations of each fit to a log, and to ratings.
_LOG_ITERATIONS = 40
_RATING_ITERATIONS = 80
# The smoothing of a model of ratings with a number of topics that the search did not choose.
_MOST_RATING_DOCUMENT_SMOOTHING = 0.3
_RATING_MEAN_SMOOTHING = 5.0
# The supported topics, if they were not recorded: for a corpus too small for a search, and for any other.
_SUPPORTED_WITHOUT_SEARCH = 2
_SUPPORTED_OTHERWISE = 50

# A trial of text had a key such as "trial of beta 0.8, document smoothing 0.01". Any other began with the
# name of its search, as in "items: penalty 100.0, degree penalty 2.5".
_TRIAL_KEY = re.compile(r"(?:trial of|(?P<search>\w+):) (?P<params>.*)")
# The UTF-8 of U+202A to U+202E and of U+2066 to U+2069, which change the direction in which text is shown.
_DIRECTION_MARK = re.compile(rb"\xe2(?:\x80[\xaa-\xae]|\x81[\xa6-\xa9])")


def migrated(stored: Json) -> Json:
    """The tree of a model or a checkpoint of version 1, in the form of version 2."""
    tree = _renamed(stored)
    tree["trials"] = _trials(tree["findings"], tree["settings"])
    tree["choices"] = _choices(tree["findings"], tree["settings"], final_reasons=tree.get("choices"))
    is_model = "corpus" in tree
    if is_model:
        _migrate_model(tree)
    else:
        _migrate_checkpoint(tree)
    return tree


def replace_direction_marks(value: Any, arrays: dict[str, LazyArray]) -> None:
    """Put a space for each mark that turns the direction of text, which version 1 allowed in its strings.

    `value` is a migrated tree or a part of one. The changed strings replace the old ones in `arrays`.
    """
    if not isinstance(value, dict):
        return
    is_list_of_strings = "utf8" in value
    if not is_list_of_strings:
        for inner in value.values():
            replace_direction_marks(inner, arrays)
        return
    cleaned, n_marks = _DIRECTION_MARK.subn(b" ", arrays[value["utf8"]][:].data)
    if n_marks:
        utf8 = np.frombuffer(cleaned, np.uint8)
        arrays[value["utf8"]] = utf8
        arrays[value["offsets"]] = np.append(0, np.flatnonzero(utf8 == ord("\n")) + 1)


def _renamed(value: Any) -> Any:
    """A copy of a JSON value with the keys of version 2, and with each array as its bare name.

    Version 1 wrote `{"$record": class, field: ...}` for a record, and `{"$array": file}` for an array.
    """
    if isinstance(value, list):
        return [_renamed(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return value["$array"]
    new_keys = _RENAMED_KEYS.get(value.get("$record", ""), {})
    return {new_keys.get(key, key): _renamed(inner) for key, inner in value.items()}


def _migrate_checkpoint(tree: Json) -> None:
    """Change in place what only a checkpoint has."""
    for fit in tree["fits"].values():
        fit["state"] = fit["arrays"] | {"gaussians": _gaussians(fit["arrays"])}
        fit["progress"].setdefault("owes_likelihood", False)
        if fit["member"]:
            fit["member"]["gaussians"] = _gaussians(fit["member"]["extras"])


def _migrate_model(tree: Json) -> None:
    """Change in place what only a model has."""
    findings = tree["findings"]
    settings = tree["settings"]
    for member in tree["members"]:
        member["gaussians"] = _gaussians(member["extras"])
    tree["corpus"]["values"] = "ratings" if settings["ratings"] else "weights"

    provenance = tree["provenance"]
    provenance["warm"] = provenance["start"] == "warm"
    provenance["version"] = provenance["plsa"]

    scoring = tree["scoring"]
    scoring["ease"] = scoring.get("items")
    scoring["rating_terms"] = scoring.get("terms")
    scoring["reranker"] = _reranker(scoring.get("blend"))

    choices = tree["choices"]
    if choices:
        # A reason was given for the "search" only when it was skipped.
        assumed = _SUPPORTED_WITHOUT_SEARCH if "search" in choices["reasons"] else _SUPPORTED_OTHERWISE
        supported = findings.get("supported topics", assumed)
        # The basis is what the choices were made for. Version 1 did not record the corpus's size.
        choices["basis"] = {"nnz": 0, "supported": supported, "iterations": settings["iterations"]}
    # A run that started warm, from an earlier model, recorded that one's number of topics as if asked for.
    if provenance["warm"] and settings["topics"] == findings.get("supported topics"):
        settings["topics"] = None


def _gaussians(arrays: dict[str, str]) -> Json | None:
    """The arrays that only a model of ratings has, or None for any other model.

    Version 1 had them all side by side, and version 2 looks for some under "scales". Both places get all.
    """
    if "means" not in arrays:
        return None
    return {**arrays, "scales": arrays}


def _reranker(blend: Json | None) -> Json | None:
    """The reranker, which combines several recommenders' scores of an item. Version 1 called it a blend.

    Its weights were a list, and now have names. Its "habits" were the means of two traits of the users.
    """
    if blend is None:
        return None
    weights = None
    if "weights" in blend:
        weights = dict(zip(_feature_names(blend["signals"]), blend["weights"], strict=True))
    mean_activity, mean_mainstream = blend.get("habits", (0, 0))
    return {
        "scorers": blend["signals"],
        "weights": weights,
        "mean_activity": mean_activity,
        "mean_mainstream": mean_mainstream,
    }


def _feature_names(scorers: list[str]) -> list[str]:
    """The features of a reranker over `scorers`, in the order in which version 1 kept their weights."""
    scores: list[str] = [name for name in ("topics", "overlap", "items", "covisitation") if name in scorers]
    if "covisitation" in scores:
        scores += ["covisitation_max", "covisitation_onward"]
    linear = [*scores, "popularity"]
    single = [*linear, *(f"log {name}" for name in scores), "popularity^2"]
    by_user = [f"{name} * {trait}" for trait in ("activity", "mainstream") for name in single]
    products = [f"{first} * {second}" for i, first in enumerate(scores) for second in linear[i:]]
    by_rarity = [f"rarity * {name}" for name in linear]
    return [*single, *by_user, *products, "rarity", *by_rarity]


def _trials(findings: Json, settings: Json) -> list[Json]:
    """The trials among `findings`, each with all the parameters by which version 2 knows it again."""
    trials = []
    for key, result in findings.items():
        match = _TRIAL_KEY.fullmatch(key)
        if match is None:
            continue
        params = _parsed_params(match["params"])
        if match["search"] is None:
            topics = settings["topics"] or findings["supported topics"]
            params |= {"topics": topics, "weights": "raw", **_rule_asked_for(settings)}
        elif match["search"] == "ratings":
            params = _rating_params(settings, **params)
        trials.append({"search": match["search"] or "text", "params": params, "result": result})
    return trials


def _parsed_params(text: str) -> Json:
    """From "weights log, degree penalty 2.5" to {"weights": "log", "degree_penalty": 2.5}."""
    params = {}
    for phrase in text.split(", "):
        name, value = phrase.replace(" ", "_").rsplit("_", 1)
        params[name] = value if name == "weights" else float(value)
    return params


def _choices(findings: Json, settings: Json, final_reasons: Json | None) -> Json | None:
    """What `--auto` chose, or None if its search had not ended.

    The reasons are the sentences that `plsa info` shows. A model stored them whole, as `final_reasons`. A
    checkpoint lacks that for the ensemble, so it is made here.
    """
    topics = settings["topics"] or findings.get("supported topics")
    if "sizes" in findings:
        choices = _text_choices(findings, topics)
    elif "log members" in findings:
        choices = _log_choices(findings, topics)
    elif "ratings" in findings:
        choices = _rating_choices(findings, topics, settings)
    else:
        return None
    if final_reasons:
        choices["reasons"] = final_reasons
    else:
        sizes = ", ".join(str(member["topics"]) for member in (choices["main"], *choices["others"]))
        choices["reasons"] = choices["reasons"] | {"ensemble": f"members of {sizes} topics"}
    return choices


def _text_choices(findings: Json, topics: int | None) -> Json:
    """The other members, one for each of the "sizes", were fitted to the square roots of the counts."""
    chosen = findings["rule"]
    main = chosen["rule"] | {"topics": topics, "weights": "raw"}
    return {
        "main": main,
        "others": [main | {"topics": size, "weights": "root"} for size in findings["sizes"]],
        "reasons": chosen.get("reasons", {}),
        "iterations": chosen["iterations"],
    }


def _log_choices(findings: Json, topics: int | None) -> Json:
    chosen = findings["log"]
    choices = {
        "main": chosen["main"] | {"topics": topics},
        "others": findings["log members"],
        "reasons": chosen.get("reasons", {}),
        "iterations": _LOG_ITERATIONS,
        "usual_topics": chosen["other"]["topics"],
    }
    if "blend" in chosen:
        choices["covisitation"] = _COVISITATION_DEFAULTS | chosen["covisitation"]
        choices["ease"] = _EASE_DEFAULTS | chosen["items"]
        choices["reranker"] = _reranker(chosen["blend"])
    return choices


def _rating_choices(findings: Json, topics: int | None, settings: Json) -> Json:
    chosen = findings["ratings"]
    searched = _rating_params(settings, **chosen["setting"])
    if topics is None or topics == searched["topics"]:
        main = searched
    else:
        document_smoothing = min(_MOST_RATING_DOCUMENT_SMOOTHING, 1 / topics)
        main = _rating_params(settings, topics, document_smoothing, _RATING_MEAN_SMOOTHING)
    return {
        "main": main,
        # "members" is the number of further fits.
        "others": [searched] * chosen["members"],
        "reasons": chosen.get("reasons", {}),
        "iterations": _RATING_ITERATIONS,
        "rating_terms": chosen.get("terms"),
    }


def _rating_params(settings: Json, topics: float, document_smoothing: float, mean_smoothing: float) -> Json:
    """The parameters of a model of ratings. Version 2 stores the smoothing of its means as that of words."""
    params = {
        "topics": topics,
        "weights": "raw",
        "beta": 1.0,
        "document_smoothing": document_smoothing,
        "word_smoothing": mean_smoothing,
    }
    return params | _rule_asked_for(settings)


def _rule_asked_for(settings: Json) -> dict[str, float]:
    """The parts of the update rule that the user set, which no search changes."""
    return {name: settings[name] for name in _RULE_SETTINGS if settings[name] is not None}
