"""Finding known phrases in texts, with a trie that numpy walks from all the starting positions at once.

A phrase is a sequence of stems, and is reported by its term: the number that a model counts it under.
A position is a token's index in the texts, and a clause is a stretch of tokens with no punctuation between.
`packed` joins two numbers into one int64 that sorts as the pair does.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.text.pairs import packed
from plsa_cli.text.tokens import Tokens

_NO_PHRASE = -1


class Matches(NamedTuple):
    """Phrases in some tokens, in order: each one's first position, its number of tokens, and its term."""

    firsts: Array
    lengths: Array
    terms: Array

    def where(self, mask: Array) -> "Matches":
        return Matches(firsts=self.firsts[mask], lengths=self.lengths[mask], terms=self.terms[mask])


class _Level(NamedTuple):
    """The nodes of the trie that stand for the first n stems of some phrase, for one n of two or more."""

    # For each node, the packed pair of its parent and its last stem. They are sorted, and a node is known by
    # its place among them. The parent of a node of two stems is the first stem.
    edges: Array
    # The term of the phrase that ends at each node, or _NO_PHRASE.
    terms: Array


class PhraseTrie:
    """`phrases` maps each phrase, as the ids of its two or more stems, to the number of its term."""

    def __init__(self, phrases: Mapping[tuple[int, ...], int], n_stems: int) -> None:
        self._levels = _levels_of(phrases)
        self._is_first_stem = np.zeros(n_stems, bool)
        self._is_first_stem[[stems[0] for stems in phrases]] = True
        self._is_second_stem = np.zeros(n_stems, bool)
        self._is_second_stem[[stems[1] for stems in phrases]] = True

    def find(self, tokens: Tokens, stem_ids: Array) -> Matches:
        """The phrases that lie within a clause. Of two that overlap the leftmost wins, and then the longest.

        `tokens.numbers` says which distinct token is at each position, and `stem_ids` has the stem of each.
        """
        return _without_overlaps(self._longest_matches(tokens, stem_ids))

    def _longest_matches(self, tokens: Tokens, stem_ids: Array) -> Matches:
        """The longest phrase that starts at each position, where one does."""
        # One more token, which continues no clause, stops every walk at the end of the arrays.
        stems = np.append(stem_ids.take(tokens.numbers), 0)
        continues_clause = np.append(~tokens.starts_clause, False)
        firsts = np.flatnonzero(
            self._is_first_stem.take(stems[:-1]) & self._is_second_stem.take(stems[1:]) & continues_clause[1:]
        )
        lengths = np.zeros(len(firsts), np.int64)
        terms = np.zeros(len(firsts), np.int32)

        # The walks that are still in the trie, as indices of `firsts`, and the node that each has reached.
        walks = np.arange(len(firsts))
        nodes = stems[firsts]
        for length, level in enumerate(self._levels, 2):
            positions = firsts[walks] + (length - 1)
            edges = packed(nodes, stems[positions])
            nodes = np.minimum(level.edges.searchsorted(edges), len(level.edges) - 1)
            goes_on = (level.edges[nodes] == edges) & continues_clause[positions]
            walks = walks[goes_on]
            nodes = nodes[goes_on]
            ends_phrase = level.terms[nodes] != _NO_PHRASE
            lengths[walks[ends_phrase]] = length
            terms[walks[ends_phrase]] = level.terms[nodes[ends_phrase]]
        return Matches(firsts=firsts, lengths=lengths, terms=terms).where(lengths > 0)


def _levels_of(phrases: Mapping[tuple[int, ...], int]) -> list[_Level]:
    """The levels of the trie, from that of two stems to that of the longest phrase."""
    levels = []
    # Each phrase that has stems left, and the node that it has reached.
    node_of = {stems: stems[0] for stems in phrases}
    length = 2
    while node_of:
        parents = np.array(list(node_of.values()))
        next_stems = np.array([stems[length - 1] for stems in node_of])
        edges, nodes = np.unique(packed(parents, next_stems), return_inverse=True)
        terms = np.full(len(edges), _NO_PHRASE, np.int32)
        longer_phrases = {}
        for stems, node in zip(node_of, nodes.tolist(), strict=True):
            if len(stems) == length:
                terms[node] = phrases[stems]
            else:
                longer_phrases[stems] = node
        levels.append(_Level(edges=edges, terms=terms))
        node_of = longer_phrases
        length += 1
    return levels


def _without_overlaps(matches: Matches) -> Matches:
    """Going from left to right, drop each match that starts within the last one that was kept."""
    firsts = matches.firsts
    ends = firsts + matches.lengths
    # Few matches start within any earlier one, and only those need the loop.
    contested = 1 + np.flatnonzero(firsts[1:] < np.maximum.accumulate(ends)[:-1])
    is_kept = np.ones(len(firsts), bool)
    last_kept_end = 0
    for i in contested.tolist():
        if is_kept[i - 1]:
            last_kept_end = ends[i - 1]
        is_kept[i] = firsts[i] >= last_kept_end
    return matches.where(is_kept)
