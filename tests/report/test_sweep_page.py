"""The page that `sweep --report` writes."""

from pathlib import Path

import pytest

from tests.helpers import SAMPLES, error, rows


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A sweep's page, and the rows that it printed."""
    file = tmp_path_factory.mktemp("sweep") / "sweep.html"
    return file, rows("sweep", SAMPLES / "corpus.txt", "-k", "2,4,8", "--report", file, cwd=file.parent)


def test_the_page_has_the_rows(swept):
    file, printed = swept
    html = file.read_text("utf-8")
    assert all(f">{float(row[1]):,.1f}</td>" in html for row in printed)
    for row in printed:
        is_recommended = row[4] != "-"
        assert (f'"recommended">{row[0]} topics<' in html) == is_recommended
    assert "<script" not in html


def test_each_metric_is_plotted(swept, visit):
    file, printed = swept
    page = visit(file, width=360)
    assert page.locator(".chart").count() == page.locator(".chart .marked").count() == 3
    dots = page.locator(".chart").first.locator("circle").all()
    heights = [-float(dot.get_attribute("cy")) for dot in dots]
    perplexities = [float(row[1]) for row in printed]
    assert sorted(range(3), key=heights.__getitem__) == sorted(range(3), key=perplexities.__getitem__)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_bad_places_are_found_first_and_a_failure_leaves_no_page():
    assert "cannot be written" in error("sweep", "missing.txt", "--report", "nowhere/sweep.html")
    assert "same place" in error("sweep", "missing.txt", "--report", "a.html", "-o", "./a.html", status=2)
    assert "missing.txt" in error("sweep", "missing.txt", "--report", "sweep.html")
    assert list(Path().iterdir()) == []
