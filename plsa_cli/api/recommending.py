"""The lists of `recommend`: items for users or a basket, what goes with each item, and an item's audience.

Users stand where a corpus has documents, and items where it has words. A basket is the items of an anonymous
visitor, a history is a log of newer events, and an audience is the users who are likeliest to take an item. A
catalogue is a table of items. It may have new items, which the log lacks and whose ids follow the `n_words`
known ones.

A `SelectedUsers`, or selection, is the rows `users` of a `batch`, which holds users' items and topic vectors.
Users who are not the model's own are folded in to make a batch. A barred pair is a user and an item that must
not be recommended to that user.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from plsa_cli import TYPE_CHECKING
from plsa_cli.api.open_model import OpenModel
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.errors import PlsaError, UnknownNameError, UsageError
from plsa_cli.io.rows import Columns
from plsa_cli.options.declaration import flag
from plsa_cli.options.queries import RecommendOptions
from plsa_cli.query.lookup import id_of
from plsa_cli.recommend.barred_pairs import BarredPairs
from plsa_cli.recommend.batch import BLOCK_USERS
from plsa_cli.recommend.catalogue import Catalogue
from plsa_cli.recommend.recommender import Recommender
from plsa_cli.recommend.scorers import ItemScorer, Scorer, TopicScorer
from plsa_cli.recommend.users import SelectedUsers, all_users, by_name, from_basket, from_history, from_items
from plsa_cli.runtime.ranking import Ranking, top_of

if TYPE_CHECKING:
    from plsa_cli.recommend.audience import TargetItem

# The options that can leave a list empty.
_RULES = "where", "only", "exclude", "exclude_pairs"


def recommendation_rows(opened: OpenModel, options: RecommendOptions) -> Iterator[Columns]:
    lists = _Lists(opened, options)
    if options.basket is not None:
        return lists.for_basket(options.basket)
    if options.all_items:
        return _unless_ruled_out(lists.for_each_item(), options)
    if options.audience is not None:
        return lists.audience_of(options.audience)
    if options.all:
        return _unless_ruled_out(lists.for_users(), options)
    return lists.for_users()


class _Lists:
    """What the lists of one call share: its history, its catalogue and the name of its scorer."""

    def __init__(self, opened: OpenModel, options: RecommendOptions) -> None:
        self._model = opened.model
        self._family = opened.family
        self._scorers = opened.scorers
        self._workspace = opened.workspace
        self._options = options
        self._history = None if options.history is None else _read_history(opened, options)
        self._catalogue = _read_catalogue(opened, options)
        self._scorer_name = options.by or _usual_scorer(opened, options)

    def for_users(self) -> Iterator[Columns]:
        return self._ranked_items(self._selected_users(), owner_column="user", item_column="item")

    def for_basket(self, items: list[str]) -> Iterator[Columns]:
        self._family.require("basket")
        visitor = from_basket(self._model, items, self._family.fold_in, self._workspace)
        return self._ranked_items(self._with_barred_pairs([visitor]), owner_column=None, item_column="item")

    def for_each_item(self) -> Iterator[Columns]:
        return self._ranked_items(self._single_items(), owner_column="item", item_column="related")

    def audience_of(self, item_name: str) -> Iterator[Columns]:
        from plsa_cli.recommend.audience import audience_scores

        selections = self._selected_users()
        self._family.require("audience")
        target = self._target(item_name)
        topics = self._scorers.named("topics")
        assert isinstance(topics, TopicScorer)
        scorer = self._scorers.named(self._scorer_name, target.include_seen, target.stand_ins)
        scores_by_selection = [
            audience_scores(selected.batch, selected.users, target, scorer, topics, self._workspace)
            for selected in selections
        ]
        scores = np.concatenate(scores_by_selection)
        best = top_of(scores, target.top)
        # Each of the best becomes a selection of one user.
        selection_of_score = np.repeat(np.arange(len(selections)), list(map(len, scores_by_selection)))
        users = np.concatenate([selected.users for selected in selections])
        audience = [selections[selection_of_score[i]].of_users(users[i : i + 1]) for i in best]

        columns: Columns = {
            "user": [one_user.names[one_user.users[0]] for one_user in audience],
            "score": scores[best].tolist(),
        }
        if self._options.explain:
            columns["reason"] = [self._reason_for_target(one_user, target, scorer) for one_user in audience]
        yield columns

    def _selected_users(self) -> list[SelectedUsers]:
        """The users that the options ask for, from the model or from the history."""
        options = self._options
        history_users = None
        if self._history:
            history_users = from_history(self._model, self._history, self._family.fold_in, self._workspace)
        if options.users is not None:
            selections = by_name(self._model, history_users, options.users, options.fallback)
        elif options.all or options.audience is not None:
            selections = all_users(self._model, history_users)
        elif history_users:
            selections = [history_users]
        else:
            raise UsageError(
                "give a USER, --all, --basket ITEMS, --all-items, --audience ITEM or --history FILE"
            )
        return self._with_barred_pairs(selections)

    def _single_items(self) -> Iterator[SelectedUsers]:
        """For each item, a user who has only that. An item-to-item scorer needs no folding in."""
        fold_in = None
        if not isinstance(self._scorers.named(self._scorer_name), ItemScorer):
            self._family.require("basket")
            fold_in = self._family.fold_in
        n_items = self._model.corpus.n_words
        for first in range(0, n_items, BLOCK_USERS):
            items = np.arange(first, min(first + BLOCK_USERS, n_items))
            yield from_items(self._model, items, fold_in, self._workspace)

    def _with_barred_pairs(self, selections: list[SelectedUsers]) -> list[SelectedUsers]:
        """`selections`, with each batch told which items are barred for its users."""
        barred_pairs = self._barred_pairs()
        # Many selections may be of one batch, whose names are looked up only once.
        barred_by_batch: dict[int, list[CSR]] = {}
        restricted = []
        for selected in selections:
            batch_id = id(selected.names)
            if batch_id not in barred_by_batch:
                barred_by_batch[batch_id] = [pairs.of_users(selected.names) for pairs in barred_pairs]
            batch = selected.batch._replace(barred=barred_by_batch[batch_id])
            restricted.append(selected._replace(batch=batch))
        return restricted

    def _barred_pairs(self) -> list[BarredPairs]:
        """Those of --exclude-pairs, and those of the new items that a user already has."""
        options = self._options
        barred = []
        if options.exclude_pairs is not None:
            barred.append(
                BarredPairs.read(options.exclude_pairs, options.encoding, self._catalogue, self._history)
            )
        if options.include_seen or not options.new_items:
            return barred
        if options.basket is not None:
            return [*barred, BarredPairs.of_basket(options.basket, self._catalogue)]
        trained = self._model.corpus
        logs = [trained, self._history] if self._history else [trained]
        return barred + [BarredPairs.of_seen_new_items(log, self._catalogue, trained.n_words) for log in logs]

    def _ranked_items(
        self, selections: Iterable[SelectedUsers], *, owner_column: str | None, item_column: str
    ) -> Iterator[Columns]:
        """Each user's best items, after the user's name unless there is no `owner_column`."""
        options = self._options
        corpus = self._catalogue.corpus
        recommender = Recommender(
            scorer=self._scorers.named(self._scorer_name, options.include_seen),
            fallback=self._scorers.named("popularity"),
            include_seen=options.include_seen,
            is_barred=self._catalogue.is_barred,
            new_item_similarities=self._catalogue.new_item_similarities,
        )
        parts = (part for selected in selections for part in selected.parts())
        for part in self._workspace.progress(parts, "blocks"):
            for ranking in recommender.rank(part.batch, part.users, options.top, self._workspace):
                if options.all_items:
                    ranking = ranking.where(ranking.scores > 0)
                columns: Columns = {}
                if owner_column:
                    columns[owner_column] = part.names.take(part.users[ranking.rows])
                columns[item_column] = corpus.words.take(ranking.ids)
                columns["score"] = ranking.scores.tolist()
                if options.labels:
                    columns["title"] = corpus.item_titles(ranking.ids)
                if options.explain:
                    columns["reason"] = recommender.reasons(corpus, part.batch, part.users, ranking)
                yield columns

    def _target(self, item_name: str) -> TargetItem:
        """The item, with the known items whose scores stand in for its own: itself, or those most like it."""
        from plsa_cli.recommend.audience import TargetItem

        corpus = self._catalogue.corpus
        similarities = self._catalogue.new_item_similarities
        n_known = self._model.corpus.n_words
        item = id_of(corpus.words, item_name, corpus.word_noun)
        stand_ins = np.array([item])
        weights = np.ones(1)
        if similarities and n_known <= item < corpus.n_words:
            stand_ins, weights = similarities.row(item - n_known)
        if item >= corpus.n_words or not len(stand_ins):
            cause = "nobody has kept it, and so the model knows too little of it"
            raise UnknownNameError(f"--audience {corpus.words[item]}: {cause}; name a similar item")
        # The horizon is the length of the period that the model learned to predict, or 0 without times.
        interest = self._model.scoring.interest
        return TargetItem(
            item=item,
            stand_ins=stand_ins,
            stand_in_weights=weights,
            horizon=interest.time_decay.horizon if interest else 0,
            include_seen=self._options.include_seen,
            top=self._options.top,
        )

    def _reason_for_target(self, one_user: SelectedUsers, target: TargetItem, scorer: Scorer) -> str:
        """Why `one_user` would take the target's first stand-in, asked as of a ranking of that alone."""
        entry = Ranking(rows=np.zeros(1, int), ids=target.stand_ins[:1], scores=target.stand_in_weights[:1])
        recommender = Recommender(scorer=scorer, fallback=scorer)
        [reason] = recommender.reasons(self._catalogue.corpus, one_user.batch, one_user.users, entry)
        return reason


