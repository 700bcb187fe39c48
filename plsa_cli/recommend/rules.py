"""What may be recommended: today's catalogue, its new items, and the lists of what to leave out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, announce, counted, listed, logger
from plsa_cli.options import ReadOptions
from plsa_cli.runtime.arrays import Array, Ranking, blocks, concatenated, top_k
from plsa_cli.runtime.workspace import Workspace

# A new item scores as so many known ones with the nearest titles do, each by this power of its cosine.
_LIKE, _POWER = 10, 4
_CHECK_THE_FILE = "check that it is whole, and spells the ids as the log does"


class Offer(NamedTuple):
    """The first `n_words` items of `corpus` can be ranked: the model's, and then any new ones.

    Only those of the model have the same numbers here and there. Find any other item by its id.
    """

    corpus: Corpus
    is_barred: Array | None = None
    likenesses: CSR | None = None

    def with_catalogue(
        self,
        path: str,
        options: ReadOptions,
        where: Sequence[str],
        new_items: bool,
        recent_buyers: Callable[[], Array],
        workspace: Workspace,
    ) -> "Offer":
        """With its titles, and only its items that meet the conditions.

        `recent_buyers` gives the number that each of the model's items has lately had.
        """
        from plsa_cli.io.lists import read_catalogue
        from plsa_cli.io.metadata import catalogue_of

        n_known = self.corpus.n_words
        table = read_catalogue(path, options, bool(where))
        listed_ids = table["item"].to_list()
        if where:
            _warn_of_missing_items(path, self.corpus, listed_ids, recent_buyers)
        corpus = _with_new_items(self.corpus, listed_ids) if new_items else self.corpus
        titles, chosen = catalogue_of(table, corpus, options, where)
        offer = Offer(corpus._replace(labels=titles), None if chosen is None else ~chosen[: corpus.n_words])
        if not new_items:
            return offer
        likenesses = _likenesses(titles.tolist(0, corpus.n_words), n_known, workspace)
        logger.info(f"{path} has {counted(len(likenesses), 'new item')}")
        if len(alone := np.flatnonzero(likenesses.lengths() == 0)):
            cause = (
                f"left out {counted(len(alone), 'new item')} whose title shares no word with a known one's"
            )
            logger.warning(f"{cause}: {listed(corpus.words.take(alone + n_known))}")
        return offer._replace(likenesses=likenesses)

    def with_lists(self, exclude: Any, only: Any, encoding: str | None) -> "Offer":
        """Without the items that are in the list `exclude`, or are not in the list `only`."""
        if exclude is None and only is None:
            return self
        from plsa_cli.io.lists import read_item_ids
        from plsa_cli.io.source import name_of

        corpus, is_barred = self.corpus, np.full(len(self.corpus.words), only is not None)
        if only is not None:
            is_barred[read_item_ids(only, encoding, corpus)] = False
            if is_barred[: corpus.n_words].all():
                cause = f"{name_of(only)}: it names no {corpus.word_noun} that the model can recommend"
                raise PlsaError(f"{cause}; write one id a line, spelled as in the training data")
        if exclude is not None:
            is_barred[read_item_ids(exclude, encoding, corpus)] = True
        is_barred = is_barred[: corpus.n_words]
        return self._replace(is_barred=is_barred if self.is_barred is None else is_barred | self.is_barred)


def _likenesses(titles: list[str], n_known: int, workspace: Workspace) -> CSR:
    """New items x known ones, from the `titles` of the known and then the new. A row adds up to 1 or 0."""
    from plsa_cli.io.load import texts_as_corpus
    from plsa_cli.query.vectors import TermVectors

    n_new, nothing = len(titles) - n_known, np.zeros(0, np.int64)
    found = [Ranking(nothing, nothing, nothing)]
    if any(titles[n_known:]):
        vectors = TermVectors.tf_idf(texts_as_corpus(titles, workspace))
        for part in blocks(n_new, len(titles)):
            cosines = vectors.scores(vectors.vectors(np.arange(part.start, part.stop) + n_known))[:, :n_known]
            best = top_k(np.where(cosines > 0, cosines, -np.inf), _LIKE)
            found.append(best._replace(rows=best.rows + part.start))
    rows, ids, cosines = concatenated(found)
    weights = cosines.astype(float) ** _POWER
    return CSR.from_coo(rows, ids, weights / np.bincount(rows, weights)[rows], (n_new, n_known))


def _with_new_items(corpus: Corpus, listed_ids: list[str]) -> Corpus:
    """`corpus` with a catalogue's new items, placed after the items that have topics.

    An item is new if the log lacks it, or has it only as a return.
    """
    numbers = corpus.words.find(listed_ids)
    is_new = (numbers < 0) | (corpus.frequencies[np.maximum(numbers, 0)] == 0)
    new_ids = [item for item, is_wanted in zip(listed_ids, is_new, strict=True) if is_wanted and item]
    n_known = corpus.n_words
    others = np.setdiff1d(np.arange(n_known, len(corpus.words)), numbers[is_new])

    def widened(strings: Strings, of_new_items: list[str]) -> Strings:
        return Strings.of([*strings.tolist(0, n_known), *of_new_items, *strings.take(others)])

    return corpus._replace(
        words=widened(corpus.words, new_ids),
        labels=corpus.labels and widened(corpus.labels, [""] * len(new_ids)),
        n_words=n_known + len(new_ids),
    )


def _warn_of_missing_items(
    path: str, corpus: Corpus, listed_ids: list[str], recent_buyers: Callable[[], Array]
) -> None:
    """--where bars every item that the catalogue lacks, so a truncated one would quietly spoil the lists."""
    is_missing = np.ones(len(corpus.words), bool)
    numbers = corpus.words.find(listed_ids)
    is_missing[numbers[numbers >= 0]] = False
    is_missing = is_missing[: corpus.n_words]
    if not is_missing.any():
        return
    buyers = recent_buyers()
    missing_buyers = np.where(is_missing, buyers, 0)
    if 2 * missing_buyers.sum() <= buyers.sum():
        return
    share = missing_buyers.sum() / buyers.sum()
    example = listed(corpus.words.take([int(missing_buyers.argmax())]))
    fault = (
        f"the catalogue lacks {share:.0%} of what sold lately, such as {example}, and --where leaves that out"
    )
    announce(f"{path}: {fault}; {_CHECK_THE_FILE}")


class BarredPairs(NamedTuple):
    """For each of `users`, the items that they must not be given. `rows` has an empty last one for others."""

    users: Strings
    rows: CSR

    @classmethod
    def of(cls, users: Strings, owners: Array, items: Array, n_items: int) -> "BarredPairs":
        """Pair i is of users[owners[i]] and items[i]. Those of items that cannot be ranked are dropped."""
        kept = np.flatnonzero((items >= 0) & (items < n_items))
        kept = kept[np.argsort(owners[kept], kind="stable")]
        return cls(users, CSR.from_coo(owners[kept], items[kept], kept, (len(users) + 1, n_items)))

    @classmethod
    def read(cls, data: Any, encoding: str | None, corpus: Corpus, history: Corpus | None) -> "BarredPairs":
        """The pairs of --exclude-pairs. A user may be one of `corpus`, or of the `history` that is served."""
        from plsa_cli.io.load import numbered_pairs
        from plsa_cli.io.source import name_of, paths_of

        pairs = numbered_pairs(data, ReadOptions(encoding=encoding), corpus.reading)
        (users, owners), (item_ids, places) = pairs
        items = corpus.words.find(item_ids.tolist())
        is_known_user = corpus.documents.find(users.tolist()) >= 0
        if history:
            is_known_user |= history.documents.find(users.tolist()) >= 0
        if len(items) and (items < 0).all() and not is_known_user.any():
            cause = (
                f"it has none of the model's users or items, only such as {listed([users[0], item_ids[0]])}"
            )
            raise PlsaError(f"{name_of(data)}: {cause}; write a user's id and then an item's on each line")
        if len(unknown := np.flatnonzero(items < 0)):
            many = counted(len(unknown), "unknown item")
            logger.warning(f"{name_of(data)}: ignored {many}: {listed(item_ids.take(unknown))}")
        is_empty_list = not len(owners) and not paths_of(data)
        if not is_empty_list and not (is_known_user[owners] & (items[places] >= 0)).any():
            fault = "no row has a known user and a known item, so --exclude-pairs leaves nothing out"
            announce(f"{name_of(data)}: {fault}; {_CHECK_THE_FILE}")
        return cls.of(users, owners, items[places], corpus.n_words)

    @classmethod
    def of_seen_new_items(cls, log: Corpus, offer: Offer, n_known: int) -> "BarredPairs":
        """The pairs of `log` whose item is new. The model counts as seen only its own `n_known` items."""
        new_ids = offer.corpus.words.tolist(n_known, offer.corpus.n_words)
        numbers = log.words.find(new_ids)
        in_log = np.flatnonzero(numbers >= 0)
        places, owners, _ = log.counts.postings(numbers[in_log]).coo()
        users, owners = np.unique(owners, return_inverse=True)
        names = Strings.from_lines(log.documents.bytes_of(users))
        return cls.of(names, owners, n_known + in_log[places], offer.corpus.n_words)

    @classmethod
    def of_basket(cls, items: Sequence[str], offer: Offer) -> "BarredPairs":
        """The items of a basket, for its one user, whose name is empty."""
        numbers = offer.corpus.words.find(items)
        return cls.of(Strings.of([""]), np.zeros(len(numbers), int), numbers, offer.corpus.n_words)

    def of_users(self, names: Strings) -> CSR:
        """A row for each of `names`."""
        return self.rows.take(self.users.hashed().find(names.tolist()) % len(self.rows))
