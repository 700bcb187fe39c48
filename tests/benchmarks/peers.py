"""Other programs, on the counts that `ours.save_counts` wrote."""

import importlib.util
import os
import sys
import time
import types
from pathlib import Path

import numpy as np

THREADS = len(os.sched_getaffinity(0))


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def matrix(path):
    from scipy.sparse import csr_matrix

    with np.load(path) as saved:
        shape = len(saved["indptr"]) - 1, int(saved["n_words"])
        return csr_matrix((saved["data"], saved["indices"], saved["indptr"]), shape)


def enstop_fit(path, n_topics, lengths):
    """Seconds for fits of each of `lengths` iterations, once warm."""
    # Its package imports much that is not installed, and its `plsa` module needs none of that.
    if "enstop" not in sys.modules:
        sys.modules["enstop"] = _bare_package("enstop")
    plsa_fit = importlib.import_module("enstop.plsa").plsa_fit
    counts = matrix(path)
    weights = np.ones(counts.shape[0], np.float32)
    plsa_fit(counts[:50], 2, weights[:50], n_iter=2, tolerance=0)
    return [timed(lambda n=n: plsa_fit(counts, n_topics, weights, n_iter=n, tolerance=0))[0] for n in lengths]


def enstop_iteration(path, n_topics, iterations):
    """The difference of two fits leaves out the start and the allocation."""
    _, short, long = enstop_fit(path, n_topics, [1, 1, 1 + iterations])
    return (long - short) / iterations


def _bare_package(name):
    package = types.ModuleType(name)
    package.__path__ = importlib.util.find_spec(name).submodule_search_locations
    return package


def _java_entries(path):
    for line in Path(path).read_text().splitlines():
        name, *entries = line.split("\t")
        yield name, [(word, float(n)) for word, n in (entry.rsplit(":", 1) for entry in entries if entry)]


def tomotopy_lda(train_path, test_path, n_inferred):
    """LDA with 50 topics and 500 sweeps, on the files that `plsa split` wrote. Weights are rounded up."""
    import tomotopy

    documents = {
        name: [word for word, n in entries for _ in range(int(np.ceil(n)))]
        for name, entries in _java_entries(train_path)
    }
    lda = tomotopy.LDAModel(k=50, seed=0)
    for words in documents.values():
        lda.add_doc(words)
    seconds = timed(lambda: lda.train(500, workers=THREADS))[0]
    p_w_given_z = np.array([lda.get_topic_word_dist(z) for z in range(50)]).T
    ids = {word: i for i, word in enumerate(lda.used_vocabs)}
    p_z_given_d = dict(zip(documents, (document.get_topic_dist() for document in lda.docs), strict=True))
    log_likelihood = 0.0
    total = 0.0
    for name, entries in _java_entries(test_path):
        if known := [(ids[word], n) for word, n in entries if word in ids]:
            words, weights = map(np.array, zip(*known, strict=True))
            log_likelihood += weights @ np.log(p_w_given_z[words] @ p_z_given_d[name])
            total += weights.sum()
    new = [lda.make_doc(words) for words in list(documents.values())[:n_inferred]]
    inferring = timed(lambda: lda.infer(new, workers=THREADS))[0] if new else None
    return {"seconds": seconds, "perplexity": np.exp(-log_likelihood / total), "infer": inferring}


def nearest_neighbours(vectors_path):
    from sklearn.neighbors import NearestNeighbors

    vectors = np.load(vectors_path)
    return timed(lambda: NearestNeighbors(n_neighbors=10, algorithm="brute").fit(vectors).kneighbors())[0]


def faiss_seconds(vectors, recall):
    """Seconds for ten neighbours each, scaled from a sample: exactly, and by IVF. Also IVF's recall."""
    import faiss

    width = vectors.shape[1]
    sample = vectors[:: len(vectors) // 5000]
    scale = len(vectors) / len(sample)
    flat = faiss.IndexFlatIP(width)
    flat.add(vectors)
    exact, (true, _) = timed(lambda: flat.search(sample, 11))
    index = faiss.index_factory(width, "IVF1024,Flat", faiss.METRIC_INNER_PRODUCT)
    building = timed(lambda: (index.train(vectors), index.add(vectors)))[0]
    for n_probed in (8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 128):
        index.nprobe = n_probed
        seconds, (scores, _) = timed(lambda: index.search(sample, 11))
        # The first result is the document itself. Another is right if it is as near as the true tenth.
        share = np.mean(scores[:, 1:] >= true[:, -1:] - 1e-6)
        if share >= recall:
            break
    return exact * scale, building + seconds * scale, share


def k_means(vectors_path, n_clusters):
    from sklearn.cluster import KMeans

    return KMeans(n_clusters, n_init=10, random_state=0).fit_predict(np.load(vectors_path)).tolist()


def bigartm_pass(path, folder):
    """One offline pass, with one pass over each document. Runs in BigARTM's own environment."""
    import artm

    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    if not os.path.exists("batches"):
        with open(path) as java, open("corpus.vw", "w") as vw:
            vw.writelines(line.replace("\t", " ") for line in java)
        artm.BatchVectorizer(data_path="corpus.vw", data_format="vowpal_wabbit", target_folder="batches")
    batches = artm.BatchVectorizer(data_path="batches", data_format="batches")
    dictionary = artm.Dictionary()
    dictionary.gather(data_path="batches")
    model = artm.ARTM(num_topics=50, num_processors=THREADS, num_document_passes=1, dictionary=dictionary)
    return timed(lambda: model.fit_offline(batches, num_collection_passes=1))[0]


def sentence_embeddings(texts, tokens=256):
    """all-MiniLM-L6-v2, by its ONNX copy: unit vectors."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.enable_truncation(tokens)
    tokenizer.no_padding()
    network = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"))

    def embedded(text):
        ids = np.array([tokenizer.encode(text[: 20 * tokens]).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = network.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return timed(lambda: np.array([embedded(text) for text in texts]))
