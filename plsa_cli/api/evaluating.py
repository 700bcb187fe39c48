"""`evaluate`: the measures of a model on held-out data or, with none, of its topics alone.

Each kind of measure is imported when it is asked for, since most load compiled code or scipy.
A model's `family` is that of counts or of ratings, and its `require` refuses what that family cannot do.
"""

from collections.abc import Iterator

from plsa_cli.api.open_model import OpenModel
from plsa_cli.errors import UsageError
from plsa_cli.io.rows import Columns, key_value_rows
from plsa_cli.options.queries import EvaluateOptions

Measures = list[tuple[str, float | str]]


def evaluation_rows(opened: OpenModel, options: EvaluateOptions) -> Iterator[Columns]:
    if (options.queries is None) != (options.qrels is None):
        raise UsageError("--queries and --qrels go together")
    measures: Measures = []
    if options.held_out is not None:
        measures += _perplexity(opened, options)
    if options.qrels is not None:
        measures += _retrieval(opened, options.qrels, options)
    if options.test is not None:
        test = opened.read(options.test, options)
        by_name = opened.family.test_measures(
            opened.model, test, options.top, options.include_seen, opened.workspace
        )
        measures += by_name.items()
    return key_value_rows("metric", measures or _diagnostics(opened))


def _perplexity(opened: OpenModel, options: EvaluateOptions) -> Measures:
    from plsa_cli.evaluate.perplexity import perplexity_measures

    opened.family.require("held_out")
    held_out = opened.read(options.held_out, options)
    return list(perplexity_measures(opened.model, held_out, opened.workspace).items())


def _retrieval(opened: OpenModel, qrels: str, options: EvaluateOptions) -> Measures:
    from plsa_cli.evaluate.retrieval import retrieval_measures
    from plsa_cli.io.lists import read_judgments, read_queries

    opened.family.require("search")
    texts = read_queries(options.queries, options.encoding)
    judgments = read_judgments(qrels, options.encoding)
    return list(retrieval_measures(opened.model, texts, judgments, opened.workspace.threads).items())


def _diagnostics(opened: OpenModel) -> Measures:
    from plsa_cli.evaluate.diagnostics import diagnose

    between_topics, to_corpus = opened.family.affinities(opened.model.main)
    return diagnose(opened.model, between_topics, to_corpus).rows()
