"""What may be recommended: today's catalogue, its new items, and the lists of what to leave out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, counted, listed, logger
from plsa_cli.options import ReadOptions
from plsa_cli.runtime.arrays import Array, Ranking, blocks, concatenated, top_k
from plsa_cli.runtime.workspace import Workspace

# A new item scores as so many known ones with the nearest titles do, each by this power of its cosine.
_LIKE, _POWER = 10, 4


class Offer(NamedTuple):
    """The first `n_words` items of `corpus` can be ranked: the model's, and then any new ones."""

    corpus: Corpus
    is_barred: Array | None = None
    likenesses: CSR | None = None

    def with_catalogue(
        self, path: str, options: ReadOptions, where: Sequence[str], new_items: bool, workspace: Workspace
    ) -> "Offer":
        """With its titles, and only its items that meet the conditions."""
        from plsa_cli.io.lists import read_catalogue
        from plsa_cli.io.metadata import catalogue_of

        corpus, n, table = self.corpus, self.corpus.n_words, read_catalogue(path, options, bool(where))
        if new_items:
            ids = table["item"].to_list()
            new = [name for name, i in zip(ids, corpus.words.find(ids), strict=True) if i < 0 and name]

            def widened(strings: Strings, added: list[str]) -> Strings:
                return Strings.of([*strings.tolist(0, n), *added, *strings.tolist(n)])

            labels = corpus.labels and widened(corpus.labels, [""] * len(new))
            corpus = corpus._replace(words=widened(corpus.words, new), labels=labels, n_words=n + len(new))
        titles, chosen = catalogue_of(table, corpus, options, where)
        offer = Offer(corpus._replace(labels=titles), None if chosen is None else ~chosen[: corpus.n_words])
        if not new_items:
            return offer
        likenesses = _likenesses(titles.tolist(0, corpus.n_words), n, workspace)
        logger.info(f"{path} has {counted(len(likenesses), 'new item')}")
        if len(alone := np.flatnonzero(likenesses.lengths() == 0)):
            cause = (
                f"left out {counted(len(alone), 'new item')} whose title shares no word with a known one's"
            )
            logger.warning(f"{cause}: {listed(corpus.words.take(alone + n))}")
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


class BarredPairs(NamedTuple):
    """For each of `users`, the items that they must not be given. `rows` has an empty last one for others."""

    users: Strings
    rows: CSR

    @classmethod
    def of(cls, users: Strings, owners: Array, items: Array, n_items: int) -> "BarredPairs":
        kept = np.flatnonzero((items >= 0) & (items < n_items))
        kept = kept[np.argsort(owners[kept], kind="stable")]
        return cls(users, CSR.from_coo(owners[kept], items[kept], kept, (len(users) + 1, n_items)))

    @classmethod
    def read(cls, data: Any, encoding: str | None, corpus: Corpus) -> "BarredPairs":
        from plsa_cli.corpus.vocabulary import match_names
        from plsa_cli.io.load import numbered_pairs
        from plsa_cli.io.source import name_of

        (users, owners), (names, places) = numbered_pairs(
            data, ReadOptions(encoding=encoding), corpus.reading
        )
        items = match_names(names, corpus.words)
        if len(names) and (items < 0).all() and (match_names(users, corpus.documents) < 0).all():
            cause = f"it has none of the model's users or items, only such as {listed([users[0], names[0]])}"
            raise PlsaError(f"{name_of(data)}: {cause}; write a user's id and then an item's on each line")
        if len(unknown := np.flatnonzero(items < 0)):
            many = counted(len(unknown), "unknown item")
            logger.warning(f"{name_of(data)}: ignored {many}: {listed(names.take(unknown))}")
        return cls.of(users, owners, items[places], corpus.n_words)

    def of_users(self, names: Strings) -> CSR:
        from plsa_cli.corpus.vocabulary import match_names

        return self.rows.take(match_names(names, self.users, last_again=True) % len(self.rows))
