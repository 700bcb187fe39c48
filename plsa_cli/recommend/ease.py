"""The item-to-item ridge regression EASE (Steck 2019): each item is predicted from all the others.

With X the matrix of users x items, and P the inverse of X'X plus the penalties, table[i, j] is
-P[i, j] / P[j, j]. That inverse is cubic in the items. So a large catalogue is split into groups by topic,
and each group's rows come from the regression among the group and the items most co-visited with it, which
are those that its users also take most. An item's degree is its weighted number of users.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.inverted import transposed
from plsa_cli.errors import PlsaError
from plsa_cli.model.fit import Member
from plsa_cli.model.scoring import EaseParams
from plsa_cli.query.products import dense_product
from plsa_cli.recommend.interactions import Interactions
from plsa_cli.recommend.item_tables import Pause, table_width
from plsa_cli.runtime.arrays import Array, blocks, offsets_of
from plsa_cli.runtime.libraries import NotPositiveDefiniteError, invert_positive_definite
from plsa_cli.runtime.ranking import top_of
from plsa_cli.runtime.workspace import Workspace

# In X'X a user counts their number of items to minus this power, which is heuristic.
USER_POWER = 0.3
# A penalty is at least this share of its diagonal entry. With less, float32 can make the matrix singular.
_LEAST_PENALTY = 1e-4

# All the values below trade accuracy for time and memory, and are heuristic too.
# A table has about so many non-zeros, as long as its rows stay between these two widths.
_TABLE_NNZ = 6_000_000
_LEAST_WIDTH = 200
_MOST_WIDTH = 1000
# The most items in one inverse, and the fewest that a group's inverse is given room for.
LARGEST_INVERSE = 4500
_SMALLEST_INVERSE = 500
# One inverse serves if the LARGEST_INVERSE commonest items have this share of the interactions.
_COVERED_SHARE = 0.85
# Otherwise this is the sum of the cubes of the sizes of the groups' inverses, at full effort.
_OPERATIONS = 1.2e11
# A group fills this share of its inverse. The rest is for the items that are co-visited with it.
_GROUP_SHARE = 1 / 3


class _Regression(NamedTuple):
    """The items of one inverse. The first `n_rows` take their rows of the table from it."""

    items: Array
    n_rows: int


def ease_table(
    log: Interactions,
    params: EaseParams,
    member: Member,
    covisitation: Callable[[], CSR],
    workspace: Workspace,
    pause: Pause = lambda: None,
    effort: float = 1.0,
) -> CSR:
    """Items x items, where row i has the strongest coefficients by which item i predicts the others.

    The topic model `member`, and the table that `covisitation` returns, are used only to group a large
    catalogue. `pause` is called after each inverse, and raises if the run must stop. An `effort` below 1
    makes the inverses smaller, so that they take about that share of the time.
    """
    log = log.with_long_rows_thinned()
    n_items = log.rows.n_columns
    item_users = transposed(_weighted_rows(log))
    penalties = params.penalty + params.degree_penalty * log.item_degrees
    n_users = np.maximum(np.bincount(log.rows.indices[:], minlength=n_items), 1)
    regressions = _regressions(n_users, member, covisitation, effort)

    width = _row_width(n_items)
    lengths = np.zeros(n_items, np.int64)
    for items, n_rows in regressions:
        lengths[items[:n_rows]] = min(width, len(items))
    indptr = offsets_of(lengths)
    indices = workspace.zeros(indptr[-1], np.int32)
    data = workspace.zeros(indptr[-1], np.float32)

    def fill_rows(regression: _Regression) -> None:
        items = regression.items
        gram = _penalised_gram(item_users.take(items), penalties[items], workspace)
        for block, coefficients in _coefficients(gram, regression.n_rows):
            columns = _strongest_columns(coefficients, width)
            entries = indptr[items[block], None] + np.arange(columns.shape[1])
            indices[entries] = items[columns]
            data[entries] = np.take_along_axis(coefficients, columns, axis=1)

    largest = max(len(regression.items) for regression in regressions)
    gram_bytes = np.dtype(np.float32).itemsize * largest**2
    for _ in workspace.threads.map(fill_rows, regressions, gram_bytes):
        pause()
    return CSR(indptr, indices, data, n_items)


def _weighted_rows(log: Interactions) -> CSR:
    """X, with active users weighted down. Its non-zeros have a mean square of 1, to suit the penalties."""
    rows = log.by_user_degree(USER_POWER)
    root_mean_square = np.sqrt(np.mean(rows.data[:] ** 2)) if rows.nnz else 1
    return rows.with_data(rows.data[:] / np.float32(root_mean_square))


def _row_width(n_items: int) -> int:
    """How many coefficients each row of the table keeps."""
    wanted = int(np.clip(_TABLE_NNZ // n_items, _LEAST_WIDTH, _MOST_WIDTH))
    return max(table_width(wanted, n_items), 1)


def _regressions(
    n_users: Array, member: Member, covisitation: Callable[[], CSR], effort: float
) -> list[_Regression]:
    """Divide the catalogue among regressions, given each item's number of users. A rare item may get none."""
    largest = max(round(LARGEST_INVERSE * effort ** (1 / 3)), 2)
    # An item that one user has tells nothing about the others, so only a small catalogue keeps those.
    n_useful = max(int((n_users > 1).sum()), min(len(n_users), _SMALLEST_INVERSE))
    useful = np.argsort(-n_users, kind="stable")[:n_useful].astype(np.int32)
    if n_users[useful[:LARGEST_INVERSE]].sum() >= _COVERED_SHARE * n_users[useful].sum():
        commonest = useful[:largest]
        return [_Regression(items=commonest, n_rows=len(commonest))]

    # There are n_useful / (size x _GROUP_SHARE) groups, and each costs size^3.
    affordable = math.sqrt(_OPERATIONS * effort * _GROUP_SHARE / n_useful)
    size = int(min(max(affordable, _SMALLEST_INVERSE), largest))
    group_size = max(1, int(size * _GROUP_SHARE))
    table = covisitation()
    return [_around(group, table, size) for group in _groups_by_topic(useful, member, group_size)]


