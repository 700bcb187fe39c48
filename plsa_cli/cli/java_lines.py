"""What `train` prints on stdout: the Java program's lines."""

import os
import sys
from types import TracebackType
from typing import Any

from plsa_cli.cli.options import is_quiet
from plsa_cli.em.fit import Progress


class JavaLines:
    """On a terminal, a bar on stderr replaces the `iteration N` lines."""

    def __init__(self, corpus: str) -> None:
        self._corpus = corpus
        self._wants_bar = sys.stdout.isatty() and sys.stderr.isatty() and not is_quiet()
        self._bar: Any = None
        # After a lost worker, some iterations run twice.
        self._last_iteration = self._last_snapshot = -1

    def __enter__(self) -> "JavaLines":
        self._print(f"train data in {self._corpus}")
        return self

    def __exit__(self, failure: type | None, _value: object, _traceback: TracebackType | None) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
        if failure is None:
            self._print("end PLSA")

    def iteration(self, progress: Progress) -> None:
        if progress.done - 1 <= self._last_iteration:
            return
        self._last_iteration = progress.done - 1
        if not self._wants_bar:
            self._print(f"iteration {progress.done - 1}")
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc="EM", total=progress.end, initial=progress.done - 1, leave=False)
        self._bar.total = progress.end
        self._bar.update(progress.done - self._bar.n)

    def snapshot(self, number: int, likelihood: float) -> None:
        if number > self._last_snapshot:
            self._last_snapshot = number
            self._print(f"[{number}]\tlikelihood: {likelihood!r}")

    def _print(self, line: str) -> None:
        if is_quiet():
            return
        try:
            print(line) if self._bar is None else self._bar.write(line, sys.stdout)
            sys.stdout.flush()
        except OSError:
            # These lines are only progress: a closed pipe or terminal must not cost the run.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
