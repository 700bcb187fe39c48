"""The page in both Chromium and Firefox. Each check is a script that runs in the page."""

import json
import random
import shutil

import pytest

from tests.helpers import plsa

# What every script can use. `moved` runs an action, and waits until the page has followed the new address.
PRELUDE = """
const $ = (selector) => document.querySelector(selector);
const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
const fill = (selector, value) => Object.assign($(selector), { value }).dispatchEvent(new Event("input"));
const search = (query, part = ".line") => {
  fill("#search", query);
  return texts(`#matches ${part}`);
};
const moved = (action) => new Promise((done) => {
  addEventListener("hashchange", () => setTimeout(done), { once: true });
  action();
});
"""
COLOURS = "RED", "GREEN", "IVORY", "PINK", "ORANGE", "CHOCOLATE", "BLUE", "BLACK"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no firefox on PATH")
    driver = pytest.importorskip("marionette_driver.marionette")
    # Marionette deletes whatever is at the log's path, so it must never be given a device.
    log = tmp_path_factory.mktemp("firefox") / "gecko.log"
    session = driver.Marionette(bin=program, headless=True, port=0, gecko_log=str(log))
    session.start_session()
    yield session
    session.cleanup()


@pytest.fixture(params=["chromium", "firefox"])
def run(request):
    """Runs a script in a report's page, and returns what the script returns."""

    def in_page(report, script, width=1400):
        function = f"async () => {{ {PRELUDE} {script} }}"
        if request.param == "chromium":
            return request.getfixturevalue("visit")(report.file, width=width).evaluate(function)
        session = request.getfixturevalue("firefox")
        session.navigate("about:blank")
        session.set_window_rect(width=width, height=900)
        session.navigate(report.file.as_uri())
        return session.execute_async_script(
            f"({function})().then(arguments[0], (e) => arguments[0](`${{e}}`))", sandbox=None
        )

    return in_page


@pytest.fixture(scope="module")
def news(make_report):
    """Driving takes over from drying, year by year."""
    rng = random.Random(0)
    driving = ["drive", "drives", "driving", "car", "engine", "road", "roads"]
    drying = ["dry", "drying", "towel", "carson", "laundry", "wind"]

    def article(year, number):
        desk = rng.choice("AB")
        share_of_driving = (year - 1999) / 11
        theme = drying if rng.random() > share_of_driving else driving
        words = rng.choices(theme, k=rng.randint(2, 12)) + rng.choices(driving + drying, k=1)
        quotation = f"In article <{number}@news> pat@example.org writes:\n> quoted\n\n"
        return {"title": "Re: weekly", "year": year, "desk": desk, "text": quotation + " ".join(words)}

    lines = [json.dumps(article(year, number)) for year in range(2000, 2010) for number in range(30)]
    options = "--auto", "--metadata", "year,desk", "--max-df", 1.0
    report = make_report("news.jsonl", 2, *options, content="\n".join(lines))
    topic_of_driving = report.rows("topics", "--word", "engine")[0][0]
    plsa("name", topic_of_driving, "<b>Motoring", "-m", report.folder)
    plsa("report", report.file, "-m", report.folder)
    return report


@pytest.fixture(scope="module")
def shop(make_report):
    """A log whose items have long titles that differ only at their ends."""
    rng = random.Random(0)
    rows = (
        f"u{u},i{i},VINTAGE  ALARM CLOCK BAKELIKE WITH BELLS {COLOURS[i % 8]} {i // 16}\n"
        for u in range(200)
        for i in rng.sample(range(48), 5)
    )
    return make_report("log.csv", 30, 5, content="user,item,title\n" + "".join(rows))


def test_a_word_is_resolved_as_by_topics(news, run):
    firsts = run(news, 'return ["driving", "Cars", "engines", "drying"].map((query) => search(query)[0])')
    words = [word for row in news.rows("topics") for word in row[2:]]
    assert [word[:4] for word in firsts] == ["driv", "car", "engi", firsts[3][:4]]
    assert firsts[3] in {"dry", "drying"} & set(words)


def test_search_says_what_it_left_out_and_tells_rows_apart(news, run):
    names, notes = run(news, 'return [search("weekly re", ".aside"), texts("#matches p.note")]')
    assert len(set(names)) == 6
    assert notes == ["6 of 300 matches; type more to narrow them."]


def test_titles_are_found_as_shown_in_any_order_and_are_not_cut(shop, run):
    shown, shuffled, are_cut = run(
        shop,
        """
        const lines = [...document.querySelectorAll("#bars .line")];
        const cut = lines.map((line) => line.scrollWidth > line.clientWidth);
        const queries = ["VINTAGE ALARM CLOCK BAKELIKE WITH BELLS PINK 2", "2 pink clock"];
        return [...queries.map((query) => search(query, ".value")), cut];""",
    )
    assert shown == shuffled
    assert sorted(text.split()[0] for text in shown) == ["i35", "i43"]
    assert are_cut == [False] * 15


@pytest.mark.parametrize("width", [1400, 500])
def test_back_restores_the_slider_the_order_and_the_place(shop, run, width):
    before, after, home = run(
        shop,
        """
        const state = () =>
          [texts("#detail .kicker")[0], $("#relevance").value, texts("#list .chip")[1], Math.round(scrollY)];
        scrollTo(0, 40);
        await moved(() => $("#list a[href='#topic=3']").click());
        scrollBy(0, 150);
        const before = state();
        await moved(() => $("#detail .row.topic").click());
        fill("#relevance", 7);
        $("[data-sort=share] button").click();
        await moved(() => history.back());
        const after = state();
        await moved(() => history.back());
        return [before, after, Math.round(scrollY)];""",
        width,
    )
    assert before[:3] == ["Topic 3", "0", "1"]
    assert (after, home) == (before, 40)


def test_the_focus_stays_on_the_screen(shop, run):
    script = """
        $("#list tbody a").focus();
        return ["End", "Home", ...Array(29).fill("ArrowDown")].every((key) => {
          document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
          const { top, bottom } = document.activeElement.getBoundingClientRect();
          return top >= 0 && bottom <= innerHeight;
        });"""
    assert run(shop, script, width=900) is True


def test_names_stability_trends_and_excerpts(news, run):
    shown = run(
        news,
        """
        await moved(() => $(".movers a").click());
        const parts = ["h2", "header .note", ".trend rect", ".groups .line", ".excerpt", ".document .value"];
        return parts.map((part) => texts(`#detail ${part}`));""",
    )
    [name], [facts], years, desks, excerpts, shares = shown
    assert name == "<b>Motoring"
    assert "stability 0." in facts or "stability 1." in facts
    assert [year[:4] for year in years] == list(map(str, range(2000, 2010)))
    assert sorted(desks) == ["A", "B"]
    assert excerpts
    assert not any("writes" in text or "quoted" in text for text in excerpts)
    assert shares == sorted(shares, key=lambda share: -float(share[:-1]))


def test_a_phone_has_labels_that_can_be_read(shop, visit):
    sizes = visit(shop.file, width=360).evaluate("""() => [...document.querySelectorAll("#map text")]
        .filter((text) => text.getBoundingClientRect().width)
        .map((text) => text.getAttribute("font-size") * text.getScreenCTM().a)""")
    assert len(sizes) >= 30
    assert min(sizes) > 10
