"""Choosing the phrases of a corpus: from the user's list, or by how often two words stand together.

Phrases are kept as a dict from their stems to their spelling, such as {"credit card": "credit_cards"}.

A token's number is its place in a list of the distinct tokens, and a clause is a stretch of tokens with no
punctuation between. A pair of numbers is `packed` into one int64, which `firsts_of` and `seconds_of` undo.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_of
from plsa_cli.text.pairs import firsts_of, packed, seconds_of
from plsa_cli.text.terms import TermTable
from plsa_cli.text.tokenizer import Tokenizer
from plsa_cli.text.tokens import Tokens, tokens_of

# A pair of stems is a phrase if it occurs this often,
LEAST_COUNT = 5
# and has this normalised pointwise mutual information (Bouma 2009): 0 by chance, and 1 if never apart.
LEAST_NPMI = 0.45
# Only this many phrases are kept, the commonest, which bounds what they add to the vocabulary.
MOST_PHRASES = 10_000
# A larger corpus is judged by about this many of its tokens.
SAMPLED_TOKENS = 1 << 25


class Bigrams(NamedTuple):
    """What some texts show of their phrases. Only tokens that may be part of a phrase are included."""

    # Each occurrence of two neighbours in a clause, as a packed pair of their numbers.
    pairs: Array
    # How often each distinct token occurs.
    token_counts: Array


def listed_phrases(tokenizer: Tokenizer, lines: Iterable[str]) -> dict[str, str]:
    """A phrase for each line that has two words or more, with spaces or underscores between them."""
    phrases = {}
    for line in lines:
        distinct_tokens, tokens = tokens_of(tokenizer, line.replace("_", " "))
        spellings = tokenizer.spellings([distinct_tokens[number] for number in tokens.numbers])
        # A token that is only punctuation has an empty spelling.
        words = [spelling for spelling in spellings if spelling]
        if len(words) > 1:
            stems = tokenizer.stems(tokenizer.plain_words(words))
            phrases[" ".join(stems)] = "_".join(words)
    return phrases


def bigrams_in(tokens: Tokens, is_eligible: Array) -> Bigrams:
    """Collect the bigrams of some texts. `is_eligible` says which distinct tokens may be part of a phrase."""
    is_eligible_at = is_eligible.take(tokens.numbers)
    positions = np.flatnonzero(is_eligible_at[:-1] & is_eligible_at[1:] & ~tokens.starts_clause[1:])
    return Bigrams(
        pairs=packed(tokens.numbers.take(positions), tokens.numbers.take(positions + 1)),
        token_counts=np.bincount(tokens.numbers[is_eligible_at], minlength=len(is_eligible)),
    )


def learned_phrases(table: TermTable, batches: Iterable[Bigrams]) -> dict[str, str]:
    """The phrases of two words that `batches` show, sorted, each in its commonest spelling.

    `table` has each distinct token's spelling and the id of its stem, which indexes `table.keys`.
    """
    stem_ids = table.stem_ids
    token_pairs, token_counts = _merged(batches, n_tokens=len(stem_ids))
    stem_pairs = packed(stem_ids.take(firsts_of(token_pairs)), stem_ids.take(seconds_of(token_pairs)))
    stem_counts = np.bincount(stem_ids, token_counts)
    collocations = _collocations(stem_pairs, stem_counts)
    if not len(collocations):
        return {}
    occurrences = _occurrences(collocations, stem_pairs, n_stems=len(stem_counts))
    return _commonest_spellings(token_pairs[occurrences], table)


def _merged(batches: Iterable[Bigrams], n_tokens: int) -> Bigrams:
    pairs = [np.zeros(0, np.int64)]
    token_counts = np.zeros(n_tokens)
    for batch in batches:
        pairs.append(batch.pairs)
        token_counts += batch.token_counts
    return Bigrams(pairs=np.concatenate(pairs), token_counts=token_counts)


def _collocations(stem_pairs: Array, stem_counts: Array) -> Array:
    """The distinct pairs of stems that are phrases, sorted. `stem_pairs` has each occurrence of a pair.

    npmi(a, b) = log(p(a, b) / (p(a) p(b))) / -log p(a, b), where p is a count over the sum of `stem_counts`.
    """
    pairs, pair_counts = _frequent_pairs(stem_pairs)
    if not len(pairs):
        return pairs
    firsts = firsts_of(pairs)
    seconds = seconds_of(pairs)
    total = stem_counts.sum()
    pmi = np.log(pair_counts * total / (stem_counts[firsts] * stem_counts[seconds]))
    npmi = pmi / np.log(total / pair_counts)
    is_phrase = (npmi >= LEAST_NPMI) & (firsts != seconds)
    # `top_of` gives the positions of the largest values, and never that of a -inf.
    commonest = top_of(np.where(is_phrase, pair_counts, -np.inf), MOST_PHRASES)
    return np.sort(pairs[commonest])


def _frequent_pairs(pairs: Array) -> tuple[Array, Array]:
    """The distinct values that occur at least LEAST_COUNT times in `pairs`, and the count of each."""
    ordered = np.sort(pairs)
    # In a sorted array, a value that occurs n times is also found n - 1 places further on.
    further_on = ordered[LEAST_COUNT - 1 :]
    frequent = np.unique(further_on[further_on == ordered[: len(further_on)]])
    counts = ordered.searchsorted(frequent, "right") - ordered.searchsorted(frequent, "left")
    return frequent, counts


def _occurrences(collocations: Array, stem_pairs: Array, n_stems: int) -> Array:
    """The indices of the `stem_pairs` that are among the sorted `collocations`."""
    # Looking up each stem in a table rules out most pairs, and is quicker than a binary search.
    is_first = np.zeros(n_stems, bool)
    is_first[firsts_of(collocations)] = True
    is_second = np.zeros(n_stems, bool)
    is_second[seconds_of(collocations)] = True
    candidates = np.flatnonzero(is_first.take(firsts_of(stem_pairs)) & is_second.take(seconds_of(stem_pairs)))

    candidate_pairs = stem_pairs[candidates]
    nearest = collocations.take(collocations.searchsorted(candidate_pairs), mode="clip")
    return candidates[nearest == candidate_pairs]


def _commonest_spellings(token_pairs: Array, table: TermTable) -> dict[str, str]:
    """The dict of phrases, from all their occurrences. Of spellings that tie, the one sorted last wins."""
    distinct_pairs, counts = np.unique(token_pairs, return_counts=True)
    firsts = firsts_of(distinct_pairs).tolist()
    seconds = seconds_of(distinct_pairs).tolist()
    keys = table.keys
    variants = []
    for first, second, count in zip(firsts, seconds, counts.tolist(), strict=True):
        spelling = f"{table.spellings[first]}_{table.spellings[second]}"
        stems = f"{keys[table.stem_ids[first]]} {keys[table.stem_ids[second]]}"
        variants.append((count, spelling, stems))
    # A phrase's commonest spelling comes last, and so overwrites the others.
    phrases = {stems: spelling for _, spelling, stems in sorted(variants)}
    return dict(sorted(phrases.items()))
