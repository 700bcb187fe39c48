"""What `plsa train` shows of a run, in the Java program's lines, and how the run hears of signals."""

import sys
from pathlib import Path
from typing import Any

from plsa_cli.cli.opening import is_quiet, open_workspace
from plsa_cli.cli.signals import Stopper, discard
from plsa_cli.errors import Stopped
from plsa_cli.model.fit import Progress
from plsa_cli.options.workspace import WorkspaceOptions
from plsa_cli.runtime.workspace import Workspace


class JavaLines:
    """The command's `Watcher`. It prints on stdout. On a terminal, a bar on stderr replaces `iteration N`."""

    def __init__(self, stopper: Stopper) -> None:
        self._stopper = stopper
        self._wants_bar = sys.stdout.isatty() and sys.stderr.isatty() and not is_quiet()
        self._bar: Any = None
        # After a lost worker some iterations run twice, and are shown once.
        self._last_iteration = -1
        self._last_snapshot = -1

    def open_workspace(self, options: WorkspaceOptions, scratch: Path) -> Workspace:
        return open_workspace(options, scratch)

    def defer_stops(self) -> None:
        self._stopper.defer()

    def reason_to_stop(self, *, has_advanced: bool) -> Stopped | None:
        return self._stopper.reason(has_advanced=has_advanced)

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
