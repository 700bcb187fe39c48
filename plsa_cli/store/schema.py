"""The stored form of a model and of a checkpoint, in format version 2, and the mapping to and from it.

Each record below lists its stored keys, their types, and which attribute each fills where the two names
differ. So a class or an attribute can be renamed by changing this file alone, and a key never is.
`docs/formats.md` says what the keys mean, and `version_1` turns an older tree into this one.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from plsa_cli import model
from plsa_cli.corpus.corpus import Corpus, Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.metadata import Column
from plsa_cli.corpus.sketch import Sketch
from plsa_cli.corpus.strings import Strings
from plsa_cli.corpus.values import RATINGS, WEIGHTS
from plsa_cli.options import ReadOptions, Settings
from plsa_cli.runtime.arrays import LazyArray

FORMAT_VERSION = 2


class Type(NamedTuple):
    """A stored type. Arrays are kept apart from the JSON, which refers to each by a name.

    `write(value, name, put)` returns JSON, and calls `put(name, array)` for the name to store for an array.
    `read(json, arrays)` is its inverse, and raises KeyError, TypeError or ValueError for what does not fit.
    """

    write: Callable[[Any, str, Callable[[str, LazyArray], str]], Any]
    read: Callable[[Any, Mapping[str, LazyArray]], Any]
    # A record leaves out the key of an optional value that is None.
    is_optional: bool = False


def _scalar(*types: type) -> Type:
    def check(value: Any, *_: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if type(value) not in types:
            raise TypeError(f"{value!r} is not a {types[0].__name__}")
        return value

    return Type(check, check)


def _array(dtype: str, n_axes: int = 1) -> Type:
    def check(array: LazyArray) -> LazyArray:
        if (array.dtype, len(array.shape)) != (dtype, n_axes):
            raise TypeError(f"an array of {array.dtype} and shape {array.shape} is not one of {dtype}")
        return array

    return Type(lambda array, name, put: put(name, check(array)), lambda name, arrays: check(arrays[name]))


def _optional(inner: Type) -> Type:
    return inner._replace(is_optional=True)


def _list(inner: Type) -> Type:
    return Type(
        lambda values, name, put: [inner.write(value, f"{name}.{i}", put) for i, value in enumerate(values)],
        lambda stored, arrays: [inner.read(value, arrays) for value in stored],
    )


def _one_or_list(inner: Type) -> Type:
    def either(value: Any) -> Type:
        return _list(inner) if isinstance(value, list) else inner

    return Type(
        lambda value, *rest: either(value).write(value, *rest),
        lambda value, arrays: either(value).read(value, arrays),
    )


def _map(inner: Type, key_type: type = str) -> Type:
    def write(values: Mapping[Any, Any], name: str, put: Any) -> dict[str, Any]:
        return {str(key): inner.write(value, f"{name}.{key}", put) for key, value in values.items()}

    return Type(write, lambda stored, arrays: {key_type(k): inner.read(stored[k], arrays) for k in stored})


def _one_of(**choices: Any) -> Type:
    names = {value: name for name, value in choices.items()}
    return Type(lambda value, *_: names[value], lambda name, _: choices[name])


def _record(make: Callable[..., Any], attributes: Mapping[str, str] = {}, /, **keys: Type) -> Type:
    """A JSON object with `keys`. `attributes` maps a key to its attribute, where the two names differ."""

    def write(record: Any, name: str, put: Any) -> dict[str, Any]:
        values = {key: getattr(record, attributes.get(key, key)) for key in keys}
        present = [key for key in keys if values[key] is not None or not keys[key].is_optional]
        return {key: keys[key].write(values[key], f"{name}.{key}", put) for key in present}

    def read(stored: Any, arrays: Any) -> Any:
        values = {
            key: None if own.is_optional and stored.get(key) is None else own.read(stored[key], arrays)
            for key, own in keys.items()
        }
        return make(**{attributes.get(key, key): value for key, value in values.items()})

    return Type(write, read)


def _all(own: Type, keys: str) -> dict[str, Type]:
    return dict.fromkeys(keys.split(), own)


_INTEGER, _NUMBER, _TEXT, _FLAG = _scalar(int), _scalar(float, int), _scalar(str), _scalar(bool)
_INT64, _FLOAT64, _MATRIX = _array("int64"), _array("float64"), _array("float32", 2)
_HISTORY = Type(_list(_list(_NUMBER)).write, lambda pairs, _: [(int(i), float(value)) for i, value in pairs])
_STRINGS = _record(Strings, utf8=_array("uint8"), offsets=_INT64)
_NAMES = _all(_STRINGS, "documents words")
_CSR = _record(CSR, indptr=_INT64, indices=_array("int32"), data=_array("float32"), n_columns=_INTEGER)
_SETTINGS = _record(
    Settings,
    topics=_optional(_INTEGER),
    **_all(_INTEGER, "iterations seed snapshots"),
    tolerance=_NUMBER,
    **_all(_optional(_NUMBER), "beta document_smoothing word_smoothing"),
    **_all(_FLAG, "auto ratings"),
    seed_words=_optional(_map(_list(_TEXT))),
)
_READING = _record(
    ReadOptions,
    **_all(_optional(_TEXT), "format encoding vocab title stemmer date_order item_labels weights"),
    **_all(_optional(_TEXT), "id_column title_column found_vocab sheet event_column item_separator"),
    text_column=_optional(_one_or_list(_TEXT)),
    event_weights=_optional(_map(_NUMBER)),
    **_all(_optional(_TEXT), "user_column item_column weight_column time_column"),
    **_all(_optional(_FLAG), "skip_invalid tokenized no_builtin_stopwords no_excerpts trust_dates"),
    **_all(_optional(_INTEGER), "index_base max_words found_index_base"),
    **_all(_optional(_NUMBER), "title_weight min_df max_df"),
    **_all(
        _optional(_list(_TEXT)), "stop_list user_stop_list user_words languages negations metadata header"
    ),
    **_all(_optional(_TEXT), "language phrases stemmer_version"),
    **_all(_optional(_INTEGER), "tokenizer passages"),
    turkish_case=_optional(_FLAG),
    stop_lists=_optional(_map(_list(_TEXT))),
    phrase_list=_optional(_map(_TEXT)),
)
_COLUMN = _record(Column, kind=_TEXT, codes=_array("int32"), values=_STRINGS, numbers=_optional(_FLOAT64))
_CORPUS = _record(
    Corpus,
    {"document_frequencies": "frequencies", "document_weights": "lengths", "item_titles": "labels"},
    counts=_record(Counts, {"shard_bounds": "bounds"}, rows=_CSR, shard_bounds=_INT64, inverted=_CSR),
    **_NAMES,
    **_all(_INTEGER, "n_documents n_words"),
    document_frequencies=_INT64,
    document_weights=_FLOAT64,
    kind=_one_of(counts="counts", text="text", log="log"),
    values=_one_of(weights=WEIGHTS, ratings=RATINGS),
    reading=_READING,
    **_all(_optional(_STRINGS), "titles excerpts stems item_titles skipped spellings spelling_stems"),
    times=_optional(_FLOAT64),
    events=_optional(_record(Events, rows=_CSR, times=_FLOAT64)),
    metadata=_optional(_map(_COLUMN)),
)
_RULE_NUMBERS = _all(_NUMBER, "beta document_smoothing word_smoothing")
_RULE = _record(
    model.UpdateRule, **_RULE_NUMBERS, accelerated=_FLAG, mixes=_optional(_TEXT), token=_optional(_NUMBER)
)
_FIT = _all(_INTEGER, "topics iterations seed") | {"rule": _RULE, "tolerance": _NUMBER, "weighting": _TEXT}
_CONFIG = _record(model.FitConfig, {"topics": "n_topics"}, **_FIT)
_SCALES = _record(model.RatingScales, **_all(_FLOAT64, "overall item_offsets user_means user_deviations"))
_MATRICES = _all(_MATRIX, "p_z_given_d p_w_given_z")
_MATRICES["gaussians"] = _optional(_record(model.Gaussians, means=_MATRIX, variances=_MATRIX, scales=_SCALES))
_MATRICES["topic_weights"] = _optional(_FLOAT64)
_MEMBER = _record(
    model.Member, config=_CONFIG, **_MATRICES, p_z=_FLOAT64, history=_HISTORY, stability=_optional(_FLOAT64)
)
_MEANS = _all(_NUMBER, "mean_activity mean_mainstream")
_FEATURES = _all(_optional(_map(_NUMBER)), "weights repeat_weights")
_RERANKER = _record(model.RerankerParams, scorers=_list(_TEXT), **_FEATURES, **_MEANS)
_FADING = _record(model.Fading, **_all(_NUMBER, "half_life popular_half_life horizon"))
_INTEREST = _record(
    model.Interest,
    fading=_FADING,
    now=_optional(_NUMBER),
    **_all(_array("float32"), "degrees popularity"),
    fades=_optional(_array("float32")),
    trends=_optional(_MATRIX),
)
_BLEND = {"reranker": _optional(_RERANKER), "rating_terms": _optional(_map(_NUMBER))}
_TOPIC_PARAMS = _record(model.TopicParams, topics=_INTEGER, weights=_TEXT, **_RULE_NUMBERS)
_POWERS = _all(_NUMBER, "user_power source_power target_power")
_BASIS = _record(model.Basis, **_all(_INTEGER, "nnz supported iterations"), wanted_memory=_optional(_INTEGER))
_CHOICES = _record(
    model.Choices,
    main=_TOPIC_PARAMS,
    others=_list(_TOPIC_PARAMS),
    iterations=_INTEGER,
    reasons=_map(_TEXT),
    covisitation=_optional(_record(model.CovisitationParams, **_POWERS, window=_NUMBER)),
    ease=_optional(_record(model.EaseParams, penalty=_NUMBER, degree_penalty=_NUMBER)),
    usual_topics=_optional(_INTEGER),
    basis=_optional(_BASIS),
    mixes=_optional(_TEXT),
    fading=_optional(_FADING),
    **_BLEND,
)
_RESULT = _record(model.TrialResult, score=_NUMBER, iterations=_INTEGER, duplicates=_NUMBER)
_TRIALS = _list(_record(model.Trial, search=_TEXT, params=_map(_scalar(float, int, str)), result=_RESULT))
_TABLES = _all(_optional(_CSR), "covisitation ease corated agreeing together topic_items")
_SCORING = _record(
    model.Scoring,
    member_weights=_optional(_list(_INTEGER)),
    interest=_optional(_INTEREST),
    **_BLEND,
    **_TABLES,
)
_WARM = {"warm": "is_warm"}
_PATHS = _all(_optional(_TEXT), "corpus directory directory_from_model") | {"more": _optional(_list(_TEXT))}
_PROVENANCE = _record(model.Provenance, _WARM, **_PATHS, warm=_FLAG, version=_TEXT, lineage=_optional(_TEXT))
# The part of a model's tree that needs none of its arrays.
RECIPE_TYPE = _record(
    lambda settings, corpus, provenance: model.Recipe(settings, corpus["reading"], provenance),
    settings=_SETTINGS,
    corpus=_record(dict, reading=_READING),
    provenance=_PROVENANCE,
)
MODEL_TYPE = _record(
    model.Model,
    corpus=_CORPUS,
    members=_list(_MEMBER),
    settings=_SETTINGS,
    provenance=_PROVENANCE,
    scoring=_SCORING,
    choices=_optional(_CHOICES),
    trials=_TRIALS,
)
_PREVIOUS = _all(_optional(_MATRIX), "previous_p_z_given_d previous_p_w_given_z")
_SAVED_FIT = _record(
    model.SavedFit,
    config=_CONFIG,
    progress=_record(model.Progress, done=_INTEGER, end=_INTEGER, history=_HISTORY, owes_likelihood=_FLAG),
    state=_record(model.State, **_MATRICES, **_PREVIOUS, topic_sizes=_optional(_FLOAT64)),
    axes=_record(
        model.Axes,
        fingerprint=_TEXT,
        **_NAMES,
        stems=_optional(_STRINGS),
        contents=_optional(_array("uint64")),
    ),
    member=_optional(_MEMBER),
)
CHECKPOINT_TYPE = _record(
    model.Checkpoint,
    _WARM,
    settings=_SETTINGS,
    reading=_READING,
    warm=_FLAG,
    fingerprint=_TEXT,
    trials=_TRIALS,
    choices=_optional(_CHOICES),
    fits=_map(_SAVED_FIT, int),
    snapshots=_map(_TEXT),
    sketch=_optional(_record(Sketch, nnz=_INTEGER, documents=_STRINGS)),
)
