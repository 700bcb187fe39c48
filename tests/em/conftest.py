import pytest

from tests.benchmarks.inputs import write_corpus
from tests.helpers import plsa


@pytest.fixture(scope="session")
def large_corpus(tmp_path_factory):
    """Just over one shard's worth of non-zeros."""
    return write_corpus(tmp_path_factory.mktemp("large") / "corpus.txt", 22_000, 100, 5000)


@pytest.fixture(scope="session")
def large_model(large_corpus):
    """The folder of a model of `large_corpus` that was trained in memory, in one process."""
    folder = large_corpus.with_name("model")
    plsa("train", large_corpus, 8, 20, "--snapshots", 1, "-m", folder)
    return folder
