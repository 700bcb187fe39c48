"""What `recommend` and `predict` use beside the topics: item-to-item tables, time decay and a blend.

A log is a table of users' events on items. A scorer gives each item a score for a user, from the topics or
from one table, and the blend is a weighted sum of several scorers and of other features. A member is one fit
of the model's ensemble.
"""

from typing import NamedTuple

from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.dating import DAY
from plsa_cli.runtime.arrays import LazyArray


class CovisitationParams(NamedTuple):
    """table[i, j] = sum(degree(u)^-user_power) / degree(i)^source_power / degree(j)^target_power.

    The sum is over the users u who took both items: at some time within `window` seconds, if that is not 0.
    A degree is a number of items or of users. The defaults are heuristic, and `auto` searches around them.
    """

    user_power: float = 0.5
    source_power: float = 0.6
    target_power: float = 0.3
    window: float = 30 * DAY


class EaseParams(NamedTuple):
    """EASE (Steck, 2019) is a ridge regression of each item on the others.

    An item's penalty is `penalty` + `degree_penalty` x its number of users. The defaults are heuristic, and
    `auto` searches around them.
    """

    penalty: float = 100.0
    degree_penalty: float = 2.5


class RerankerParams(NamedTuple):
    """A linear blend of scorers, and of features of the user and the item."""

    # The names of the scorers that are blended.
    scorers: list[str]
    # Each feature's weight by its name, if they were learned.
    weights: dict[str, float] | None = None
    # The means that a user's two features are centred on. Activity grows with the number of the user's items,
    # and mainstream with their mean popularity.
    mean_activity: float = 0.0
    mean_mainstream: float = 0.0
    # The weights for the items that a user already has, where the log's times show what is taken again.
    repeat_weights: dict[str, float] | None = None


class TimeDecay(NamedTuple):
    """How a log's times are used, all in seconds. 0 means that they are not."""

    # Of a user's interest in an item, and of an item's popularity.
    half_life: float = 0.0
    popular_half_life: float = 0.0
    # The length of the log's last period, which the blend learned to predict.
    horizon: float = 0.0


class Interest(NamedTuple):
    """What a log's times, and the weights that the user gave, add to its pairs of a user and an item."""

    time_decay: TimeDecay
    # The log's last moment, if it has times.
    now: float | None
    # For each item: the weights of its users added up, and the share of all users that it has lately had.
    degrees: LazyArray
    popularity: LazyArray
    # For each non-zero of the counts, the share of its weight that time has left.
    decay_factors: LazyArray | None = None
    # Items x features of how their use changes over time, in the order of `TRENDS`.
    trends: LazyArray | None = None


class Scoring(NamedTuple):
    """A model of plain EM has none of these. Each table is items x items, unless it says otherwise."""

    # Each member's weight in the ensemble's scores.
    member_weights: list[int] | None = None

    # For a log of events.
    reranker: RerankerParams | None = None
    interest: Interest | None = None
    covisitation: CSR | None = None
    ease: CSR | None = None
    # Co-visitation within one visit, which is a user's events with no break of an hour between them.
    together: CSR | None = None
    # For a large catalogue: all members' topics x the items, with only each topic's likeliest items.
    topic_items: CSR | None = None

    # For ratings: the weight of each term of a prediction, by its name.
    rating_terms: dict[str, float] | None = None
    # For each item, those that the same users have rated, and those that they have rated alike.
    corated: CSR | None = None
    agreeing: CSR | None = None
