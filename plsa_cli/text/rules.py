"""The rules by which a corpus's text became terms: the stems and phrases that a model counts.

A model keeps the rules, so that it reads queries and new documents in the same way.
"""

from typing import NamedTuple

# Version 1 cleans nothing but markup, and knows no traditional Chinese. Only stored models still use it.
RULES_VERSION = 2


class TextRules(NamedTuple):
    """One corpus's rules. A word list is held whole and not by name, since files and releases change."""

    # What a word of a title counts, where one of the body counts 1.
    title_weight: float
    version: int = RULES_VERSION
    # Whether whoever made the text has cut it into words, so that it is only split at spaces.
    is_tokenized: bool = False
    # The languages that the user named, or those that were detected, with the commonest first.
    languages: list[str] | None = None
    # Whether the capital of i is İ.
    has_turkish_case: bool = False
    # A Snowball algorithm, or "none", and the version of the library that ran it.
    stemmer: str | None = None
    stemmer_version: str | None = None
    # The built-in stop words that are dropped from every document.
    stop_list: list[str] | None = None
    # By a language's name, the stop words that are dropped only from its own documents. It is None unless
    # several languages use Latin letters, where one's stop word can be another's content, as "die" is.
    stop_lists: dict[str, list[str]] | None = None
    # The words, such as "not", that negate a nearby term.
    negations: list[str] | None = None
    # The contents of --stopwords, and of --user-dict: words that the Chinese segmenter is to keep whole.
    user_stop_list: list[str] | None = None
    user_words: list[str] | None = None
    # Each phrase's spelling, by its stems with spaces between them.
    phrases: dict[str, str] | None = None

    @property
    def are_settled(self) -> bool:
        """Whether the stop words and the stemmer have been chosen. That waits for the corpus's languages."""
        return self.stop_list is not None

    def built_in(self) -> "TextRules":
        """The part of the rules that a retrain compares, to tell whether text is now read differently.

        It lacks the user's word lists and the phrases, which may change with any run. It also lacks the list
        of languages and the stemmer's version, though not the stop words and the stemmer that were chosen.
        """
        return self._replace(
            languages=None, stemmer_version=None, user_stop_list=None, user_words=None, phrases=None
        )
