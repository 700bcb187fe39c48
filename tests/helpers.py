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


def plsa(*arguments, status=0, **popen):
    """Run the command in a real process, and check its exit status and that it left no traceback."""
    if popen.keys() <= {"cwd"}:
        done = _forked(arguments, popen.get("cwd", "."))
    else:
        popen = popen if "input" in popen else {"stdin": subprocess.DEVNULL} | popen
        command = [*PLSA, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **popen)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def _forked(arguments, folder):
    with NamedTemporaryFile("r", encoding="utf-8") as out, NamedTemporaryFile("r", encoding="utf-8") as err:
        process = forked.start(arguments, [os.devnull, out.name, err.name], folder)
        process.join(300)
        process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, out.read(), err.read())


def rows(*arguments, **popen):
    return table(plsa(*arguments, **popen).stdout)


def table(text):
    return [line.split("\t") for line in text.split("\n")[:-1]]


def error(*arguments, status=1, **popen):
    """The one line that a failing command ends with."""
    lines = plsa(*arguments, status=status, **popen).stderr.splitlines()
    assert lines[-1].startswith("plsa: ")
    return lines[-1]


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def planted(n_documents=120, n_topics=4, words_per_topic=25, length=60, seed=0):
    """Counts in which document d draws mostly from the block of words of topic d % n_topics."""
    rng = np.random.default_rng(seed)
    topics = np.kron(np.eye(n_topics), np.full(words_per_topic, 1 / words_per_topic))
    mixes = 0.85 * np.eye(n_topics)[np.arange(n_documents) % n_topics]
    mixes += 0.15 * rng.dirichlet(np.full(n_topics, 0.3), n_documents)
    return np.array([rng.multinomial(length, mix @ topics / (mix @ topics).sum()) for mix in mixes])


def write_counts(name, counts):
    """A Java corpus with documents d0, d1, ... and words w0, w1, ..."""
    lines = (
        "\t".join([f"d{d}", *(f"w{w}:{row[w]}" for w in np.flatnonzero(row))]) for d, row in enumerate(counts)
    )
    return write(name, "\n".join(lines) + "\n")


def values(*arguments):
    """`key value` rows as a dict."""
    return dict(rows(*arguments))


def snapshot(path):
    """The names and the matrix of a doc_topic file."""
    lines = table(Path(path).read_text(encoding="utf-8"))
    return [line[0] for line in lines], np.array([line[1:] for line in lines], float)


def snapshots_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def likelihoods(stdout):
    found = re.findall(r"^\[(\d+)\]\tlikelihood: (\S+)$", stdout, re.MULTILINE)
    return {int(number): float(value) for number, value in found}


def exported(folder="model"):
    plsa("export", "exported.npz", "-m", folder)
    with np.load("exported.npz", allow_pickle=False) as archive:
        return dict(archive)


def sparse_of(dense):
    documents, words = np.nonzero(dense)
    return CSR.from_coo(documents, words, dense[documents, words], dense.shape)
