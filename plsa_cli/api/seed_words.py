"""The themes of --seed-words: reading them, and finding their words in a corpus.

A theme is a name and some words, its seeds, which the user gives to guide one topic.
"""

import re

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.em.seeds import Seeds
from plsa_cli.errors import PlsaError, listed, logger, plain, quoted
from plsa_cli.io.word_lists import side_lines
from plsa_cli.query.lookup import Lookup

# Each theme's words as they were typed, by its name.
Themes = dict[str, list[str]]

_REMEDY = "write a theme on each line, as `Name: word word ...`"
# Both patterns know the wide punctuation of Chinese and Japanese.
_AFTER_NAME = "[:：\t]"
_WORD = r'[^\s,;，、"]+'


def read_themes(source: str | Themes, encoding: str | None) -> Themes:
    """The themes in the file `source`, unless they are in memory already. Lines may share a name."""
    if not isinstance(source, str):
        return source
    themes: Themes = {}
    for number, line in side_lines(source, encoding):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, *after_name = re.split(_AFTER_NAME, line.strip(), maxsplit=1)
        words = split_seeds("".join(after_name))
        if not words or not name.strip():
            raise PlsaError(f"{source}: line {number}: {quoted(line)} has no name or no words; {_REMEDY}")
        themes.setdefault(plain(name.strip()), []).extend(words)
    if not themes:
        raise PlsaError(f"{source}: there are no seed words; {_REMEDY}")
    return themes


def split_seeds(text: str) -> list[str]:
    return re.findall(_WORD, text)


def seeds_in(corpus: Corpus, themes: Themes) -> Seeds:
    """The seeds as word ids, tokenized and stemmed as the corpus was. Theme i guides topic i."""
    lookup = Lookup(corpus)
    words_by_topic = [_word_ids(lookup, corpus.n_words, name, typed) for name, typed in themes.items()]
    words = np.concatenate(words_by_topic).astype(np.int64)
    topics = np.repeat(np.arange(len(themes)), list(map(len, words_by_topic)))
    n_typed = np.array([len(set(typed)) for typed in themes.values()])
    return Seeds.of(words, topics, n_typed, corpus)


def _word_ids(lookup: Lookup, n_words: int, name: str, typed: list[str]) -> np.ndarray:
    """Those of a theme's `typed` words that are among the topics' `n_words`. The rest are named on stderr."""
    # Each word is parsed as a search query, which gives a row of `counts`. The last query has them all
    # together, to find the phrases among them.
    counts, _ = lookup.queries([*typed, " ".join(typed)])
    counts = counts.first_columns(n_words)
    unknown = [word for word, n_found in zip(typed, counts.lengths(), strict=False) if not n_found]
    if unknown:
        fate = "so its topic stays empty" if len(unknown) == len(typed) else "and go by the rest"
        logger.warning(f"seed words of {quoted(name)}: the topics lack {listed(unknown)}, {fate}")
    # A word that is only part of a phrase counts less than 1.
    return np.unique(counts.indices[counts.data[:] >= 1])
