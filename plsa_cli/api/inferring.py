"""`infer`: the topic vectors of new documents or users, folded in without retraining."""

from collections.abc import Iterator

import numpy as np

from plsa_cli.api.open_model import OpenModel
from plsa_cli.corpus.csr import CSR
from plsa_cli.corpus.matching import in_vocabulary_of
from plsa_cli.corpus.strings import Strings
from plsa_cli.errors import NAMES_LISTED, counted, listed, logger
from plsa_cli.options.queries import InferOptions
from plsa_cli.query.topics import strongest_only
from plsa_cli.runtime.arrays import Array, blocks

# Documents are folded in so many at a time that their p(z|d) has this many cells, which bounds the memory.
_BLOCK_CELLS = 1 << 21


def inferred_blocks(opened: OpenModel, options: InferOptions) -> Iterator[tuple[Strings, Array]]:
    """For each block of the new documents, their names and their p(z|d), as documents x topics."""
    trained = opened.corpus
    new = opened.read(options.data, options)
    # The new documents x the words that the topics have. Other words are dropped.
    rows = in_vocabulary_of(new, trained, trained.n_words, opened.workspace)
    is_empty = rows.where(trained.values.is_observed(rows.data[:])).lengths() == 0
    if is_empty.any():
        empty = np.flatnonzero(is_empty)
        subject = f"{counted(len(empty), trained.document_noun)} with no known {trained.word_noun}"
        names = listed(new.documents.take(empty[:NAMES_LISTED]), len(empty))
        logger.warning(f"{subject} got the topics' shares, p(z): {names}")
    for block, p_z_given_d in folded_blocks(opened, rows):
        if options.keep:
            strongest = strongest_only(p_z_given_d, options.keep)
            p_z_given_d = np.where(is_empty[block, None], p_z_given_d, strongest)
        yield new.documents.part(block.start, block.stop), p_z_given_d


def folded_blocks(opened: OpenModel, rows: CSR) -> Iterator[tuple[slice, Array]]:
    """Each block of `rows`, which are documents x the model's words, with its folded-in p(z|d)."""
    main = opened.model.main
    workspace = opened.workspace
    for block in workspace.progress(blocks(len(rows), main.n_topics, _BLOCK_CELLS), "blocks"):
        [folded] = opened.family.fold_in([main], rows.part(block.start, block.stop), workspace)
        yield block, folded.p_z_given_d[:]
