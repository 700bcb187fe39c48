"""Sections on how good the models are, with the time that they took."""

from functools import partial

from tests.benchmarks.harness import WORK, alternated, call, data, numpy_import, plsa, row, score_row
from tests.benchmarks.speed import NEWSGROUPS, auto_model

TEXTS = {
    "20 Newsgroups": NEWSGROUPS,
    "KOS": "formats/kos/docword.kos.txt.gz",
    "Fudan": "chinese/fudan-9x100.jsonl.gz",
}
COLLECTIONS = {"MED": "retrieval/med", "CRAN": "retrieval/cran"}


def perplexity():
    train, test, model = WORK / "train.txt", WORK / "held-out.txt", ("-m", WORK / "model")
    for source, name in TEXTS.items():
        plsa("split", data(name), train, test)
        ours = plsa("train", train, 50, "--auto", "--force", *model)
        lda = call("peers.tomotopy_lda", train, test, 10_000 if name == NEWSGROUPS else 0).value
        held_out = float(plsa("evaluate", "--held-out", test, *model).values["perplexity"])
        row("`train --auto`", source, ours, "tomotopy LDA, 500 sweeps", lda["seconds"])
        row("held-out perplexity", source, held_out, "tomotopy LDA", lda["perplexity"], unit="")
        if lda["infer"]:
            folding = call("ours.fold_in", WORK / "model", 10_000).value
            row("folding in 10,000 documents", source, folding, "tomotopy `infer`", lda["infer"])


def meaning():
    for source, name in COLLECTIONS.items():
        folder, judged = auto_model(data(name) / "docs.jsonl")[0], data(name)
        found = plsa(
            "evaluate", "--queries", judged / "queries.tsv", "--qrels", judged / "qrels.txt", "-m", folder
        ).values
        score_row(
            "`search`, nine-point precision",
            source,
            found["nine_point_precision"],
            "BM25",
            found["bm25_nine_point_precision"],
        )
        plsa(
            "search",
            "--queries",
            judged / "queries.tsv",
            "--trec",
            "--top",
            10_000,
            "-m",
            folder,
            "-o",
            WORK / "run",
        )
        checked = call("judging.trec_eval", WORK / "run", judged / "qrels.txt").value
        for metric in ("map", "ndcg@10"):
            score_row(
                f"`evaluate`, {metric}", source, found[metric], "pytrec_eval on our run", checked[metric]
            )

    source, (folder, _), out, vectors = (
        "20 Newsgroups",
        auto_model(data(NEWSGROUPS)),
        WORK / "out",
        WORK / "vectors.npy",
    )
    score_row("NPMI after `--auto`", source, plsa("evaluate", "-m", folder).values["npmi"])
    precisions = {}
    for by in ("both", "words"):
        plsa("similar", "--all", "--by", by, "--top", 100, "-m", folder, "-o", out)
        precisions[by] = call("judging.neighbour_precision", out).value
    for depth in ("10", "100"):
        score_row(
            f"`similar --by both`, precision@{depth}",
            source,
            precisions["both"][depth],
            "tf-idf cosine",
            precisions["words"][depth],
        )

    plsa("train", data(NEWSGROUPS), "-m", WORK / "model")
    for kind, model in (("plain", WORK / "model"), ("ensemble", folder)):
        ours, theirs = alternated(
            partial(call, "ours.all_neighbours", model, vectors),
            partial(call, "peers.nearest_neighbours", vectors),
            key=lambda measure: measure.value,
        )
        row(f"all neighbours, {kind}", source, ours.value, "scikit-learn NearestNeighbors", theirs.value)
    ours, theirs = (
        plsa("cluster", "--clusters", 20, "-m", folder, "-o", out),
        call("peers.k_means", vectors, 20),
    )
    row("`cluster --clusters 20`, ensemble", source, ours, "scikit-learn KMeans, 10 starts", theirs)
    score_row("`cluster --clusters 20`, NMI", source, call("judging.cluster_nmi", out).value)
    ours, theirs = (
        plsa("report", WORK / "report.html", "-m", WORK / "model"),
        call("reporting.pyldavis_prepare_seconds", WORK / "model"),
    )
    row("`report`", source, ours, "pyLDAvis `prepare`", theirs.value)
    for name, n_topics in (("tweets", 89), ("search-snippets", 8), ("banking77", 77)):
        plsa("cluster", "-m", auto_model(path := data(f"short/{name}.jsonl.gz"), n_topics)[0], "-o", out)
        score_row("strongest topic after `--auto`, NMI", name, call("judging.cluster_nmi", out, path).value)
    chinese = auto_model(data("chinese/thucnews-titles.jsonl.gz"))[0]
    for name, model, query in (
        (source, folder, "space shuttle launch"),
        ("THUCNews titles", chinese, "股市基金上涨"),
    ):
        ours, theirs = alternated(partial(plsa, "search", query, "-m", model), numpy_import, rounds=7)
        row("`search`, ensemble", name, ours, "`import numpy`", theirs)


