"""The themes of --seed-words: reading them, and finding their words in a corpus."""

import re

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.em.seeds import Seeds
from plsa_cli.errors import PlsaError, listed, logger, plain, quoted
from plsa_cli.io.word_lists import side_lines
from plsa_cli.query.lookup import Lookup

_FORM = "write a theme on each line, as `Name: word word ...`"


def read_themes(source: str | dict[str, list[str]], encoding: str | None) -> dict[str, list[str]]:
    """Each theme's words as they were typed, by its name. Lines with one name are one theme."""
    if not isinstance(source, str):
        return source
    themes: dict[str, list[str]] = {}
    for number, line in side_lines(source, encoding):
        if line.strip() and not line.lstrip().startswith("#"):
            name, *rest = re.split("[:：\t]", line.strip(), maxsplit=1)
            if not (words := split_seeds("".join(rest))) or not name.strip():
                raise PlsaError(f"{source}: line {number}: {quoted(line)} has no name or no words; {_FORM}")
            themes.setdefault(plain(name.strip()), []).extend(words)
    if not themes:
        raise PlsaError(f"{source}: there are no seed words; {_FORM}")
    return themes


def split_seeds(text: str) -> list[str]:
    return re.findall(r'[^\s,;，、"]+', text)


def seeds_in(corpus: Corpus, themes: dict[str, list[str]]) -> Seeds:
    """The seeds, cut as the corpus was. Those that the topics lack are named on stderr."""
    pairs, lookup = [], Lookup(corpus)
    for topic, (name, typed) in enumerate(themes.items()):
        # All together too, for the phrases among them.
        found = lookup.queries([*typed, " ".join(typed)])[0].first_columns(corpus.n_words)
        pairs += [(word, topic) for word in np.unique(found.indices[found.data[:] >= 1]).tolist()]
        if unknown := [word for word, n in zip(typed, found.lengths(), strict=False) if not n]:
            fate = "so its topic stays empty" if len(unknown) == len(typed) else "and go by the rest"
            logger.warning(f"seed words of {quoted(name)}: the topics lack {listed(unknown)}, {fate}")
    words, topics = np.array(pairs, np.int64).reshape(-1, 2).T
    n_given = np.array([len(set(typed)) for typed in themes.values()])
    return Seeds.of(words, topics, n_given, corpus)
