"""What the docs and the help show is run as it is written."""

import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

import plsa_cli
from plsa_cli.cli.main import COMMANDS
from tests.command_reference import helps, reference
from tests.helpers import ROOT, SAMPLES, error, plsa, values, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def install(path):
    write(path, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m plsa_cli "$@"\n').chmod(0o755)


def run_script(script):
    install("bin/plsa")
    shutil.copytree(SAMPLES, "sample_data")
    env = os.environ | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-e"], input=script, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page(page):
    run_script("".join(blocks(page, "sh")))
    if page.name == "unattended.md":
        assert Path("train.log").read_text().endswith("end PLSA\n")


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
    queries = [name for name, method in vars(plsa_cli.TopicModel).items() if hasattr(method, "__wrapped__")]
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
    for line in blocks(ROOT / "docs/unattended.md", "crontab")[0].splitlines() * 2:
        env = {"HOME": os.getcwd(), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            ["sh", "-c", line.split(None, 5)[5]], env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert values("info", "-m", "topics/model")["start"] == "warm"
    assert len(Path("topics/neighbours.tsv").read_text().splitlines()) == 600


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
