"""What may be recommended: the model's items and a catalogue's new ones, less those that are ruled out.

A catalogue is the user's file of item ids, with titles and other columns. A new item is one that only it has.
A corpus holds items as its `words`, and their titles as its `labels`.

The readers are imported when a file is named, so that a plain recommendation loads only numpy.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import PlsaError, announce, counted, listed, logger
from plsa_cli.options.reading import ReadOptions
from plsa_cli.runtime.arrays import Array, blocks
from plsa_cli.runtime.ranking import Ranking, concatenated, top_k
from plsa_cli.runtime.workspace import Workspace

CHECK_THE_FILE = "check that it is whole, and spells the ids as the log does"
# A new item's score is a weighted mean of those of so many known items with the nearest titles. A weight is
# this power of the titles' cosine, so that the nearest few decide. Both values are heuristic.
_N_SIMILAR_TITLES = 10
_COSINE_POWER = 4


class Catalogue(NamedTuple):
    """The first `n_words` items of `corpus` can be ranked: the model's, and then any new ones.

    The new items displace the model's items that have no topics, which come after them here. So only an item
    with topics has the same number here as in the model. Find any other by its id.
    """

    corpus: Corpus
    # A mask of the items that must not be ranked.
    is_barred: Array | None = None
    # New items x known ones: the similarities by which a new item takes its score. A row adds up to 1 or 0.
    new_item_similarities: CSR | None = None

    @classmethod
    def read(
        cls,
        path: str,
        trained: Corpus,
        options: ReadOptions,
        workspace: Workspace,
        *,
        where: Sequence[str],
        new_items: bool,
        recent_buyers: Callable[[], Array],
    ) -> "Catalogue":
        """The items of `trained`, with the titles in the file `path`, and only those that meet `where`.

        With `new_items`, also the file's items that the log lacks. `recent_buyers` returns how many users
        each of the model's items has lately had.
        """
        from plsa_cli.io.lists import read_catalogue
        from plsa_cli.io.metadata import catalogue_of

        table = read_catalogue(path, options, with_columns=bool(where))
        listed_ids = table["item"].to_list()
        if where:
            _warn_of_missing_items(path, trained, listed_ids, recent_buyers)
        corpus = _with_new_items(trained, listed_ids) if new_items else trained
        titles, meets_conditions = catalogue_of(table, corpus, options, where)
        corpus = replace(corpus, labels=titles)
        is_barred = None if meets_conditions is None else ~meets_conditions[: corpus.n_words]
        if not new_items:
            return cls(corpus, is_barred)

        similarities = _title_similarities(titles.tolist(0, corpus.n_words), trained.n_words, workspace)
        logger.info(f"{path} has {counted(len(similarities), 'new item')}")
        unlike_any = trained.n_words + np.flatnonzero(similarities.lengths() == 0)
        if len(unlike_any):
            subject = f"{counted(len(unlike_any), 'new item')} whose title shares no word with a known one's"
            logger.warning(f"left out {subject}: {listed(corpus.words.take(unlike_any))}")
        return cls(corpus, is_barred, similarities)

    def with_lists(self, exclude: Any, only: Any, encoding: str | None) -> "Catalogue":
        """Without the items that are in the list `exclude`, or are not in the list `only`."""
        if exclude is None and only is None:
            return self
        from plsa_cli.io.lists import read_item_ids
        from plsa_cli.io.source import name_of

        corpus = self.corpus
        is_barred = np.full(len(corpus.words), only is not None)
        if only is not None:
            is_barred[read_item_ids(only, encoding, corpus)] = False
            if is_barred[: corpus.n_words].all():
                cause = f"{name_of(only)}: it names no {corpus.word_noun} that the model can recommend"
                raise PlsaError(f"{cause}; write one id a line, spelled as in the training data")
        if exclude is not None:
            is_barred[read_item_ids(exclude, encoding, corpus)] = True
        is_barred = is_barred[: corpus.n_words]
        if self.is_barred is not None:
            is_barred |= self.is_barred
        return self._replace(is_barred=is_barred)


def _title_similarities(titles: list[str], n_known: int, workspace: Workspace) -> CSR:
    """New items x known ones, from the `titles` of the known and then the new. A row adds up to 1 or 0."""
    from plsa_cli.io.load import texts_as_corpus
    from plsa_cli.query.vectors import TermVectors

    n_new = len(titles) - n_known
    nothing = np.zeros(0, np.int64)
    rankings = [Ranking(nothing, nothing, nothing)]
    if any(titles[n_known:]):
        tf_idf = TermVectors.tf_idf(texts_as_corpus(titles, workspace))
        for block in blocks(n_new, len(titles)):
            new_titles = n_known + np.arange(block.start, block.stop)
            cosines = tf_idf.scores(tf_idf.vectors(new_titles))[:, :n_known]
            nearest = top_k(np.where(cosines > 0, cosines, -np.inf), _N_SIMILAR_TITLES)
            rankings.append(nearest._replace(rows=nearest.rows + block.start))
    new_items, known_items, cosines = concatenated(rankings)
    weights = cosines.astype(float) ** _COSINE_POWER
    row_sums = np.bincount(new_items, weights)
    return CSR.from_coo(new_items, known_items, weights / row_sums[new_items], (n_new, n_known))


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

    return replace(
        corpus,
        words=widened(corpus.words, new_ids),
        labels=widened(corpus.labels, [""] * len(new_ids)) if corpus.labels else None,
        n_words=n_known + len(new_ids),
    )


def _warn_of_missing_items(
    path: str, corpus: Corpus, listed_ids: list[str], recent_buyers: Callable[[], Array]
) -> None:
    """Warn if the items that the catalogue lacks make up more than half of the recent sales.

    --where bars every such item, so a truncated catalogue would quietly spoil the lists.
    """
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
    fault = f"the catalogue lacks {share:.0%} of what sold lately, such as {example}"
    announce(f"{path}: {fault}, and --where leaves that out; {CHECK_THE_FILE}")
