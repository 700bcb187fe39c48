"""Running `plsa` as a user does, and small corpora to run it on."""

import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from plsa_cli.corpus.csr import CSR
from tests import forked

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
PLSA = [sys.executable, "-m", "plsa_cli"]
_TIMEOUT_SECONDS = 300


def plsa(*arguments, status=0, **popen):
    """Run the command in a real process, and check its exit status and that it left no traceback.

    `popen` holds options of `subprocess.run`. Any but `cwd` needs a new interpreter, which starts slower.
    """
    if popen.keys() <= {"cwd"}:
        done = _run_forked(arguments, popen.get("cwd", "."))
    else:
        done = _run_in_new_interpreter(arguments, **popen)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def _run_forked(arguments, folder):
    with (
        NamedTemporaryFile("r", encoding="utf-8") as stdout,
        NamedTemporaryFile("r", encoding="utf-8") as stderr,
    ):
        process = forked.start(arguments, [os.devnull, stdout.name, stderr.name], folder)
        process.join(_TIMEOUT_SECONDS)
        process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, stdout.read(), stderr.read())


def _run_in_new_interpreter(arguments, **popen):
    if "input" not in popen:
        popen.setdefault("stdin", subprocess.DEVNULL)
    command = [*PLSA, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=_TIMEOUT_SECONDS, **popen)


def rows(*arguments, **popen):
    """What a command prints, as a list of fields for each line."""
    return table(plsa(*arguments, **popen).stdout)


def table(text):
    """The tab-separated fields of each line that a newline ends."""
    return [line.split("\t") for line in text.split("\n")[:-1]]


def error(*arguments, status=1, **popen):
    """The one line that a failing command ends with."""
    lines = plsa(*arguments, status=status, **popen).stderr.splitlines()
    assert lines[-1].startswith("plsa: ")
    return lines[-1]


def write(name, content):
    """Write text or bytes to a file, making its folders, and return its path."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def planted(n_documents=120, n_topics=4, words_per_topic=25, length=60, seed=0):
    """Counts in which document d draws mostly from the block of words of topic d % n_topics."""
    rng = np.random.default_rng(seed)
    p_w_given_z = np.kron(np.eye(n_topics), np.full(words_per_topic, 1 / words_per_topic))
    main_topic = np.eye(n_topics)[np.arange(n_documents) % n_topics]
    noise = rng.dirichlet(np.full(n_topics, 0.3), n_documents)
    p_z_given_d = 0.85 * main_topic + 0.15 * noise
    counts = []
    for topic_shares in p_z_given_d:
        p_w_given_d = topic_shares @ p_w_given_z
        counts.append(rng.multinomial(length, p_w_given_d / p_w_given_d.sum()))
    return np.array(counts)


def write_counts(name, counts):
    """Write a dense matrix as a Java corpus with documents d0, d1, ... and words w0, w1, ..."""
    lines = []
    for d, row in enumerate(counts):
        entries = [f"w{w}:{row[w]}" for w in np.flatnonzero(row)]
        lines.append("\t".join([f"d{d}", *entries]))
    return write(name, "\n".join(lines) + "\n")


def values(*arguments):
    """The `key value` rows that a command prints, as a dict."""
    return dict(rows(*arguments))


def snapshot(path):
    """The names and the matrix of a doc_topic file."""
    lines = table(Path(path).read_text(encoding="utf-8"))
    names = [fields[0] for fields in lines]
    p_z_given_d = np.array([fields[1:] for fields in lines], float)
    return names, p_z_given_d


def snapshots_in(folder):
    """The bytes of each file directly in a folder, by its name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def likelihoods(stdout):
    """The likelihoods that training printed, by iteration."""
    printed = re.findall(r"^\[(\d+)\]\tlikelihood: (\S+)$", stdout, re.MULTILINE)
    return {int(iteration): float(likelihood) for iteration, likelihood in printed}


def exported(folder="model"):
    """The arrays that `plsa export` writes for a model, by name."""
    plsa("export", "exported.npz", "-m", folder)
    with np.load("exported.npz", allow_pickle=False) as archive:
        return dict(archive)


def sparse_of(dense):
    documents, words = np.nonzero(dense)
    return CSR.from_coo(documents, words, dense[documents, words], dense.shape)
