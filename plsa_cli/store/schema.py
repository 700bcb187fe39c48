"""The stored form of a model and of a checkpoint, in format version 2.

Either is stored as a tree of JSON, which refers to its arrays by name. Each type here can write a value as
part of that tree and read it back. `record(Class, key=type, ...)` is a JSON object that is read as a `Class`,
and a `dict_record` is read as a dict. `converted` changes a value's shape on the way out and in.

`.into(...)` names the attribute that a key fills, where the two names differ. So a class or an attribute can
be renamed without changing a stored key, which must never change. `docs/formats.md` says what the keys mean,
and the module `version_1` turns an older tree into this one.
"""

from typing import Any

from plsa_cli.corpus.corpus import Corpus, EventLog, Ratings, Texts
from plsa_cli.corpus.counts import Counts
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.events import Events
from plsa_cli.corpus.metadata import MetadataColumn
from plsa_cli.corpus.reading import FoundLayout, Reading
from plsa_cli.corpus.sketch import Sketch
from plsa_cli.corpus.strings import Strings
from plsa_cli.model.checkpoint import Axes, Checkpoint, SavedFit
from plsa_cli.model.choices import Basis, Choices, TopicParams, Trial, TrialResult
from plsa_cli.model.fit import FitConfig, Gaussians, Member, Progress, RatingScales, State, UpdateRule
from plsa_cli.model.provenance import Provenance, Recipe
from plsa_cli.model.scoring import (
    CovisitationParams,
    EaseParams,
    Interest,
    RerankerParams,
    Scoring,
    TimeDecay,
)
from plsa_cli.model.trained import Model
from plsa_cli.options.reading import ReadOptions
from plsa_cli.options.training import Settings
from plsa_cli.store.stored_types import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    array,
    converted,
    dict_record,
    list_of,
    map_of,
    one_or_list_of,
    optional,
    record,
    scalar,
)
from plsa_cli.text.rules import TextRules

FORMAT_VERSION = 2

_INT32 = array("int32")
_INT64 = array("int64")
_FLOAT32 = array("float32")
_FLOAT64 = array("float64")
_MATRIX = array("float32", n_axes=2)
_TEXTS = list_of(TEXT)
_STRINGS = record(Strings, utf8=array("uint8"), offsets=_INT64)
_CSR = record(CSR, indptr=_INT64, indices=_INT32, data=_FLOAT32, n_columns=INTEGER)

# How the corpus was read

_READ_OPTIONS = {
    "format": TEXT,
    "encoding": TEXT,
    "skip_invalid": FLAG,
    "vocab": TEXT,
    "index_base": INTEGER,
    "sheet": TEXT,
    "id_column": TEXT,
    "title_column": TEXT,
    "text_column": one_or_list_of(TEXT),
    "title": TEXT,
    "title_weight": NUMBER,
    "tokenized": FLAG,
    "language": TEXT,
    "phrases": TEXT,
    "passages": INTEGER,
    "no_builtin_stopwords": FLAG,
    "no_excerpts": FLAG,
    "user_column": TEXT,
    "item_column": TEXT,
    "weight_column": TEXT,
    "time_column": TEXT,
    "event_column": TEXT,
    "event_weights": map_of(NUMBER),
    "item_separator": TEXT,
    "date_order": TEXT,
    "trust_dates": FLAG,
    "item_labels": TEXT,
    "metadata": _TEXTS,
    "weights": TEXT,
    "min_df": NUMBER,
    "max_df": NUMBER,
    "max_words": INTEGER,
}
_TEXT_RULES = {
    "title_weight": NUMBER,
    "tokenizer": INTEGER.into("version"),
    "tokenized": FLAG.into("is_tokenized"),
    "languages": _TEXTS,
    "turkish_case": FLAG.into("has_turkish_case"),
    "stemmer": TEXT,
    "stemmer_version": TEXT,
    "stop_list": _TEXTS,
    "stop_lists": map_of(_TEXTS),
    "negations": _TEXTS,
    "user_stop_list": _TEXTS,
    "user_words": _TEXTS,
    "phrase_list": map_of(TEXT).into("phrases"),
}
_FOUND_LAYOUT = {
    "found_vocab": TEXT.into("vocabulary"),
    "found_index_base": INTEGER.into("index_base"),
    "header": _TEXTS,
}


def reading_by_keys(reading: Reading) -> dict[str, Any]:
    """A reading as stored: its options, layout and text rules in one dict, less what is None or False."""
    parts = [(reading.options.given(), _READ_OPTIONS), (reading.layout._asdict(), _FOUND_LAYOUT)]
    if reading.text_rules:
        parts.append((reading.text_rules._asdict(), _TEXT_RULES))
    by_keys = {}
    for values, keys in parts:
        for key, value_type in keys.items():
            value = values.get(value_type.attribute or key)
            if value is not None and value is not False:
                by_keys[key] = value
    return by_keys


