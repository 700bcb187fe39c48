"""The kernels' machine code: read from a cache, or compiled by a child process and kept there.

Importing numba and reading its own cache would cost a second and over 100 MB in every run.
"""

import fcntl
import importlib.util
import os
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import llvmlite
import xxhash

from plsa_cli.errors import PlsaError, logger
from plsa_cli.native.target import host, vector_lanes
from plsa_cli.runtime.writing import write_atomically

_HERE = Path(__file__).parent
_CHECKSUM_BYTES = 16
# Descriptors 0 to 2 are the standard streams.
_FIRST_OTHER_DESCRIPTOR = 3
# An error quotes this many characters of the compiler's, from the end, where a traceback has its cause.
_QUOTED_CHARACTERS = 600


def machine_code() -> bytes:
    """A line of JSON with the kernels' signatures, and then their object file.

    If no folder can hold the cache, the kernels are compiled in every run.
    """
    file_name = f"kernels-{_key()}.bin"
    for folder in _cache_folders():
        if code := _read(folder / file_name):
            return code
        if os.access(folder, os.W_OK):
            return _compile_into(folder / file_name)
    return _compile()


def with_checksum(code: bytes) -> bytes:
    """`code` with a checksum before it, as the cache holds it and as the child sends it."""
    return xxhash.xxh3_128_digest(code) + code


def compiler_environment() -> dict[str, str]:
    """The child's variables. None of the user's numba settings may shape code that later runs share."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    return inherited | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONWARNINGS": "ignore",
        "NUMBA_CPU_NAME": host().cpu,
        "NUMBA_CPU_FEATURES": host().features,
        # Numba's optimiser is off, since the child optimises each kernel itself, with its helpers inlined.
        "NUMBA_OPT": "0",
        "PLSA_VECTOR_LANES": str(vector_lanes()),
    }


def _key() -> str:
    """A hash of all that the machine code depends on: the CPU, the compiler's versions and the sources."""
    key = xxhash.xxh3_128(repr((llvmlite.__version__, host(), vector_lanes())).encode())
    # `loader.py` and `calls/` are left out, since they use the machine code and have no part in making it.
    sources = sorted({*_HERE.glob("*.py"), *_HERE.glob("kernels/*.py")} - {_HERE / "loader.py"})
    # Numba's file with its version stands for that. Asking numba or importlib.metadata would take longer than
    # loading the kernels.
    numba = importlib.util.find_spec("numba")
    if numba and numba.origin:
        sources += Path(numba.origin).parent.glob("_version.py")
    for source in sources:
        key.update(source.read_bytes())
    return key.hexdigest()


def _cache_folders() -> Iterator[Path]:
    """The folders that are safe to load code from, the best first. Each is made when its turn comes."""
    beside_source = _HERE / "__pycache__"
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [beside_source, Path(home_cache, "plsa"), Path(tempfile.gettempdir(), f"plsa-{os.getuid()}")]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders.insert(0, Path(chosen, "plsa").absolute())
    for folder in filter(Path.is_absolute, folders):
        # Whoever can write beside the source can already change what Python runs.
        is_trusted = folder == beside_source
        with suppress(OSError):
            folder.mkdir(0o777 if is_trusted else 0o700, parents=True, exist_ok=True)
            if is_trusted or _is_private(folder):
                yield folder


def _is_private(folder: Path) -> bool:
    """Whether `folder` is this user's, and nobody else can write to it."""
    status = folder.lstat()
    return status.st_uid == os.getuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _verified(data: bytes) -> bytes | None:
    """The code that `with_checksum` made `data` from, or None if that is damaged."""
    code = data[_CHECKSUM_BYTES:]
    return code if with_checksum(code) == data else None


def _read(path: Path) -> bytes | None:
    """The code in the file `path`, or None if that is missing or damaged."""
    try:
        return _verified(path.read_bytes())
    except OSError:
        return None


def _compile_into(path: Path) -> bytes:
    """Compile the code and keep it in `path`. Of several first runs, one compiles and the others wait."""
    with _locked_if_possible(path.with_name("kernels.lock")):
        if code := _read(path):
            return code
        code = _compile()
        # A failure to write, as on a full disk, is a PlsaError. It costs only the next run's time.
        with suppress(PlsaError), write_atomically(path) as file:
            file.write(with_checksum(code))
        return code


@contextmanager
def _locked_if_possible(path: Path) -> Iterator[None]:
    """Hold the lock on the file `path`, or go on without it where the file system has no locks."""
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context(open(path, "ab"))
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _compile() -> bytes:
    """Run `compiler.main` in a child process, and return its code."""
    logger.info("compiling the kernels for this machine; this happens once and takes several seconds")
    # The code comes through a pipe of its own, since anything may print to the child's stdout.
    reader, writer = _pipe_for_child()
    with open(reader, "rb") as pipe, ThreadPoolExecutor(1) as pool:
        output = pool.submit(pipe.read)
        try:
            child = _run_compiler(writer)
        finally:
            os.close(writer)
        code = _verified(output.result())
    if not code:
        raise _failure_of(child)
    return code


def _pipe_for_child() -> tuple[int, int]:
    """The reading and the writing end of a pipe.

    If this process has closed a standard stream, a new descriptor takes its number, and the child's own
    stream would replace it. So the writing end is moved above those.
    """
    reader, low_writer = os.pipe()
    writer = fcntl.fcntl(low_writer, fcntl.F_DUPFD_CLOEXEC, _FIRST_OTHER_DESCRIPTOR)
    os.close(low_writer)
    return reader, writer


def _run_compiler(output_descriptor: int) -> subprocess.CompletedProcess[bytes]:
    """Run the child to its end. It writes the code, with its checksum, to `output_descriptor`."""
    return subprocess.run(
        [sys.executable, "-P", "-m", "plsa_cli.native.compiler", str(output_descriptor)],
        # In the user's folder, numba would read a `.numba_config.yaml`.
        cwd=_HERE,
        env=compiler_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=[output_descriptor],
    )


def _failure_of(child: subprocess.CompletedProcess[bytes]) -> PlsaError:
    """The error for a compiler that has ended without writing the code."""
    stderr_on_one_line = " ".join(child.stderr.decode(errors="replace").split())
    cause = stderr_on_one_line[-_QUOTED_CHARACTERS:] or f"the compiler ended with status {child.returncode}"
    remedy = "unset NUMBA_CPU_NAME" if os.getenv("NUMBA_CPU_NAME") else "reinstall numba and llvmlite"
    return PlsaError(f"the kernels could not be compiled ({cause}); {remedy}")
