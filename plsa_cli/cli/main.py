"""The `plsa` command: finds a subcommand, and turns every failure into a line and an exit status."""

import errno
import gc
import importlib
import io
import os
import signal
import sys
from typing import NoReturn

import click

from plsa_cli import __version__
from plsa_cli.cli.signals import Stopper, discard, stop_ticking
from plsa_cli.errors import PlsaError, Stopped, plain
from plsa_cli.runtime import address_space
from plsa_cli.runtime.ledger import keeping_ledger

# Listed here so that `plsa --help` imports none of them.
COMMANDS = {
    "train": "Fit a model to a corpus and save it.",
    "topics": "Show each topic's share and top words.",
    "name": "Name, merge or hide topics.",
    "tag": "Give back a table with each row's topic.",
    "similar": "Rank documents, users or words by how alike they are.",
    "search": "Rank documents for a query.",
    "cluster": "Group documents or users.",
    "recommend": "Rank items for users.",
    "predict": "Predict ratings for user-item pairs.",
    "infer": "Give new documents their topic vectors.",
    "report": "Write one offline page to explore the model.",
    "info": "Say what the model is and how it was trained.",
    "export": "Write the main model as a NumPy archive.",
    "evaluate": "Measure a model's quality.",
    "split": "Hold out part of each document or user.",
    "sweep": "Compare numbers of topics.",
    "convert": "Write any corpus in the Java format.",
}
# These are in `commands/training.py`, and the others in `commands/queries.py`.
_TRAINING = "train", "split", "sweep", "convert"
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class _LazyGroup(click.Group):
    """Its `commands` have only their summaries, which is enough for help and for suggestions."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = "training" if cmd_name in _TRAINING else "queries"
        return getattr(importlib.import_module(f"plsa_cli.cli.commands.{module}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, commands=COMMANDS, context_settings=_SETTINGS)
@click.version_option(__version__, prog_name="plsa")
@click.pass_context
def plsa(context: click.Context) -> None:
    """Probabilistic latent semantic analysis: topics, search, clustering and recommendation.

    \b
    Example:
      plsa train sample_data/corpus.txt 4
      plsa topics
    """
    context.with_resource(keeping_ledger())
    context.obj = Stopper()
    context.obj.listen()


def main() -> NoReturn:
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.ignore_environment:
        # Names of files and documents could not be spelled. Python can only change that as it starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    # Matrix products run in blocks on our own threads, so that rounding does not depend on their number.
    pools = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
    os.environ.update(dict.fromkeys(pools, "1"))
    # Output is UTF-8, whatever the locale.
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    # By default polars keeps freed memory for a second, which is just when indexing the corpus needs it.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:50,muzzy_decay_ms:0")
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    address_space.economise()
    # Importing makes many objects and no garbage.
    gc.set_threshold(50_000)
    try:
        status = _run()
        sys.stdout.flush()
    except BaseException as failure:
        status = _report(failure)
        # What stdout could not take must not fail again when Python exits.
        discard(sys.stdout.fileno())
    stop_ticking()
    # Spares a last search for garbage, which takes longer than some commands.
    gc.freeze()
    sys.exit(status)


def _run() -> int:
    if "_PLSA_COMPLETE" in os.environ:
        plsa.main(prog_name="plsa")
    try:
        with plsa.make_context("plsa", sys.argv[1:]) as context:
            plsa.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    return 0


def _report(failure: BaseException) -> int:
    """Print one line about `failure`, and return the exit status. A bug is raised again."""
    status = 1
    match failure:
        case BrokenPipeError():
            return 128 + signal.SIGPIPE
        case KeyboardInterrupt():
            return 128 + signal.SIGINT
        case click.exceptions.NoArgsIsHelpError():
            failure.show()
            return failure.exit_code
        case click.UsageError():
            command = failure.ctx.command_path if failure.ctx else "plsa"
            message, status = f"{failure.format_message()} See `{command} --help`.", failure.exit_code
        case PlsaError() | Stopped():
            message, status = str(failure), failure.status
        case _ if address_space.is_to_blame(failure):
            message = str(address_space.exhausted())
        case MemoryError() | OSError(errno=errno.ENOMEM):
            message = "out of memory; ask for fewer topics, or set a lower --memory to use the disk"
        case OSError():
            place = f"{failure.filename}: " if failure.filename else ""
            message = f"{place}{failure.strerror or failure}; check the path, permissions and disk"
        case _:
            raise failure
    try:
        print(f"plsa: {plain(message)}", file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr.fileno())
    return status
