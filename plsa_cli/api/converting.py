"""`convert`: writing the counts that `train` would fit, in the Java format.

That is the format of the Java program that plsa replaces: a line for each document, with its name and its
words' counts.
"""

from pathlib import Path

from plsa_cli.api.training_job import TrainingJob
from plsa_cli.io.formats.java import write_java
from plsa_cli.options.declaration import warn_unused
from plsa_cli.options.training import ConvertOptions, JobOptions
from plsa_cli.runtime.workspace import Workspace
from plsa_cli.runtime.writing import open_output


def convert_corpus(options: ConvertOptions, path: Path, workspace: Workspace) -> None:
    if options.passages:
        warn_unused(["passages"], "on `convert`, which writes whole documents")
    with open_output(path, compress=True) as file:
        job = TrainingJob(options.without(["passages"]).restricted_to(JobOptions))
        # The counts cover only the first `n_words` words, since the rest were pruned.
        corpus, counts = job.read(workspace)
        write_java(file, corpus.documents, corpus.words.part(0, corpus.n_words), counts.rows)
