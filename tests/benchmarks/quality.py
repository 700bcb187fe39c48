"""Sections on how good the models are, with the time that they took."""

from functools import partial

from tests.benchmarks.harness import WORK, alternated, beside_numpy, call, data, plsa, row, score_row
from tests.benchmarks.speed import MODEL, NEWSGROUPS, auto_model

TEXTS = {
    "20 Newsgroups": NEWSGROUPS,
    "KOS": "formats/kos/docword.kos.txt.gz",
    "Fudan": "chinese/fudan-9x100.jsonl.gz",
}
OUT = WORK / "out"
COLLECTIONS = {"MED": "retrieval/med", "CRAN": "retrieval/cran"}


def perplexity():
    train = WORK / "train.txt"
    test = WORK / "held-out.txt"
    for source, name in TEXTS.items():
        plsa("split", data(name), train, test)
        training = plsa("train", train, 50, "--auto", "--force", "-m", MODEL)
        lda = call("peers.tomotopy_lda", train, test, 10_000 if name == NEWSGROUPS else 0).value
        held_out = float(plsa("evaluate", "--held-out", test, "-m", MODEL).values["perplexity"])
        row("`train --auto`", source, training, "tomotopy LDA, 500 sweeps", lda["seconds"])
        row("held-out perplexity", source, held_out, "tomotopy LDA", lda["perplexity"], unit="")
        if lda["infer"]:
            folding = call("ours.fold_in", MODEL, 10_000).value
            row("folding in 10,000 documents", source, folding, "tomotopy `infer`", lda["infer"])


def meaning():
    """Search, similar documents and clusters, against judgments and labels."""
    for source, name in COLLECTIONS.items():
        _retrieval_rows(source, data(name))
    ensemble, _ = auto_model(data(NEWSGROUPS))
    score_row("NPMI after `--auto`", "20 Newsgroups", plsa("evaluate", "-m", ensemble).values["npmi"])
    _similarity_rows(ensemble)
    _rows_beside_peers(ensemble)
    for name, n_topics in (("tweets", 89), ("search-snippets", 8), ("banking77", 77)):
        texts = data(f"short/{name}.jsonl.gz")
        folder, _ = auto_model(texts, n_topics)
        plsa("cluster", "-m", folder, "-o", OUT)
        score_row("strongest topic after `--auto`, NMI", name, call("judging.cluster_nmi", OUT, texts).value)
    chinese, _ = auto_model(data("chinese/thucnews-titles.jsonl.gz"))
    row(
        "`search`, ensemble", "20 Newsgroups", *beside_numpy("search", "space shuttle launch", "-m", ensemble)
    )
    row("`search`, ensemble", "THUCNews titles", *beside_numpy("search", "股市基金上涨", "-m", chinese))


def _retrieval_measures(collection, folder):
    judgments = ["--queries", collection / "queries.tsv", "--qrels", collection / "qrels.txt"]
    return plsa("evaluate", *judgments, "-m", folder).values


def _retrieval_rows(source, collection):
    """`search` beside BM25, and `evaluate` beside an independent judge of the same run."""
    folder, _ = auto_model(collection / "docs.jsonl")
    measures = _retrieval_measures(collection, folder)
    bm25 = measures["bm25_nine_point_precision"]
    score_row("`search`, nine-point precision", source, measures["nine_point_precision"], "BM25", bm25)
    run = WORK / "run"
    plsa(
        "search", "--queries", collection / "queries.tsv", "--trec", "--top", 10_000, "-m", folder, "-o", run
    )
    checked = call("judging.trec_eval", run, collection / "qrels.txt").value
    for metric in ("map", "ndcg@10"):
        score_row(
            f"`evaluate`, {metric}", source, measures[metric], "pytrec_eval on our run", checked[metric]
        )


def _similarity_rows(ensemble):
    precisions = {}
    for by in ("both", "words"):
        plsa("similar", "--all", "--by", by, "--top", 100, "-m", ensemble, "-o", OUT)
        precisions[by] = call("judging.neighbour_precision", OUT).value
    for depth in ("10", "100"):
        job = f"`similar --by both`, precision@{depth}"
        score_row(
            job, "20 Newsgroups", precisions["both"][depth], "tf-idf cosine", precisions["words"][depth]
        )


