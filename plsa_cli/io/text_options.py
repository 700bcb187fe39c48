"""From the options for text to the rules that cut it, in the steps in which its languages become known."""

import Stemmer

from plsa_cli.errors import UsageError, quoted
from plsa_cli.io.word_lists import side_lines
from plsa_cli.options.reading import ReadOptions
from plsa_cli.text import languages
from plsa_cli.text.folding import folded
from plsa_cli.text.rules import TextRules

# Languages are detected on about so many texts at first, and on so much of the start of each.
SAMPLED_TEXTS = 200
SAMPLED_CHARACTERS = 600


def rules_for(options: ReadOptions, inherited: TextRules | None = None) -> TextRules:
    """The rules as far as `options` decide them. Word lists that they do not name are `inherited`."""
    stemmers = [*Stemmer.algorithms(), "none"]
    if options.stemmer not in (None, *stemmers):
        raise UsageError(f"--stemmer {quoted(str(options.stemmer))} is not one of {', '.join(stemmers)}")
    rules = TextRules(options.title_weight, is_tokenized=options.tokenized, stemmer=options.stemmer)
    if inherited:
        rules = rules._replace(
            user_stop_list=inherited.user_stop_list,
            user_words=inherited.user_words,
            phrases=inherited.phrases,
        )
    if options.language:
        rules = starting_with(rules, languages.named_languages(options.language))
    if options.stopwords is not None:
        lines = word_lines(options.stopwords, options.encoding)
        stop_words = " ".join(lines).replace(",", " ").split()
        rules = rules._replace(user_stop_list=sorted(set(stop_words)))
    if options.user_dict is not None:
        # Jieba's own dictionaries have a frequency and a tag after the word.
        lines = word_lines(options.user_dict, options.encoding)
        rules = rules._replace(user_words=sorted({line.split()[0] for line in lines}))
    return rules


def starting_with(rules: TextRules, language_names: list[str]) -> TextRules:
    """`rules` with what splitting text into tokens must know of its languages."""
    return rules._replace(languages=language_names, has_turkish_case=language_names[0] == "turkish")


def settled(rules: TextRules, language_names: list[str], *, keeps_stop_words: bool = False) -> TextRules:
    """`rules` with the stop words and negations of these languages, and their stemmer if none was chosen."""
    stop_list, stop_lists = ([], None) if keeps_stop_words else languages.stop_lists(language_names)
    return rules._replace(
        languages=language_names,
        stop_list=stop_list,
        stop_lists=stop_lists,
        negations=None if rules.is_tokenized else languages.negations(language_names),
        stemmer=rules.stemmer or languages.stemmer_for(language_names),
        stemmer_version=Stemmer.version(),
    )


def word_lines(path: str | list[str], encoding: str | None) -> list[str]:
    """The folded lines of a word list, without blank ones and comments."""
    lines = (folded(line.replace("\0", " ")).strip() for _, line in side_lines(path, encoding))
    return [line for line in lines if line and not line.startswith("#")]
