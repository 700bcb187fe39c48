"""Where each topic's circle lies on the report's map.

t-SNE places the topics so that like ones are neighbours. The places are then stretched over the frame, and
the circles pushed apart. Lengths are in the units of the map's SVG, and the sizes are matters of taste.

Two topics' affinity is how alike they are, from 0 to 1. For counts it is the Bhattacharyya coefficient of
their p(w|z), so sqrt(1 - affinity) is their Hellinger distance.
"""

from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import imported, one_openmp_thread

WIDTH = 440
HEIGHT = 620
_FRAME = np.array([WIDTH, HEIGHT])
_CENTRE = _FRAME / 2
# The share of the frame that the circles cover, unless the limits on a radius change that.
_COVER = 0.38
_SMALLEST_RADIUS = 2.0
_LARGEST_RADIUS = 78.0
# The room left between two circles, and between a circle and the frame.
_GAP = 2.0
_MARGIN = 2 * _GAP
# The hue, in degrees, at which the turn around the map begins. It is a blue.
_FIRST_HUE = 255

# t-SNE computes its gradient exactly for so many topics at most, and by Barnes and Hut's method for more.
_MOST_EXACT = 300
# Its other settings are heuristic. The learning rate is the number of topics divided by the last of these.
_TSNE_STEPS = 400
_EXAGGERATION = 2
_TOPICS_PER_LEARNING_RATE = 8
# The deviation of the noise that separates equal topics at t-SNE's start.
_JITTER = 1e-3

# The shorter axis of the places is stretched at most this many times as much as the longer one.
_MOST_DISTORTION = 3
# Fewer topics than this huddle in the middle of the frame. So do topics that are all much alike: they fill
# the least share of it, plus so much for each unit of Hellinger distance between the two most unlike.
_FEWEST_TO_FILL = 4
_LEAST_SPREAD = 0.05
_SPREAD_PER_DISTANCE = 2

# A step of pushing the circles apart visits every pair, so very many topics get fewer steps.
_MOST_PUSHES = 400
_FEWEST_PUSHES = 30
_MOST_PAIR_VISITS = 40_000_000
# The circles have settled when none moves this far, which is half the precision that the page has.
_SETTLED = 0.05
# Keeps places that coincide from being divided by zero.
_TINY = 1e-9


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    # In degrees. It follows the position, so that similar topics have similar colours throughout the page.
    hue: int


def topic_map(affinities: Array, shares: Array) -> list[Circle]:
    """A circle for each topic, with an area in proportion to its share. `affinities` is topics x topics."""
    radii = _radii(shares)
    places = _stretched_over_frame(_tsne_places(affinities), radii) if len(shares) > 1 else _CENTRE[None]
    places = _CENTRE + _spread(affinities) * (places - _CENTRE)
    places = _centred(_pushed_apart(places, radii), radii)

    geometry = np.column_stack([places, radii]).round(1).tolist()
    hues = _hues(places).tolist()
    return [Circle(x, y, radius, hue) for (x, y, radius), hue in zip(geometry, hues, strict=True)]


def _radii(shares: Array) -> Array:
    radii = np.sqrt(shares * _COVER * WIDTH * HEIGHT / np.pi)
    shrinking = min(1, _LARGEST_RADIUS / radii.max())
    return np.maximum(radii * shrinking, _SMALLEST_RADIUS)


def _tsne_places(affinities: Array) -> Array:
    """Topics x 2, by t-SNE on the ranks of the affinities.

    t-SNE weighs a neighbour by exp(-b distance^2), and chooses b to meet the perplexity. With a distance of
    sqrt(log rank) that is 1 / rank^b, and the perplexity here makes b 2. Every topic is then held as firmly
    as any other, and none is flung out.
    """
    n_topics = len(affinities)
    tsne = imported("sklearn.manifold").TSNE(
        metric="precomputed",
        perplexity=_inverse_square_perplexity(n_topics),
        init=_principal_coordinates(affinities),
        method="exact" if n_topics <= _MOST_EXACT else "barnes_hut",
        early_exaggeration=_EXAGGERATION,
        learning_rate=n_topics / _TOPICS_PER_LEARNING_RATE,
        max_iter=_TSNE_STEPS,
    )
    distances = np.sqrt(np.log(_affinity_ranks(affinities)))
    with one_openmp_thread():
        return tsne.fit_transform(distances).astype(float)


