"""Sections on time and memory."""

import os
import shutil
import statistics
import sys
from functools import cache, partial

from tests.benchmarks.harness import WORK, alternated, beside_numpy, call, data, plsa, process, row

MODEL = WORK / "model"
NEWSGROUPS = "text/20ng.plsa.txt.gz"


def made_up(n_documents, length, n_words):
    """The path of a made-up corpus of that shape."""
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
    """Train with `--auto`, once for all sections. Returns the folder, and the training's Measure."""
    folder = WORK / f"auto-{path.parent.name}-{path.name}"
    return folder, plsa("train", path, "--auto", *options, "-m", folder)


def iteration_row(source, corpus, n_topics, peer_iterations, rounds=3):
    folder, counts = prepared(corpus)
    ours, enstop = alternated(
        partial(call, "ours.iteration", folder, n_topics, max(5, min(30, 3000 // n_topics))),
        partial(call, "peers.enstop_iteration", counts, n_topics, peer_iterations),
        rounds=rounds,
        key=lambda measure: measure.value,
    )
    row(f"one iteration, K={n_topics}", source, ours.value, "enstop", enstop.value)


def engine():
    """An iteration, a whole `train`, and the start of a command, all on 20 Newsgroups."""
    source = "20 Newsgroups"
    corpus = data(NEWSGROUPS)
    iteration_row(source, corpus, n_topics=50, peer_iterations=8, rounds=3)
    iteration_row(source, corpus, n_topics=10, peer_iterations=20, rounds=1)
    iteration_row(source, corpus, n_topics=500, peer_iterations=1, rounds=1)
    folder, counts = prepared(corpus)
    # The arguments that follow the iterations are the memory, the threads and beta.
    for job, arguments in {"one thread": (None, 1), "`--beta 0.8`": (None, None, 0.8)}.items():
        row(f"one iteration, K=50, {job}", source, call("ours.iteration", folder, 50, 30, *arguments).value)
    for threads in (2, 16, 64):
        share = call("ours.serial_share", folder, 50, threads).value
        row(f"serial part of an iteration, {threads} threads", source, share, unit="%")

    train = partial(plsa, "train", corpus, "-m", MODEL)
    if yardstick := os.environ.get("BENCH_C"):
        _beside_c(partial(process, sys.executable, yardstick, corpus), folder, train)
    before = train()
    enstop = call("peers.enstop_fit", counts, 50, [100])
    _, median, _ = sorted([before, train(), train()], key=lambda measure: measure.seconds)
    row("`train`", source, median, "enstop, 100 iterations alone", enstop.value[0])
    row("`train`, peak memory", source, median.megabytes, "enstop", enstop.megabytes, unit="MB")
    row("`train --threads 1`", source, train("--threads", 1))

    row("`--help`", "", *beside_numpy("--help"))
    call("inputs.write_java_snapshot", MODEL / "doc_topic.99", WORK / "java_doc_topic")
    for name, snapshot in (("ours", MODEL / "doc_topic.99"), ("Java's", WORK / "java_doc_topic")):
        row(f"`similar FILE`, {name}", source, *beside_numpy("similar", snapshot))
    shutil.rmtree(WORK / "cache", ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(WORK / "cache")
    row("`train`, first run on a machine", source, train())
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
    replacing = ["-m", MODEL, "--force"]
    shape_by_name = {
        "1M documents of 3 words": (1_000_000, 3, 50_000),
        "10 documents of 200,000 words": (10, 200_000, 400_000),
        "1M distinct words": (60_000, 100, 3_000_000),
    }
    for source, shape in shape_by_name.items():
        corpus = made_up(*shape)
        iteration_row(source, corpus, 50, 2, rounds=1)
        row("`train`", source, plsa("train", corpus, *replacing))
        for command in (["similar"], ["search", "w300 w5000"], ["topics"]):
            row(f"`{command[0]}`", source, *beside_numpy(*command, "-m", MODEL))
    call("inputs.write_folder", WORK / "files", 100_000)
    row("`train`", "100,000 small files", plsa("train", WORK / "files", *replacing))
    iteration_row("20 Newsgroups", data(NEWSGROUPS), 2, 20, rounds=1)
    for n_topics in (2, 1000):
        row(f"`train`, K={n_topics}", "20 Newsgroups", plsa("train", data(NEWSGROUPS), n_topics, *replacing))


def reading():
    logs = {f"10M rows, {kind} ids": WORK / f"log-{kind}.csv" for kind in ("integer", "string")}
    for source, path in logs.items():
        if not path.exists():
            call("reading.write_log", path, 10_000_000, "string" in source)
        _reading_row(source, path, "pandas_scipy", "pandas and scipy")
    reviews = data("text/imdb-50k.jsonl.gz")
    _reading_row("IMDB, 50,000 reviews", reviews, "count_vectorizer", "CountVectorizer")
    articles = data("chinese/fudan-9x100.jsonl.gz")
    _reading_row("Fudan, 900 articles", articles, "jieba_counts", "jieba", rounds=1)
    ours = call("reading.learning_phrases", reviews).value
    gensim = call("reading.gensim_phrases", reviews).value
    row(
        "learning and applying phrases",
        "IMDB, 50,000 reviews",
        ours,
        "gensim `Phrases`, learning alone",
        gensim,
    )


def _reading_row(source, path, peer_function, peer, rounds=3):
    read = partial(call, "reading.ours", path)
    read_by_peer = partial(call, f"reading.{peer_function}", path)
    ours, by_peer = alternated(read, read_by_peer, rounds=rounds)
    row("file to counts", source, ours, peer, by_peer)


def neighbours():
    """The ten nearest of every document, by a plain model of 50 topics."""
    source = "553,000 sentences"
    files = ["-m", MODEL, "-o", WORK / "result"]
    call("inputs.write_sentences", data("text/imdb-50k.jsonl.gz"), WORK / "sentences.jsonl")
    plsa("train", WORK / "sentences.jsonl", "--snapshots", 0, "-m", MODEL)
    faiss_exact, faiss_ivf, ivf_recall = call("ours.beside_faiss", MODEL, 0.95).value
    row("`similar --all`", source, plsa("similar", "--all", *files), "faiss, exact", faiss_exact)
    job = "`similar --all --recall 0.95`"
    approximate = partial(plsa, "similar", "--all", "--recall", 0.95, *files)
    row(job, source, approximate(), f"faiss IVF, recall {ivf_recall:.3f}", faiss_ivf)
    for n_users in (125_000, 500_000, 2_000_000):
        plsa("train", made_up(n_users, 10, 50_000), 50, 50, "--snapshots", 0, "-m", MODEL)
        row(job, f"{n_users:,} made-up users", approximate())


def scale():
    """A corpus of 20M non-zeros: on disk, on a local cluster, and beside one of a tenth its size."""
    source = "20M non-zeros"
    small = made_up(20_000, 100, 200_000)
    large = made_up(200_000, 100, 200_000)
    folder, _ = prepared(large)
    in_memory = call("ours.iteration", folder, 50, 8).value
    on_disk = call("ours.iteration", folder, 50, 8, 350 << 20).value
    on_cluster = call("ours.cluster_iteration", folder, 50, 8).value
    row("one iteration on disk", source, on_disk, "plsa in memory", in_memory)
    row("one iteration, `--scheduler local`", source, on_cluster, "plsa in memory", in_memory)

    small_stages = call("ours.stages", small, 500 << 20, WORK).value
    large_stages = call("ours.stages", large, 500 << 20, WORK).value
    for stage, nanoseconds in large_stages.items():
        row(f"{stage}, for each non-zero", source, nanoseconds, "plsa on 2M", small_stages[stage], unit="ns")
    training = plsa("train", large, 50, 10, "--snapshots", 2, "--memory", "500M", "-m", MODEL, anonymous=True)
    row("`train -n 10 --memory 500M`, anonymous memory", source, training)

    bigartm_python = WORK / "bigartm/bin/python"
    if bigartm_python.exists():
        bigartm = call("peers.bigartm_pass", small, WORK / "bigartm-data", python=bigartm_python).value
        small_folder, _ = prepared(small)
        row("one pass", "2M non-zeros", call("ours.iteration", small_folder, 50, 8).value, "BigARTM", bigartm)
