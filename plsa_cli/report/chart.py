"""The geometry of a line chart, which `chart.html` draws."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

_RIGHT, _TOP, _BOTTOM = 16, 10, 22
_DIGIT_WIDTH, _LABEL_GAP = 6.5, 30
_UNITS = (1e9, "B"), (1e6, "M"), (1e3, "k")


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
