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
LONG = ["train", "c.txt", "6", "6000"]
SHORT = ["train", "c.txt", "6", "14"]
AT_ONCE = ["--time-limit", "0.001s"]


@pytest.fixture(autouse=True)
def corpus(in_own_folder):
    return write_counts("c.txt", planted(40))


def started(*options, prefix=()):
    """A long run that has reached its fifth iteration."""
    command = [*prefix, *PLSA, *LONG, *options]
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )
    while (line := process.stdout.readline()) != b"iteration 4\n":
        assert line
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_saves_a_checkpoint_and_resume_ends_as_the_unbroken_run(number):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    process = started()
    process.send_signal(number)
    assert number.name in process.communicate()[1].decode()
    assert process.returncode == 128 + number
    assert snapshots_in("model") == {}
    assert "--resume" in error("topics")
    assert "of 6000 iterations" in values("info")["checkpoint"]
    resumed = plsa(*LONG, "--resume", "--threads", 1, "--memory", "1G")
    assert "resuming" in resumed.stderr
    assert "iteration 4\n" not in resumed.stdout
    assert likelihoods(resumed.stdout) == likelihoods(plsa(*LONG, "-m", "unbroken").stdout)
    assert snapshots_in("model") == snapshots_in("unbroken")
    assert "checkpoint" not in values("info")


def test_under_nohup_a_hangup_changes_nothing():
    process = started(prefix=["nohup"])
    process.send_signal(signal.SIGHUP)
    assert process.communicate()[0].endswith(b"end PLSA\n")


def test_one_writer_and_no_stale_lock():
    process = started()
    assert f"process {process.pid}" in error(*SHORT, status=75)
    assert f"running as process {process.pid}" in values("info")["unfinished_run"]
    process.kill()
    process.communicate()
    plsa(*SHORT)
    assert "unfinished_run" not in values("info")


def nights(arguments, before_each=lambda night: None):
    """Run a time-limited job until it ends, and return what each night said."""
    said = []
    for night in range(2000):
        before_each(night)
        status, stderr = faults.run([*arguments, "--resume", *(AT_ONCE if night < 45 else [])])
        said.append(stderr)
        if status == 0:
            return said
        assert status == 124, stderr
    raise AssertionError("the job never ended")


@pytest.mark.parametrize(
    "arguments",
    [
        SHORT,
        [*SHORT, "--beta", 0.9],
        ["train", "c.txt", 4, 300, "--tolerance", 1e-3],
        ["train", "c.txt", 3, 4, "--auto"],
    ],
    ids=["plain", "tempered", "tolerance", "auto"],
)
def test_a_run_that_is_stopped_at_every_iteration_ends_as_the_unbroken_one(arguments):
    said = nights(arguments)
    assert len(said) >= 14
    assert "nothing to resume" in said[0]
    plsa(*arguments, "-m", "unbroken")
    assert snapshots_in("model") == snapshots_in("unbroken")
    assert plsa("similar").stdout == plsa("similar", "-m", "unbroken").stdout


def test_a_job_whose_corpus_changes_every_night_still_ends():
    said = nights(SHORT, lambda night: write_counts("c.txt", planted(40 + night)))
    assert len(said) == 14
    assert all("corpus has changed" in stderr for stderr in said[1:])
    lines = {text.count(b"\n") for name, text in snapshots_in("model").items() if name.startswith("doc")}
    assert lines == {53}
    assert len(snapshots_in("model")) == 20


@pytest.mark.parametrize("change", ["settings", "damage"])
def test_a_checkpoint_that_cannot_be_used_means_a_new_run(change):
    plsa(*SHORT, "--seed", 1, *AT_ONCE, status=124)
    seed = 2 if change == "settings" else 1
    if change == "damage":
        next(Path("model").rglob("arrays.bin")).write_bytes(b"")
    assert "starting a new run" in plsa(*SHORT, "--seed", seed, "--resume").stderr
    plsa(*SHORT, "--seed", seed, "-m", "fresh")
    assert snapshots_in("model") == snapshots_in("fresh")


def test_a_run_on_text_resumes_with_its_word_lists():
    train = [
        "train",
        SAMPLES / "chinese.jsonl",
        6,
        12,
        "--stopwords",
        write("stop.txt", "苹果\n"),
        "--resume",
    ]
    plsa(*train, *AT_ONCE, status=124)
    assert "resuming" in plsa(*train).stderr


def test_a_periodic_checkpoint_outlives_a_kill():
    assert faults.run(SHORT, "kill", 60, checkpoint_seconds=0)[0] == -signal.SIGKILL
    assert "resuming" in plsa(*SHORT, "--resume").stderr
    plsa(*SHORT, "-m", "unbroken")
    assert snapshots_in("model") == snapshots_in("unbroken")


def test_a_warm_start_keeps_topic_numbers_and_follows_change():
    counts = planted(400)
    write_counts("c.txt", counts)
    assert "starting cold" in plsa("train", "c.txt", 4, 100, "--warm-start", "--seed", 3).stderr
    topic_of = exported()["p_z_given_d"][:4].argmax(axis=1)

    counts = np.vstack([counts, planted(20, seed=5)])
    counts[0] = counts[1]
    counts[:, 0] = np.roll(counts[:, 0], 2)
    counts[8:12] = 0
    write_counts("c.txt", np.column_stack([counts, 3 * (counts[:, 75:].sum(axis=1) > 40)]))
    warm = likelihoods(plsa("train", "--warm-start", "-n", 20).stdout)[19]
    cold = likelihoods(plsa("train", "c.txt", 4, 100, "-m", "cold").stdout)[99]
    assert warm > cold * (1 + 2e-4)
    assert values("info")["seed"] == "3"
    model = exported()
    documents = dict(zip(model["documents"], model["p_z_given_d"].argmax(axis=1), strict=True))
    words = dict(zip(model["words"], model["p_w_given_z"].argmax(axis=0), strict=True))
    assert "d8" not in documents
    assert [documents[name] for name in ("d4", "d5", "d6", "d403", "d0")] == list(topic_of[[0, 1, 2, 3, 1]])
    assert [words[word] for word in ("w1", "w0", "w100")] == list(topic_of[[0, 2, 3]])


@pytest.mark.parametrize(("options", "status"), [([], 143), (["--time-limit", "1.5s"], 124)])
def test_a_run_whose_output_nobody_reads_still_stops(options, status):
    reader, writer = os.pipe()
    process = subprocess.Popen([*PLSA, *LONG[:-1], "99999", *options], stdout=writer, stderr=writer)
    while select.select([], [writer], [], 0)[1] and process.poll() is None:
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
        assert process.wait(60) == 124
        assert b"standard input has stalled" in process.stderr.read()
    assert not Path("model").exists()


def test_a_second_signal_ends_the_process_even_in_native_code():
    script = """if True:
        import hashlib
        from plsa_cli.cli.signals import Stopper
        (stopper := Stopper()).listen(), stopper.defer(), print(flush=True)
        hashlib.pbkdf2_hmac("sha1", b"", b"", 2**31 - 1)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        time.sleep(0.5)
        assert process.poll() is None
        process.terminate()
        assert process.wait(20) == 143


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the limit")
@pytest.mark.parametrize(("kilobytes", "status"), [(400_000, 1), (1_000_000, 0)])
def test_under_a_limit_on_address_space(kilobytes, status):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10,) * 2)

    done = plsa("train", SAMPLES / "shop.csv", "--auto", "-n", 3, preexec_fn=limit, status=status)
    assert ("ulimit -v" in done.stderr) == bool(status)
