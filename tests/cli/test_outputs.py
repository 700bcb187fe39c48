"""What an output may replace, what it keeps of the file before it, and who may read a model."""

import errno
import fcntl
import json
import os
import signal
import stat
import subprocess
from pathlib import Path

import polars as pl
import pytest

import plsa_cli
from plsa_cli.runtime import writing
from tests.helpers import PLSA, SAMPLES, planted, plsa, rows, write, write_counts
from tests.store import faults

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def files():
    """The bytes of every file under the working folder."""
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusing(error_number):
    """A stand-in for a system call, which fails with `error_number`."""

    def refuse(*_arguments, **_options):
        raise OSError(error_number, os.strerror(error_number))

    return refuse


@pytest.mark.parametrize(
    "command",
    [
        "export c.txt",
        "export other.jsonl",
        "report c.xml",
        "topics -o c.txt",
        "info -o link",
        "topics -o labels.csv",
        "convert other.jsonl other.jsonl",
        "convert texts texts/a.txt",
        "convert other.jsonl stop.txt --stopwords stop.txt",
        "split texts texts/a.txt b.txt",
        "infer other.jsonl -o other.jsonl",
        "search --queries q.tsv -o q.tsv",
        "sweep other.jsonl -o other.jsonl",
        "similar model/doc_topic.1 -o model/doc_topic.1",
        "topics -o model/topic_word.1",
        "convert c.txt model/.plsa/manifest.json",
    ],
)
def test_no_output_replaces_an_input_the_corpus_or_the_model(command):
    labels = write("labels.csv", "item,title\nw1,one\n")
    corpus = write_counts("c.txt", planted(8))
    plsa_cli.train(corpus, 2, 2, item_labels=labels).save()
    Path("link").symlink_to("c.txt")
    for name in "texts/a.txt", "stop.txt", "q.tsv":
        write(name, "q1\tripe apples\n")
    write("other.jsonl", '{"text": "ripe apples"}\n')
    write("c.xml", '<!DOCTYPE corpus SYSTEM "c.dtd">\n<corpus/>\n')
    before = files()
    status, stderr = faults.run(command.split())
    assert status == 2, stderr
    assert files() == before, stderr


def test_a_script_may_make_its_corpus_and_its_results_again():
    script = [f"convert {SAMPLES / 'shop.csv'} c.txt", "train c.txt 2 2", "export x", "topics -o model/t"]
    for _ in range(2):
        for command in script:
            status, stderr = faults.run(command.split())
            assert status == 0, stderr


def test_no_output_replaces_the_file_behind_standard_input():
    corpus = write_counts("c.txt", planted(8))
    with corpus.open() as stdin:
        assert "standard input" in plsa("convert", "-", corpus, stdin=stdin, status=2).stderr


def test_standard_output_is_appended_to():
    corpus = write_counts("c.txt", planted(8))
    log = write("log", "yesterday\n")
    with log.open("a") as stdout:
        subprocess.run([*PLSA, "convert", corpus, "/dev/stdout", "-q"], stdout=stdout, check=True)
    first_line, *documents = log.read_text().splitlines()
    assert first_line == "yesterday"
    assert len(documents) == 8


@as_root
@pytest.mark.parametrize("may_give_away", [True, False])
def test_an_output_keeps_its_owner_group_and_mode(may_give_away, monkeypatch):
    path = write("out", "a longer old text")
    os.chown(path, uid=1234, gid=4321)
    path.chmod(0o640)
    if not may_give_away:
        monkeypatch.setattr(os, "fchown", refusing(errno.EPERM))
    with writing.open_output(path) as file:
        file.write(b"new")
    assert files() == {path: b"new"}
    assert path.stat().st_uid == 1234
    assert path.stat().st_gid == 4321
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_killed_output_leaves_nothing_for_long(monkeypatch):
    with subprocess.Popen([*PLSA, "convert", "-", "out"], stdin=subprocess.PIPE) as process:
        # Once it has taken more than a pipe holds, it has opened its output.
        process.stdin.write(b"a x:1\n" * 50_000)
        process.stdin.flush()
        process.send_signal(signal.SIGKILL)
    write(f".out.{process.pid}.partial", "as where files cannot be nameless")
    still_in_use = write(f".out.{os.getppid()}.partial", "another run's")
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with writing.open_output(Path("out")) as file:
        file.write(b"new")
    assert set(files()) == {Path("out"), still_in_use}


