"""The item-to-item ridge regression EASE (Steck 2019): each item predicted from all the others.

With P the inverse of X'X plus the penalties, table[i, j] = -P[i, j] / P[j, j]. That inverse is cubic in
the items. So a large catalogue is split into groups by topic, and each group's rows come from the regression
among the group and the items most co-visited with it.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import transposed
from plsa_cli.errors import PlsaError
from plsa_cli.model import EaseParams, Member
from plsa_cli.query.products import dense_product
from plsa_cli.recommend.item_tables import Interactions, Pause, table_width
from plsa_cli.runtime.arrays import Array, blocks, offsets_of, top_of
from plsa_cli.runtime.libraries import NotPositiveDefiniteError, invert_positive_definite
from plsa_cli.runtime.workspace import Workspace

USER_POWER = 0.3
_WIDTHS, _TABLE_NNZ = (200, 1000), 6_000_000
# The most items in one inverse, and the fewest around a group.
LARGEST_INVERSE, _SMALLEST_INVERSE = 4500, 500
# The sum of the cubes of the groups' inverses, at full effort.
_OPERATIONS = 1.2e11
_GROUP_SHARE = 1 / 3
# One inverse serves if its items have this share of the interactions.
_COVERED = 0.85
# As a share of an item's diagonal entry. With less, float32's rounding can make the matrix singular.
_LEAST_PENALTY = 1e-4


def ease_table(
    log: Interactions,
    params: EaseParams,
    member: Member,
    covisitation: Callable[[], CSR],
    workspace: Workspace,
    pause: Pause = lambda: None,
    effort: float = 1.0,
) -> CSR:
    """Items x items. `member` and `covisitation` group a large catalogue. Less `effort` is rougher."""
    log = log.shortened()
    n_items, rows = log.rows.n_columns, log.by_user_degree(USER_POWER)
    weights = rows.data[:] / np.float32(np.sqrt(np.mean(rows.data[:] ** 2)) if rows.nnz else 1)
    by_item = transposed(rows.with_data(weights))
    penalties = params.penalty + params.degree_penalty * log.item_degrees
    width = max(table_width(int(np.clip(_TABLE_NNZ // n_items, *_WIDTHS)), n_items), 1)

    n_users = np.maximum(np.bincount(rows.indices[:], minlength=n_items), 1)
    groups, lengths = list(_groups(n_users, member, covisitation, effort)), np.zeros(n_items, np.int64)
    for items, n_own in groups:
        lengths[items[:n_own]] = min(width, len(items))
    indptr = offsets_of(lengths)
    indices, data = (workspace.zeros(indptr[-1], dtype) for dtype in (np.int32, np.float32))

    def solve(group: tuple[Array, int]) -> None:
        items, n_own = group
        gram, own_rows = workspace.zeros((len(items), len(items)), np.float32, hot=True), by_item.take(items)
        dense_product(own_rows, transposed(own_rows), is_one_of_many=True, out=gram)
        gram[np.diag_indices(len(items))] += np.maximum(penalties[items], _LEAST_PENALTY * gram.diagonal())
        for own, coefficients in _coefficients(gram, n_own):
            places, values = _strongest(coefficients, width)
            entries = indptr[items[own], None] + np.arange(places.shape[1])
            indices[entries], data[entries] = items[places], values

    for _ in workspace.threads.map(solve, groups, max(4 * len(items) ** 2 for items, _ in groups)):
        pause()
    return CSR(indptr, indices, data, n_items)


def _groups(
    degrees: Array, member: Member, covisitation: Callable[[], CSR], effort: float
) -> Iterator[tuple[Array, int]]:
    """Yield the items of each regression, and how many of them, from the first, take their rows from it."""
    largest = max(round(LARGEST_INVERSE * effort ** (1 / 3)), 2)
    # An item that one user has tells nothing about the others, so only a small catalogue keeps those.
    n_useful = max(int((degrees > 1).sum()), min(len(degrees), _SMALLEST_INVERSE))
    useful = np.argsort(-degrees, kind="stable")[:n_useful].astype(np.int32)
    if degrees[useful[:LARGEST_INVERSE]].sum() >= _COVERED * degrees[useful].sum():
        yield useful[:largest], min(largest, n_useful)
        return
    size = max(math.sqrt(_OPERATIONS * effort * _GROUP_SHARE / n_useful), _SMALLEST_INVERSE)
    size = int(min(size, largest))
    table = covisitation()
    for own in _by_topic(useful, member, max(1, int(size * _GROUP_SHARE))):
        reached = table.take(own)
        links = np.bincount(reached.indices[:], reached.data[:], len(degrees)).astype(np.float32)
        links[own] = 0
        around = top_of(np.where(links > 0, links, -np.inf), size - len(own))
        yield np.concatenate([own, around], dtype=np.int32), len(own)


def _by_topic(items: Array, member: Member, size: int) -> Iterator[Array]:
    """Groups of at most `size` items. A topic is split only if it is larger than that."""
    p_z = member.p_z[:].astype(np.float32)
    parts = blocks(len(items), member.n_topics)
    topics = np.concatenate([(member.p_w_given_z[items[part]] * p_z).argmax(axis=1) for part in parts])
    order = np.argsort(topics, kind="stable")
    group = items[:0]
    for topic in np.split(items[order], np.flatnonzero(np.diff(topics[order])) + 1):
        for some in np.array_split(topic, math.ceil(len(topic) / size)):
            if len(group) + len(some) > size:
                yield group
                group = items[:0]
            group = np.concatenate([group, some])
    yield group


def _coefficients(gram: Array, n_rows: int) -> Iterator[tuple[slice, Array]]:
    """The table's first `n_rows` rows, by blocks, from the penalised X'X in `gram`, which is overwritten."""
    try:
        invert_positive_definite(gram)
    except NotPositiveDefiniteError as error:
        cause = f"the item-to-item regression has no solution ({error})"
        raise PlsaError(f"{cause}; the weights may be too uneven, so pass --weights log") from error
    divisors, columns = -gram.diagonal(), np.arange(len(gram))
    for own in blocks(n_rows, len(gram)):
        rows = np.where(columns >= columns[own, None], gram[own], gram[:, own].T)
        np.fill_diagonal(rows[:, own], 0)
        yield own, rows / divisors


def _strongest(rows: Array, width: int) -> tuple[Array, Array]:
    """The columns and the values of the `width` entries of each row that are furthest from 0, in no order."""
    width = min(width, rows.shape[1])
    places = np.argpartition(np.abs(rows), -width)[:, -width:]
    return places, np.take_along_axis(rows, places, axis=1)
