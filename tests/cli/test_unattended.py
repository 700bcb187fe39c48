"""Signals, the lock, the time limit, resuming and warm starts, with real processes."""

import os
import resource
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import (
    PLSA,
    SAMPLES,
    error,
    exported,
    likelihoods,
    planted,
    plsa,
    snapshots_in,
    values,
    write,
    write_counts,
)
from tests.store import faults

# More lines than a pipe holds, so the run waits for us and cannot end before it is signalled.
LONG_RUN = ["train", "c.txt", "6", "6000"]
SHORT_RUN = ["train", "c.txt", "6", "14"]
STOP_AT_ONCE = ["--time-limit", "0.001s"]

# Exit statuses.
LOCKED = 75
TIMED_OUT = 124
TERMINATED = 128 + signal.SIGTERM


@pytest.fixture(autouse=True)
def corpus(in_own_folder):
    return write_counts("c.txt", planted(40))


def start_long_run(prefix=()):
    """Start a long run, behind the command `prefix`, and return its process at the fifth iteration."""
    command = [*prefix, *PLSA, *LONG_RUN]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )
    for line in process.stdout:
        if line == b"iteration 4\n":
            return process
    raise AssertionError("the run ended before its fifth iteration")


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_a_checkpoint_and_resume_ends_as_the_unbroken_run(stop_signal):
    # If the tests run under nohup, the child would ignore hangups as they do.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = start_long_run()
    process.send_signal(stop_signal)
    _, stderr = process.communicate()
    assert stop_signal.name in stderr.decode()
    assert process.returncode == 128 + stop_signal
    assert snapshots_in("model") == {}
    assert "--resume" in error("topics")
    assert "of 6000 iterations" in values("info")["checkpoint"]

    resumed = plsa(*LONG_RUN, "--resume", "--threads", 1, "--memory", "1G")
    assert "resuming" in resumed.stderr
    assert "iteration 4\n" not in resumed.stdout
    unbroken = plsa(*LONG_RUN, "-m", "unbroken")
    assert likelihoods(resumed.stdout) == likelihoods(unbroken.stdout)
    assert snapshots_in("model") == snapshots_in("unbroken")
    assert "checkpoint" not in values("info")


def test_under_nohup_a_hangup_changes_nothing():
    process = start_long_run(prefix=["nohup"])
    process.send_signal(signal.SIGHUP)
    stdout, _ = process.communicate()
    assert stdout.endswith(b"end PLSA\n")


def test_one_writer_and_no_stale_lock():
    process = start_long_run()
    assert f"process {process.pid}" in error(*SHORT_RUN, status=LOCKED)
    assert f"running as process {process.pid}" in values("info")["unfinished_run"]
    process.kill()
    process.communicate()
    plsa(*SHORT_RUN)
    assert "unfinished_run" not in values("info")


def run_nightly(arguments, before_night=lambda night: None):
    """Resume a job night after night until it ends, and return the stderr of each night.

    On each of the first 45 nights it is stopped as soon as it can be. After those it has no time limit.
    """
    stderr_by_night = []
    for night in range(2000):
        before_night(night)
        time_limit = STOP_AT_ONCE if night < 45 else []
        status, stderr = faults.run([*arguments, "--resume", *time_limit])
        stderr_by_night.append(stderr)
        if status == 0:
            return stderr_by_night
        assert status == TIMED_OUT, stderr
    raise AssertionError("the job never ended")


@pytest.mark.parametrize(
    "arguments",
    [
        SHORT_RUN,
        [*SHORT_RUN, "--beta", 0.9],
        ["train", "c.txt", 4, 300, "--tolerance", 1e-3],
        ["train", "c.txt", 3, 4, "--auto"],
    ],
    ids=["plain", "tempered", "tolerance", "auto"],
)
def test_a_run_that_is_stopped_at_every_iteration_ends_as_the_unbroken_one(arguments):
    stderr_by_night = run_nightly(arguments)
    assert len(stderr_by_night) >= 14
    assert "nothing to resume" in stderr_by_night[0]
    plsa(*arguments, "-m", "unbroken")
    assert snapshots_in("model") == snapshots_in("unbroken")
    assert plsa("similar").stdout == plsa("similar", "-m", "unbroken").stdout


def test_a_job_whose_corpus_changes_every_night_still_ends():
    def add_a_document(night):
        write_counts("c.txt", planted(40 + night))

    stderr_by_night = run_nightly(SHORT_RUN, before_night=add_a_document)
    assert len(stderr_by_night) == 14
    assert all("corpus has changed" in stderr for stderr in stderr_by_night[1:])

    # Every snapshot is of the last night's corpus, which has 40 + 13 documents.
    snapshots = snapshots_in("model")
    line_counts = {text.count(b"\n") for name, text in snapshots.items() if name.startswith("doc")}
    assert line_counts == {53}
    assert len(snapshots) == 20


@pytest.mark.parametrize(("seed", "is_damaged"), [(2, False), (1, True)], ids=["settings", "damage"])
def test_a_checkpoint_that_cannot_be_used_means_a_new_run(seed, is_damaged):
    plsa(*SHORT_RUN, "--seed", 1, *STOP_AT_ONCE, status=TIMED_OUT)
    if is_damaged:
        arrays = next(Path("model").rglob("arrays.bin"))
        arrays.write_bytes(b"")
    assert "starting a new run" in plsa(*SHORT_RUN, "--seed", seed, "--resume").stderr
    plsa(*SHORT_RUN, "--seed", seed, "-m", "fresh")
    assert snapshots_in("model") == snapshots_in("fresh")