def _reading_from(by_keys: dict[str, Any]) -> Reading:
    """The inverse of `reading_by_keys`. `by_keys` has every key, with None for one that was not stored."""

    def attributes(keys: dict[str, Any]) -> dict[str, Any]:
        present = [key for key in keys if by_keys[key] is not None]
        return {keys[key].attribute or key: by_keys[key] for key in present}

    options = ReadOptions.unchecked(**attributes(_READ_OPTIONS))
    # The rules always store a title's weight, and the usual one need not have been asked for.
    if options.title_weight == ReadOptions.title_weight.default:
        options = options.without(["title_weight"])
    layout = FoundLayout(**attributes(_FOUND_LAYOUT))
    # Every corpus of text has a stop list, if only an empty one.
    is_text = by_keys["stop_list"] is not None
    if not is_text:
        return Reading(options, layout)
    # Format 1 had only the first version of the rules, and did not record it.
    rules: dict[str, Any] = {"version": 1, "title_weight": options.title_weight} | attributes(_TEXT_RULES)
    return Reading(options, layout, TextRules(**rules))


# `title_weight` and `tokenized` are both options and rules, and are stored once. Each value is read under its
# own key here, and `_reading_from` gives it to its attribute.
_READING_KEYS = _READ_OPTIONS | _TEXT_RULES | _FOUND_LAYOUT
_READING = converted(
    dict_record(**{key: optional(value_type).into(key) for key, value_type in _READING_KEYS.items()}),
    to_stored=reading_by_keys,
    from_stored=_reading_from,
)

# The corpus

# By the stored keys `kind` and `values`.
_CORPUS_TYPES: dict[tuple[str, str], type[Corpus]] = {
    ("counts", "weights"): Corpus,
    ("text", "weights"): Texts,
    ("log", "weights"): EventLog,
    ("log", "ratings"): Ratings,
}


def _corpus_by_attributes(corpus: Corpus) -> dict[str, Any]:
    """Its fields, and the two keys that stand for its type."""
    [(kind, values)] = [keys for keys, corpus_type in _CORPUS_TYPES.items() if type(corpus) is corpus_type]
    return vars(corpus) | {"kind": kind, "values": values}


def _corpus_from(attributes: dict[str, Any]) -> Corpus:
    kind = attributes.pop("kind")
    values = attributes.pop("values")
    # Ratings that were read from a matrix have been stored with the kind "counts".
    corpus_type = Ratings if values == "ratings" else _CORPUS_TYPES[kind, values]
    return corpus_type(**{name: value for name, value in attributes.items() if value is not None})


_CORPUS_KEYS = dict_record(
    counts=record(Counts, rows=_CSR, shard_bounds=_INT64.into("bounds"), inverted=_CSR),
    documents=_STRINGS,
    words=_STRINGS,
    n_documents=INTEGER,
    n_words=INTEGER,
    document_frequencies=_INT64.into("frequencies"),
    document_weights=_FLOAT64.into("lengths"),
    kind=TEXT,
    values=TEXT,
    reading=_READING,
    titles=optional(_STRINGS),
    excerpts=optional(_STRINGS),
    stems=optional(_STRINGS),
    item_titles=optional(_STRINGS).into("labels"),
    skipped=optional(_STRINGS),
    spellings=optional(_STRINGS),
    spelling_stems=optional(_STRINGS),
    times=optional(_FLOAT64),
    events=optional(record(Events, rows=_CSR, times=_FLOAT64)),
    metadata=optional(
        map_of(record(MetadataColumn, kind=TEXT, codes=_INT32, values=_STRINGS, numbers=optional(_FLOAT64)))
    ),
)
_CORPUS = converted(_CORPUS_KEYS, to_stored=_corpus_by_attributes, from_stored=_corpus_from)

# The fit

_SETTINGS = record(
    Settings.unchecked,
    topics=optional(INTEGER),
    iterations=INTEGER,
    seed=INTEGER,
    snapshots=INTEGER,
    tolerance=NUMBER,
    beta=optional(NUMBER),
    document_smoothing=optional(NUMBER),
    word_smoothing=optional(NUMBER),
    auto=FLAG,
    ratings=FLAG,
    seed_words=optional(map_of(_TEXTS)),
)
_RULE = record(
    UpdateRule,
    beta=NUMBER,
    document_smoothing=NUMBER,
    word_smoothing=NUMBER,
    accelerated=FLAG,
    mixes=optional(TEXT).into("model_kind"),
    token=optional(NUMBER),
)
_CONFIG = record(
    FitConfig,
    topics=INTEGER.into("n_topics"),
    iterations=INTEGER,
    seed=INTEGER,
    rule=_RULE,
    tolerance=NUMBER,
    weighting=TEXT,
)
_SCALES = record(
    RatingScales, overall=_FLOAT64, item_offsets=_FLOAT64, user_means=_FLOAT64, user_deviations=_FLOAT64
)
_GAUSSIANS = record(Gaussians, means=_MATRIX, variances=_MATRIX, scales=_SCALES)
_HISTORY = converted(
    list_of(list_of(NUMBER)),
    to_stored=list,
    from_stored=lambda pairs: [(int(iteration), float(likelihood)) for iteration, likelihood in pairs],
)
_MEMBER = record(
    Member,
    config=_CONFIG,
    p_z_given_d=_MATRIX,
    p_w_given_z=_MATRIX,
    gaussians=optional(_GAUSSIANS),
    topic_weights=optional(_FLOAT64),
    p_z=_FLOAT64,
    history=_HISTORY,
    stability=optional(_FLOAT64),
)

