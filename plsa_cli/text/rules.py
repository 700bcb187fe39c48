"""The rules by which a corpus's text became terms. A model keeps them, and cuts all later text alike."""

from typing import NamedTuple

# Version 1 cleans nothing but markup, and knows no traditional Chinese. Only stored models still use it.
RULES_VERSION = 2


class TextRules(NamedTuple):
    """They hold the contents of word lists and not their names, since files and releases change."""

    # What a word of a title counts, where one of the body counts 1.
    title_weight: float
    version: int = RULES_VERSION
    # Whether whoever made the text has cut it into words, so that it is only split at spaces.
    is_tokenized: bool = False
    # Those that were found or named, the commonest first.
    languages: list[str] | None = None
    # Whether the capital of i is İ.
    has_turkish_case: bool = False
    # A Snowball algorithm, or "none", and the version of the library that ran it.
    stemmer: str | None = None
    stemmer_version: str | None = None
    # The built-in stop words, and those of each language's own documents if they must be kept apart.
    stop_list: list[str] | None = None
    stop_lists: dict[str, list[str]] | None = None
    # The words that negate what follows them.
    negations: list[str] | None = None
    # The contents of --stopwords and of --user-dict.
    user_stop_list: list[str] | None = None
    user_words: list[str] | None = None
    # Each phrase's spelling, by its stems with spaces between them.
    phrases: dict[str, str] | None = None

    @property
    def are_settled(self) -> bool:
        """Whether the languages have decided the stop words and the stemmer, as in a model's rules."""
        return self.stop_list is not None

    def built_in(self) -> "TextRules":
        """Without the word lists that came from the user or from the corpus, and so may change any night."""
        return self._replace(
            languages=None, stemmer_version=None, user_stop_list=None, user_words=None, phrases=None
        )
