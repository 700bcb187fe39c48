"""What `plsa train` shows of a run, in the lines of the Java program that plsa replaces."""

import sys
from typing import Any

from plsa_cli.cli.opening import is_quiet
from plsa_cli.cli.signals import discard
from plsa_cli.model.fit import Progress


class JavaLines:
    """Training calls the `on_` methods as it goes, and they print on stdout.

    On a terminal, a bar on stderr replaces `iteration N`. A snapshot is one of the last iterations, whose
    matrices are written to files.
    """

    def __init__(self) -> None:
        self._wants_bar = sys.stdout.isatty() and sys.stderr.isatty() and not is_quiet()
        self._bar: Any = None
        # After a cluster has lost a worker some iterations run twice, and are shown once.
        self._last_iteration = -1
        self._last_snapshot = -1

    def on_start(self, corpus_name: str) -> None:
        self._print(f"train data in {corpus_name}")

    def on_iteration(self, progress: Progress) -> None:
        iteration = progress.done - 1
        if iteration <= self._last_iteration:
            return
        self._last_iteration = iteration
        if not self._wants_bar:
            self._print(f"iteration {iteration}")
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc="EM", total=progress.end, initial=iteration, leave=False)
        self._bar.total = progress.end
        self._bar.update(progress.done - self._bar.n)

    def on_snapshot(self, iteration: int, likelihood: float) -> None:
        if iteration > self._last_snapshot:
            self._last_snapshot = iteration
            self._print(f"[{iteration}]\tlikelihood: {likelihood!r}")

    def on_end(self) -> None:
        self.close()
        self._print("end PLSA")

    def close(self) -> None:
        """Take the bar off the terminal."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _print(self, line: str) -> None:
        if is_quiet():
            return
        try:
            if self._bar is None:
                print(line)
            else:
                self._bar.write(line, sys.stdout)
            sys.stdout.flush()
        except OSError:
            # These lines are only progress: a closed pipe or terminal must not cost the run.
            discard(sys.stdout.fileno())
