"""`train` and `sweep` from Python. They work in memory, and write nothing."""

from pathlib import Path

from plsa_cli.api.calls import Row, as_rows, function_with
from plsa_cli.api.naming import with_names_of
from plsa_cli.api.open_model import workspace_for
from plsa_cli.api.topic_model import TopicModel
from plsa_cli.api.training_job import TrainingJob, runner_for
from plsa_cli.api.warm_start import stored_in
from plsa_cli.em.axes import axes_of
from plsa_cli.em.session import Session
from plsa_cli.errors import UsageError
from plsa_cli.model.provenance import Recipe
from plsa_cli.model.trained import Model
from plsa_cli.options import checks
from plsa_cli.options.training import SweepOptions, TrainOptions


@function_with(TrainOptions)
def train(options: TrainOptions) -> TopicModel:
    """Fit a model to `data`: paths, a list of strings, a pandas or polars frame, or a scipy matrix.

    The options are those of `plsa train`, such as `auto=True` or `text_column="body"`. Nothing is written
    until the result's `save`. `warm_start` is a model to start from, or True for that of the folder `model`.
    """
    stored = _model_to_start_from(options)
    job = TrainingJob(options, stored)
    workspace = workspace_for(options)
    with runner_for(options.scheduler, workspace) as runner:
        corpus, counts = job.read(workspace)
        session = Session(job.settings, workspace, axes_of(corpus), runner)
        job.warm_up(corpus, session)
        trained = job.fit(corpus, counts, session)
    if isinstance(stored, Model):
        # Carry over the names that the user gave to the topics.
        trained = with_names_of(stored, trained)
    return TopicModel(trained, options, is_forced=options.force)


@function_with(SweepOptions)
def sweep(options: SweepOptions) -> list[Row]:
    """Fit each number of `topics` to `data`. Rows: topics, perplexity, npmi, seconds, recommended."""
    from plsa_cli.api.sweeping import sweep_corpus

    return as_rows([sweep_corpus(options, workspace_for(options)).columns])


def _model_to_start_from(options: TrainOptions) -> Model | Recipe | None:
    """None for a cold start. Of a damaged model there may be only the `Recipe`: its options and paths."""
    if options.model is not None and options.warm_start is not True:
        raise UsageError("`model` names the folder for `warm_start=True`; to write a model, call its `save`")
    if isinstance(options.warm_start, TopicModel):
        return options.warm_start._model
    if checks.SWITCH.apply("--warm-start", options.warm_start):
        return stored_in(Path(options.model or "model"))
    return None