def _read_history(opened: OpenModel, options: RecommendOptions) -> Corpus:
    from plsa_cli.corpus.redating import redate_history
    from plsa_cli.io.load import load_like

    trusts_dates = options.given().get("trust_dates", opened.corpus.reading.options.trust_dates)
    # Unless dates are trusted, rows that are dated far beyond the rest are moved back.
    redate = None if trusts_dates else partial(redate_history, opened.scorers.now)
    return load_like(options.history, options, opened.corpus, opened.workspace, redate=redate)


def _read_catalogue(opened: OpenModel, options: RecommendOptions) -> Catalogue:
    catalogue = Catalogue(opened.corpus)
    if options.item_labels or options.where or options.new_items:
        path = options.item_labels or opened.model.recipe.catalogue
        if not path:
            cause = (
                "--where goes by a catalogue's columns" if options.where else "--new-items needs a catalogue"
            )
            raise UsageError(f"{cause}; name one with --item-labels")
        reading = opened.corpus.reading.options
        catalogue = Catalogue.read(
            path,
            opened.corpus,
            reading.replace(encoding=options.encoding or reading.encoding),
            opened.workspace,
            where=options.where or [],
            new_items=options.new_items,
            recent_buyers=lambda: opened.scorers.recent_buyers,
        )
    return catalogue.with_lists(options.exclude, options.only, options.encoding)


def _usual_scorer(opened: OpenModel, options: RecommendOptions) -> str:
    """The scorer without --by: what was taken together, for items or a basket, or else the model's own."""
    knows_baskets = opened.model.scoring.together is not None
    if options.all_items or (options.basket is not None and knows_baskets):
        return "together"
    return opened.scorers.default


def _unless_ruled_out(lists: Iterator[Columns], options: RecommendOptions) -> Iterator[Columns]:
    """`lists`, and then an error if the rules left them all empty. An output file is then kept."""
    has_rows = False
    for columns in lists:
        has_rows = has_rows or bool(columns["score"])
        yield columns
    flags = [flag(rule) for rule in _RULES if rule in options.given()]
    if flags and not has_rows:
        remedy = "check that what they read is whole, or loosen them"
        raise PlsaError(f"the rules leave every list empty: {', '.join(flags)}; {remedy}")
