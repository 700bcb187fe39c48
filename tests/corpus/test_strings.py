import pytest

from plsa_cli.corpus.strings import Strings


@pytest.mark.parametrize("n_others", [0, 50])
def test_a_name_is_found_however_many_are_asked_for(n_others):
    names = Strings.of(["a", "b c", "a"])
    wanted = ["b\tc", "a", *["absent"] * n_others]
    expected = [1, 0, *[-1] * n_others]
    assert names.find(wanted).tolist() == expected
    assert names.hashed().find(wanted).tolist() == expected
