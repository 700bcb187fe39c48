"""Models with their pages, made once, and a browser that fails a test on any error or request."""

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from plsa_cli.corpus.strings import Strings
from plsa_cli.report.pages import model_page
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.store.manifest import open_model
from tests.helpers import SAMPLES, plsa, rows, write
from tests.report.pages import NASTY, data_of

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@dataclass(frozen=True)
class Report:
    """A model's folder, and the file of its page."""

    folder: Path
    file: Path

    @property
    def html(self):
        return self.file.read_text("utf-8")

    @property
    def data(self):
        return data_of(self.html)

    def rows(self, *arguments):
        """What another command says of the same model."""
        return rows(*arguments, "-m", self.folder)


@pytest.fixture(scope="session")
def make_report(tmp_path_factory):
    """Trains on a corpus and writes its page. With `content`, the corpus is a new file of that name."""

    def make(corpus, *options, content=None):
        home = tmp_path_factory.mktemp("report")
        corpus = corpus if content is None else write(home / corpus, content)
        plsa("train", corpus, *options, "--snapshots", 0, "-m", home / "model")
        plsa("report", home / "page.html", "-m", home / "model")
        return Report(home / "model", home / "page.html")

    return make


@pytest.fixture(scope="session")
def english(make_report):
    return make_report(SAMPLES / "english.jsonl", "-k", 6, "--beta", 0.8, "--document-smoothing", 0.05)


@pytest.fixture(scope="session")
def chinese(make_report):
    return make_report(SAMPLES / "chinese.jsonl", "-k", 4)


@pytest.fixture(scope="session")
def ratings(make_report, tmp_path_factory):
    """Even users like the even films, and odd users the odd ones. Ratings run from -2 to 2."""
    titles = "".join(f"{i},Film {i} ({1990 + i})\n" for i in range(12))
    labels = write(tmp_path_factory.mktemp("labels") / "films.csv", "item,title\n" + titles)

    def rating(user, film):
        strength = (user * film + user) % 5 + 1
        likes = (user + film) % 2 == 0
        return (strength if likes else -strength) // 2

    log = "".join(f"{user},{film},{rating(user, film)}\n" for user in range(40) for film in range(12))
    options = "--ratings", "-k", 2, "--item-labels", labels
    return make_report("log.csv", *options, content="user,item,rating\n" + log)


@pytest.fixture(scope="session")
def nasty_text(make_report):
    """Reading strips markup from text, so it is put back into the model."""
    records = [{"id": name, "text": "pear plum " + "quince " * i} for i, name in enumerate(NASTY)]
    report = make_report("<b>'&.jsonl", "-k", 2, content="\n".join(map(json.dumps, records)))
    model = open_model(report.folder)
    corpus = replace(model.corpus, titles=Strings.of(NASTY), excerpts=Strings.of(NASTY[::-1]))
    report.file.write_bytes(model_page(model._replace(corpus=corpus), Workspace()))
    return report


@pytest.fixture(scope="session")
def nasty_counts(make_report):
    """Each word is also the name of two documents."""
    words = [text.replace(" ", "/") for text in NASTY]
    lines = [f"{word}\t{word}:{n} plain:1\n" for n in (9, 1) for word in words]
    return make_report("corpus.txt", "-k", 2, content="".join(lines))


# Playwright keeps an event loop running, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page. Any console message, error, dialog or request for another file fails the test."""
    pages = []
    faults = []

    def on_dialog(dialog):
        faults.append(dialog.message)
        dialog.dismiss()

    def open_page(file, selection="", width=1400, **options):
        def on_request(request):
            if not request.url.startswith(file.as_uri()):
                faults.append(request.url)

        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", on_dialog)
        page.on("request", on_request)
        page.goto(file.as_uri() + selection)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