def _rows_beside_peers(ensemble):
    """The times of neighbours, clusters and the report, beside scikit-learn and pyLDAvis."""
    source = "20 Newsgroups"
    vectors = WORK / "vectors.npy"
    plsa("train", data(NEWSGROUPS), "-m", MODEL)
    for kind, folder in (("plain", MODEL), ("ensemble", ensemble)):
        ours, peer = alternated(
            partial(call, "ours.all_neighbours", folder, vectors),
            partial(call, "peers.nearest_neighbours", vectors),
            key=lambda measure: measure.value,
        )
        row(f"all neighbours, {kind}", source, ours.value, "scikit-learn NearestNeighbors", peer.value)
    # `vectors` now has those of the ensemble.
    clustering = plsa("cluster", "--clusters", 20, "-m", ensemble, "-o", OUT)
    k_means = call("peers.k_means", vectors, 20)
    row("`cluster --clusters 20`, ensemble", source, clustering, "scikit-learn KMeans, 10 starts", k_means)
    score_row("`cluster --clusters 20`, NMI", source, call("judging.cluster_nmi", OUT).value)
    report = plsa("report", WORK / "report.html", "-m", MODEL)
    pyldavis = call("reporting.pyldavis_prepare_seconds", MODEL).value
    row("`report`", source, report, "pyLDAvis `prepare`", pyldavis)


def embeddings():
    """A small sentence-embedding model on the same tasks, for reference."""
    for source, name in COLLECTIONS.items():
        collection = data(name)
        folder, training = auto_model(collection / "docs.jsonl")
        precision = _retrieval_measures(collection, folder)["nine_point_precision"]
        embedded = call("judging.embedded_retrieval", collection).value
        row("time to index", source, training, "all-MiniLM-L6-v2", embedded["seconds"])
        score_row("nine-point precision", source, precision, "all-MiniLM-L6-v2", embedded["nine_point"])


def future():
    """The next 30 days of a shop, at NDCG@10."""
    train = WORK / "past.csv"
    test = WORK / "future.csv"
    folder = WORK / "shop"
    evaluate = partial(plsa, "evaluate", "--test", test, "--top", 10, "-m", folder)
    for date in ("2011-05-01", "2011-07-01"):
        source = f"Online Retail from {date}"
        call("future.cut", data("interactions/online-retail-by-day"), date, train, test)
        plsa("train", train, "--auto", "--force", "-m", folder)
        new = evaluate().values
        again = evaluate("--include-seen").values
        als_ndcg = call("future.als_by_trend", train, test).value
        score_row("new items", source, new["ndcg@10"], "decayed ALS times trend", als_ndcg)
        score_row("with repeats", source, again["ndcg@10"], "buying again", again["buy_again_ndcg@10"])
        precision, als_precision = call("future.audiences", train, test, folder).value
        score_row("`--audience`, precision@100", source, precision, "ALS", als_precision)


def recommending():
    _ranking_rows("movielens-small-likes", ".csv")
    _ranking_rows("lastfm", ".csv")
    _ranking_rows("gowalla", ".csv.gz")
    _serving_rows("gowalla", ".csv.gz")
    _rating_rows("movielens-small-ratings")
    _rating_rows("filmtrust-ratings")


def _train_and_test(name, suffix):
    return [data(f"interactions/{name}/{half}{suffix}") for half in ("train", "test")]


def _ranking_rows(name, suffix):
    train, test = _train_and_test(name, suffix)
    folder, training = auto_model(train)
    als_seconds, als_ndcg = call("recommending.als_grid", train, test).value
    measures = plsa("evaluate", "--test", test, "-m", folder).values
    row("`train --auto`", name, training, "implicit, four-point ALS grid", als_seconds)
    best_als = "the best of that grid, on the test set"
    score_row("`recommend`, NDCG@20", name, measures["ndcg@20"], best_als, als_ndcg)
    popularity = measures["popularity_ndcg@20"]
    score_row("`recommend --by topics`, NDCG@20", name, measures["topics_ndcg@20"], "popularity", popularity)


def _serving_rows(name, suffix):
    train, test = _train_and_test(name, suffix)
    folder, _ = auto_model(train)
    row("`evaluate --test`", name, plsa("evaluate", "--test", test, "-m", folder))
    peer = "implicit `recommend`, 64 factors"
    seconds, peer_seconds = call("recommending.scoring_seconds", train).value
    row("scoring all users by 64 topics", name, seconds, peer, peer_seconds)
    for_all = plsa("recommend", "--all", "-m", folder, "-o", WORK / "result")
    row("`recommend --all`, blend", name, for_all, peer, peer_seconds)
    row("`recommend USER`, blend", name, *beside_numpy("recommend", "0", "-m", folder))


def _rating_rows(name):
    train, test = _train_and_test(name, ".csv")
    folder, training = auto_model(train, "--ratings")
    surprise = call("recommending.surprise_svd", train, test)
    row("`train --auto --ratings`", name, training, "Surprise SVD, untuned", surprise)
    rmse = float(plsa("evaluate", "--test", test, "-m", folder).values["rmse"])
    _, surprise_rmse = surprise.value
    row("RMSE", name, rmse, "Surprise SVD", surprise_rmse, unit="")
    row("`predict`", name, plsa("predict", test, "-m", folder))
