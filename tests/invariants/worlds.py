"""Made-up tickets and sales whose themes are known, and the containers that they can be saved in."""

import contextlib
import gzip
import random
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from hypothesis import strategies as st

THEMES = {
    "fruit": ["apple", "pear", "plum", "cherry", "orchard", "cider", "basket", "harvest"],
    "space": ["rocket", "orbit", "planet", "comet", "launch", "capsule", "probe", "moon"],
    "sport": ["goal", "keeper", "striker", "league", "referee", "stadium", "match", "coach"],
    "sea": ["ship", "sail", "wave", "harbour", "anchor", "tide", "crew", "mast"],
    "music": ["violin", "chord", "melody", "drum", "choir", "piano", "tempo", "flute"],
}
EVERYDAY_WORDS = ["today", "question", "people", "week"]
AISLES = "garden", "kitchen", "camping"
OPENING_DAY = datetime(2024, 1, 1)
CONTAINERS = "csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx", "frame"

seeds = st.integers(0, 2**16)


def ticket(theme, generator):
    words = generator.choices(THEMES[theme], k=7) + generator.choices(EVERYDAY_WORDS, k=1)
    return " ".join(words)


def tickets(seed, themes=("fruit", "space", "sport"), n_each=20):
    """A frame of the columns id, region and text. An id starts with its ticket's theme."""
    generator = random.Random(seed)
    rows = [
        (f"{theme}-{number}", generator.choice(["North", "South"]), ticket(theme, generator))
        for number in range(n_each)
        for theme in themes
    ]
    return pl.DataFrame(rows, ["id", "region", "text"], orient="row")


def sales(seed, n_customers=45, n_days=90):
    """A frame of the columns customer_id, item_id, quantity and date. A customer keeps to one aisle."""
    generator = random.Random(seed)
    rows = []
    for customer in range(n_customers):
        aisle = AISLES[customer % len(AISLES)]
        for _ in range(4):
            moment = OPENING_DAY + timedelta(minutes=generator.randrange(n_days * 24 * 60))
            for number in generator.sample(range(12), 2):
                rows.append((f"c{customer}", f"{aisle}-{number}", generator.randint(1, 3), str(moment)))
    return pl.DataFrame(rows, ["customer_id", "item_id", "quantity", "date"], orient="row").sort("date")


def catalogue():
    """The items of `sales`, and in each aisle one more that nobody has bought."""
    rows = [
        (f"{aisle}-{number}", f"{aisle} tool {'abcdefghijkl'[number % 12] * 3}", number % 5 + number // 12)
        for aisle in AISLES
        for number in range(13)
    ]
    return pl.DataFrame(rows, ["item_id", "title", "stock"], orient="row")


def saved(frame, container, stem="data"):
    """What `train` takes for `frame` in one of CONTAINERS."""
    path = Path(f"{stem}.{container}")
    match container:
        case "frame":
            return frame
        case "csv" | "tsv":
            frame.write_csv(path, separator="," if container == "csv" else "\t")
        case "csv.gz":
            path.write_bytes(gzip.compress(frame.write_csv().encode()))
        case "jsonl":
            frame.write_ndjson(path)
        case "json":
            frame.write_json(path)
        case "parquet":
            frame.write_parquet(path)
        case "xlsx":
            frame.write_excel(path)
    return path


@contextlib.contextmanager
def new_folder():
    """Hypothesis runs all the examples of a test in the one folder of its fixture, so each makes its own."""
    with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
        yield


def theme_shares(model):
    """For each topic of a model of tickets, the share of p(w|z) that each of THEMES has."""
    shares = []
    for probabilities in model.p_w_given_z:
        by_word = dict(zip(model.words, probabilities.tolist(), strict=True))
        shares.append({theme: sum(by_word.get(word, 0) for word in THEMES[theme]) for theme in THEMES})
    return shares


def groups_of(model):
    """The documents or users of each strongest topic, whatever the topics' numbers."""
    groups = {}
    for name, topic in model.cluster():
        groups.setdefault(topic, set()).add(name)
    return sorted(map(sorted, groups.values()))
