"""Store models that use every feature, with their answers: python -m tests.store.make_feature_models

Run it once at each release. The archives are named by that release, and every later one must open them.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np

from plsa_cli import __version__
from tests.helpers import SAMPLES, plsa, write
from tests.recommend.logs import changing_shop
from tests.store.make_formats import archived


def answer(*arguments):
    """The rows that a command prints, as dicts."""
    return [json.loads(line) for line in plsa(*arguments, "--json").stdout.splitlines()]


def topic_of(text):
    """The topic with which the model tags `text`."""
    [row] = answer("tag", write("new.txt", text + "\n"))
    return row["topic"]


def tickets():
    """Short texts, so a mixture, with metadata, learned phrases, seed words, a name and a hidden topic."""
    shutil.copy(SAMPLES / "tickets.csv", "tickets.csv")
    write("seeds.txt", "Login: password reset\n")
    options = ["--metadata", "region,opened", "--phrases", "auto", "--seed-words", "seeds.txt"]
    plsa("train", "tickets.csv", 4, "--auto", "--snapshots", 1, *options)
    plsa("name", topic_of("The courier never rang"), "Delivery")
    plsa("name", topic_of("It came with a cracked lid"), "--hide")
    write("new.txt", "The courier lost my parcel\nI cannot reset my password\nThe lid is cracked\n")
    return [
        ["name"],
        ["topics", "--top", "5"],
        ["topics", "--by", "region"],
        ["topics", "--by", "opened", "--every", "year"],
        ["search", "password reset", "--top", "3", "--where", "region=North"],
        ["tag", "new.txt"],
        ["infer", "new.txt"],
    ]


def passages():
    """Documents that are fitted as passages, with listed phrases, stop words and a column's number."""
    lines = (SAMPLES / "english.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    with open("books.csv", "w", encoding="utf-8", newline="") as file:
        books = ([f"book-{first}", " ".join(texts[first : first + 12])] for first in range(0, 56, 4))
        csv.writer(file).writerows([["id", "chapters"], *books])
    write("phrases.txt", "ripe apples\nolive oil\n")
    write("stop.txt", "morning\n")
    options = ["--passages", 50, "--phrases", "phrases.txt", "--stopwords", "stop.txt", "--text-column", 2]
    plsa("train", "books.csv", 4, 20, "--auto", "--snapshots", 1, *options)
    plsa("name", 1, "Second")
    write("new.txt", "Ripe apples in the morning\nA rocket reached orbit\n")
    return [
        ["name"],
        ["topics", "--top", "5"],
        ["similar", "--top", "3", "--by", "both"],
        ["search", "ripe apples", "--top", "3"],
        ["infer", "new.txt"],
    ]


def events():
    """A log with times, types of event, refunds, a catalogue and a column about each user."""
    log = changing_shop(n_users=150)
    types = np.random.default_rng(0).choice(["view", "purchase", "refund"], len(log), p=[0.5, 0.48, 0.02])
    log = log.with_columns(event_type=types, plan=log["user"].str.tail(1).is_in(["0", "1"]))
    log.write_csv("events.csv")
    catalogue = (f"i{item},taste{item % 6} thing {item},{item % 4}\n" for item in range(146))
    write("catalogue.csv", "item_id,title,stock\n" + "".join(catalogue))
    options = ["--event-weights", "view=1,purchase=5,refund=-5", "--item-labels", "catalogue.csv"]
    plsa("train", "events.csv", 6, 20, "--auto", "--snapshots", 1, "--metadata", "plan", *options)
    plsa("name", 2, "Third")
    write("today.csv", "user,item,event_type,timestamp\nu1,i7,purchase,1717300000\nnew,i8,view,1717300000\n")
    return [
        ["name"],
        ["recommend", "u1", "u2", "--top", "3", "--labels"],
        ["recommend", "u1", "--top", "3", "--include-seen"],
        ["recommend", "--basket", "i3,i9", "--top", "3", "--where", "stock>0", "--new-items"],
        ["recommend", "--history", "today.csv", "--top", "3"],
        ["recommend", "--audience", "i5", "--top", "3"],
        ["recommend", "stranger", "--fallback", "--top", "3"],
        ["topics", "--by", "time", "--every", "year"],
        ["topics", "--by", "plan"],
    ]


# Each trains a model in the present folder, and returns the questions to ask it.
RECIPES = {"tickets": tickets, "passages": passages, "events": events}

if __name__ == "__main__":
    for name, recipe in RECIPES.items():
        with archived(f"{__version__}-{name}"):
            answers = [(question, answer(*question)) for question in recipe()]
            Path("answers.json").write_text(json.dumps(answers), encoding="utf-8")
