"""The geometry of the map and the charts."""

import math

import numpy as np
import pytest

from plsa_cli.report.charts import line_chart
from plsa_cli.report.lettering import fitting
from plsa_cli.report.topic_map import HEIGHT, WIDTH, topic_map


def places_and_radii(affinities, shares):
    table = np.array([(circle.x, circle.y, circle.radius) for circle in topic_map(affinities, shares)])
    return table[:, :2], table[:, 2]


def distances_of(places):
    """The distance between each two places, and infinity from a place to itself."""
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    np.fill_diagonal(distances, np.inf)
    return distances


def families(n, size):
    """The affinities of `n` topics, of which each `size` in a row are alike."""
    family = np.arange(n) // size
    within_family = np.where(family[:, None] == family, 0.6, 0)
    noise = np.random.default_rng(0).uniform(0, 0.05, (n, n))
    return np.maximum(np.eye(n), within_family + noise + noise.T)


def overlapping_topics(n, rng):
    """The affinities of `n` topics, each a blend of a few shared themes and some words of its own."""
    n_themes = max(2, n // 3)
    themes = rng.dirichlet(np.full(600, 0.03), n_themes)
    shared = rng.dirichlet(np.full(n_themes, 1.5 / n_themes), n) @ themes
    roots = np.sqrt(0.6 * shared + 0.4 * rng.dirichlet(np.full(600, 0.03), n))
    return np.minimum(roots @ roots.T, 1)


@pytest.mark.parametrize(
    "affinities",
    [np.eye(1), np.eye(2), np.eye(7), np.ones((9, 9)), families(50, 5), families(500, 20)],
    ids=len,
)
def test_circles_are_in_the_frame_and_apart(affinities):
    shares = np.random.default_rng(0).dirichlet(np.full(len(affinities), 2))
    places, radii = places_and_radii(affinities, shares)
    assert (places >= radii[:, None]).all()
    assert (places + radii[:, None] <= [WIDTH, HEIGHT]).all()
    assert (distances_of(places) > radii[:, None] + radii - 1).all()


def test_two_equal_topics_touch():
    places, radii = places_and_radii(np.ones((2, 2)), np.full(2, 0.5))
    assert distances_of(places).min() == pytest.approx(radii.sum(), abs=5)


def test_like_topics_are_neighbours_and_area_is_share():
    shares = np.linspace(1, 3, 30) / 60
    places, radii = places_and_radii(families(30, 5), shares)
    nearest = distances_of(places).argmin(axis=1)
    assert (nearest // 5 == np.arange(30) // 5).mean() > 0.85
    assert radii**2 / (radii**2).sum() == pytest.approx(shares, rel=0.02)


@pytest.mark.parametrize(("n", "least"), [(3, 0.95), (4, 0.95), (10, 0.95), (50, 0.95), (200, 0.9)])
def test_the_most_similar_topic_is_among_the_nearest_on_the_map(n, least):
    is_near = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        affinities = overlapping_topics(n, rng)
        places, _ = places_and_radii(affinities, rng.dirichlet(np.full(n, 5)))
        nearest = distances_of(places).argsort(axis=1)[:, : min(5, n // 3)]
        most_similar = (affinities - 2 * np.eye(n)).argmax(axis=1)
        is_near += list((nearest == most_similar[:, None]).any(axis=1))
    assert np.mean(is_near) >= least


@pytest.mark.parametrize(
    "ys",
    [
        [-9e6, -7.7e6, -7.6e6],
        [0, 0, 0],
        [-5, -5, -5],
        [-0.3, 0.1, 0.2],
        [1e-30, 2e-30, 4e-30],
        [1, math.inf, 2],
    ],
)
def test_a_chart_encloses_its_points_with_distinct_ticks(ys):
    chart = line_chart([1, 2, 100], ys, 300, 100)
    heights, labels = zip(*chart.y_ticks, strict=True)
    assert len(chart.points) == np.isfinite(ys).sum()
    assert all(min(heights) <= point.y <= max(heights) for point in chart.points)
    assert len(set(labels)) == len(labels) >= 2
    assert [label for _, label in chart.x_ticks] == ["1", "100"]


def test_a_label_is_cut_to_its_circle():
    assert fitting("Fargo (1996)", 4) == "Fargo"
    assert fitting("社会主义市场经济", 4) == "社会主…"
    assert fitting("international", 2) == ""
