"""Many files as one corpus: arguments, folders, Spark and Hive tables, and archives."""

import bz2
import gzip
import lzma
import random
from pathlib import Path

import pytest

import plsa_cli
from plsa_cli.io import members
from tests.helpers import error, plsa, rows, values, write
from tests.io.files import csv_text, json_lines, parquet, tarred, zipped
from tests.io.helpers import load, named_cases, pairs, read, refusal

DAYS = {"a.csv": "user,item,count\nu1,A,2\nu1,B,1", "b.csv": "user,item,count\r\nu2,A,3\r\nu1,A,1\r\n"}
COUNTS = {"u1": {"A": 3, "B": 1}, "u2": {"A": 3}}


@named_cases(
    "content",
    {
        "a note and empty parts": DAYS
        | {"README.md": "Sales by day.", "0.csv": "", "00.csv": "user,item,count\n"},
        "a part with another layout": DAYS | {"b.csv": "Sales\n\nCount;Item;User;x\n3;A;u2;\n1;A;u1;\n"},
        "a part with no header": DAYS | {"b.csv": "u2,A,3\nu1,A,1\n"},
        "compressed parts": {
            "a.csv.gz": gzip.compress(DAYS["a.csv"].encode()),
            "b/c.zip": zipped({"b.csv": DAYS["b.csv"]}),
        },
        "parts named like text": {"a.txt": DAYS["a.csv"], "b.txt": DAYS["b.csv"]},
        "CSV and Parquet": {
            "a.csv": DAYS["a.csv"],
            "b.parquet": parquet(count=[3, 1], user=["u2", "u1"], item=["A", "A"]),
        },
        "Spark": {
            "_SUCCESS": "",
            ".part-00000.crc": b"\0\0\0\0",
            "part-00000": "u1,A,3\nu1,B,1\n",
            "part-00001": "u2,A,3\n",
        },
        "Hive": {"000000_0": "u1\x01A\x013\nu1\x01B\x011\n", "000001_0": "u2\x01A\x013\n"},
        "counts beside a temporary folder": {
            "part-00000": "u1\tA:3\tB:1\n",
            "part-00001": "u2\tA:3\n",
            "_temporary/0/part-00001": "u9\tA:3\n",
        },
        "Parquet partitioned by user": {
            "user=u1/part-00000.parquet": parquet(item=["A", "B"], count=[3, 1]),
            "user=u2/part-00000.parquet": parquet(item=["A"], count=[3]),
        },
        "CSV partitioned by user": {
            "user=u1/x.csv": "item,count\nA,3\nB,1\n",
            "user=u2/x.csv": "item,count\nA,3\n",
        },
        "a zip made on macOS": zipped(
            {"x/b.csv": DAYS["b.csv"], "__MACOSX/x/._a.csv": b"\0\5\26\7", "x/a.csv": DAYS["a.csv"]}
        ),
        "a tar in reverse order": gzip.compress(tarred(dict(reversed(DAYS.items())))),
        "parts joined in one file": DAYS["a.csv"] + "\n\ufeff" + DAYS["b.csv"],
    },
)
def test_forms_of_one_log_in_parts(content):
    assert pairs(load(content)) == list(COUNTS.items())


def random_day(rng):
    n_rows = rng.choice([1, 3, 90])
    return [(f"u{rng.randrange(9)}", f"i{rng.randrange(9)}", 1) for _ in range(n_rows)]


def log_text(log_rows, suffix):
    columns = ("user", "item", "count")
    if suffix == "jsonl":
        return json_lines(columns, log_rows)
    return csv_text([columns, *log_rows], lineterminator="\n")


@pytest.mark.parametrize(("seed", "suffix"), [(0, "csv"), (1, "jsonl"), (2, "csv"), (3, "jsonl")])
def test_parts_are_their_rows_and_an_error_names_its_part_and_line(seed, suffix, small_chunks):
    rng = random.Random(seed)
    days = [random_day(rng) for _ in range(30)]
    parts = {f"{number:02}.{suffix}": log_text(day, suffix) for number, day in enumerate(days)}
    whole = log_text([row for day in days for row in day], suffix)
    assert pairs(load(parts)) == pairs(load(whole, "one"))

    n_header_lines = 1 if suffix == "csv" else 0
    for number in 7, 19, 29:
        path = f"corpus/{number:02}.{suffix}"
        with_bad_last_row = [*days[number], ("u", "i", "x")]
        last_line = n_header_lines + len(with_bad_last_row)
        write(path, log_text(with_bad_last_row, suffix))
        assert f"{path}:{last_line}: the weight" in refusal(None)
        write(path, log_text(days[number], suffix))


def test_an_archive_of_documents_is_its_folder_and_nothing_is_unpacked():
    texts = {"t/b.txt": "green pears\nripen", "../t/a.txt": "red apples"}
    expected = [("t/a.txt", {"red": 1, "apples": 1}), ("t/b.txt", {"green": 1, "pears": 1, "ripen": 1})]
    assert pairs(load(zipped(texts), "in/x")) == expected
    assert pairs(load(lzma.compress(tarred(texts)), "in/x")) == expected
    assert [str(path) for path in Path().rglob("*")] == ["in", "in/x"]


