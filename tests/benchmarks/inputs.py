"""Made-up corpora of any size and shape."""

from pathlib import Path

import numpy as np
import polars as pl

from plsa_cli.runtime.arrays import blocks

THEMES = 40
_SHARED_WORDS = 200
_LETTERS = str.maketrans("0123456789", "bdfgklmnpr")


def zipf_counts(n_documents, length, n_words, seed=0):
    """Blocks of (documents, words, weights): Zipf frequencies, with each document leaning to one theme."""
    rng = np.random.default_rng(seed)
    for rows in blocks(n_documents, length, 1 << 21):
        n = rows.stop - rows.start
        draws = np.sort((n_words ** rng.random((n, length))).astype(np.int64) - 1, axis=1)
        # Repeats move to the next free ranks, so that every document has `length` distinct words.
        ranks = np.maximum.accumulate(draws - np.arange(length), axis=1) + np.arange(length)
        themes = rng.integers(THEMES, size=(n, 1))
        # All themes share the commonest words. Of the rest, a theme rotates each run of THEMES ranks.
        rotated = ranks - ranks % THEMES + (ranks + themes) % THEMES
        words = np.where(ranks < _SHARED_WORDS, ranks, rotated) % n_words
        yield np.arange(rows.start, rows.stop), words, rng.geometric(0.7, (n, length))


def write_corpus(path, n_documents, length, n_words):
    """Write `zipf_counts` in the Java format, unless `path` exists."""
    path = Path(path)
    if not path.exists():
        partial = path.with_suffix(".partial")
        with open(partial, "w") as file:
            for documents, words, weights in zipf_counts(n_documents, length, n_words):
                entries = "w" + _as_strings(words) + ":" + _as_strings(weights)
                by_document = entries.reshape((len(documents), length)).arr.join("\t")
                lines = "d" + _as_strings(documents) + "\t" + by_document
                file.write(lines.str.join("\n").item() + "\n")
        partial.rename(path)
    return path


def _as_strings(numbers):
    return pl.Series(numbers.ravel()).cast(pl.String)


def _spelled(words):
    """A text in which each number of `words` is a word of letters."""
    return "".join(f"zo{word}a " for word in words).translate(_LETTERS)


def write_texts(path, n_documents):
    """A table of texts of 60 words, with a year."""
    texts = []
    for _, words, _ in zipf_counts(n_documents, 60, 30_000):
        texts.extend(map(_spelled, words.tolist()))
    ids = np.arange(n_documents)
    pl.DataFrame({"id": ids, "year": 2000 + ids % 20, "text": texts}).write_csv(path)


def write_events(path, n_users, rated):
    """Twenty items for each user, of a catalogue half as large as the users: rated, or taken over a year."""
    rng = np.random.default_rng(0)
    n_items = max(n_users // 2, 400)
    items = np.concatenate([words for _, words, _ in zipf_counts(n_users, 20, n_items)]).ravel()
    users = np.arange(len(items)) // 20
    log = pl.DataFrame({"user": users, "item": items})
    if rated:
        tastes = np.sin(users % 7 + items % 5) + rng.normal(3, 0.7, len(items))
        log.with_columns(rating=tastes.round().clip(1, 5)).write_csv(path)
    else:
        days = rng.integers(365, size=len(items) // 4).repeat(4)
        log.with_columns(timestamp=1_700_000_000 + 86_400 * days).write_csv(path)


def write_sentences(reviews, path):
    """The sentences of six words or more."""
    texts = (
        pl.read_ndjson(reviews)["text"].str.replace_all("<br />", " ").str.replace_all(r"([.!?])\s+", "$1\n")
    )
    sentences = texts.str.split("\n").explode()
    sentences.filter(sentences.str.count_matches(r"\S+") >= 6).to_frame("text").write_ndjson(path)


def write_folder(path, n_files):
    """Small files of made-up words, a thousand to a folder."""
    if Path(path).exists():
        return
    for documents, words, _ in zipf_counts(n_files, 30, 30_000):
        for d, words_of_file in zip(documents.tolist(), words.tolist(), strict=True):
            file = Path(path, str(d // 1000), f"{d}.txt")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(_spelled(words_of_file) + ".\n")


def write_java_snapshot(ours, path):
    """One of our snapshots with the seventeen digits and the tiny values of Java's doubles."""
    rng = np.random.default_rng(0)
    with open(ours) as lines, open(path, "w") as file:
        for line in lines:
            name, *fields = line.split("\t")
            values = np.array(fields, float)
            far_below_floor = 10 ** -rng.uniform(0, 100, len(values))
            more_digits = rng.uniform(1 - 1e-8, 1, len(values))
            values *= np.where(values < 1e-14, far_below_floor, more_digits)
            file.write("\t".join([name, *(repr(value).upper() for value in values.tolist())]) + "\n")