def _affinity_ranks(affinities: Array) -> Array:
    """Topics x topics: the rank of each column in its row. A topic itself has 1, and its nearest other 2."""
    # No affinity is above 1, so this puts a topic ahead even of its copies.
    itself_first = affinities + 2 * np.eye(len(affinities))
    nearest_first = np.argsort(-itself_first, axis=1, kind="stable")
    return 1 + np.argsort(nearest_first, axis=1)


def _inverse_square_perplexity(n_topics: int) -> float:
    """The perplexity of neighbours that have the ranks 2 to `n_topics`, and weights of 1 / rank^2."""
    weights = np.arange(2.0, n_topics + 1) ** -2
    entropy = -np.average(np.log(weights / weights.sum()), weights=weights)
    return np.exp(entropy)


def _principal_coordinates(affinities: Array) -> Array:
    """Topics x 2: the two leading eigenvectors of the doubly centred affinities, with a little noise."""
    centred = affinities - affinities.mean(axis=0) - affinities.mean(axis=1)[:, None] + affinities.mean()
    leading = np.linalg.eigh(centred).eigenvectors[:, -2:]
    return leading + np.random.default_rng(0).normal(0, _JITTER, leading.shape)


def _stretched_over_frame(places: Array, radii: Array) -> Array:
    """Turn `places` so that their longer axis is upright, and stretch them until they fill the frame."""
    places = places - places.mean(axis=0)
    # `eigh` puts the longer axis last, which is y.
    places = places @ np.linalg.eigh(places.T @ places).eigenvectors
    low = places.min(axis=0)
    high = places.max(axis=0)
    least_extent = max((high - low).max() / _MOST_DISTORTION, _TINY)
    extent = np.maximum(high - low, least_extent)
    room = _FRAME - 2 * radii.mean() - 2 * _MARGIN
    return _CENTRE + (places - (low + high) / 2) / extent * room


def _spread(affinities: Array) -> float:
    """The share of the frame's width and height that the topics should fill."""
    largest_distance = np.sqrt(max(0, 1 - affinities.min()))
    by_number = len(affinities) / _FEWEST_TO_FILL
    by_distance = _LEAST_SPREAD + _SPREAD_PER_DISTANCE * largest_distance
    return min(1, by_number, by_distance)


def _pushed_apart(places: Array, radii: Array) -> Array:
    """Move each circle away from those that it overlaps, by half of each overlap, until they all settle."""
    n_steps = int(np.clip(_MOST_PAIR_VISITS // len(radii) ** 2, _FEWEST_PUSHES, _MOST_PUSHES))
    wanted_distances = radii[:, None] + radii + _GAP
    np.fill_diagonal(wanted_distances, 0)
    margins = radii[:, None] + _MARGIN
    for _ in range(n_steps):
        x, y = places.T
        distances = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + _TINY)
        pushes = np.maximum(wanted_distances - distances, 0) / (2 * distances)
        # Circle i moves by the sum over j of pushes[i, j] * (places[i] - places[j]).
        moved = places * (1 + pushes.sum(axis=1)[:, None]) - pushes @ places
        moved = np.clip(moved, margins, _FRAME - margins)
        longest_move = np.abs(moved - places).max()
        places = moved
        if longest_move < _SETTLED:
            break
    return places


def _centred(places: Array, radii: Array) -> Array:
    """Shift `places` so that the box around all the circles is in the middle of the frame."""
    top_left = (places - radii[:, None]).min(axis=0)
    bottom_right = (places + radii[:, None]).max(axis=0)
    return places + (_FRAME - top_left - bottom_right) / 2


def _hues(places: Array) -> Array:
    """Evenly spaced hues, dealt out in the order in which the places lie around the middle of the frame."""
    across, down = (places / _FRAME - 0.5).T
    by_angle = np.argsort(np.arctan2(across, down), kind="stable")
    ranks = np.argsort(by_angle)
    return (_FIRST_HUE + 360 * ranks // len(places)) % 360
