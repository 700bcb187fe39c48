"""From a path to a corpus: the one way in for every command."""

from dataclasses import replace
from pathlib import Path

from plsa_cli.corpus.build import Omissions, build
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.corpus.intake import Rules
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.files import read_chunks
from plsa_cli.readers import java
from plsa_cli.readers.options import ReadOptions
from plsa_cli.workspace import Workspace


def load_corpus(path: str, options: ReadOptions, workspace: Workspace, *, ratings: bool = False) -> Corpus:
    """Read a corpus to train on, and say how it was read."""
    corpus, omissions = _read(path, options, Rules(ratings=ratings), workspace)
    if not corpus.n_documents:
        raise PlsaError(f"{path}: the corpus is empty, or no word in it has a weight; check the file")
    _describe(path, corpus, omissions)
    return corpus


def load_like(
    path: str, options: ReadOptions, trained: Corpus, workspace: Workspace, *, ratings: bool = False
) -> Corpus:
    """Read new documents as `trained` was cut and weighted. None is dropped and no word is pruned."""
    return _read(path, options, Rules(ratings=ratings, keep_empty=True), workspace)[0]


def _read(path: str, options: ReadOptions, rules: Rules, workspace: Workspace) -> tuple[Corpus, Omissions]:
    if Path(path).is_dir():
        files = sorted(file for file in Path(path).iterdir() if not file.name.startswith("."))
        batches = java.read_folder(files, options.encoding)
    else:
        batches = java.read_file(read_chunks(path, options.encoding), path)
    corpus, omissions = build(batches, replace(rules, skip_invalid=bool(options.skip_invalid)), workspace)
    return replace(corpus, reading=options.given()), omissions


def _describe(path: str, corpus: Corpus, omissions: Omissions) -> None:
    sizes = counted(corpus.n_documents, corpus.document_noun), counted(corpus.n_words, corpus.word_noun)
    notes.info(f"read {path} in the Java format: {', '.join(sizes)}")
    if omissions.n_invalid:
        notes.warning(f"left out {counted(omissions.n_invalid, 'invalid entry', 'invalid entries')}")
    if omissions.n_skipped:
        skipped = counted(omissions.n_skipped, corpus.document_noun)
        names = listed(omissions.skipped, omissions.n_skipped)
        notes.warning(f"skipped {skipped} with no {corpus.word_noun}s: {names}")
    if omissions.n_repeated:
        names = listed(omissions.repeated, omissions.n_repeated)
        notes.warning(f"a repeated name stands for separate documents, and --to means the first: {names}")
