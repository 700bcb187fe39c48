"""The points and ticks of a line chart, in the units of its SVG. `assets/chart.html` draws them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# The room around the plot. That on the left is a padding, plus the width of the longest label's characters.
_LEFT_PADDING = 10
_CHARACTER_WIDTH = 6.5
_RIGHT_MARGIN = 16
_TOP_MARGIN = 10
_BOTTOM_MARGIN = 22
# The first point lies this far inside the plot, and two labels along x lie at least this far apart.
_FIRST_POINT_INSET = 8
_LABEL_GAP = 30

# The values span at most so many steps between the ticks along y.
_MOST_STEPS = 3
# Values that differ by no more than this share of their size are flat. Their axis then reaches a twentieth
# of that size above and below them.
_FLAT = 1e-5
_SIZE_TO_FLAT_MARGIN = 20
# Outside these sizes, a label has an exponent.
_SMALLEST_PLAIN = 1e-4
_LARGEST_PLAIN = 1e12
# The labels count in the largest of these units that some tick reaches, and that is at most so many steps.
_UNITS = {"B": 1e9, "M": 1e6, "k": 1e3}
_MOST_STEPS_PER_UNIT = 100
# Keeps the logarithm of a step such as 0.1 from being rounded to just under a whole number.
_LOG_ROUNDING = 1e-6


class Point(NamedTuple):
    """Where a point is drawn, and the two values that it stands for."""

    x: float
    y: float
    values: tuple[float, float]


class Tick(NamedTuple):
    position: float
    label: str


class Chart(NamedTuple):
    width: int
    height: int
    # Where the plot begins, to the right of the labels along y.
    left: float
    points: list[Point]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


class _Axis(NamedTuple):
    """Maps the values from `low` to `high` to the positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def position(self, value: float) -> float:
        """Where `value` is drawn. An axis that has a single value draws it in the middle."""
        fraction = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(self.start + (self.end - self.start) * fraction, 1)


def line_chart(xs: Sequence[int], ys: Sequence[float], width: int, height: int, log_x: bool = False) -> Chart:
    """A chart of `ys` against the rising `xs`. A point whose y is not finite is left out.

    The `xs` themselves are the ticks along x, wherever there is room for their labels.
    """
    pairs = [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(y)]
    tick_values = _round_numbers_around([y for _, y in pairs] or [0])
    y_labels = _labels(tick_values)
    left = _LEFT_PADDING + _CHARACTER_WIDTH * max(map(len, y_labels))

    scaled = math.log if log_x else float
    x_axis = _Axis(
        low=scaled(xs[0]), high=scaled(xs[-1]), start=left + _FIRST_POINT_INSET, end=width - _RIGHT_MARGIN
    )
    y_axis = _Axis(low=tick_values[0], high=tick_values[-1], start=height - _BOTTOM_MARGIN, end=_TOP_MARGIN)
    return Chart(
        width=width,
        height=height,
        left=left,
        points=[Point(x_axis.position(scaled(x)), y_axis.position(y), values=(x, y)) for x, y in pairs],
        x_ticks=_with_room([Tick(x_axis.position(scaled(x)), f"{x:,}") for x in xs]),
        y_ticks=[Tick(y_axis.position(y), label) for y, label in zip(tick_values, y_labels, strict=True)],
    )


def round_step(least: float) -> float:
    """The smallest number from `least` up that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)


def _round_numbers_around(values: list[float]) -> list[float]:
    """Two to five evenly spaced round numbers that enclose `values`."""
    low = min(values)
    high = max(values)
    if high - low <= _FLAT * abs(high):
        # Values that are all 0 have no size, and get a margin of 1.
        margin = abs(high) / _SIZE_TO_FLAT_MARGIN or 1
        low -= margin
        high += margin
    step = round_step((high - low) / _MOST_STEPS)
    return [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _labels(tick_values: list[float]) -> list[str]:
    """Short labels in one unit, such as −7.5M, with just enough decimals to tell the ticks apart."""
    largest = max(map(abs, tick_values))
    if not _SMALLEST_PLAIN < largest < _LARGEST_PLAIN:
        return [f"{value:.4g}" for value in tick_values]
    step = tick_values[1] - tick_values[0]
    suffix, unit = _unit(largest, step)
    decimals = max(0, -math.floor(math.log10(step / unit) + _LOG_ROUNDING))
    labels = [f"{value / unit:,.{decimals}f}{suffix}" if value else "0" for value in tick_values]
    return [label.replace("-", "−") for label in labels]


def _unit(largest: float, step: float) -> tuple[str, float]:
    """The suffix and the size of the unit for ticks that are `step` apart and reach `largest`."""
    for suffix, unit in _UNITS.items():
        if unit <= largest and unit <= _MOST_STEPS_PER_UNIT * step:
            return suffix, unit
    return "", 1


def _with_room(ticks: list[Tick]) -> list[Tick]:
    """The first tick and the last, and those between whose labels have room."""
    if len(ticks) == 1:
        return ticks
    first, *inner, last = ticks
    kept = [first]
    for tick in inner:
        room = min(tick.position - kept[-1].position, last.position - tick.position)
        if room >= _LABEL_GAP:
            kept.append(tick)
    return [*kept, last]
