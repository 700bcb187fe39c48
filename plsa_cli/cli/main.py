"""The `plsa` command: finds a subcommand, and turns every failure into a line and an exit status."""

import errno
import gc
import importlib
import io
import os
import signal
import sys
from typing import NamedTuple, NoReturn

import click

from plsa_cli import __version__
from plsa_cli.cli.signals import Stopper, discard, status_of, stop_ticking
from plsa_cli.errors import PlsaError, Stopped, plain
from plsa_cli.runtime import address_space
from plsa_cli.runtime.ledger import keeping_ledger


class _Listing(NamedTuple):
    # The module of `cli.commands` that has the command.
    module: str
    summary: str


# Listed here so that `plsa --help` imports none of them.
COMMANDS = {
    "train": _Listing("training", "Fit a model to a corpus and save it."),
    "topics": _Listing("topics", "Show each topic's share and top words."),
    "name": _Listing("topics", "Name, merge or hide topics."),
    "tag": _Listing("topics", "Give back a table with each row's topic."),
    "similar": _Listing("documents", "Rank documents, users or words by how alike they are."),
    "search": _Listing("documents", "Rank documents for a query."),
    "cluster": _Listing("documents", "Group documents or users."),
    "recommend": _Listing("users", "Rank items for users."),
    "predict": _Listing("users", "Predict ratings for user-item pairs."),
    "infer": _Listing("topics", "Give new documents their topic vectors."),
    "report": _Listing("inspecting", "Write one offline page to explore the model."),
    "info": _Listing("inspecting", "Say what the model is and how it was trained."),
    "export": _Listing("inspecting", "Write the main model as a NumPy archive."),
    "evaluate": _Listing("inspecting", "Measure a model's quality."),
    "split": _Listing("training", "Hold out part of each document or user."),
    "sweep": _Listing("training", "Compare numbers of topics."),
    "convert": _Listing("training", "Write any corpus in the Java format."),
}
# The variables that size the thread pools of the BLAS libraries.
_BLAS_POOLS = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
# Importing makes many objects and no garbage, so the collector waits for this many.
_ALLOCATIONS_BEFORE_COLLECTING = 50_000
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


class _LazyGroup(click.Group):
    """Imports a command only to run it. Its listing is enough for help and for suggestions."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"plsa_cli.cli.commands.{COMMANDS[cmd_name].module}")
        return getattr(module, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, listing.summary) for name, listing in COMMANDS.items()])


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
    # The ledger notes each file that the command reads or writes, so that no output replaces an input.
    context.with_resource(keeping_ledger())
    # It turns signals into `Stopped`, and `train` finds it in the context.
    context.obj = Stopper()
    context.obj.listen()


def main() -> NoReturn:
    _use_utf8()
    _configure_libraries()
    try:
        status = _run()
        sys.stdout.flush()
    except BaseException as failure:
        status = _report(failure)
        # What stdout could not take must not fail again when Python exits.
        discard(sys.stdout.fileno())
    # The Stopper's timer must not fire while Python exits.
    stop_ticking()
    # Spares a last search for garbage, which takes longer than some commands.
    gc.freeze()
    sys.exit(status)


def _use_utf8() -> None:
    """Use UTF-8 whatever the locale is, and /dev/null for a stream that was closed at the start."""
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.ignore_environment:
        # Names of files and documents could not be spelled. Python can only change that as it starts.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONUTF8": "1"})
    for stream, errors in ((sys.stdout, "surrogateescape"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115


def _configure_libraries() -> None:
    """The settings that libraries read as they are imported, and that only a whole program may choose."""
    # Matrix products run in blocks on our own threads, so that rounding does not depend on their number.
    os.environ.update(dict.fromkeys(_BLAS_POOLS, "1"))
    # By default polars keeps freed memory for a second, which is just when indexing the corpus needs it.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:50,muzzy_decay_ms:0")
    # A table may name a time zone that polars does not know, and its times are still good.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    # Under `ulimit -v`, keep the allocators from reserving address space for each thread.
    address_space.economise()
    gc.set_threshold(_ALLOCATIONS_BEFORE_COLLECTING)


def _run() -> int:
    # The shell asks for completions. Click prints them and exits.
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
            return status_of(signal.SIGPIPE)
        case KeyboardInterrupt():
            return status_of(signal.SIGINT)
        case click.exceptions.NoArgsIsHelpError():
            failure.show()
            return failure.exit_code
        case click.UsageError():
            command = failure.ctx.command_path if failure.ctx else "plsa"
            message = f"{failure.format_message()} See `{command} --help`."
            status = failure.exit_code
        case PlsaError() | Stopped():
            message = str(failure)
            status = failure.status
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
