"""How well the other members of an ensemble reproduce each topic of the main one.

A member is one topic model, and the main one is that whose topics people read. A topic's p(z|d) is regressed
on all the topics of another member. Unlike matching topics one to one, that gives full credit where the other
member has split a topic.
"""

import numpy as np

from plsa_cli.model.fit import Member
from plsa_cli.runtime.arrays import Array, blocks

# At most so many documents, and so many other members, are looked at. That bounds the cost.
_MOST_DOCUMENTS = 20_000
_MOST_MEMBERS = 4
# Keeps the regression solvable when two topics of a member are alike, or one is empty.
_RIDGE = 0.05
# A smaller p(z|d) of the main member counts as this, since the products of tinier ones are denormal, and
# slow.
_LEAST_SHARE = 1e-6
# A topic whose squared deviations add up to no more than this is constant, and has nothing to explain.
_LEAST_VARIATION = 1e-3


def stabilities(main: Member, others: list[Member]) -> Array | None:
    """For each topic of `main`, from 0 to 1: the share of the variance of p(z|d) that a member explains.

    It is the mean over a few of the `others`, or None if there are none.
    """
    if not others:
        return None
    documents = np.random.default_rng(0).permutation(len(main.p_z_given_d))[:_MOST_DOCUMENTS]
    first_half = np.sort(documents[::2])
    second_half = np.sort(documents[1::2])
    by_member = [_r_squared(main, other, first_half, second_half) for other in _judges(main, others)]
    return np.mean(by_member, axis=0)


def _judges(main: Member, others: list[Member]) -> list[Member]:
    """The smallest members that have room for all of `main`'s topics or, if none has, the largest."""
    large_enough = [other for other in others if other.n_topics >= main.n_topics]
    if not large_enough:
        return [max(others, key=lambda other: other.n_topics)]
    return sorted(large_enough, key=lambda other: other.n_topics)[:_MOST_MEMBERS]


def _r_squared(main: Member, other: Member, first_half: Array, second_half: Array) -> Array:
    """R squared for each topic of `main`, where each half of the documents tests the fit to the other."""
    n_topics = main.n_topics
    first_gram = _gram_matrix(main, other, first_half)
    second_gram = _gram_matrix(main, other, second_half)
    errors = _squared_errors(first_gram, second_gram, n_topics)
    errors += _squared_errors(second_gram, first_gram, n_topics)

    gram = first_gram + second_gram
    # The products with the column of ones are the sums, and its product with itself counts the documents.
    ones = n_topics
    variations = np.diag(gram)[:n_topics] - gram[ones, :n_topics] ** 2 / gram[ones, ones]
    r_squared = np.clip(1 - errors / np.maximum(variations, _LEAST_VARIATION), 0, 1)
    return np.where(variations > _LEAST_VARIATION, r_squared, 0.0)


def _gram_matrix(main: Member, other: Member, documents: Array) -> Array:
    """A.T @ A, where A has a row for each of `documents`: the targets y, and then the predictors X.

    y is p(z|d) of `main`. X is a column of ones, followed by the square roots of p(z|d) of `other`.
    """
    n_columns = main.n_topics + 1 + other.n_topics
    gram = np.zeros((n_columns, n_columns))
    for block in blocks(len(documents), n_columns):
        rows = documents[block]
        targets = np.maximum(main.p_z_given_d[rows], _LEAST_SHARE)
        ones = np.ones((len(rows), 1))
        columns = np.hstack([targets, ones, np.sqrt(other.p_z_given_d[rows])], dtype=np.float32)
        gram += columns.T @ columns
    return gram


def _squared_errors(training_gram: Array, test_gram: Array, n_targets: int) -> Array:
    """For each target, |y - Xw|^2 on the test documents, where w is the ridge fit on the training ones.

    That is y'y + w'(X'Xw - 2X'y), so the two Gram matrices are all that it needs.
    """
    y = slice(None, n_targets)
    x = slice(n_targets, None)
    ridge = _RIDGE * np.eye(len(training_gram) - n_targets)
    weights = np.linalg.solve(training_gram[x, x] + ridge, training_gram[x, y])
    change = (weights * (test_gram[x, x] @ weights - 2 * test_gram[x, y])).sum(axis=0)
    return np.diag(test_gram)[y] + change
