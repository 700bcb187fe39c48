"""The items that particular users must not be given."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, announce, counted, listed, logger
from plsa_cli.options.reading import ReadOptions
from plsa_cli.recommend.catalogue import CHECK_THE_FILE, Catalogue
from plsa_cli.runtime.arrays import Array


class BarredPairs(NamedTuple):
    """Pairs of a user and an item. Users go by their names, since the model need not know them."""

    user_names: Strings
    # Those users x a catalogue's items. An empty last row stands for every other user.
    rows: CSR

    @classmethod
    def of(cls, user_names: Strings, users: Array, items: Array, n_items: int) -> "BarredPairs":
        """Pair i is of user_names[users[i]] and items[i]. It is dropped unless 0 <= items[i] < `n_items`."""
        kept = np.flatnonzero((items >= 0) & (items < n_items))
        kept = kept[np.argsort(users[kept], kind="stable")]
        shape = len(user_names) + 1, n_items
        return cls(user_names, CSR.from_coo(users[kept], items[kept], np.ones(len(kept)), shape))

    @classmethod
    def read(
        cls, data: Any, encoding: str | None, catalogue: Catalogue, history: Corpus | None
    ) -> "BarredPairs":
        """The pairs of --exclude-pairs. `data` is a file, or pairs that are passed from Python.

        Users are checked against the model and the `history`, which is the log of --history, but only to
        report a file that seems to be the wrong one.
        """
        from plsa_cli.io.load import numbered_pairs
        from plsa_cli.io.source import name_of, paths_of

        corpus = catalogue.corpus
        source = name_of(data)
        # Each pair's user and item are positions among the distinct names.
        (user_names, users), (item_names, listed_items) = numbered_pairs(
            data, ReadOptions(encoding=encoding), corpus.reading
        )
        item_numbers = corpus.words.find(item_names.tolist())
        is_known_item = item_numbers >= 0
        is_known_user = corpus.documents.find(user_names.tolist()) >= 0
        if history:
            is_known_user |= history.documents.find(user_names.tolist()) >= 0

        if len(item_names) and not is_known_item.any() and not is_known_user.any():
            examples = listed([user_names[0], item_names[0]])
            cause = f"it has none of the model's users or items, only such as {examples}"
            raise PlsaError(f"{source}: {cause}; write a user's id and then an item's on each line")
        if not is_known_item.all():
            unknown = item_names.take(np.flatnonzero(~is_known_item))
            logger.warning(f"{source}: ignored {counted(len(unknown), 'unknown item')}: {listed(unknown)}")
        is_empty_list = not len(users) and not paths_of(data)
        if not is_empty_list and not (is_known_user[users] & is_known_item[listed_items]).any():
            fault = "no row has a known user and a known item, so --exclude-pairs leaves nothing out"
            announce(f"{source}: {fault}; {CHECK_THE_FILE}")
        return cls.of(user_names, users, item_numbers[listed_items], corpus.n_words)

    @classmethod
    def of_seen_new_items(cls, log: Corpus, catalogue: Catalogue, n_known: int) -> "BarredPairs":
        """The pairs of `log` whose item is new: in the catalogue, but after the model's own `n_known` items.

        The model cannot record that a user has seen such an item, so the pair is barred instead.
        """
        n_items = catalogue.corpus.n_words
        numbers_in_log = log.words.find(catalogue.corpus.words.tolist(n_known, n_items))
        new_items_in_log = np.flatnonzero(numbers_in_log >= 0)
        # The postings are those items x the log's users.
        positions, users_in_log, _ = log.counts.postings(numbers_in_log[new_items_in_log]).coo()
        distinct_users, users = np.unique(users_in_log, return_inverse=True)
        user_names = Strings.from_lines(log.documents.bytes_of(distinct_users))
        return cls.of(user_names, users, n_known + new_items_in_log[positions], n_items)

    @classmethod
    def of_basket(cls, item_names: Sequence[str], catalogue: Catalogue) -> "BarredPairs":
        """The items of a basket, for its one user, whose name is empty."""
        items = catalogue.corpus.words.find(item_names)
        return cls.of(Strings.of([""]), np.zeros(len(items), int), items, catalogue.corpus.n_words)

    def of_users(self, names: Strings) -> CSR:
        """The users `names` x items, whose non-zeros are the barred pairs."""
        users = self.user_names.hashed().find(names.tolist())
        return self.rows.take(np.where(users >= 0, users, len(self.user_names)))
