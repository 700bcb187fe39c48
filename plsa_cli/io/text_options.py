"""The options for text, settled, so that later text is tokenized alike when files and lists have changed."""

import Stemmer

from plsa_cli.errors import UsageError, quoted
from plsa_cli.io.word_lists import side_lines
from plsa_cli.options import TOKENIZER_VERSION, ReadOptions
from plsa_cli.text import languages
from plsa_cli.text.folding import folded

TITLE_WEIGHT = 1.5


def for_text(options: ReadOptions) -> ReadOptions:
    """`options` with the defaults, the languages that were named, and the contents of their word lists."""
    if options.stemmer not in (None, *(stemmers := [*Stemmer.algorithms(), "none"])):
        raise UsageError(f"--stemmer {quoted(str(options.stemmer))} is not one of {', '.join(stemmers)}")
    # Options that have a stop list and no version are those of a model of format 1.
    version = TOKENIZER_VERSION if options.stop_list is None else 1
    options = ReadOptions(title_weight=TITLE_WEIGHT, tokenizer=version)._replace(**options.given())
    if options.languages is None and (options.language or options.tokenizer == 1):
        options = starting_with(options, languages.named_languages(options.language or "english"))
    if options.stopwords is not None:
        lines = word_lines(options.stopwords, options.encoding)
        options = options._replace(user_stop_list=sorted({*" ".join(lines).replace(",", " ").split()}))
    if options.user_dict is not None:
        # Jieba's own dictionaries have a frequency and a tag after the word.
        lines = word_lines(options.user_dict, options.encoding)
        options = options._replace(user_words=sorted({line.split()[0] for line in lines}))
    return options


def starting_with(options: ReadOptions, names: list[str]) -> ReadOptions:
    """`options` with what splitting text into tokens must know of its languages."""
    return options._replace(languages=names, turkish_case=names[0] == "turkish" or None)


def in_languages(options: ReadOptions, names: list[str]) -> ReadOptions:
    """`options` with the stop words, negations and stemmer of `names`, unless they have their own."""
    if options.stop_list is None:
        stop_list, stop_lists = languages.stop_lists(names)
        negations = None if options.tokenized or options.tokenizer == 1 else languages.negations(names)
        options = options._replace(stop_list=stop_list, stop_lists=stop_lists, negations=negations)
    if options.no_builtin_stopwords:
        options = options._replace(stop_list=[], stop_lists=None)
    stemmer = options.stemmer or languages.stemmer_for(names)
    return options._replace(languages=names, stemmer=stemmer, stemmer_version=Stemmer.version())


def word_lines(path: str | list[str], encoding: str | None) -> list[str]:
    lines = (folded(line.replace("\0", " ")).strip() for _, line in side_lines(path, encoding))
    return [line for line in lines if line and not line.startswith("#")]
