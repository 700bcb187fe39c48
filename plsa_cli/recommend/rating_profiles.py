"""What sets the topics of a model of ratings apart: how they rate the items, more than which they rate."""

from typing import NamedTuple

import numpy as np

from plsa_cli.em.scales import gaussians_of
from plsa_cli.model.fit import Member
from plsa_cli.model.trained import Model
from plsa_cli.query.topics import count_affinities
from plsa_cli.recommend.rating_baseline import Overall
from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.ranking import top_rows

# These values are heuristic.
# A profile lists at most so many items that the topic rates above the mean, and as many below it.
_PROFILE_ITEMS = 6
# A difference of fewer rating points than this counts as none.
_LEAST_DIFFERENCE = 0.005
# The number of ratings at which an item's difference is trusted by half.
_HALF_TRUST_RATINGS = 30
# A difference between mean ratings, in standard deviations, beyond which two topics are no longer duplicates.
_DISTINCT_DIFFERENCE = 0.1


class RatingProfiles(NamedTuple):
    """How each topic's ratings differ from the mean over the topics."""

    # For each topic, the items that it rates furthest above that mean, and those furthest below it.
    above: list[Array]
    below: list[Array]
    # Items x topics, in the points that the ratings were given in.
    differences: Array
    # Topics x topics: 1 where two differ from the mean in the same way, and 0 where in opposite ways.
    agreements: Array

    @classmethod
    def of(cls, model: Model) -> "RatingProfiles":
        deviation = Overall.of(gaussians_of(model.main).scales).deviation
        differences = _centred_means(model.main) * deviation
        n_ratings = model.corpus.frequencies[: model.corpus.n_words]
        trust = n_ratings / (n_ratings + _HALF_TRUST_RATINGS)
        trusted = differences * trust[:, None]
        directions = trusted / np.maximum(np.linalg.norm(trusted, axis=0), _LEAST_DIFFERENCE)
        cosines = directions.T @ directions
        return cls(
            above=_furthest_above(differences, trust),
            below=_furthest_above(-differences, trust),
            differences=differences,
            agreements=(1 + cosines) / 2,
        )


def rating_affinities(member: Member) -> tuple[Array, Array]:
    """How alike the topics are, from 0 to 1: to each other, topics x topics, and each to the whole corpus.

    Two are alike if they rate the same items, and also rate them alike. So the Bhattacharyya coefficient of
    their p(item|z) is multiplied by exp(-distance^2), where the distance is between their mean ratings,
    weighted by p(item).
    """
    between_topics, to_corpus = count_affinities(member)
    p_item = member.p_w_given_z[:] @ member.p_z[:]
    # Each topic is a column. The corpus as a whole lies at the origin.
    points = _centred_means(member) * np.sqrt(p_item)[:, None] / _DISTINCT_DIFFERENCE
    dots = points.T @ points
    squared_norms = np.diag(dots)
    closeness = np.exp(2 * dots - squared_norms - squared_norms[:, None])
    return between_topics * closeness, to_corpus * np.exp(-squared_norms)


def _centred_means(member: Member) -> Array:
    """Items x topics: each topic's mean standardised rating, less the item's mean over the topics.

    A standardised rating is in the user's standard deviations from the user's mean.
    """
    means = gaussians_of(member).means[:]
    return means - (means @ member.p_z[:])[:, None]


def _furthest_above(differences: Array, trust: Array) -> list[Array]:
    """For each topic, the items with the largest difference x `trust`, in order of the difference alone."""
    by_topic = []
    for items, of_topic in zip(top_rows(differences, _PROFILE_ITEMS, trust), differences.T, strict=True):
        above = items[of_topic[items] >= _LEAST_DIFFERENCE]
        by_topic.append(above[np.argsort(-of_topic[above], kind="stable")])
    return by_topic
