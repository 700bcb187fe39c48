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
from tests.transcripts import PAGES, install, matches, output_of, set_up, steps


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def run_script(script):
    env = set_up()
    done = subprocess.run(["sh", "-e"], input=script, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page(page):
    run_script("".join(blocks(page, "sh")))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_the_output_that_a_page_shows(page):
    env = set_up()
    for command, shown in steps(page.read_text(encoding="utf-8")):
        assert matches(shown, found := output_of(command, env)), f"{command}\n{found}"


def test_shown_output_may_differ_only_in_rounding():
    assert matches("a   0.5000\n...\nz\n", "a\t0.5004\nb\nz\n")
    assert not any(
        matches("a 0.5\n...\nz\n", found) for found in ("a 0.6\nz\n", "b 0.5\nz\n", "a 0.5\nz\nmore\n", "")
    )


def test_the_python_guide():
    shutil.copytree(SAMPLES, "sample_data")
    text = "\n".join(blocks(ROOT / "docs/guide-python.md", "pycon"))
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, "guide", None, 0)
    )
    assert (failed, attempted > 10) == (0, True)


def test_the_demo_runs_the_commands_that_the_readme_shows():
    recipe = (ROOT / "Makefile").read_text().partition("\ndemo:")[2].partition("\n\n")[0]
    shown = [command for command, _ in steps(blocks(PAGES[0], "console")[0].join(["```console\n", "```"]))]
    assert re.findall(r"\$\(BIN\)/(.*) -m \.demo", recipe) == shown


def test_the_help_has_short_groups_and_no_options_that_do_not_apply():
    groups = re.split(r"\n\S.*:\n", "\n".join(helps().values()))
    assert max(len(re.findall(r"^  -", group, re.MULTILINE)) for group in groups) <= 14
    assert "--text-column" not in helps()["plsa predict"]


@pytest.mark.parametrize(
    ("arguments", "times"),
    [
        ("english.jsonl", 1),
        ("shop.csv", 1),
        ("corpus.txt", 0),
        ("shop.csv --no-auto", 0),
        ("shop.csv --quiet", 0),
    ],
)
def test_a_plain_fit_of_text_or_a_log_recommends_auto(arguments, times):
    name, *options = arguments.split()
    assert plsa("train", SAMPLES / name, 2, 2, *options).stderr.count("--auto gives a better model") == times


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_of_a_page_prints_what_its_comments_say(page):
    shutil.copytree(SAMPLES, "sample_data")
    script = "".join(blocks(page, "python"))
    done = subprocess.run([sys.executable, "-"], input=script, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == re.findall(r"^print\(.*\)  # (.*)", script, re.MULTILINE)


def test_the_python_page_has_every_public_name_and_query():
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    queries = list(STREAMS)
    assert queries
    assert [name for name in [*plsa_cli.__all__, *queries] if f"`{name}" not in text] == []


@pytest.mark.parametrize("command", helps())
def test_the_example_in_each_help(command):
    example = helps()[command].partition("Example:\n")[2].partition("\n\n")[0]
    assert command in example
    run_script(example)


def test_the_crontab_lines_run_twice_and_say_nothing():
    install("plsa/.venv/bin/plsa")
    write("topics/corpus.txt", (SAMPLES / "corpus.txt").read_bytes())
    for line in blocks(ROOT / "docs/guide-java.md", "crontab")[0].splitlines() * 2:
        env = {"HOME": os.getcwd(), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            ["sh", "-c", line.split(None, 5)[5]], env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert values("info", "-m", "topics/model")["start"] == "warm"
    assert len(Path("topics/neighbours.tsv").read_text().splitlines()) == 600


def test_the_nightly_script_of_the_shop():
    install("plsa/.venv/bin/plsa")
    for name, sample in {"exports/2025-05-18.csv": "shop.csv", "catalogue.csv": "catalogue.csv"}.items():
        write(f"shop/{name}", (SAMPLES / sample).read_bytes())
    env, [script] = (
        {"HOME": os.getcwd(), "PATH": "/usr/bin:/bin"},
        blocks(ROOT / "docs/guide-shop.md", "shell"),
    )
    for _ in range(2):
        done = subprocess.run(["sh"], input=script, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert values("info", "-m", "shop/model")["start"] == "warm"
    assert len(Path("shop/recommendations.csv").read_text().splitlines()) == 2001


def test_the_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text(encoding="utf-8") == reference(), "run `make reference`"
    paths = (ROOT / "plsa_cli/cli/commands").glob("[a-z]*.py")
    modules = [importlib.import_module(f"plsa_cli.cli.commands.{path.stem}") for path in paths]
    values_in_modules = [value for module in modules for value in vars(module).values()]
    assert {value.name for value in values_in_modules if isinstance(value, click.Command)} == COMMANDS.keys()


def test_the_source_files_that_a_page_names_exist():
    for page in PAGES:
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text(encoding="utf-8")):
            assert (ROOT / name).exists() or (ROOT / "plsa_cli" / name).exists(), f"{page.name}: {name}"


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert all(f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8") for page in PAGES[1:])


def test_a_mistyped_command_gets_a_suggestion_and_the_shell_gets_completions():
    assert "'similar'" in error("simlar", status=2)
    asked = {"_PLSA_COMPLETE": "bash_complete", "COMP_WORDS": "plsa train --warm", "COMP_CWORD": "2"}
    assert plsa(env=os.environ | asked).stdout == "plain,--warm-start\n"
