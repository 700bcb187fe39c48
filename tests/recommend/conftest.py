"""Models of the sample logs, each trained once."""

import pytest

from tests.helpers import SAMPLES, plsa


def _trained(factory, name, source, *options):
    """Split a sample log, and train on the larger part. The folder holds train.csv, test.csv and model."""
    folder = factory.mktemp(name)
    plsa("split", SAMPLES / source, "train.csv", "test.csv", cwd=folder)
    plsa("train", "train.csv", *options, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def plain_shop(tmp_path_factory):
    return _trained(tmp_path_factory, "plain-shop", "shop.csv", "-k", 6, "-n", 40)


@pytest.fixture(scope="session")
def auto_shop(tmp_path_factory):
    return _trained(tmp_path_factory, "auto-shop", "shop.csv", "--auto", "-n", 20)


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    return _trained(tmp_path_factory, "films", "ratings.csv", "--ratings", "-k", 4, "-n", 60)
