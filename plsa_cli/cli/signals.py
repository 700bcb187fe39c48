"""Signals and the time limit, held back until the run is at a point where it can be saved."""

import signal
import time
from types import FrameType

from plsa_cli.errors import Stopped

TIME_LIMIT_STATUS = 124


class Stopper:
    """Turns a signal into Stopped: at once or, after `defer`, only when `reason` is asked."""

    def __init__(self, time_limit: float | None = None) -> None:
        self._deadline = time.monotonic() + time_limit if time_limit else None
        self._signalled: Stopped | None = None
        self._deferred = False

    def listen(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # Under nohup, SIGHUP is ignored and must stay so.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def defer(self) -> None:
        self._deferred = True

    def reason(self, *, has_advanced: bool) -> Stopped | None:
        """Why to stop now, if at all. The time limit waits for progress, so that a nightly job can end."""
        if self._signalled is None and has_advanced and self._deadline and time.monotonic() > self._deadline:
            return Stopped("stopped at the time limit", TIME_LIMIT_STATUS)
        return self._signalled

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        name = signal.Signals(number).name
        self._signalled = self._signalled or Stopped(f"stopped by {name}", 128 + number)
        if not self._deferred:
            raise self._signalled
