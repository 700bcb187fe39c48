"""Where each topic lies on the map: near the topics that resemble it, and overlapping none."""

from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array

WIDTH, HEIGHT = 440, 620
_FRAME = np.array([WIDTH, HEIGHT])
# The share of the frame that the circles cover.
_COVER = 0.38
_SMALLEST, _LARGEST, _GAP = 2.0, 78.0, 2.0
# A step of t-SNE, or of pushing the circles apart, costs topics x topics, so very many topics get fewer.
_STEPS, _FEWEST_STEPS, _PAIR_STEPS = 400, 30, 40_000_000


class Circle(NamedTuple):
    x: float
    y: float
    radius: float
    # In degrees. It follows the position, so that similar topics have similar colours throughout the page.
    hue: int


def topic_map(affinities: Array, shares: Array) -> list[Circle]:
    """A circle for each topic, with an area in proportion to its share."""
    n = len(shares)
    radii = np.sqrt(shares * _COVER * WIDTH * HEIGHT / np.pi)
    radii = np.maximum(radii * min(1, _LARGEST / radii.max()), _SMALLEST)
    steps = int(np.clip(_PAIR_STEPS // n**2, _FEWEST_STEPS, _STEPS))
    places = _framed(_embedded(affinities, steps), radii) if n > 1 else _FRAME[None] / 2
    # Topics that are all much alike, or very few, huddle instead of filling the frame.
    spread = min(1, n / 4, 0.05 + 2 * np.sqrt(max(0, 1 - affinities.min())))
    places = _separated(_FRAME / 2 + spread * (places - _FRAME / 2), radii, steps)
    places += (_FRAME - (places - radii[:, None]).min(axis=0) - (places + radii[:, None]).max(axis=0)) / 2
    turn = np.argsort(np.argsort(np.arctan2(*(places / _FRAME - 0.5).T), kind="stable"))
    hues = (255 + 360 * turn // n) % 360
    rows = np.column_stack([places, radii]).round(1).tolist()
    return [Circle(x, y, radius, hue) for (x, y, radius), hue in zip(rows, hues.tolist(), strict=True)]


def _embedded(affinities: Array, steps: int) -> Array:
    """Topics x 2, by t-SNE from the principal coordinates.

    A neighbour counts by 1 / rank^2, so that no topic is flung out. This keeps a topic's nearest ones
    beside it more often than scikit-learn's Gaussian weights do, above all among very few or very many.
    """
    n = len(affinities)
    ranks = np.argsort(np.argsort(-(affinities + 2 * np.eye(n)), axis=1, kind="stable"), axis=1)
    wanted = np.where(ranks > 0, (ranks + 1.0) ** -2, 0)
    wanted = ((wanted + wanted.T) / (2 * wanted.sum())).astype(np.float32)
    centred = affinities - affinities.mean(axis=0) - affinities.mean(axis=1)[:, None] + affinities.mean()
    # The jitter separates equal topics.
    places = np.linalg.eigh(centred)[1][:, -2:] + np.random.default_rng(0).normal(0, 1e-3, (n, 2))
    places, velocity = places.astype(np.float32), np.zeros((n, 2), np.float32)
    for step in range(steps):
        closeness = 1 / (1 + _squared_distances(places))
        np.fill_diagonal(closeness, 0)
        pull = ((2 if step < steps // 4 else 1) * wanted - closeness / closeness.sum()) * closeness
        velocity = 0.8 * velocity + n / 2 * _pulled(pull, places)
        places += velocity
    return places.astype(float)


def _framed(places: Array, radii: Array) -> Array:
    """Turn `places` so that their longer axis is upright, and stretch them over the frame."""
    places = places - places.mean(axis=0)
    places = places @ np.linalg.eigh(places.T @ places)[1]
    low, high = places.min(axis=0), places.max(axis=0)
    extent = np.maximum(high - low, max((high - low).max() / 3, 1e-9))
    return _FRAME / 2 + (places - (low + high) / 2) / extent * (_FRAME - 2 * radii.mean() - 4 * _GAP)


def _separated(places: Array, radii: Array, steps: int) -> Array:
    """Push overlapping circles apart, within the frame, for at most `steps`."""
    apart, margins = radii[:, None] + radii + _GAP, radii[:, None] + 2 * _GAP
    np.fill_diagonal(apart, 0)
    for _ in range(steps):
        distances = np.sqrt(_squared_distances(places) + 1e-9)
        push = np.maximum(apart - distances, 0) / (2 * distances)
        moved = np.clip(places - _pulled(push, places), margins, _FRAME - margins)
        places, change = moved, np.abs(moved - places).max()
        if change < 0.05:
            break
    return places


def _pulled(strengths: Array, places: Array) -> Array:
    """For each point i, the sum over j of strengths[i, j] x (places[j] - places[i])."""
    return strengths @ places - strengths.sum(axis=1)[:, None] * places


def _squared_distances(places: Array) -> Array:
    x, y = places.T
    return (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2
