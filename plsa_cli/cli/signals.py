"""Signals and the time limit: held back until the run can be saved, but never behind a blocked pipe.

Once a stop is due, a timer ticks. Each tick looks for a pipe that keeps the run from reaching a point where
it can stop: an output that nobody reads, or an input that nobody writes.
"""

import _thread
import os
import select
import signal
import time
from types import FrameType

from plsa_cli.errors import Stopped
from plsa_cli.runtime.ledger import ledger

TIME_LIMIT_STATUS = 124
_STOPPING = signal.SIGTERM, signal.SIGINT, signal.SIGHUP
# The `timeout` command signals both its child and its group. So signals within so many seconds are one.
_ECHO_SECONDS = 0.1
# Once a stop is due, the pipes are looked at this often.
_TICK_SECONDS = 0.4
# An input has stalled when one read takes this long.
_STALLED_SECONDS = 3.0
# Some systems refuse a timer that is set further ahead.
_LONGEST_TIMER_SECONDS = 1e8
_OUTPUT_DESCRIPTORS = {1, 2}


def status_of(signal_number: int) -> int:
    """The exit status by which a shell reports a process that this signal ended."""
    return 128 + signal_number


class Stopper:
    """Turns a signal into Stopped: at once or, after `defer`, only when `reason` is asked.

    A second signal ends the process on the spot, as a kill would.
    """

    def __init__(self) -> None:
        self._deadline: float | None = None
        self._signalled: Stopped | None = None
        self._deferred = False
        # The output descriptors that could take nothing at the last tick.
        self._blocked: set[int] = set()

    def listen(self) -> None:
        # Python writes the number of each signal to this pipe the moment it arrives.
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        _thread.start_new_thread(_exit_on_second_signal, (reader,))
        signal.signal(signal.SIGALRM, self._on_tick)
        for number in _STOPPING:
            # Under nohup, SIGHUP is ignored and must stay so.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def limit(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        first_tick = min(max(seconds, _TICK_SECONDS), _LONGEST_TIMER_SECONDS)
        signal.setitimer(signal.ITIMER_REAL, first_tick, _TICK_SECONDS)

    def defer(self) -> None:
        self._deferred = True

    def reason(self, *, has_advanced: bool) -> Stopped | None:
        """Why to stop now, if at all.

        The time limit waits until the run `has_advanced` beyond what was saved before. So a job that is
        resumed every night ends some day, however short the limit.
        """
        is_past_deadline = self._deadline is not None and time.monotonic() > self._deadline
        if self._signalled is None and has_advanced and is_past_deadline:
            return Stopped("stopped at the time limit", TIME_LIMIT_STATUS)
        return self._signalled

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        if self._signalled is None:
            self._signalled = Stopped(f"stopped by {signal.Signals(number).name}", status_of(number))
            signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
            if not self._deferred:
                raise self._signalled

    def _on_tick(self, _number: int, _frame: FrameType | None) -> None:
        """Give up on a pipe that keeps a due stop waiting. Python then retries its write, into /dev/null."""
        _, writable, _ = select.select([], _OUTPUT_DESCRIPTORS, [], 0)
        blocked = _OUTPUT_DESCRIPTORS - set(writable)
        for descriptor in blocked & self._blocked:
            discard(descriptor)
        self._blocked = blocked
        # The read of an input that is under way, if any, with its name and when it began.
        waiting = ledger().waiting
        if waiting and time.monotonic() - waiting.since > _STALLED_SECONDS:
            name = "standard input" if waiting.name == "-" else waiting.name
            cause = f"stopped at the time limit, since {name} has stalled; check what writes to it"
            raise Stopped(cause, TIME_LIMIT_STATUS)


def discard(descriptor: int) -> None:
    """Send all further output on `descriptor` nowhere."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, descriptor)
    os.close(null)


def stop_ticking() -> None:
    """Call this before Python exits, when a tick would find no handler and kill the process."""
    signal.setitimer(signal.ITIMER_REAL, 0)


def _exit_on_second_signal(reader: int) -> None:
    """On a thread of its own, since Python's handlers wait for a long call of native code to return."""
    first_time = None
    while received := os.read(reader, 1):
        [number] = received
        if number in _STOPPING:
            first_time = first_time or time.monotonic()
            if time.monotonic() - first_time > _ECHO_SECONDS:
                os._exit(status_of(number))
