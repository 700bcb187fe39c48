"""The kernels' machine code: read from a cache, or compiled by a child process and kept there.

Importing numba and reading its own cache would cost a second and over 100 MB in every run.
"""

import fcntl
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, run

import llvmlite
import xxhash

from plsa_cli.errors import PlsaError, logger
from plsa_cli.native.target import host, vector_lanes
from plsa_cli.runtime.writing import write_atomically

_HERE = Path(__file__).parent
_DIGEST_BYTES = 16


def machine_code() -> bytes:
    """What `compiler.main` writes, less the checksum."""
    name = f"kernels-{_key()}.bin"
    for folder in _cache_folders():
        if code := _read(folder / name):
            return code
        if os.access(folder, os.W_OK):
            with ExitStack() as stack:
                # Of several first runs, one compiles and the others wait for it.
                with suppress(OSError):
                    fcntl.flock(stack.enter_context(open(folder / "kernels.lock", "ab")), fcntl.LOCK_EX)
                if not (code := _read(folder / name)):
                    code = _compile()
                    with suppress(PlsaError), write_atomically(folder / name) as file:
                        file.write(sealed(code))
                return code
    return _compile()


def sealed(code: bytes) -> bytes:
    """`code` with a checksum before it."""
    return xxhash.xxh3_128_digest(code) + code


def compiler_environment() -> dict[str, str]:
    """The child's variables. None of the user's numba settings may shape code that later runs share."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    kept |= {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONWARNINGS": "ignore"}
    kept |= {"NUMBA_CPU_NAME": host().cpu, "NUMBA_CPU_FEATURES": host().features, "NUMBA_OPT": "0"}
    return kept | {"PLSA_VECTOR_LANES": str(vector_lanes())}


def _key() -> str:
    """Differs whenever the machine code could."""
    key = xxhash.xxh3_128(repr((llvmlite.__version__, host(), vector_lanes())).encode())
    sources = sorted([*_HERE.glob("*.py"), *_HERE.glob("kernels/*.py")])
    sources.remove(_HERE / "loader.py")
    # Asking numba or importlib.metadata for the version would take longer than loading the kernels.
    if (numba := importlib.util.find_spec("numba")) and numba.origin:
        sources += Path(numba.origin).parent.glob("_version.py")
    for source in sources:
        key.update(source.read_bytes())
    return key.hexdigest()


def _cache_folders() -> Iterator[Path]:
    """Folders that are safe to load code from: beside this source, or writable by this user alone."""
    beside_source = _HERE / "__pycache__"
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [beside_source, Path(home_cache, "plsa"), Path(tempfile.gettempdir(), f"plsa-{os.getuid()}")]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders.insert(0, Path(chosen, "plsa").absolute())
    for folder in filter(Path.is_absolute, folders):
        with suppress(OSError):
            folder.mkdir(0o777 if folder == beside_source else 0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if folder == beside_source or (status.st_uid == os.getuid() and not status.st_mode & 0o022):
                yield folder


def _unsealed(data: bytes) -> bytes | None:
    code = data[_DIGEST_BYTES:]
    return code if sealed(code) == data else None


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        return _unsealed(path.read_bytes())
    return None


def _compile() -> bytes:
    """The code comes through a pipe of its own, since anything may print to the child's stdout."""
    logger.info("compiling the kernels for this machine; this happens once and takes several seconds")
    reader, first_writer = os.pipe()
    # If this process has closed a standard stream, the pipe has its number, which the child would lose.
    writer = fcntl.fcntl(first_writer, fcntl.F_DUPFD_CLOEXEC, 3)
    os.close(first_writer)
    command = [sys.executable, "-P", "-m", "plsa_cli.native.compiler", str(writer)]
    env, fds = compiler_environment(), [writer]
    with open(reader, "rb") as pipe, ThreadPoolExecutor(1) as pool:
        output = pool.submit(pipe.read)
        try:
            # In the user's folder, numba would read a `.numba_config.yaml`.
            child = run(command, cwd=_HERE, env=env, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, pass_fds=fds)
        finally:
            os.close(writer)
        code = _unsealed(output.result())
    if not code:
        said = child.stderr.decode(errors="replace")
        cause = " ".join(said.split())[-600:] or f"the compiler ended with status {child.returncode}"
        remedy = "unset NUMBA_CPU_NAME" if os.getenv("NUMBA_CPU_NAME") else "reinstall numba and llvmlite"
        raise PlsaError(f"the kernels could not be compiled ({cause}); {remedy}")
    return code
