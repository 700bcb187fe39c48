"""Every command, on made-up text, logs and ratings of three sizes, with a plain model and with `--auto`."""

import shlex
from collections import defaultdict
from itertools import product

from tests.benchmarks.harness import WORK, call, plsa, show, shown

# Documents or users.
SIZES = 200, 3_000, 30_000
HEADER = "| Input | Command | Small | Usual | Ten times | `--auto`: small | Usual | Ten times | Peak MB |"
HEADER += "\n|---|---|" + "--:|" * 7
# In these, DATA and TEST stand for the input files, and OUT for the path of a result.
_ANY = (
    "info",
    "topics",
    "similar",
    "similar --all -o OUT",
    "cluster --clusters 20 -o OUT",
    "export OUT.npz",
    "report OUT.html",
    "name 0 first",
    "infer DATA -o OUT",
    "tag DATA -o OUT.csv",
)
_OF_LOGS = "recommend 1", "recommend --all -o OUT", "recommend --history TEST -o OUT", "evaluate --test TEST"
COMMANDS = {
    "text": (
        *_ANY,
        "search zofa",
        "topics --by year",
        "similar --all --by both -o OUT",
        "evaluate",
        "evaluate --held-out DATA",
    ),
    "log": (
        *_ANY,
        *_OF_LOGS,
        "recommend --basket 1,2",
        "recommend --all-items -o OUT",
        "recommend --audience 1",
    ),
    "ratings": (*_ANY, *_OF_LOGS, "predict TEST -o OUT"),
}
_WITHOUT_MODEL = {
    "text": ("convert DATA OUT.txt", "sweep DATA -k 10,20"),
    "log": ("split DATA OUT.csv OUT2.csv --by-time",),
}
_TRAINING = {"text": "--metadata year", "log": "", "ratings": "--ratings"}


def _input_files(kind, size):
    """Make up an input, and return its files by the words that stand for them."""
    whole, train, test = (WORK / f"{kind}-{size}{part}.csv" for part in ("", "-train", "-test"))
    if kind == "text":
        call("inputs.write_texts", whole, size)
        return {"DATA": whole}
    call("inputs.write_events", whole, size, kind == "ratings")
    split_options = ["--at", "2024-10-15"] if kind == "log" else []
    plsa("split", whole, train, test, *split_options)
    return {"DATA": train, "TEST": test}


def _run(command, files, *options):
    words = (files.get(word, word.replace("OUT", str(WORK / "result"))) for word in shlex.split(command))
    return plsa(*words, *options)


def _runs_by_command(kind):
    """Each command's run at each size, on a plain model and then, if it needs a model, on one of `--auto`."""
    files = {size: _input_files(kind, size) for size in SIZES}
    runs = defaultdict(list)
    for auto, size in product(([], ["--auto"]), SIZES):
        model = ["-m", WORK / f"{kind}-{size}{''.join(auto)}"]
        runs["train"].append(_run(f"train DATA {_TRAINING[kind]}", files[size], *auto, *model))
        for command in (*COMMANDS[kind], "train --warm-start"):
            runs[command].append(_run(command, files[size], *model))
    for command in _WITHOUT_MODEL.get(kind, ()):
        runs[command] = [_run(command, files[size]) for size in SIZES]
    return runs


def commands():
    for kind in COMMANDS:
        for command, runs in _runs_by_command(kind).items():
            words = [word for word in command.split() if not word.startswith(("DATA", "TEST", "OUT", "-o"))]
            times = [shown(run.seconds) for run in runs]
            blanks = [""] * (2 * len(SIZES) - len(times))
            peak = max(run.megabytes for run in runs)
            show(f"| {kind} | `{' '.join(words)}` | {' | '.join(times + blanks)} | {peak:.0f} |")
