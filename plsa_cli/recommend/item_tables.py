"""Items x items tables from a log: co-visitation, and the related items that correct a predicted rating.

Two items are co-visited if the same user took both. A pair is a user and an item, and its strength is how
much it counts, by its weight and time decay; the mean strength is 1. A user's degree is their number of
items, and an item's is the sum of its pairs' strengths.

A visit is one occasion on which a user took one item. A basket is all the visits that a user made with no
long break between them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.derived import stacked
from plsa_cli.corpus.inverted import sort_by_key, transposed
from plsa_cli.corpus.timeline import VISIT, Timeline, decay
from plsa_cli.em.scales import fit_scales
from plsa_cli.model.scoring import CovisitationParams, Scoring
from plsa_cli.native.calls import cooccurrence
from plsa_cli.recommend.interactions import Interactions
from plsa_cli.recommend.rating_baseline import residuals
from plsa_cli.recommend.weighted_events import SLOW_DECAY_SHARE
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.workspace import Workspace

# Called between blocks of long work. It raises if the run must stop.
Pause = Callable[[], None]

# No table has more non-zeros than this, which take 256 MiB.
_MOST_TABLE_NNZ = 1 << 25
# So many rows of a table are computed by one thread at a time.
_BLOCK_ITEMS = 512

# All the values below are heuristic. A row of a table keeps so many of its strongest entries.
_COVISITATION_WIDTH = 250
_RELATION_WIDTH = 300
# The settings of co-visitation within a basket. A basket is already short, so no window limits its time.
_TOGETHER_PARAMS = CovisitationParams(target_power=0.25, window=0)
# Baskets get a table only if at least this share of all visits are in a basket with others.
_LEAST_SHARE_IN_BASKETS = 0.5
# In the table `corated`, a user counts their number of ratings to minus this power.
_CORATED_USER_POWER = 0.5
# Its cosines are squared, so that the closest items stand out.
_CORATED_POWER = 2
# Added to the squared norm of an item's column, so that the cosines of an item that few rated are small.
_CORATED_SHRINKAGE = 0.5
_AGREEING_SHRINKAGE = 10


def table_width(wanted: int, n_items: int) -> int:
    """How many entries, up to `wanted`, each row of a table keeps. That of a huge catalogue keeps fewer."""
    return min(wanted, _MOST_TABLE_NNZ // n_items)


def covisitation_table(
    log: Interactions, params: CovisitationParams, workspace: Workspace, pause: Pause = lambda: None
) -> CSR:
    """How often two items go together, allowing for how common each is. A row keeps its strongest entries.

    table[i, j] = sum(degree(user)^-user_power) / degree(i)^source_power / degree(j)^target_power, over the
    users who took both. Each term is multiplied by the geometric mean of the strengths of its two pairs. With
    a `window` in `params`, a user counts only if they took the two within that many seconds of each other.
    """
    log = log.with_long_rows_thinned()
    width = max(table_width(_COVISITATION_WIDTH, log.rows.n_columns), 1)
    weighted = Interactions(log.by_user_degree(params.user_power, strength_power=0.5), log.timeline)
    target_scales = log.item_degrees**-params.target_power
    table = strongest_products(weighted, target_scales, width, workspace, pause, params.window)
    for items, part in table.parts():
        # A part's values are a view of the table's, so this scales the table in place.
        values = part.data[:]
        values *= np.repeat(log.item_degrees[items] ** -params.source_power, part.lengths())
    return table


def together_table(
    log: Interactions, half_life: float, workspace: Workspace, pause: Pause = lambda: None
) -> CSR | None:
    """Co-visitation in which each basket stands for a user, and counts less with age by `half_life`.

    None if the log has no times, or if its baskets seldom have several items.
    """
    if log.timeline is None:
        return None
    baskets = _baskets(log.timeline, _visit_weights(log, log.timeline, half_life))
    sizes = baskets.lengths()
    if sizes[sizes > 1].sum() < _LEAST_SHARE_IN_BASKETS * baskets.nnz:
        return None
    # `Interactions` ignores the weights unless it is given a mean. Here they hold the time decay, so they
    # must count even if the log's own did not.
    as_users = Interactions(baskets, mean_weight=log.mean_weight or 1)
    return covisitation_table(as_users, _TOGETHER_PARAMS, workspace, pause)


def _visit_weights(log: Interactions, timeline: Timeline, half_life: float) -> Array:
    """Each visit's weight after time decay.

    Before decay it is 1 or, if the log's weights count, a part of its pair's weight in `log.rows`. A pair's
    visits divide that in proportion to how much was taken on each.
    """
    decay_factors = decay(timeline.ages, half_life, tail=SLOW_DECAY_SHARE)
    if not log.mean_weight:
        return decay_factors
    n_visits = timeline.n_visits()
    shares_of_pair = timeline.weights / np.repeat(timeline.pairs.data[:], n_visits)
    return np.repeat(log.rows.data[:], n_visits) * shares_of_pair * decay_factors


def _baskets(timeline: Timeline, weights: Array) -> CSR:
    """Baskets x items, where a basket is what one user took with no long break between two items.

    `weights` has an entry for each of the timeline's visits. A break is VISIT seconds or more.
    """
    pair_users, pair_items, _ = timeline.pairs.coo()
    users = np.repeat(pair_users, timeline.n_visits())
    items = np.repeat(pair_items, timeline.n_visits())
    order = np.lexsort((timeline.ages, users))
    is_new_user = np.diff(users[order], prepend=-1) > 0
    follows_break = np.diff(timeline.ages[order], prepend=0) >= VISIT
    starts_basket = is_new_user | follows_break
    shape = (int(starts_basket.sum()), timeline.pairs.n_columns)
    return CSR.from_coo(np.cumsum(starts_basket) - 1, items[order], weights[order], shape)


def relation_tables(ratings: CSR, workspace: Workspace, pause: Pause) -> Scoring:
    """The two tables of related items, from users x items of `ratings`. A huge catalogue gets neither.

    `corated` relates items that the same users rate. `agreeing` relates items whose ratings differ from their
    baselines (the user's mean plus the item's offset) in the same way. In both, row j has the items whose
    predictions a rating of j corrects.
    """
    width = table_width(_RELATION_WIDTH, ratings.n_columns)
    if not width:
        return Scoring()
    log = Interactions(ratings).with_long_rows_thinned()
    residual_rows = log.rows.with_data(residuals(log.rows, fit_scales(ratings), np.arange(len(ratings))))

    def related_items(rows: CSR, shrinkage: float, power: int) -> CSR:
        """Column i has the largest cosines of column i of `rows` with the others, shrunk and to a `power`."""
        squared_norms = np.bincount(rows.indices[:], rows.data[:] ** 2, rows.n_columns)
        inverse_norms = ((squared_norms + shrinkage) ** -0.5).astype(np.float32)
        table = strongest_products(Interactions(rows), inverse_norms, width, workspace, pause)
        cosines = table.data[:] * np.repeat(inverse_norms, table.lengths())
        cosines **= power
        return transposed(table.with_data(cosines))

    return Scoring(
        corated=related_items(log.by_user_degree(_CORATED_USER_POWER), _CORATED_SHRINKAGE, _CORATED_POWER),
        agreeing=related_items(residual_rows, _AGREEING_SHRINKAGE, power=1),
    )


def strongest_products(
    log: Interactions, scales: Array, keep: int, workspace: Workspace, pause: Pause, window: float = 0.0
) -> CSR:
    """Items x items, where row i has the `keep` largest positive values of sum(X[:, i] X[:, j]) scales[j].

    X is `log.rows`, and j is not i. With a `window`, a user counts for two items only if they visited them
    within that many seconds of each other, or if a time is unknown.
    """
    n_items = log.rows.n_columns
    by_item = _item_index(log.rows)
    scales = scales.astype(np.float32)
    time_window = None
    if log.timeline is not None:
        time_window = cooccurrence.TimeWindow(window, offsets=log.timeline.offsets, ages=log.timeline.ages)

    def rows_of(items: slice) -> CSR:
        best = cooccurrence.strongest_products(
            items=items,
            by_user=log.rows,
            by_item=by_item,
            scales=scales,
            k=min(keep, n_items),
            window=time_window,
        )
        return CSR.from_coo(best.rows, best.ids, best.scores, (items.stop - items.start, n_items))

    def all_rows() -> Iterator[CSR]:
        for rows in workspace.threads.map(rows_of, blocks(n_items, size=_BLOCK_ITEMS)):
            yield rows
            pause()

    return stacked(all_rows(), n_items, workspace)


def _item_index(rows: CSR) -> cooccurrence.ItemIndex:
    """For each item, its users, and where those pairs stand among the non-zeros of `rows`."""
    # Sorting by item checks no bounds.
    rows.validate()
    users, items, _ = rows.coo()
    positions, indptr = sort_by_key(items, rows.n_columns)
    return cooccurrence.ItemIndex(indptr=indptr, users=users[positions], positions=positions)
