"""Many files as one corpus: arguments, folders, Spark and Hive tables, and archives."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pytest

import plsa_cli
from plsa_cli.io import members
from tests.helpers import error, plsa, rows, values, write
from tests.io.helpers import load, pairs, read, refusal

DAYS = {"a.csv": "user,item,count\nu1,A,2\nu1,B,1", "b.csv": "user,item,count\r\nu2,A,3\r\nu1,A,1\r\n"}
COUNTS = {"u1": {"A": 3, "B": 1}, "u2": {"A": 3}}


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(data := io.BytesIO())
    return data.getvalue()


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            (entry := tarfile.TarInfo(name)).size = len(content := content.encode())
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        DAYS | {"README.md": "Sales by day.", "0.csv": "", "00.csv": "user,item,count\n"},
        DAYS | {"b.csv": "Sales\n\nCount;Item;User;x\n3;A;u2;\n1;A;u1;\n"},
        DAYS | {"b.csv": "u2,A,3\nu1,A,1\n"},
        {"a.csv.gz": gzip.compress(DAYS["a.csv"].encode()), "b/c.zip": zipped({"b.csv": DAYS["b.csv"]})},
        {"a.txt": DAYS["a.csv"], "b.txt": DAYS["b.csv"]},
        {"a.csv": DAYS["a.csv"], "b.parquet": parquet(count=[3, 1], user=["u2", "u1"], item=["A", "A"])},
        {
            "_SUCCESS": "",
            ".part-00000.crc": b"\0\0\0\0",
            "part-00000": "u1,A,3\nu1,B,1\n",
            "part-00001": "u2,A,3\n",
        },
        {"000000_0": "u1\x01A\x013\nu1\x01B\x011\n", "000001_0": "u2\x01A\x013\n"},
        {"part-00000": "u1\tA:3\tB:1\n", "part-00001": "u2\tA:3\n", "_temporary/0/part-00001": "u9\tA:3\n"},
        {
            "user=u1/part-00000.parquet": parquet(item=["A", "B"], count=[3, 1]),
            "user=u2/part-00000.parquet": parquet(item=["A"], count=[3]),
        },
        {"user=u1/x.csv": "item,count\nA,3\nB,1\n", "user=u2/x.csv": "item,count\nA,3\n"},
        zipped({"x/b.csv": DAYS["b.csv"], "__MACOSX/x/._a.csv": b"\0\5\26\7", "x/a.csv": DAYS["a.csv"]}),
        gzip.compress(tarred(dict(reversed(DAYS.items())))),
        DAYS["a.csv"] + "\n\ufeff" + DAYS["b.csv"],
    ],
    ids=range(14),
)
def test_forms_of_one_log_in_parts(content):
    assert pairs(load(content)) == list(COUNTS.items())


@pytest.mark.parametrize("seed", range(4))
def test_parts_are_their_rows_and_an_error_names_its_part_and_line(seed, small_chunks):
    rng = random.Random(seed)
    days = [
        [(f"u{rng.randrange(9)}", f"i{rng.randrange(9)}", 1) for _ in range(rng.choice([1, 3, 90]))]
        for _ in range(30)
    ]

    def spelled(day):
        if seed % 2:
            return "".join(
                json.dumps(dict(zip(("user", "item", "count"), row, strict=True))) + "\n" for row in day
            )
        return "user,item,count\n" + "".join(",".join(map(str, row)) + "\n" for row in day)

    suffix, whole = "jsonl" if seed % 2 else "csv", [row for day in days for row in day]
    assert pairs(load({f"{i:02}.{suffix}": spelled(day) for i, day in enumerate(days)})) == pairs(
        load(spelled(whole), "one")
    )
    for bad in 7, 19, 29:
        write(f"corpus/{bad:02}.{suffix}", spelled([*days[bad], ("u", "i", "x")]))
        assert f"corpus/{bad:02}.{suffix}:{len(days[bad]) + 2 - seed % 2}: the weight" in refusal(None)
        write(f"corpus/{bad:02}.{suffix}", spelled(days[bad]))


def test_an_archive_of_documents_is_its_folder_and_nothing_is_unpacked():
    texts = {"t/b.txt": "green pears\nripen", "../t/a.txt": "red apples"}
    expected = [("t/a.txt", {"red": 1, "apples": 1}), ("t/b.txt", {"green": 1, "pears": 1, "ripen": 1})]
    assert pairs(load(zipped(texts), "in/x")) == pairs(load(lzma.compress(tarred(texts)), "in/x")) == expected
    assert [str(path) for path in Path().rglob("*")] == ["in", "in/x"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (zipped(DAYS | {"c.csv": "user,item,count\nu,i,1\nu,i,x\n"}), "corpus/c.csv:3: the weight"),
        (
            {
                f"{i}.parquet": parquet(user=["u"] * 2, item=["i"] * 2, count=["1", w])
                for i, w in enumerate("1x1")
            },
            "corpus/1.parquet:2: the",
        ),
        (DAYS | {"c.csv": "user,sku,count\nu,i,1\n"}, 'corpus/c.csv: it lacks the column "item"'),
        ({"0.csv": "user,item\nu,i\n"} | DAYS, "pass `--weight-column none`"),
        (
            DAYS | {"0.csv": 'user,item,count\nu,"i,1\n', "c.csv": 'user,item,count\nu,i",1\n'},
            "0.csv:2: a quotation",
        ),
        (
            {"part-00000": "red apples\n", "part-00001": "d a:1 b:2\n"},
            "it holds counts, and corpus/part-00000 text",
        ),
        ({"a.txt": "u1,A\nu2,B\n", "b.txt": "u1,B\nu3,A\n"}, "pass `--format log`"),
        ({"_delta_log/0.json": "{}", "part-00000.parquet": parquet(text=["red"])}, "a Delta table"),
        (zipped({"x.zip": zipped(DAYS)}), "within an archive"),
        (zipped(DAYS)[:-30], "damaged"),
        (zipped(DAYS)[:40] + b"x" + zipped(DAYS)[41:], "corpus/a.csv:1: the file is truncated or damaged"),
        (tarred(DAYS)[:1024], "damaged"),
        (tarred(DAYS).replace(b"b.csv", b"c.csv"), "damaged"),
        (gzip.compress(tarred(DAYS))[:-4], "damaged"),
        (bz2.compress(b"d a:1\n") + bz2.compress(b"e b:1\n").replace(b"AY", b"AX"), "damaged"),
        (lzma.compress(b"d a:1\n") + lzma.compress(b"e b:1\n").replace(b"b:1", b"b:2"), "damaged"),
    ],
    ids=range(16),
)
def test_refusals(content, expected):
    assert expected in refusal(content)


def test_padding_between_streams_loses_nothing():
    assert list(read(lzma.compress(b"d a:1\n") + bytes(8) + lzma.compress(b"e b:1\n") + bytes(4))) == [
        "d",
        "e",
    ]


@pytest.mark.parametrize("pack", [zipped, lambda files: bz2.compress(tarred(files))])
def test_an_archive_that_unpacks_to_far_too_much(pack, monkeypatch):
    monkeypatch.setattr(members, "ALWAYS_UNPACKED", 1 << 20)
    assert "unpack it first" in refusal(pack({"a.csv": "u,i\n" * (1 << 20)}))


def test_several_arguments_in_the_command_and_in_python():
    for name, text in DAYS.items():
        write(name, text)
    write("50", "user,item,count\nu3,B,1\n")
    assert plsa("train", "a.csv", "b.csv", "./50", 2, 3).stdout.startswith("train data in a.csv and 2 more\n")
    plsa("train", "--warm-start")
    assert [values("info")[key] for key in ("documents", "topics", "iterations")] == ["3", "2", "3"]
    assert len(rows("infer", "a.csv", "b.csv")) == len(rows("convert", "a.csv", "b.csv", "-")) == 2
    assert "model's corpus" in error("topics", "-o", "b.csv", status=2)
    assert "named twice" in error("train", "a.csv", "./a.csv", status=2)
    assert "./50" in error("train", "a.csv", 50, 2, 3, status=2)
    assert list(plsa_cli.train(sorted(Path().glob("*.csv")), 2, 2).documents) == list(COUNTS)


def test_parts_that_are_unpacked_ahead_keep_their_order_and_their_errors(monkeypatch):
    monkeypatch.setattr(members, "_MOST_AHEAD", 100)
    texts = ["user,item\n" + f"u{i},x{i}\n" * (1 + 50 * (i % 3)) for i in range(9)]
    files = {
        f"{i}.csv.{('bz2', 'xz')[i % 2]}": (bz2, lzma)[i % 2].compress(text.encode())
        for i, text in enumerate(texts)
    }
    expected = [(f"u{i}", {f"x{i}": 1 + 50 * (i % 3)}) for i in range(9)]
    assert pairs(load(files, threads=3)) == pairs(load(None, threads=1)) == expected
    assert "4.csv.bz2" in refusal({"4.csv.bz2": files["4.csv.bz2"][:-9], "7.csv.xz": b"\0\1"})
