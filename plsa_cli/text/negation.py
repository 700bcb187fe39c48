"""Finding the term that each negation denies: "work" in "does not work", "geht" in German's "es geht nicht".

A term is a word or phrase that a model counts. A position is a token's index in the text.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array

# A negation reaches this many tokens, so that a stop word or two may stand between it and its term.
_REACH = 3
_FORWARD = 1
_BACKWARD = -1


class _Search(NamedTuple):
    # The positions of the terms that were reached.
    negated: Array
    # The positions of the negations whose clause ended before they reached one.
    cut_short: Array


def negated_positions(is_negation: Array, terms: Array, starts_clause: Array) -> Array:
    """The sorted positions of the terms that a negation applies to.

    A negation applies to the first term within _REACH tokens after it. If its clause ends first, it applies
    to the nearest such term before it in the clause. The three arrays have an entry for each token. `terms`
    has the number of the term that starts there, and is negative where none does, as at a stop word.
    """

    def search(negations: Array, direction: int) -> _Search:
        """Walk from all the positions `negations` at once, each until a term or the edge of its clause."""
        negated = []
        cut_short = []
        positions = negations
        for _ in range(_REACH):
            # A step between two tokens leaves the clause if the later of them starts one.
            later = positions + 1 if direction == _FORWARD else positions
            stays_in_clause = (later < len(terms)) & ~starts_clause.take(later, mode="clip")
            cut_short.append(negations[~stays_in_clause])
            negations = negations[stays_in_clause]
            positions = positions[stays_in_clause] + direction

            is_term = (terms[positions] >= 0) & ~is_negation[positions]
            negated.append(positions[is_term])
            negations = negations[~is_term]
            positions = positions[~is_term]
        return _Search(negated=np.concatenate(negated), cut_short=np.concatenate(cut_short))

    forward = search(np.flatnonzero(is_negation), _FORWARD)
    backward = search(forward.cut_short, _BACKWARD)
    return np.unique(np.concatenate([forward.negated, backward.negated]))