def test_a_run_on_text_resumes_with_its_word_lists():
    stopwords = write("stop.txt", "苹果\n")
    train = ["train", SAMPLES / "chinese.jsonl", 6, 12, "--stopwords", stopwords, "--resume"]
    plsa(*train, *STOP_AT_ONCE, status=TIMED_OUT)
    assert "resuming" in plsa(*train).stderr


def test_a_periodic_checkpoint_outlives_a_kill():
    status, _ = faults.run(SHORT_RUN, "kill", at=60, checkpoint_seconds=0)
    assert status == -signal.SIGKILL
    assert "resuming" in plsa(*SHORT_RUN, "--resume").stderr
    plsa(*SHORT_RUN, "-m", "unbroken")
    assert snapshots_in("model") == snapshots_in("unbroken")


def changed_overnight(counts):
    """Planted `counts` of four themes, after each kind of change that a corpus meets."""
    counts = np.vstack([counts, planted(20, seed=5)])
    # The document d0 moves to theme 1, the word w0 moves to theme 2, and d8 to d11 leave.
    counts[0] = counts[1]
    counts[:, 0] = np.roll(counts[:, 0], 2)
    counts[8:12] = 0
    # A new word, w100, comes into the documents of theme 3.
    is_of_last_theme = counts[:, 75:].sum(axis=1) > 40
    return np.column_stack([counts, np.where(is_of_last_theme, 3, 0)])


def test_a_warm_start_keeps_topic_numbers_and_follows_change():
    counts = planted(400)
    write_counts("c.txt", counts)
    assert "starting cold" in plsa("train", "c.txt", 4, 100, "--warm-start", "--seed", 3).stderr
    # Document d is of theme d % 4.
    topic_of_theme = exported()["p_z_given_d"][:4].argmax(axis=1)

    write_counts("c.txt", changed_overnight(counts))
    warm = plsa("train", "--warm-start", "-n", 20)
    cold = plsa("train", "c.txt", 4, 100, "-m", "cold")
    # Likelihoods are negative, so the warm start may fall short by this share.
    assert likelihoods(warm.stdout)[19] > likelihoods(cold.stdout)[99] * (1 + 2e-4)
    assert values("info")["seed"] == "3"

    model = exported()
    topic_of_document = dict(zip(model["documents"], model["p_z_given_d"].argmax(axis=1), strict=True))
    topic_of_word = dict(zip(model["words"], model["p_w_given_z"].argmax(axis=0), strict=True))
    assert "d8" not in topic_of_document
    for document, theme in {"d4": 0, "d5": 1, "d6": 2, "d403": 3, "d0": 1}.items():
        assert topic_of_document[document] == topic_of_theme[theme], document
    for word, theme in {"w1": 0, "w0": 2, "w100": 3}.items():
        assert topic_of_word[word] == topic_of_theme[theme], word


def has_room(pipe):
    _, writable, _ = select.select([], [pipe], [], 0)
    return bool(writable)


@pytest.mark.parametrize(("options", "status"), [([], TERMINATED), (["--time-limit", "1.5s"], TIMED_OUT)])
def test_a_run_whose_output_nobody_reads_still_stops(options, status):
    reader, writer = os.pipe()
    command = [*PLSA, "train", "c.txt", "6", "99999", *options]
    process = subprocess.Popen(command, stdout=writer, stderr=writer)
    while has_room(writer) and process.poll() is None:
        time.sleep(0.05)
    if not options:
        process.terminate()
    assert process.wait(60) == status
    assert "of 99999 iterations" in values("info")["checkpoint"]
    os.close(reader)
    os.close(writer)


def test_the_time_limit_ends_a_run_whose_input_has_stalled():
    command = [*PLSA, "train", "-", "--time-limit", "0.1s"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(60) == TIMED_OUT
        assert b"standard input has stalled" in process.stderr.read()
    assert not Path("model").exists()


# Puts off the first signal, prints a line to say that it is ready, and stays in one native call for minutes.
STUCK_IN_NATIVE_CODE = """
import hashlib
from plsa_cli.cli.signals import Stopper

stopper = Stopper()
stopper.listen()
stopper.defer()
print(flush=True)
hashlib.pbkdf2_hmac("sha1", b"", b"", 2**31 - 1)
"""


def test_a_second_signal_ends_the_process_even_in_native_code():
    with subprocess.Popen([sys.executable, "-c", STUCK_IN_NATIVE_CODE], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        time.sleep(0.5)
        assert process.poll() is None
        process.terminate()
        assert process.wait(20) == TERMINATED


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
@pytest.mark.parametrize(("kilobytes", "status"), [(400_000, 1), (1_000_000, 0)])
def test_under_a_limit_on_address_space(kilobytes, status):
    def set_limit():
        n_bytes = kilobytes * 1024
        resource.setrlimit(resource.RLIMIT_AS, (n_bytes, n_bytes))

    process = plsa("train", SAMPLES / "shop.csv", "--auto", "-n", 3, preexec_fn=set_limit, status=status)
    has_failed = status != 0
    assert ("ulimit -v" in process.stderr) == has_failed
