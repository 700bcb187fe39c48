"""Texts as arrays of token numbers, with the bounds of their clauses: the stretches between punctuation."""

import re
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array, offsets_of
from plsa_cli.text.tokenizer import Tokenizer


class Tokens(NamedTuple):
    """The tokens of some texts, one text after another. A token's position is its index in these arrays."""

    # Each token's number: its place in a list of the distinct tokens.
    numbers: Array
    # Whether punctuation, or the start of a text, comes before the token.
    starts_clause: Array
    # Text i has the positions from offsets[i] up to offsets[i + 1].
    offsets: Array

    def term_weights(self, places: Array, title_weight: float) -> Array:
        """The weight of the term at each of the sorted `places`, where titles and bodies take turns."""
        n_documents = len(self.offsets) // 2
        weight_of_text = np.tile(np.array([title_weight, 1], np.float32), n_documents)
        return np.repeat(weight_of_text, np.diff(places.searchsorted(self.offsets)))

    @classmethod
    def of(cls, numbers: Array, firsts: Array, ends: Array, offsets: Array) -> "Tokens":
        """Find the clauses from the bytes at which each token starts and ends.

        `firsts` and `ends` count the bytes of a text whose punctuation has become spaces. A space leaves a
        gap of one byte between two tokens, and a punctuation mark with its space leaves more.
        """
        # The last offset lies one beyond the tokens.
        starts_clause = np.ones(len(numbers) + 1, bool)
        starts_clause[1:-1] = firsts[1:] - ends[:-1] > 1
        starts_clause[offsets] = True
        return cls(numbers=numbers, starts_clause=starts_clause[:-1], offsets=offsets)


def tokens_of(tokenizer: Tokenizer, *texts: str) -> tuple[list[str], Tokens]:
    """Tokenize a few texts, such as a query. Returns the distinct tokens, and the texts as their numbers."""
    # `spaced` cleans a text and parts its words. `translation` then makes a space of all that parts tokens.
    spaced_texts = [tokenizer.spaced(_without_surrogates(text)).encode() for text in texts]
    joined = b" ".join(spaced_texts).translate(tokenizer.translation)

    number_of: dict[bytes, int] = {}
    numbers_and_spans = []
    for token in re.finditer(b"[^ ]+", joined):
        number = number_of.setdefault(token[0], len(number_of))
        numbers_and_spans.append((number, *token.span()))
    numbers, firsts, ends = np.array(numbers_and_spans, int).reshape(-1, 3).T

    lengths_with_space = np.array([len(text) + 1 for text in spaced_texts], int)
    offsets = firsts.searchsorted(offsets_of(lengths_with_space))
    distinct_tokens = [token.decode() for token in number_of]
    return distinct_tokens, Tokens.of(numbers, firsts, ends, offsets)


def _without_surrogates(text: str) -> str:
    """`text` with a question mark for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
