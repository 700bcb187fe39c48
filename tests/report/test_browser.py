"""The page in Chromium. `visit` fails any test that causes a console message or a request."""

from urllib.parse import urlencode

import pytest

from tests.helpers import planted, write_counts
from tests.report.pages import NASTY

expect = pytest.importorskip("playwright.sync_api").expect


def kicker(page):
    """The small line above the title of the selection, which says what kind of thing it is."""
    return page.locator("#detail .kicker")


def title(page):
    return page.locator("#detail h2")


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_select_a_topic_and_move_the_slider(english, visit):
    page = visit(english.file)
    page.locator("#map a").nth(2).click()
    expect(kicker(page)).to_have_text("Topic 2")
    page.locator("#list tbody tr").nth(3).locator("td").last.click()
    expect(kicker(page)).to_have_text("Topic 3")
    assert texts(page, "#map .chosen .number.wide") == texts(page, "#list .chosen .chip") == ["3"]
    probable = texts(page, "#bars .line")
    assert probable[:10] == english.rows("topics")[3][2:]
    page.locator("#relevance").fill("4")
    assert texts(page, "#bars .line")[:10] == english.rows("topics", "--distinctive")[3][2:]
    page.locator("#relevance").fill("10")
    assert texts(page, "#bars .line") != probable


def test_search_a_word_and_open_a_document(english, visit):
    page = visit(english.file)
    page.locator("#search").fill("Apples")
    page.locator("#matches .word").first.click()
    expect(title(page)).to_have_text("apple")
    assert texts(page, "#detail .chip") == [row[0] for row in english.rows("topics", "--word", "apple")]
    page.locator("#search").fill("launch day")
    page.locator("#matches .document").first.click()
    expect(page.locator(".quotation")).to_contain_text("The rocket lifted the capsule")
    nearest = english.rows("similar", "--to", "space-1", "--top", 6, "--labels")
    shown = [link.get_attribute("title") for link in page.locator("#detail .document").all()]
    assert shown == [row[0] for row in nearest]
    page.locator("#detail .document").first.click()
    expect(title(page)).to_have_text(nearest[0][2])
    page.go_back()
    expect(title(page)).to_have_text("Launch day")
    page.locator("#search").fill("zzzz")
    expect(page.locator("#matches")).to_contain_text("No word or document")


def test_a_link_restores_the_selection_slider_and_order(english, visit):
    page = visit(english.file, "#topic=4")
    page.locator("#relevance").fill("7")
    page.get_by_role("button", name="Share").click()
    shares = [topic["share"] for topic in english.data["topics"]]
    assert texts(page, "#list .chip") == [str(shares.index(share)) for share in sorted(shares, reverse=True)]
    assert page.url.endswith("#topic=4&relevance=0.3&sort=-share")
    again = visit(english.file, page.url[page.url.index("#") :])
    assert texts(again, "#detail, #list") == texts(page, "#detail, #list")


@pytest.mark.parametrize("link", ["#topic=99", "#word=%3Cb%3E%", "#document=no&at=length&sort=x&relevance=y"])
def test_a_stale_link_says_so(english, visit, link):
    expect(kicker(visit(english.file, link))).to_have_text("Not on this page")


def test_the_keyboard_reaches_everything(english, visit):
    page = visit(english.file)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    # The search box, the settings and three sort buttons come before the list.
    press(*["Tab"] * 6, "End", "ArrowUp")
    expect(kicker(page)).to_have_text("Topic 4")
    press("Tab", "ArrowRight")
    expect(page.locator("output")).to_have_text("λ 0.9")
    word = texts(page, "#bars .line")[0]
    press("Tab", "Enter")
    expect(title(page)).to_have_text(word)
    press("/", *"ba", "ArrowDown")
    second = texts(page, "#matches .line")[1]
    press("Enter")
    expect(title(page)).to_have_text(second)
    expect(page.locator("#detail")).to_be_focused()


def test_without_scripts_the_overview_and_topics_are_there(english, visit):
    page = visit(english.file, java_script_enabled=False)
    assert texts(page, "#list a") == [", ".join(row[2:]) for row in english.rows("topics")]
    expect(page.locator("#overview")).to_contain_text("64")
    expect(page.locator("#map")).to_be_visible()
    expect(page.locator("#search")).to_be_hidden()


def test_dark_and_narrow(chinese, visit):
    page = visit(chinese.file, width=340, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 19, 23)")
    page.locator("#map a").nth(1).click()
    expect(kicker(page)).to_have_text("Topic 1")
    expect(title(page)).to_be_in_viewport()
    expect(title(page)).to_have_attribute("lang", "zh-Hans")
    expect(title(page)).to_have_text("、".join(chinese.rows("topics")[1][2:5]))
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_log_speaks_of_users_and_items_by_title(ratings, visit):
    page = visit(ratings.file)
    expect(page.locator("#detail")).to_contain_text("Rated above other topics")
    shown = page.locator("body").inner_text()
    assert "Strongest users" in shown
    assert "document" not in shown
    assert "word" not in shown
    page.get_by_placeholder("Search items and users").fill("film 7")
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("Film 7 (1997)")


def test_names_and_titles_stay_text(nasty_text, visit):
    page = visit(nasty_text.file)
    expect(page.locator("h1")).to_have_text("<b>'&.jsonl")
    for name, excerpt in zip(NASTY, NASTY[::-1], strict=True):
        page.locator("#search").fill(name)
        page.locator("#matches .document").first.click()
        expect(title(page)).to_have_text(name)
        expect(page.locator(".quotation")).to_have_text(excerpt)
    assert page.locator("img, script").count() == 2


def test_words_stay_text_and_a_repeated_name_is_two_documents(nasty_counts, visit):
    page = visit(nasty_counts.file)
    names = nasty_counts.data["documents"]["names"]
    for word in names[: len(NASTY)]:
        page.goto(f"{nasty_counts.file.as_uri()}#{urlencode({'word': word})}")
        expect(title(page)).to_have_text(word)
    page.locator("#search").fill(names[0])
    page.locator("#matches .document").nth(1).click()
    expect(kicker(page)).to_have_text("Document")
    assert page.url.endswith(f"&at={len(NASTY)}")
    assert page.locator("img, script").count() == 2


@pytest.mark.parametrize(
    ("content", "options"),
    [("a\tx:1\n", ["-k", 1, "-n", 1]), ("a\tx:1 y:2\nb\ty:1 z:3\n", ["-k", 1]), ("a\tx:1\nb\ty:1\n", [])],
    ids=["one word", "one topic", "two documents and fifty topics"],
)
def test_the_smallest_models(make_report, visit, content, options):
    page = visit(make_report("corpus.txt", *options, content=content).file)
    for link, shown in (("#bars a", "Word"), ("#detail .topic", "Topic"), ("#detail .document", "Document")):
        page.locator(link).first.click()
        expect(kicker(page)).to_contain_text(shown)
        text = page.locator("body").inner_text().lower()
        assert "nan" not in text
        assert "undefined" not in text


def test_five_hundred_topics(make_report, visit):
    corpus = write_counts("many.txt", planted(600, 100, 8, 20)).resolve()
    page = visit(make_report(corpus, "-k", 500, "-n", 5).file, "#topic=499")
    assert page.locator("#map circle").count() == 500
    expect(page.locator("#list .chosen")).to_be_in_viewport()
    page.locator("#map a").nth(250).click()
    expect(kicker(page)).to_have_text("Topic 250")