@named_cases(
    ("content", "expected"),
    {
        "a bad weight in a zip": (
            zipped(DAYS | {"c.csv": "user,item,count\nu,i,1\nu,i,x\n"}),
            "corpus/c.csv:3: the weight",
        ),
        "a bad weight in Parquet": (
            {
                "0.parquet": parquet(user=["u", "u"], item=["i", "i"], count=["1", "1"]),
                "1.parquet": parquet(user=["u", "u"], item=["i", "i"], count=["1", "x"]),
                "2.parquet": parquet(user=["u", "u"], item=["i", "i"], count=["1", "1"]),
            },
            "corpus/1.parquet:2: the",
        ),
        "a part with no items": (
            DAYS | {"c.csv": "user,sku,count\nu,i,1\n"},
            'corpus/c.csv: it lacks the column "item"',
        ),
        "a part with no weights": ({"0.csv": "user,item\nu,i\n"} | DAYS, "pass `--weight-column none`"),
        "a quote that another part closes": (
            DAYS | {"0.csv": 'user,item,count\nu,"i,1\n', "c.csv": 'user,item,count\nu,i",1\n'},
            "0.csv:2: a quotation",
        ),
        "text beside counts": (
            {"part-00000": "red apples\n", "part-00001": "d a:1 b:2\n"},
            "it holds counts, and corpus/part-00000 text",
        ),
        "either documents or a log": (
            {"a.txt": "u1,A\nu2,B\n", "b.txt": "u1,B\nu3,A\n"},
            "pass `--format log`",
        ),
        "Delta": ({"_delta_log/0.json": "{}", "part-00000.parquet": parquet(text=["red"])}, "a Delta table"),
        "a zip in a zip": (zipped({"x.zip": zipped(DAYS)}), "within an archive"),
        "a truncated zip": (zipped(DAYS)[:-30], "damaged"),
        "a changed byte in a zip": (
            zipped(DAYS)[:40] + b"x" + zipped(DAYS)[41:],
            "corpus/a.csv:1: the file is truncated or damaged",
        ),
        "a truncated tar": (tarred(DAYS)[:1024], "damaged"),
        "a changed header in a tar": (tarred(DAYS).replace(b"b.csv", b"c.csv"), "damaged"),
        "a truncated gzip": (gzip.compress(tarred(DAYS))[:-4], "damaged"),
        "a bad second stream of bzip2": (
            bz2.compress(b"d a:1\n") + bz2.compress(b"e b:1\n").replace(b"AY", b"AX"),
            "damaged",
        ),
        "a bad second stream of xz": (
            lzma.compress(b"d a:1\n") + lzma.compress(b"e b:1\n").replace(b"b:1", b"b:2"),
            "damaged",
        ),
    },
)
def test_refusals(content, expected):
    assert expected in refusal(content)


def test_padding_between_streams_loses_nothing():
    padded_streams = lzma.compress(b"d a:1\n") + bytes(8) + lzma.compress(b"e b:1\n") + bytes(4)
    assert list(read(padded_streams)) == ["d", "e"]


@pytest.mark.parametrize("pack", [zipped, lambda files: bz2.compress(tarred(files))])
def test_an_archive_that_unpacks_to_far_too_much(pack, monkeypatch):
    monkeypatch.setattr(members, "ALWAYS_UNPACKED", 1 << 20)
    archive = pack({"a.csv": "u,i\n" * (1 << 20)})
    assert "unpack it first" in refusal(archive)


def test_several_arguments_in_the_command_and_in_python():
    for name, text in DAYS.items():
        write(name, text)
    # A file whose name could be taken for the number of topics.
    write("50", "user,item,count\nu3,B,1\n")
    training = plsa("train", "a.csv", "b.csv", "./50", 2, 3)
    assert training.stdout.startswith("train data in a.csv and 2 more\n")

    plsa("train", "--warm-start")
    info = values("info")
    assert info["documents"] == "3"
    assert info["topics"] == "2"
    assert info["iterations"] == "3"
    assert len(rows("infer", "a.csv", "b.csv")) == 2
    assert len(rows("convert", "a.csv", "b.csv", "-")) == 2

    assert "model's corpus" in error("topics", "-o", "b.csv", status=2)
    assert "named twice" in error("train", "a.csv", "./a.csv", status=2)
    assert "./50" in error("train", "a.csv", 50, 2, 3, status=2)

    model = plsa_cli.train(sorted(Path().glob("*.csv")), 2, 2)
    assert list(model.documents) == list(COUNTS)


def test_parts_that_are_unpacked_ahead_keep_their_order_and_their_errors(monkeypatch):
    monkeypatch.setattr(members, "_MOST_AHEAD", 100)
    files = {}
    expected = []
    for i, n_rows in enumerate([1, 51, 101] * 3):
        content = ("user,item\n" + f"u{i},x{i}\n" * n_rows).encode()
        if i % 2 == 0:
            files[f"{i}.csv.bz2"] = bz2.compress(content)
        else:
            files[f"{i}.csv.xz"] = lzma.compress(content)
        expected.append((f"u{i}", {f"x{i}": n_rows}))
    assert pairs(load(files, threads=3)) == expected
    assert pairs(load(None, threads=1)) == expected

    damaged_files = {"4.csv.bz2": files["4.csv.bz2"][:-9], "7.csv.xz": b"\0\1"}
    assert "4.csv.bz2" in refusal(damaged_files)
