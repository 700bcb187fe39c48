import importlib.util
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from plsa_cli.cli.options import DURATION, POSITIVE, Number, common_options, seed_option, workspace_options
from plsa_cli.cli.reading import reading_options
from plsa_cli.errors import PlsaError
from plsa_cli.readers.options import ReadOptions

_SMOOTHING = Number(0, 1e6)


@click.command()
@click.argument("corpus", required=False)
@click.argument("topics_argument", metavar="[TOPICS]", type=POSITIVE, required=False)
@click.argument("iterations_argument", metavar="[ITERATIONS]", type=POSITIVE, required=False)
@click.option(
    "-k", "--topics", "n_topics", type=POSITIVE, metavar="N", help="Number of topics.  [default: 50]"
)
@click.option("-n", "--iterations", type=POSITIVE, metavar="N", help="Number of iterations.  [default: 100]")
@click.option(
    "--auto/--no-auto", default=None, help="Choose the settings on held-out data, and fit an ensemble."
)
@click.option("--ratings", is_flag=True, default=None, help="Fit Gaussian PLSA to a log of explicit ratings.")
@seed_option(default=None)
@click.option(
    "--snapshots", type=click.IntRange(min=0), metavar="N", help="Last iterations to write.  [default: 10]"
)
@click.option(
    "--tolerance", type=Number(min=0), metavar="T", help="Stop early once the relative gain is below T."
)
@click.option(
    "--beta", type=Number(0, 1, min_open=True), help="Temper the E-step by this power.  [default: 1]"
)
@click.option(
    "--document-smoothing", type=_SMOOTHING, help="Weight added to each topic of a document.  [default: 0]"
)
@click.option("--word-smoothing", type=_SMOOTHING, help="Weight added to each word of a topic.  [default: 0]")
@click.option("--resume", is_flag=True, help="Continue an interrupted run, if there is one.")
@click.option(
    "--warm-start", is_flag=True, help="Start from the stored model and its settings, if there is one."
)
@click.option("--time-limit", type=DURATION, help="Save a checkpoint and exit with 124 after this long.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, or on a temporary one: local."
)
@reading_options
@workspace_options
@common_options
def train(
    corpus: str | None,
    topics_argument: int | None,
    iterations_argument: int | None,
    resume: bool,
    warm_start: bool,
    time_limit: float | None,
    scheduler: str | None,
    reading: ReadOptions,
    threads: int,
    memory: float | None,
    scratch: Path | None,
    folder: Path,
    **settings: Any,
) -> None:
    """Fit a model to CORPUS and save it, with the snapshots doc_topic.N and topic_word.N.

    CORPUS is a file, a folder, or - for standard input (default: docs/user2vec). It may be in the Java
    format, raw text, a user-item log or another tool's corpus, and may be compressed.

    \b
    Example:
      plsa train sample_data/corpus.txt 4 100
      plsa train sample_data/english.jsonl --auto -m english-model
    """
    from plsa_cli.training.stopping import Stopper

    stopper = Stopper(time_limit)
    stopper.listen()
    for name, label, value in (
        ("n_topics", "TOPICS", topics_argument),
        ("iterations", "ITERATIONS", iterations_argument),
    ):
        if value and settings[name] not in (None, value):
            raise click.UsageError(f"{label} is given as both {value} and {settings[name]}; give it once.")
        settings[name] = settings[name] or value
    given = {name: value for name, value in settings.items() if value is not None}

    from plsa_cli.cli.java_lines import JavaLines
    from plsa_cli.cli.workspaces import open_workspace
    from plsa_cli.store.lock import locked
    from plsa_cli.store.manifest import PRIVATE

    with locked(folder):
        from plsa_cli.training.train import Request, Training

        training = Training(Request(corpus, given, reading, resume, warm_start), folder)
        workspace = open_workspace(folder / PRIVATE, threads, memory, scratch)
        with ExitStack() as stack:
            runner = None if scheduler is None else stack.enter_context(_cluster(scheduler, workspace)).side
            training.run(workspace, stopper, stack.enter_context(JavaLines(training.path)), runner)


def _cluster(address: str, workspace: Any) -> Any:
    if importlib.util.find_spec("distributed") is None:
        raise PlsaError(
            '--scheduler needs Dask; install it with `pip install ".[all]"` in a checkout of plsa'
        )
    from plsa_cli.runners.dask_cluster import connected

    return connected(address, workspace)