# What `auto` chose, and what `recommend` and `predict` use

_RERANKER = record(
    RerankerParams,
    scorers=_TEXTS,
    weights=optional(map_of(NUMBER)),
    repeat_weights=optional(map_of(NUMBER)),
    mean_activity=NUMBER,
    mean_mainstream=NUMBER,
)
_TIME_DECAY = record(TimeDecay, half_life=NUMBER, popular_half_life=NUMBER, horizon=NUMBER)
_INTEREST = record(
    Interest,
    fading=_TIME_DECAY.into("time_decay"),
    now=optional(NUMBER),
    degrees=_FLOAT32,
    popularity=_FLOAT32,
    fades=optional(_FLOAT32).into("decay_factors"),
    trends=optional(_MATRIX),
)
_TOPIC_PARAMS = record(
    TopicParams,
    topics=INTEGER,
    weights=TEXT,
    beta=NUMBER,
    document_smoothing=NUMBER,
    word_smoothing=NUMBER,
)
_COVISITATION_PARAMS = record(
    CovisitationParams, user_power=NUMBER, source_power=NUMBER, target_power=NUMBER, window=NUMBER
)
_BASIS = record(Basis, nnz=INTEGER, supported=INTEGER, iterations=INTEGER, wanted_memory=optional(INTEGER))
_CHOICES = record(
    Choices,
    main=_TOPIC_PARAMS,
    others=list_of(_TOPIC_PARAMS),
    iterations=INTEGER,
    reasons=map_of(TEXT),
    covisitation=optional(_COVISITATION_PARAMS),
    ease=optional(record(EaseParams, penalty=NUMBER, degree_penalty=NUMBER)),
    usual_topics=optional(INTEGER),
    basis=optional(_BASIS),
    mixes=optional(TEXT).into("model_kind"),
    fading=optional(_TIME_DECAY).into("time_decay"),
    reranker=optional(_RERANKER),
    rating_terms=optional(map_of(NUMBER)),
)
_TRIAL = record(
    Trial,
    search=TEXT,
    params=map_of(scalar(float, int, str)),
    result=record(TrialResult, score=NUMBER, iterations=INTEGER, duplicates=NUMBER),
)
_SCORING = record(
    Scoring,
    member_weights=optional(list_of(INTEGER)),
    interest=optional(_INTEREST),
    reranker=optional(_RERANKER),
    rating_terms=optional(map_of(NUMBER)),
    covisitation=optional(_CSR),
    ease=optional(_CSR),
    corated=optional(_CSR),
    agreeing=optional(_CSR),
    together=optional(_CSR),
    topic_items=optional(_CSR),
)

# A model

_PROVENANCE = record(
    Provenance,
    corpus=optional(TEXT),
    directory=optional(TEXT),
    directory_from_model=optional(TEXT),
    more=optional(_TEXTS).into("more_paths"),
    warm=FLAG.into("is_warm"),
    version=TEXT,
    lineage=optional(TEXT),
)
MODEL_TYPE = record(
    Model,
    corpus=_CORPUS,
    members=list_of(_MEMBER),
    settings=_SETTINGS,
    provenance=_PROVENANCE,
    scoring=_SCORING,
    choices=optional(_CHOICES),
    trials=list_of(_TRIAL),
)
# The part of a model's tree that needs none of its arrays. It is only ever read.
RECIPE_TYPE = record(
    lambda settings, corpus, provenance: Recipe(settings, corpus["reading"], provenance),
    settings=_SETTINGS,
    corpus=dict_record(reading=_READING),
    provenance=_PROVENANCE,
)

# A checkpoint

_STATE = record(
    State,
    p_z_given_d=_MATRIX,
    p_w_given_z=_MATRIX,
    gaussians=optional(_GAUSSIANS),
    topic_weights=optional(_FLOAT64),
    previous_p_z_given_d=optional(_MATRIX),
    previous_p_w_given_z=optional(_MATRIX),
    topic_sizes=optional(_FLOAT64),
)
_AXES = record(
    Axes,
    fingerprint=TEXT,
    documents=_STRINGS,
    words=_STRINGS,
    stems=optional(_STRINGS),
    contents=optional(array("uint64")),
)
_SAVED_FIT = record(
    SavedFit,
    config=_CONFIG,
    progress=record(Progress, done=INTEGER, end=INTEGER, history=_HISTORY, owes_likelihood=FLAG),
    state=_STATE,
    axes=_AXES,
    member=optional(_MEMBER),
)
CHECKPOINT_TYPE = record(
    Checkpoint,
    settings=_SETTINGS,
    reading=_READING,
    warm=FLAG.into("is_warm"),
    fingerprint=TEXT,
    trials=list_of(_TRIAL),
    choices=optional(_CHOICES),
    fits=map_of(_SAVED_FIT, key_type=int),
    snapshots=map_of(TEXT),
    sketch=optional(record(Sketch, nnz=INTEGER, documents=_STRINGS)),
)