def _groups_by_topic(items: Array, member: Member, size: int) -> Iterator[Array]:
    """Groups of at most `size` items, each item by its likeliest topic. Only a larger topic is split."""
    topics = _likeliest_topics(items, member)
    order = np.argsort(topics, kind="stable")
    topic_starts = np.flatnonzero(np.diff(topics[order])) + 1
    group = items[:0]
    for topic_items in np.split(items[order], topic_starts):
        for piece in np.array_split(topic_items, math.ceil(len(topic_items) / size)):
            if len(group) + len(piece) > size:
                yield group
                group = items[:0]
            group = np.concatenate([group, piece])
    yield group


def _likeliest_topics(items: Array, member: Member) -> Array:
    """For each of `items`, the z with the largest p(z|item)."""
    p_z = member.p_z[:].astype(np.float32)
    joints = (member.p_w_given_z[items[block]] * p_z for block in blocks(len(items), member.n_topics))
    return np.concatenate([joint.argmax(axis=1) for joint in joints])


def _around(group: Array, covisitation: CSR, size: int) -> _Regression:
    """The regression for `group`, filled up to `size` items with those that are most co-visited with it."""
    group_rows = covisitation.take(group)
    ties = np.bincount(group_rows.indices[:], group_rows.data[:], covisitation.n_columns).astype(np.float32)
    ties[group] = 0
    context = top_of(np.where(ties > 0, ties, -np.inf), size - len(group))
    return _Regression(items=np.concatenate([group, context], dtype=np.int32), n_rows=len(group))


def _penalised_gram(item_users: CSR, penalties: Array, workspace: Workspace) -> Array:
    """X'X plus the `penalties` on its diagonal, for some items. `item_users` has their rows of X'."""
    n_items = len(item_users)
    # `hot` keeps it in memory, and off the disk, for as long as the budget allows.
    gram = workspace.zeros((n_items, n_items), np.float32, hot=True)
    dense_product(item_users, transposed(item_users), is_one_of_many=True, out=gram)
    gram[np.diag_indices(n_items)] += np.maximum(penalties, _LEAST_PENALTY * gram.diagonal())
    return gram


def _coefficients(gram: Array, n_rows: int) -> Iterator[tuple[slice, Array]]:
    """The first `n_rows` rows of -P[i, j] / P[j, j], by blocks, with a diagonal of 0.

    P is the inverse of `gram`, and overwrites it.
    """
    try:
        invert_positive_definite(gram)
    except NotPositiveDefiniteError as error:
        cause = f"the item-to-item regression has no solution ({error})"
        raise PlsaError(f"{cause}; the weights may be too uneven, so pass --weights log") from error
    inverse = gram
    divisors = -inverse.diagonal()
    columns = np.arange(len(inverse))
    for block in blocks(n_rows, len(inverse)):
        # Only the upper triangle of the inverse is filled in, so the lower one is read from its mirror image.
        is_upper = columns >= columns[block, None]
        rows = np.where(is_upper, inverse[block], inverse[:, block].T)
        np.fill_diagonal(rows[:, block], 0)
        yield block, rows / divisors


def _strongest_columns(rows: Array, width: int) -> Array:
    """The columns of the `width` entries of each row that are furthest from 0, in no order."""
    width = min(width, rows.shape[1])
    return np.argpartition(np.abs(rows), -width)[:, -width:]
