"""The lists of `recommend`: items for users or a basket, what goes with each item, and an item's audience."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.errors import PlsaError, UnknownNameError, UsageError
from plsa_cli.families import family_of
from plsa_cli.io.rows import Columns
from plsa_cli.model import Model
from plsa_cli.options import SCORERS, check, flag, one_of
from plsa_cli.query.lookup import id_of
from plsa_cli.recommend import users as people
from plsa_cli.recommend.recommender import Recommender, Scorers
from plsa_cli.recommend.rules import BarredPairs, Offer
from plsa_cli.recommend.scorers import ItemScorer, TopicScorer
from plsa_cli.recommend.users import Selection
from plsa_cli.runtime.arrays import Ranking, top_of
from plsa_cli.runtime.workspace import Workspace


class Request(NamedTuple):
    """The arguments of `TopicModel.recommend`, with the history read."""

    users: list[str] | None
    all: bool
    basket: list[str] | None
    all_items: bool
    audience: str | None
    history: Corpus | None
    by: str | None
    top: int
    include_seen: bool
    exclude: Any
    only: Any
    exclude_pairs: Any
    item_labels: str | None
    where: list[str] | None
    new_items: bool
    fallback: bool
    labels: bool
    explain: bool
    encoding: str | None


class Recommending:
    def __init__(self, model: Model, scorers: Scorers, asked: Request, workspace: Workspace) -> None:
        self._model, self._scorers, self._asked, self._workspace = model, scorers, asked, workspace
        self._family, self._offer = family_of(model.settings), self._read_offer()
        has_baskets = asked.basket is not None and model.scoring.together is not None
        usual = "together" if asked.all_items or has_baskets else scorers.default
        self._by = check("--by", asked.by or usual, one_of(SCORERS))

    def rows(self) -> Iterator[Columns]:
        asked, model, workspace, fold_in = self._asked, self._model, self._workspace, self._family.fold_in
        if asked.basket is not None:
            self._family.require("basket")
            visitor = people.from_basket(model, asked.basket, fold_in, workspace)
            return self._items(self._with_barred_pairs([visitor]), None, "item")
        if asked.all_items:
            return self._unless_ruled_out(self._items(self._single_items(), "item", "related"))
        newer = asked.history and people.from_history(model, asked.history, fold_in, workspace)
        if asked.users is not None:
            selections = people.by_name(model, newer, asked.users, asked.fallback)
        elif asked.all or asked.audience is not None:
            selections = people.everybody(model, newer)
        elif newer:
            selections = [newer]
        else:
            raise UsageError(
                "give a USER, --all, --basket ITEMS, --all-items, --audience ITEM or --history FILE"
            )
        selections = self._with_barred_pairs(selections)
        if asked.audience is not None:
            return self._audience(selections, asked.audience)
        lists = self._items(selections, "user", "item")
        return self._unless_ruled_out(lists) if asked.all else lists

    def _unless_ruled_out(self, lists: Iterator[Columns]) -> Iterator[Columns]:
        """`lists`, and then an error if the rules left them all empty. An output file is then kept."""
        has_rows = False
        for columns in lists:
            has_rows = has_rows or bool(columns["score"])
            yield columns
        rules = ("where", "only", "exclude", "exclude_pairs")
        flags = [flag(rule) for rule in rules if getattr(self._asked, rule) is not None]
        if flags and not has_rows:
            remedy = "check that what they read is whole, or loosen them"
            raise PlsaError(f"the rules leave every list empty: {', '.join(flags)}; {remedy}")

    def _read_offer(self) -> Offer:
        asked, offer = self._asked, Offer(self._model.corpus)
        if asked.item_labels or asked.where or asked.new_items:
            if not (path := asked.item_labels or dict(self._model.recipe.sources()).get("catalogue")):
                cause = (
                    "--where goes by a catalogue's columns"
                    if asked.where
                    else "--new-items needs a catalogue"
                )
                raise UsageError(f"{cause}; name one with --item-labels")
            reading = offer.corpus.reading._replace(encoding=asked.encoding or offer.corpus.reading.encoding)
            offer = offer.with_catalogue(
                path,
                reading,
                asked.where or [],
                asked.new_items,
                lambda: self._scorers.recent_buyers,
                self._workspace,
            )
        return offer.with_lists(asked.exclude, asked.only, asked.encoding)

    def _with_barred_pairs(self, selections: list[Selection]) -> list[Selection]:
        asked, offer, trained = self._asked, self._offer, self._model.corpus
        lists = []
        if asked.exclude_pairs is not None:
            lists.append(BarredPairs.read(asked.exclude_pairs, asked.encoding, offer.corpus, asked.history))
        if asked.new_items and not asked.include_seen:
            if asked.basket is not None:
                lists.append(BarredPairs.of_basket(asked.basket, offer))
            else:
                logs = [trained, asked.history] if asked.history else [trained]
                lists += [BarredPairs.of_seen_new_items(log, offer, trained.n_words) for log in logs]
        barred: dict[int, list[CSR]] = {}
        for _, names, _ in selections:
            barred[id(names)] = barred.get(id(names)) or [pairs.of_users(names) for pairs in lists]
        return [own._replace(batch=own.batch._replace(barred=barred[id(own.names)])) for own in selections]

    def _single_items(self) -> Iterator[Selection]:
        is_table = isinstance(self._scorers.named(self._by), ItemScorer)
        if not is_table:
            self._family.require("basket")
        n_items, fold_in = self._model.corpus.n_words, None if is_table else self._family.fold_in
        for first in range(0, n_items, people.PART):
            items = np.arange(first, min(first + people.PART, n_items))
            yield people.from_items(self._model, items, fold_in, self._workspace)

    def _items(self, selections: Any, owner: str | None, ranked: str) -> Iterator[Columns]:
        """Each user's best items. The columns of names are `owner`, if there is one, and `ranked`."""
        asked, (corpus, is_barred, likenesses), named = self._asked, self._offer, self._scorers.named
        recommender = Recommender(
            named(self._by, asked.include_seen),
            named("popularity"),
            asked.include_seen,
            is_barred,
            likenesses,
        )
        parts = (part for selection in selections for part in selection.parts())
        for batch, names, users in self._workspace.progress(parts, "blocks"):
            for ranking in recommender.rank(batch, users, asked.top, self._workspace):
                if asked.all_items:
                    ranking = Ranking(*(field[ranking.scores > 0] for field in ranking))
                columns: Columns = {owner: names.take(users[ranking.rows])} if owner else {}
                columns |= {ranked: corpus.words.take(ranking.ids), "score": ranking.scores.tolist()}
                columns |= {"title": corpus.item_titles(ranking.ids)} if asked.labels else {}
                columns |= (
                    {"reason": recommender.reasons(corpus, batch, users, ranking)} if asked.explain else {}
                )
                yield columns

    def _audience(self, selections: list[Selection], name: str) -> Iterator[Columns]:
        from plsa_cli.recommend.audience import Wish, audience_scores

        self._family.require("audience")
        asked, (corpus, _, likenesses), n_known = self._asked, self._offer, self._model.corpus.n_words
        item = id_of(corpus.words, name, corpus.word_noun)
        items, weights = np.array([item]), np.ones(1)
        if likenesses and n_known <= item < corpus.n_words:
            items, weights = likenesses.row(item - n_known)
        if item >= corpus.n_words or not len(items):
            cause = "nobody has kept it, and so the model knows too little of it"
            raise UnknownNameError(f"--audience {corpus.words[item]}: {cause}; name a similar item")
        topics, interest = self._scorers.named("topics"), self._model.scoring.interest
        assert isinstance(topics, TopicScorer)
        scorer = self._scorers.named(self._by, asked.include_seen, items)
        wish = Wish(
            item, items, weights, interest.fading.horizon if interest else 0, asked.include_seen, asked.top
        )
        scores = [
            audience_scores(own.batch, own.users, wish, scorer, topics, self._workspace) for own in selections
        ]
        best = top_of(joined := np.concatenate(scores), asked.top)
        origins = np.repeat(np.arange(len(scores)), list(map(len, scores)))[best]
        users = np.concatenate([own.users for own in selections])[best]
        found = [(selections[origin], user) for origin, user in zip(origins, users, strict=True)]
        columns: Columns = {"user": [own.names[user] for own, user in found], "score": joined[best].tolist()}
        if asked.explain:
            recommender, entry = (
                Recommender(scorer, scorer),
                Ranking(np.zeros(1, int), items[:1], weights[:1]),
            )
            reasons = (recommender.reasons(corpus, own.batch, np.array([user]), entry) for own, user in found)
            columns["reason"] = [reason for [reason] in reasons]
        yield columns
