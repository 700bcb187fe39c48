"""What the docs and the help show is run as it is written."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import plsa_cli
from plsa_cli.api.calls import STREAMS
from plsa_cli.cli.main import COMMANDS
from tests.command_reference import helps, reference
from tests.helpers import ROOT, SAMPLES, error, plsa, values, write
from tests.transcripts import MANUAL, PAGES, README, install, matches, output_of, set_up, steps


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    """The contents of a page's fenced blocks in this language."""
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


def paragraph_after(marker, text):
    """The text between a marker and the next empty line."""
    _, _, rest = text.partition(marker)
    return rest.split("\n\n")[0]


def cron_environment():
    """The bare environment that cron gives a job, with the present folder as the home."""
    return {"HOME": os.getcwd(), "PATH": "/usr/bin:/bin"}


def run_script(script):
    env = set_up()
    done = subprocess.run(["sh", "-e"], input=script, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_of_a_page(page):
    run_script("".join(blocks(page, "sh")))


@pytest.mark.parametrize("page", pages_with("console"))
def test_the_output_that_a_page_shows(page):
    env = set_up()
    for command, shown in steps(text_of(page)):
        actual = output_of(command, env)
        assert matches(shown, actual), f"{command}\n{actual}"


def test_shown_output_may_differ_only_in_rounding():
    assert matches("a   0.5000\n...\nz\n", "a\t0.5004\nb\nz\n")
    for different in ("a 0.6\nz\n", "b 0.5\nz\n", "a 0.5\nz\nmore\n", ""):
        assert not matches("a 0.5\n...\nz\n", different)


def test_the_python_guide():
    shutil.copytree(SAMPLES, "sample_data")
    text = "\n".join(blocks(ROOT / "docs/guide-python.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, globs={}, name="guide", filename=None, lineno=0)
    results = doctest.DocTestRunner().run(examples)
    assert results.failed == 0
    assert results.attempted > 10


def test_the_demo_runs_the_commands_that_the_readme_shows():
    recipe = paragraph_after("\ndemo:", text_of(ROOT / "Makefile"))
    demo_commands = re.findall(r"\$\(BIN\)/(.*) -m \.demo", recipe)
    first_block = blocks(README, "console")[0]
    shown_commands = [command for command, _ in steps(f"```console\n{first_block}```")]
    assert demo_commands == shown_commands


def test_the_help_has_short_groups_and_no_options_that_do_not_apply():
    groups = re.split(r"\n\S.*:\n", "\n".join(helps().values()))
    options_per_group = [len(re.findall(r"^  -", group, re.MULTILINE)) for group in groups]
    assert max(options_per_group) <= 14
    assert "--text-column" not in helps()["plsa predict"]


@pytest.mark.parametrize(
    ("arguments", "n_mentions"),
    [
        ("english.jsonl", 1),
        ("shop.csv", 1),
        ("corpus.txt", 0),
        ("shop.csv --no-auto", 0),
        ("shop.csv --quiet", 0),
    ],
)
def test_a_plain_fit_of_text_or_a_log_recommends_auto(arguments, n_mentions):
    sample, *options = arguments.split()
    stderr = plsa("train", SAMPLES / sample, 2, 2, *options).stderr
    assert stderr.count("--auto gives a better model") == n_mentions


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_of_a_page_prints_what_its_comments_say(page):
    shutil.copytree(SAMPLES, "sample_data")
    script = "".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-"], input=script, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == re.findall(r"^print\(.*\)  # (.*)", script, re.MULTILINE)


def test_the_python_page_has_every_public_name_and_query():
    text = text_of(ROOT / "docs/python.md")
    queries = list(STREAMS)
    assert queries
    undocumented = [name for name in [*plsa_cli.__all__, *queries] if f"`{name}" not in text]
    assert undocumented == []


@pytest.mark.parametrize("command", helps())
def test_the_example_in_each_help(command):
    example = paragraph_after("Example:\n", helps()[command])
    assert command in example
    run_script(example)


def test_the_crontab_lines_run_twice_and_say_nothing():
    install("plsa/.venv/bin/plsa")
    write("topics/corpus.txt", (SAMPLES / "corpus.txt").read_bytes())
    crontab = blocks(ROOT / "docs/guide-java.md", "crontab")[0]
    for line in crontab.splitlines() * 2:
        *_schedule, command = line.split(maxsplit=5)
        done = subprocess.run(
            ["sh", "-c", command], env=cron_environment(), stdin=subprocess.DEVNULL, capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert values("info", "-m", "topics/model")["start"] == "warm"
    assert len(Path("topics/neighbours.tsv").read_text().splitlines()) == 600


def test_the_nightly_script_of_the_shop():
    install("plsa/.venv/bin/plsa")
    write("shop/exports/2025-05-18.csv", (SAMPLES / "shop.csv").read_bytes())
    write("shop/catalogue.csv", (SAMPLES / "catalogue.csv").read_bytes())
    [script] = blocks(ROOT / "docs/guide-shop.md", "shell")
    for _night in range(2):
        done = subprocess.run(["sh"], input=script, env=cron_environment(), capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert values("info", "-m", "shop/model")["start"] == "warm"
    assert len(Path("shop/recommendations.csv").read_text().splitlines()) == 2001


def test_the_reference_is_current():
    assert text_of(ROOT / "docs/commands.md") == reference(), "run `make reference`"
    defined_commands = set()
    for path in (ROOT / "plsa_cli/cli/commands").glob("[a-z]*.py"):
        module = importlib.import_module(f"plsa_cli.cli.commands.{path.stem}")
        defined_commands |= {
            value.name for value in vars(module).values() if isinstance(value, click.Command)
        }
    assert defined_commands == COMMANDS.keys()


def test_the_source_files_that_a_page_names_exist():
    for page in PAGES:
        for name in re.findall(r"`([\w/]+\.py)`", text_of(page)):
            assert (ROOT / name).exists() or (ROOT / "plsa_cli" / name).exists(), f"{page.name}: {name}"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", text_of(page)):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    for page in MANUAL:
        assert f"(docs/{page.name})" in text_of(README)


def test_a_mistyped_command_gets_a_suggestion_and_the_shell_gets_completions():
    assert "'similar'" in error("simlar", status=2)
    completion_request = {
        "_PLSA_COMPLETE": "bash_complete",
        "COMP_WORDS": "plsa train --warm",
        "COMP_CWORD": "2",
    }
    assert plsa(env=os.environ | completion_request).stdout == "plain,--warm-start\n"