def embeddings():
    """A small sentence-embedding model on the same tasks, for reference."""
    for source, name in COLLECTIONS.items():
        (folder, training), judged = auto_model(data(name) / "docs.jsonl"), data(name)
        found = plsa(
            "evaluate", "--queries", judged / "queries.tsv", "--qrels", judged / "qrels.txt", "-m", folder
        ).values
        theirs = call("judging.embedded_retrieval", judged).value
        row("time to index", source, training, "all-MiniLM-L6-v2", theirs["seconds"])
        score_row(
            "nine-point precision",
            source,
            found["nine_point_precision"],
            "all-MiniLM-L6-v2",
            theirs["nine_point"],
        )


def future():
    """The next 30 days of a shop, at NDCG@10."""
    train, test = WORK / "past.csv", WORK / "future.csv"
    for date in ("2011-05-01", "2011-07-01"):
        call("future.cut", data("interactions/online-retail-by-day"), date, train, test)
        source, model = f"Online Retail from {date}", ("-m", WORK / "shop")
        plsa("train", train, "--auto", "--force", *model)
        new, again = (
            plsa("evaluate", "--test", test, "--top", 10, *model, *more).values
            for more in ([], ["--include-seen"])
        )
        score_row(
            "new items",
            source,
            new["ndcg@10"],
            "decayed ALS times trend",
            call("future.als_by_trend", train, test).value,
        )
        score_row("with repeats", source, again["ndcg@10"], "buying again", again["buy_again_ndcg@10"])
        ours, theirs = call("future.audiences", train, test, WORK / "shop").value
        score_row("`--audience`, precision@100", source, ours, "ALS", theirs)


def recommending():
    for name, suffix in (("movielens-small-likes", ""), ("lastfm", ""), ("gowalla", ".gz")):
        train, test = (data(f"interactions/{name}/{half}.csv{suffix}") for half in ("train", "test"))
        folder, training = auto_model(train)
        seconds, ndcg = call("recommending.als_grid", train, test).value
        found = plsa("evaluate", "--test", test, "-m", folder).values
        row("`train --auto`", name, training, "implicit, four-point ALS grid", seconds)
        score_row(
            "`recommend`, NDCG@20", name, found["ndcg@20"], "the best of that grid, on the test set", ndcg
        )
        score_row(
            "`recommend --by topics`, NDCG@20",
            name,
            found["topics_ndcg@20"],
            "popularity",
            found["popularity_ndcg@20"],
        )
    row("`evaluate --test`", name, plsa("evaluate", "--test", test, "-m", folder))
    ours, theirs = call("recommending.scoring_seconds", train).value
    row("scoring all users by 64 topics", name, ours, "implicit `recommend`, 64 factors", theirs)
    ours = plsa("recommend", "--all", "-m", folder, "-o", WORK / "result")
    row("`recommend --all`, blend", name, ours, "implicit `recommend`, 64 factors", theirs)
    ours, theirs = alternated(partial(plsa, "recommend", "0", "-m", folder), numpy_import, rounds=7)
    row("`recommend USER`, blend", name, ours, "`import numpy`", theirs)
    for name in ("movielens-small-ratings", "filmtrust-ratings"):
        train, test = (data(f"interactions/{name}/{half}.csv") for half in ("train", "test"))
        folder, training = auto_model(train, "--ratings")
        theirs = call("recommending.surprise_svd", train, test)
        row("`train --auto --ratings`", name, training, "Surprise SVD, untuned", theirs)
        row(
            "RMSE",
            name,
            float(plsa("evaluate", "--test", test, "-m", folder).values["rmse"]),
            "Surprise SVD",
            theirs.value[1],
            unit="",
        )
        row("`predict`", name, plsa("predict", test, "-m", folder))
