"""The cache of compiled kernels, which nothing may poison."""

import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from plsa_cli.native import cache
from tests.helpers import PLSA, SAMPLES, error, plsa, snapshots_in, write


def started(arguments, env):
    return subprocess.Popen([*PLSA, *arguments], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def test_first_runs_at_once_compile_once_and_a_damaged_cache_is_rebuilt(tmp_path):
    env = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "LC_ALL": "C"}
    train = ["train", str(SAMPLES / "corpus.txt"), "4", "5"]
    runs = [started([*train, "-m", f"m{i}"], env) for i in range(3)]
    stderrs = [run.communicate()[1] for run in runs]
    assert sum(b"compiling" in stderr for stderr in stderrs) == 1
    assert [run.returncode for run in runs] == [0, 0, 0]

    (cached,) = (tmp_path / "cache" / "plsa").glob("kernels-*")
    cached.write_bytes(cached.read_bytes()[:-100] + bytes(100))
    assert "compiling" in plsa(*train, env=env).stderr
    assert "compiling" not in plsa(*train, env=env).stderr
    assert snapshots_in("model") == snapshots_in("m0")


def test_a_cache_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "plsa").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "plsa").chmod(0o700)
    assert tmp_path / "plsa" in list(cache._cache_folders())
    (tmp_path / "plsa").chmod(0o777)
    assert tmp_path / "plsa" not in list(cache._cache_folders())


NOISE = """
import atexit, os
print("site says hello", flush=True)
os.write(1, b"and so does a library\\n")
atexit.register(print, "goodbye")
"""


def test_no_noise_and_no_numba_setting_reaches_the_cache(tmp_path):
    train = ["train", SAMPLES / "corpus.txt", 4, 5, "--snapshots", 2]
    clean = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    write("site/sitecustomize.py", NOISE)
    write(".numba_config.yaml", "disable_jit: 1\nboundscheck: 1\n")
    settings = {"NUMBA_OPT": "0", "NUMBA_DUMP_LLVM": "1", "NUMBA_DEBUGINFO": "1", "NUMBA_DISABLE_JIT": "1"}
    assert "compiling" in plsa(*train, env=clean | settings | {"PYTHONPATH": "site"}).stderr
    assert "compiling" not in plsa(*train, "-m", "later", env=clean).stderr
    plsa(*train, "-m", "usual")
    assert snapshots_in("model") == snapshots_in("later") == snapshots_in("usual")


WRITES_NOTHING = "os._exit(0)"
WRITES_RUBBISH = "os.write(int(sys.orig_argv[-1]), b'x' * 99); os._exit(0)"


@pytest.mark.parametrize("ending", [WRITES_NOTHING, WRITES_RUBBISH])
def test_a_compiler_that_ends_early_leaves_nothing_in_the_cache(ending, tmp_path):
    only_in_compiler = f"import os, sys\nif 'plsa_cli.native.compiler' in sys.orig_argv: {ending}\n"
    write("site/sitecustomize.py", only_in_compiler)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": "site"}
    assert "could not be compiled" in error("train", SAMPLES / "corpus.txt", env=env)
    assert not list((tmp_path / "cache").rglob("kernels-*"))


def test_another_version_of_numba_has_another_key(monkeypatch):
    installed = Path(importlib.util.find_spec("numba").origin).with_name("_version.py").read_text()
    version = importlib.metadata.version("numba")
    assert version in installed
    key = cache._key()
    write("site/numba/__init__.py", "")
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    monkeypatch.syspath_prepend("site")
    write("site/numba/_version.py", installed)
    assert cache._key() == key
    write("site/numba/_version.py", installed.replace(version, "0.1.0"))
    assert cache._key() != key
