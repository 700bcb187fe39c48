"""The report's geometry: where each topic lies on the map, and the points and ticks of a line chart."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from plsa_cli.runtime.arrays import Array
from plsa_cli.runtime.libraries import imported, one_openmp_thread

WIDTH, HEIGHT = 440, 620
_FRAME = np.array([WIDTH, HEIGHT])
# The share of the frame that the circles cover.
_COVER = 0.38
_SMALLEST, _LARGEST, _GAP = 2.0, 78.0, 2.0
# A step of pushing the circles apart costs topics x topics, so very many topics get fewer.
_STEPS, _FEWEST_STEPS, _PAIR_STEPS = 400, 30, 40_000_000
_MOST_EXACT = 300
_RIGHT, _TOP, _BOTTOM = 16, 10, 22
_DIGIT_WIDTH, _LABEL_GAP = 6.5, 30
_UNITS = (1e9, "B"), (1e6, "M"), (1e3, "k")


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
    places = _framed(_embedded(affinities), radii) if n > 1 else _FRAME[None] / 2
    # Topics that are all much alike, or very few, huddle instead of filling the frame.
    spread = min(1, n / 4, 0.05 + 2 * np.sqrt(max(0, 1 - affinities.min())))
    places = _separated(_FRAME / 2 + spread * (places - _FRAME / 2), radii, steps)
    places += (_FRAME - (places - radii[:, None]).min(axis=0) - (places + radii[:, None]).max(axis=0)) / 2
    turn = np.argsort(np.argsort(np.arctan2(*(places / _FRAME - 0.5).T), kind="stable"))
    hues = (255 + 360 * turn // n) % 360
    rows = np.column_stack([places, radii]).round(1).tolist()
    return [Circle(x, y, radius, hue) for (x, y, radius), hue in zip(rows, hues.tolist(), strict=True)]


def _embedded(affinities: Array) -> Array:
    """Topics x 2, by t-SNE from the principal coordinates.

    These distances and this perplexity make a neighbour count by 1 / rank^2, so no topic is flung out.
    """
    n = len(affinities)
    ranks = 1 + np.argsort(np.argsort(-(affinities + 2 * np.eye(n)), axis=1, kind="stable"), axis=1)
    weights = np.arange(2.0, n + 1) ** -2
    perplexity = np.exp(-np.average(np.log(weights / weights.sum()), weights=weights))
    centred = affinities - affinities.mean(axis=0) - affinities.mean(axis=1)[:, None] + affinities.mean()
    # The jitter separates equal topics.
    start = np.linalg.eigh(centred)[1][:, -2:] + np.random.default_rng(0).normal(0, 1e-3, (n, 2))
    tsne = imported("sklearn.manifold").TSNE(metric="precomputed", perplexity=perplexity, init=start)
    method = "exact" if n <= _MOST_EXACT else "barnes_hut"
    tsne.set_params(method=method, early_exaggeration=2, learning_rate=n / 8, max_iter=_STEPS)
    with one_openmp_thread():
        return tsne.fit_transform(np.sqrt(np.log(ranks))).astype(float)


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
        x, y = places.T
        distances = np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + 1e-9)
        push = np.maximum(apart - distances, 0) / (2 * distances)
        moved = np.clip(places * (1 + push.sum(axis=1)[:, None]) - push @ places, margins, _FRAME - margins)
        places, change = moved, np.abs(moved - places).max()
        if change < 0.05:
            break
    return places


class Point(NamedTuple):
    x: float
    y: float
    values: tuple[float, float]


class Chart(NamedTuple):
    width: int
    height: int
    left: float
    points: list[Point]
    # A position and its label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(xs: Sequence[int], ys: Sequence[float], width: int, height: int, log_x: bool = False) -> Chart:
    """`xs` rise, and are the ticks wherever there is room. A point that is not finite is left out."""
    pairs = [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(y)]
    ticks = _round_ticks([y for _, y in pairs] or [0])
    labels = _labels(ticks)
    left = 10 + _DIGIT_WIDTH * max(map(len, labels))
    stretch = math.log if log_x else float
    across = _scale(stretch(xs[0]), stretch(xs[-1]), left + 8, width - _RIGHT)
    down = _scale(ticks[0], ticks[-1], height - _BOTTOM, _TOP)
    points = [Point(across(stretch(x)), down(y), (x, y)) for x, y in pairs]
    x_ticks = _spaced([(across(stretch(x)), f"{x:,}") for x in xs])
    return Chart(width, height, left, points, x_ticks, list(zip(map(down, ticks), labels, strict=True)))


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda x: round(start + (end - start) * ((x - low) / (high - low) if high > low else 0.5), 1)


def _round_ticks(values: list[float]) -> list[float]:
    """Two to five round numbers that enclose `values`."""
    low, high = min(values), max(values)
    if high - low <= 1e-5 * abs(high):
        margin = abs(high) / 20 or 1
        low, high = low - margin, high + margin
    power = 10.0 ** math.floor(math.log10((high - low) / 3))
    step = next(m * power for m in (1, 2, 5, 10) if m * power >= (high - low) / 3)
    return [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _labels(ticks: list[float]) -> list[str]:
    largest, step = max(map(abs, ticks)), ticks[1] - ticks[0]
    if not 1e-4 < largest < 1e12:
        return [f"{tick:.4g}" for tick in ticks]
    unit, suffix = next((pair for pair in _UNITS if largest >= pair[0] <= 100 * step), (1, ""))
    decimals = max(0, -math.floor(math.log10(step / unit) + 1e-6))
    return [f"{tick / unit:,.{decimals}f}{suffix}".replace("-", "−") if tick else "0" for tick in ticks]


def _spaced(ticks: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """The first and the last, and those between that have room."""
    kept = ticks[:1]
    for tick in ticks[1:-1]:
        if min(tick[0] - kept[-1][0], ticks[-1][0] - tick[0]) >= _LABEL_GAP:
            kept.append(tick)
    return kept + ticks[1:][-1:]
