import pytest

from tests.helpers import SAMPLES, plsa


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Model folders that the command wrote: `text`, `shop` and `films`."""
    root = tmp_path_factory.mktemp("models")
    plsa("train", SAMPLES / "english.jsonl", 4, 20, "-m", root / "text")
    plsa("train", SAMPLES / "shop.csv", "--auto", "-n", 10, "-m", root / "shop")
    plsa("train", SAMPLES / "ratings.csv", "--ratings", "-k", 4, "-n", 20, "-m", root / "films")
    return root
