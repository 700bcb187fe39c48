"""How the user asked for a corpus to be read."""

from dataclasses import dataclass, fields
from typing import Any

FORMATS = (
    *("java", "text", "jsonl", "csv", "tsv", "mallet", "parquet", "log"),
    *("uci", "mm", "lda-c", "svmlight", "vw"),
)
TEXT_COLUMNS = ("id_column", "title_column", "text_column")
LOG_COLUMNS = ("user_column", "item_column", "weight_column", "time_column")
# What a trained model decides for all later input.
CUTTING = (
    *("title_weight", "tokenized", "stemmer", "no_builtin_stopwords", "no_excerpts"),
    *("stop_list", "user_stop_list", "user_words"),
)


@dataclass(frozen=True)
class ReadOptions:
    """None stands for an option that was not given. Values are JSON, since a model stores them."""

    format: str | None = None
    encoding: str | None = None
    skip_invalid: bool | None = None
    vocab: str | None = None
    index_base: int | None = None

    id_column: str | None = None
    title_column: str | None = None
    text_column: str | None = None
    title: str | None = None
    title_weight: float | None = None
    tokenized: bool | None = None
    stemmer: str | None = None
    no_builtin_stopwords: bool | None = None
    no_excerpts: bool | None = None
    # Files. A corpus stores what they held instead, beside the built-in stop list of its day.
    stopwords: str | None = None
    user_dict: str | None = None
    user_stop_list: list[str] | None = None
    user_words: list[str] | None = None
    stop_list: list[str] | None = None

    user_column: str | None = None
    item_column: str | None = None
    weight_column: str | None = None
    time_column: str | None = None
    date_order: str | None = None
    item_labels: str | None = None

    weights: str | None = None
    min_df: float | None = None
    max_df: float | None = None
    max_words: int | None = None

    def given(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def over(self, stored: dict[str, Any]) -> "ReadOptions":
        """These options, with the rest taken from a stored corpus's `reading`: for a warm start."""
        kept = {field.name: stored[field.name] for field in fields(self) if field.name in stored}
        return ReadOptions(**kept | self.given())

    def any_of(self, names: tuple[str, ...]) -> bool:
        return any(getattr(self, name) is not None for name in names)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