def test_a_file_system_that_cannot_sync_or_tidy_still_trains(monkeypatch):
    model = plsa_cli.train(planted(8), 2, 2)
    model.save()
    with monkeypatch.context() as broken:
        broken.setattr(os, "fsync", refusing(errno.EINVAL))
        broken.setattr(os, "rmdir", refusing(errno.ENOTEMPTY))
        plsa_cli.train(planted(9), 2, 2).save()
    assert len(plsa_cli.load().documents) == 9

    # The next save removes the version that could not be removed then.
    model.save()
    versions = list(Path("model/.plsa").glob("model-*"))
    assert len(versions) == 1


def test_a_file_system_without_locks_is_refused(monkeypatch):
    model = plsa_cli.train(planted(8), 2, 2)
    model.save()
    monkeypatch.setattr(fcntl, "flock", refusing(errno.ENOLCK))
    with pytest.raises(plsa_cli.PlsaError, match="file system has no locks"):
        model.save()


def store_modes(folder):
    """The rights of the group and of others to read and write, as they occur in the store of a model."""
    paths = [path for path in Path(folder, ".plsa").rglob("*") if "staged" not in str(path)]
    return {stat.S_IMODE(path.stat().st_mode) & 0o066 for path in paths}


@pytest.fixture
def usual_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


def test_the_store_is_no_more_readable_than_its_corpus(usual_umask):
    corpus = write_counts("c.txt", planted(8))
    for corpus_mode, store_mode in (0o600, 0), (0o644, 0o044), (0o640, 0o040), (0o604, 0):
        corpus.chmod(corpus_mode)
        plsa_cli.train(corpus, 2, 2).save()
        plsa_cli.load().save("copy")
        assert store_modes("model") == store_modes("copy") == {store_mode}
        assert stat.S_IMODE(Path("model/doc_topic.1").stat().st_mode) == 0o644


def test_a_checkpoint_is_no_more_readable_than_its_corpus(usual_umask):
    corpus = write_counts("c.txt", planted(8))
    corpus.chmod(0o604)
    plsa("train", corpus, 2, 9, "--time-limit", "0.001s", status=124)
    assert store_modes("model") == {0}


def test_the_store_of_a_piped_corpus_follows_the_umask(usual_umask):
    corpus = write_counts("c.txt", planted(8))
    plsa("train", "-", 2, 2, input=corpus.read_text())
    assert store_modes("model") == {0o044}


def test_the_store_of_a_folder_is_no_more_readable_than_its_most_private_file(usual_umask):
    write("texts/a.txt", "open words")
    write("texts/b.txt", "secret words").chmod(0o600)
    plsa_cli.train("texts", 2, 2).save()
    assert store_modes("model") == {0}


@as_root
def test_the_store_takes_the_group_that_may_read_its_corpus():
    corpus = write_counts("c.txt", planted(8))
    os.chown(corpus, uid=-1, gid=4321)
    corpus.chmod(0o640)
    plsa_cli.train(corpus, 2, 2).save()
    assert {path.stat().st_gid for path in Path("model/.plsa").rglob("*")} == {4321}


def test_split_writes_no_formula_and_its_ids_read_back():
    ids = ['=HYPERLINK("http://x","y")', "+a", "-a", "@a", "'=a", "''-a", "-5", "'-5", "'a", "+44 20"]
    log = [json.dumps({"user": user, "item": item, "title": "=1+1"}) for user in ids for item in ids]
    plsa("split", write("log.jsonl", "\n".join(log)), "a.csv", "b.parquet")
    cells = {cell for row in pl.read_csv("a.csv", infer_schema=False).rows() for cell in row}
    starting_like_formulas = {cell for cell in cells if cell[0] in "=+-@"}
    assert starting_like_formulas == {"-5"}

    model = plsa_cli.train("a.csv", 2, 2)
    assert set(model.documents) == set(ids)
    assert set(model.words) == set(ids)
    assert set(pl.read_parquet("b.parquet")["user"]) == set(ids)
    assert model.topics()[0].words[0] == "=1+1"


def test_a_mark_that_reverses_text_reaches_no_row():
    lines = [
        json.dumps({"id": f"a\u202eb{i}", "title": "x\u2067y", "text": "w\u202ez apple"}) for i in range(2)
    ]
    plsa("train", write("t.jsonl", "\n".join(lines)), 2, 2, "--tokenized")
    name, _, label = rows("similar", "--to", "a\u202eb0", "--labels")[0]
    assert name == "a b1"
    assert label == "x y"
    assert plsa("topics").stdout.isascii()
