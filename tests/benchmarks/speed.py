"""Sections on time and memory."""

import os
import shutil
import statistics
import sys
from functools import cache, partial

from tests.benchmarks.harness import (
    WORK,
    alternated,
    call,
    data,
    numpy_import,
    plsa,
    process,
    row,
)

NEWSGROUPS = "text/20ng.plsa.txt.gz"


def made_up(n_documents, length, n_words):
    path = WORK / f"zipf-{n_documents}x{length}-{n_words}.txt"
    call("inputs.write_corpus", path, n_documents, length, n_words)
    return path


@cache
def prepared(corpus):
    """A model that holds the corpus, and its counts for the peers."""
    folder = WORK / f"counts-{corpus.parent.name}-{corpus.name}"
    plsa("train", corpus, 1, 1, "--snapshots", 0, "-m", folder)
    call("ours.save_counts", folder, folder / "counts.npz")
    return folder, folder / "counts.npz"


@cache
def auto_model(path, *options):
    """The folder, and how long training took."""
    folder = WORK / f"auto-{path.parent.name}-{path.name}"
    return folder, plsa("train", path, "--auto", *options, "-m", folder)


def iteration_row(source, corpus, n_topics, peer_iterations, rounds=3):
    folder, counts = prepared(corpus)
    ours, theirs = alternated(
        partial(call, "ours.iteration", folder, n_topics, max(5, min(30, 3000 // n_topics))),
        partial(call, "peers.enstop_iteration", counts, n_topics, peer_iterations),
        rounds=rounds,
        key=lambda measure: measure.value,
    )
    row(f"one iteration, K={n_topics}", source, ours.value, "enstop", theirs.value)


def engine():
    corpus, model = data(NEWSGROUPS), WORK / "model"
    for n_topics, peer_iterations, rounds in ((50, 8, 3), (10, 20, 1), (500, 1, 1)):
        iteration_row("20 Newsgroups", corpus, n_topics, peer_iterations, rounds)
    train, folder = partial(plsa, "train", corpus, "-m", model), prepared(corpus)[0]
    for job, arguments in {"one thread": (None, 1), "`--beta 0.8`": (None, None, 0.8)}.items():
        row(
            f"one iteration, K=50, {job}",
            "20 Newsgroups",
            call("ours.iteration", folder, 50, 30, *arguments).value,
        )
    for threads in (2, 16, 64):
        share = call("ours.serial_share", folder, 50, threads).value
        row(f"serial part of an iteration, {threads} threads", "20 Newsgroups", share, unit="%")
    if yardstick := os.environ.get("BENCH_C"):
        _beside_c(partial(process, sys.executable, yardstick, corpus), folder, train)
    before, theirs, after = train(), call("peers.enstop_fit", prepared(corpus)[1], 50, [100]), train()
    ours = sorted([before, after, train()], key=lambda measure: measure.seconds)[1]
    row("`train`", "20 Newsgroups", ours, "enstop, 100 iterations alone", theirs.value[0])
    row("`train`, peak memory", "20 Newsgroups", ours.megabytes, "enstop", theirs.megabytes, unit="MB")
    row("`train --threads 1`", "20 Newsgroups", train("--threads", 1))
    row("`--help`", "", *_beside_numpy("--help"))
    call("inputs.write_java_snapshot", model / "doc_topic.99", WORK / "java_doc_topic")
    for name, snapshot in (("ours", model / "doc_topic.99"), ("Java's", WORK / "java_doc_topic")):
        row(f"`similar FILE`, {name}", "20 Newsgroups", *_beside_numpy("similar", snapshot))
    shutil.rmtree(WORK / "cache", ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(WORK / "cache")
    row("`train`, first run on a machine", "20 Newsgroups", train())
    del os.environ["NUMBA_CACHE_DIR"]


def _beside_c(yardstick, folder, train):
    """`yardstick` times both halves of a step in C, and prints the milliseconds first."""
    runs = [
        (
            float(yardstick().stdout.split()[0]) / 1000,
            call("ours.iteration", folder, 50, 100).value,
            train().seconds,
        )
        for _ in range(5)
    ]
    in_c, ours, whole = map(statistics.median, zip(*runs, strict=True))
    row("one iteration, K=50", "20 Newsgroups", ours, "the kernel alone, in C", in_c)
    row("`train`, in iterations of that C", "20 Newsgroups", whole / in_c, unit="")


def _beside_numpy(*arguments):
    ours, theirs = alternated(partial(plsa, *arguments), numpy_import, rounds=7)
    return ours, "`import numpy`", theirs


def library():
    """Queries on a loaded model, and what `PLSA.fit` adds to its iterations."""
    folder, training = auto_model(data("interactions/online-retail-by-day"))
    row("`train --auto`", "Online Retail", training)
    row("`cluster --clusters 8`", "Online Retail", plsa("cluster", "--clusters", 8, "-m", folder))
    user, basket = call("library.recommending", folder).value
    row("`recommend` for a user, loaded `--auto` model", "Online Retail", user)
    row("`recommend` for a basket, loaded `--auto` model", "Online Retail", basket)
    searching = call("library.searching", auto_model(data(NEWSGROUPS))[0]).value
    row("`search`, loaded `--auto` model", "20 Newsgroups", searching)
    whole, alone, ratio = call("library.fitting", *prepared(data(NEWSGROUPS))).value
    row("`PLSA.fit`, K=50", "20 Newsgroups", whole, "its 100 iterations alone", alone)
    row("`PLSA.fit` over its iterations alone", "20 Newsgroups", ratio, unit="")


def shapes():
    """Shapes that nothing was tuned to."""
    model = "-m", WORK / "model", "--force"
    for source, shape in {
        "1M documents of 3 words": (1_000_000, 3, 50_000),
        "10 documents of 200,000 words": (10, 200_000, 400_000),
        "1M distinct words": (60_000, 100, 3_000_000),
    }.items():
        corpus = made_up(*shape)
        iteration_row(source, corpus, 50, 2, rounds=1)
        row("`train`", source, plsa("train", corpus, *model))
        for command in (["similar"], ["search", "w300 w5000"], ["topics"]):
            row(f"`{command[0]}`", source, *_beside_numpy(*command, *model[:2]))
    call("inputs.write_folder", WORK / "files", 100_000)
    row("`train`", "100,000 small files", plsa("train", WORK / "files", *model))
    iteration_row("20 Newsgroups", data(NEWSGROUPS), 2, 20, rounds=1)
    for n_topics in (2, 1000):
        row(f"`train`, K={n_topics}", "20 Newsgroups", plsa("train", data(NEWSGROUPS), n_topics, *model))


def reading():
    logs = {f"10M rows, {kind} ids": WORK / f"log-{kind}.csv" for kind in ("integer", "string")}
    for source, path in logs.items():
        if not path.exists():
            call("reading.write_log", path, 10_000_000, "string" in source)
        _reading_row(source, path, "pandas_scipy", "pandas and scipy")
    _reading_row(
        "IMDB, 50,000 reviews", data("text/imdb-50k.jsonl.gz"), "count_vectorizer", "CountVectorizer"
    )
    _reading_row(
        "Fudan, 900 articles", data("chinese/fudan-9x100.jsonl.gz"), "jieba_counts", "jieba", rounds=1
    )
    reviews = data("text/imdb-50k.jsonl.gz")
    ours, theirs = (call(f"reading.{name}", reviews).value for name in ("learning_phrases", "gensim_phrases"))
    row(
        "learning and applying phrases",
        "IMDB, 50,000 reviews",
        ours,
        "gensim `Phrases`, learning alone",
        theirs,
    )


def _reading_row(source, path, function, peer, rounds=3):
    ours, theirs = alternated(
        partial(call, "reading.ours", path), partial(call, f"reading.{function}", path), rounds=rounds
    )
    row("file to counts", source, ours, peer, theirs)


def neighbours():
    """The ten nearest of every document, by a plain model of 50 topics."""
    source, model, out = "553,000 sentences", ("-m", WORK / "model"), ("-o", WORK / "result")
    call("inputs.write_sentences", data("text/imdb-50k.jsonl.gz"), WORK / "sentences.jsonl")
    plsa("train", WORK / "sentences.jsonl", "--snapshots", 0, *model)
    exact, approximate, share = call("ours.beside_faiss", WORK / "model", 0.95).value
    row("`similar --all`", source, plsa("similar", "--all", *model, *out), "faiss, exact", exact)
    ours = plsa("similar", "--all", "--recall", 0.95, *model, *out)
    row("`similar --all --recall 0.95`", source, ours, f"faiss IVF, recall {share:.3f}", approximate)
    for n in (125_000, 500_000, 2_000_000):
        plsa("train", made_up(n, 10, 50_000), 50, 50, "--snapshots", 0, *model)
        row(
            "`similar --all --recall 0.95`",
            f"{n:,} made-up users",
            plsa("similar", "--all", "--recall", 0.95, *model, *out),
        )


def scale():
    memory, sizes = 500 << 20, {n: made_up(n * 10_000, 100, 200_000) for n in (2, 20)}
    folder, source = prepared(sizes[20])[0], "20M non-zeros"
    in_memory, on_disk, on_cluster = (
        call("ours.iteration", folder, 50, 8).value,
        call("ours.iteration", folder, 50, 8, 350 << 20).value,
        call("ours.cluster_iteration", folder, 50, 8).value,
    )
    row("one iteration on disk", source, on_disk, "plsa in memory", in_memory)
    row("one iteration, `--scheduler local`", source, on_cluster, "plsa in memory", in_memory)
    small, large = (call("ours.stages", sizes[n], memory, WORK).value for n in (2, 20))
    for stage, nanoseconds in large.items():
        row(f"{stage}, for each non-zero", source, nanoseconds, "plsa on 2M", small[stage], unit="ns")
    options = "--snapshots", 2, "--memory", "500M", "-m", WORK / "model"
    row(
        "`train -n 10 --memory 500M`, anonymous memory",
        source,
        plsa("train", sizes[20], 50, 10, *options, anonymous=True),
    )
    if (python := WORK / "bigartm/bin/python").exists():
        theirs = call("peers.bigartm_pass", sizes[2], WORK / "bigartm-data", python=python)
        row(
            "one pass",
            "2M non-zeros",
            call("ours.iteration", prepared(sizes[2])[0], 50, 8).value,
            "BigARTM",
            theirs.value,
        )
