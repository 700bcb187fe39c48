"""`sweep`: fitting several numbers of topics to one split of a corpus."""

from typing import NamedTuple

from plsa_cli.api.training_job import TrainingJob
from plsa_cli.em.session import Session
from plsa_cli.io.rows import Columns
from plsa_cli.options.training import JobOptions, SweepOptions
from plsa_cli.runtime.libraries import one_blas_thread
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.tuning.sweep import WORTHWHILE, sweep_rows


class Sweep(NamedTuple):
    # A row for each number of topics: topics, perplexity, npmi, seconds, recommended.
    columns: Columns
    # What the corpus calls a word.
    word_noun: str

    def page(self, corpus_name: str) -> bytes:
        """An HTML page that plots the rows."""
        from plsa_cli.report.pages import sweep_page

        # WORTHWHILE is the share by which more topics must lower the perplexity to be recommended.
        return sweep_page(corpus_name, self.columns, WORTHWHILE, self.word_noun)


def sweep_corpus(options: SweepOptions, workspace: Workspace) -> Sweep:
    job = TrainingJob(options.without(["topics"]).restricted_to(JobOptions))
    with one_blas_thread():
        corpus, counts = job.read(workspace)
        columns = sweep_rows(counts, list(options.topics), Session(job.settings, workspace))
    return Sweep(columns, corpus.word_noun)
