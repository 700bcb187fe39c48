"""Tell the user how a file was read, and what was left out."""

from plsa_cli.corpus.build import Omissions
from plsa_cli.corpus.corpus import Corpus
from plsa_cli.errors import PlsaError, counted, listed, notes
from plsa_cli.readers.options import LOG_COLUMNS, TEXT_COLUMNS, ReadOptions, flag
from plsa_cli.readers.request import Request

_ONLY_FOR = {
    "text": (*TEXT_COLUMNS, "title", "title_weight", "tokenized", "stemmer", "stopwords", "user_dict"),
    "log": (*LOG_COLUMNS, "date_order"),
    "counts": ("vocab",),
}


def describe(request: Request, how: str, corpus: Corpus, omissions: Omissions) -> None:
    counts = request.faults.counts
    sizes = counted(corpus.n_documents, corpus.document_noun), counted(corpus.n_words, corpus.word_noun)
    asides = [
        (omissions.n_pruned, corpus.word_noun, "left out of the topics and kept for search"),
        (counts["anonymous"], "row", "with no user left out"),
        (omissions.n_weightless, "pair", "of net weight zero or less kept only as seen"),
    ]
    told = [f"{counted(count, noun)} {fate}" for count, noun, fate in asides if count]
    notes.info("; ".join([f"read {request.path} {how}: {', '.join(sizes)}", *told]))
    invalid = [
        counted(counts["line"], "invalid line"),
        counted(counts["entry"], "invalid entry", "invalid entries"),
    ]
    if invalid := [text for text in invalid if not text.startswith("0")]:
        notes.warning(f"left out {' and '.join(invalid)}")
    if counts["time"]:
        notes.warning(f"the time of {counted(counts['time'], 'row')} could not be read, and is not used")


def describe_documents(corpus: Corpus, omissions: Omissions) -> None:
    if omissions.n_skipped:
        skipped = counted(omissions.n_skipped, corpus.document_noun)
        where = " in the topics" if corpus.n_documents < len(corpus.documents) else ""
        names = listed(omissions.skipped, omissions.n_skipped)
        notes.warning(f"skipped {skipped} with no {corpus.word_noun}s{where}: {names}")
    if omissions.n_repeated:
        names = listed(omissions.repeated, omissions.n_repeated)
        notes.warning(f"a repeated name stands for separate documents, and --to means the first: {names}")


def warn_of_idle_options(options: ReadOptions, how: str, kind: str) -> None:
    idle = [
        name
        for other, names in _ONLY_FOR.items()
        if other != kind
        for name in names
        if name in options.given()
    ]
    if idle:
        notes.warning(f"no effect on a corpus read {how}: {', '.join(map(flag, idle))}")


def nothing_to_train_on(request: Request, how: str, kind: str, omissions: Omissions) -> PlsaError:
    if omissions.n_pruned and request.options.any_of(("min_df", "max_df")):
        cause = "pruning leaves no word; lower --min-df or raise --max-df"
    elif kind == "text" and omissions.n_skipped:
        cause = (
            f"read {how}, it has only stop words, numbers and single letters; "
            "pass --tokenized to keep them, or check --format and --encoding"
        )
    else:
        cause = "the corpus is empty, or no word in it has a weight; check the file"
    return PlsaError(f"{request.path}: {cause}")
