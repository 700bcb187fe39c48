"""Terms of several words: learned from how often two words stand together, or taken from a list."""

from collections.abc import Iterable

import numpy as np

from plsa_cli.runtime.arrays import Array, top_of
from plsa_cli.text.terms import TermTable, Tokens, tokens_of
from plsa_cli.text.tokenizer import Tokenizer

# A pair is a phrase from this count and this normalised pointwise mutual information (Bouma 2009).
LEAST_COUNT, LEAST_NPMI = 5, 0.45
MOST_PHRASES = 10_000
# A larger corpus is judged by about this many of its tokens.
SAMPLED_TOKENS = 1 << 25


def listed_phrases(tokenizer: Tokenizer, lines: Iterable[str]) -> dict[str, str]:
    """Each line of two words or more: its stems with spaces between them, and its spelling."""
    phrases = {}
    for line in lines:
        distinct, tokens = tokens_of(tokenizer, line.replace("_", " "))
        spellings = [word for word in tokenizer.spellings([distinct[i] for i in tokens.numbers]) if word]
        if len(spellings) > 1:
            phrases[" ".join(tokenizer.stems(tokenizer.plain_words(spellings)))] = "_".join(spellings)
    return phrases


def pairs_in(tokens: Tokens, is_fit: Array) -> tuple[Array, Array]:
    """Each pair of neighbours in a clause that are both `is_fit`, as one number; and each token's count."""
    fits = is_fit.take(tokens.numbers)
    places = np.flatnonzero(fits[:-1] & fits[1:] & ~tokens.starts_clause[1:])
    pairs = tokens.numbers.take(places).astype(np.int64) << 32 | tokens.numbers.take(places + 1)
    return pairs, np.bincount(tokens.numbers[fits], minlength=len(is_fit))


def learned_phrases(table: TermTable, found: Iterable[tuple[Array, Array]]) -> dict[str, str]:
    """The phrases, as `listed_phrases` gives them, from `pairs_in` some texts."""
    parts, token_counts = [np.zeros(0, np.int64)], np.zeros(len(table.stem_ids))
    for pairs, counts in found:
        parts.append(pairs)
        token_counts += counts
    written, stem_ids, keys = np.concatenate(parts), table.stem_ids.astype(np.int64), table.keys
    stemmed = stem_ids.take(written >> 32) << 32 | stem_ids.take(written & 0xFFFFFFFF)
    if not len(pairs := _collocations(stemmed, np.bincount(stem_ids, token_counts))):
        return {}
    is_first, is_second = np.zeros((2, len(keys)), bool)
    is_first[pairs >> 32] = is_second[pairs & 0xFFFFFFFF] = True
    near = np.flatnonzero(is_first.take(stemmed >> 32) & is_second.take(stemmed & 0xFFFFFFFF))
    near = near[pairs.take(pairs.searchsorted(stemmed[near]), mode="clip") == stemmed[near]]
    spellings, counts = np.unique(written[near], return_counts=True)
    tokens = zip(*(ids.tolist() for ids in np.divmod(spellings, 1 << 32)), counts.tolist(), strict=True)
    spelled = [
        (n, f"{table.spellings[a]}_{table.spellings[b]}", f"{keys[stem_ids[a]]} {keys[stem_ids[b]]}")
        for a, b, n in tokens
    ]
    # A phrase's commonest spelling comes last, and stays.
    return dict(sorted({key: spelling for _, spelling, key in sorted(spelled)}.items()))


def _collocations(pairs: Array, totals: Array) -> Array:
    """Those of `pairs` of stems that are phrases, sorted. `totals` has each stem's count."""
    ordered = np.sort(pairs)
    # In a sorted array, a value that is there often enough is also that many places further on.
    further = ordered[LEAST_COUNT - 1 :]
    if not len(pairs := np.unique(further[further == ordered[: len(further)]])):
        return pairs
    counts = ordered.searchsorted(pairs, "right") - ordered.searchsorted(pairs)
    first, second = np.divmod(pairs, 1 << 32)
    npmi = np.log(counts * totals.sum() / (totals[first] * totals[second])) / np.log(totals.sum() / counts)
    is_phrase = (npmi >= LEAST_NPMI) & (first != second)
    return np.sort(pairs[top_of(np.where(is_phrase, counts, -np.inf), MOST_PHRASES)])
