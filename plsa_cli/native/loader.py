"""Load the compiled kernels, compiling them first if no cache holds them.

Importing numba and reading its own cache costs a second and over 100 MB in every run. So numba
runs once, in a child process, and later runs link the cached machine code with llvmlite alone.
"""

import ctypes
import fcntl
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import llvmlite
import numpy as np
import xxhash
from llvmlite import binding as llvm

from plsa_cli.errors import PlsaError, notes
from plsa_cli.files import write_atomically

_HERE = Path(__file__).parent
_SCALARS = {"int64": ctypes.c_int64, "float32": ctypes.c_float, "float64": ctypes.c_double, "none": None}
_DIGEST_BYTES = 16
_loading = threading.Lock()


def kernels() -> Any:
    """Every `@kernel` of `native/kernels/` by name. A call checks dtypes and contiguity and frees the GIL."""
    with _loading:
        return _load()


@cache
def target_cpu() -> tuple[str, str]:
    """The name and features of the CPU to compile for, which numba's variables can override."""
    name = os.environ.get("NUMBA_CPU_NAME")
    features = "" if name else llvm.get_host_cpu_features().flatten()
    return name or llvm.get_host_cpu_name(), os.environ.get("NUMBA_CPU_FEATURES", features)


@cache
def vector_lanes() -> int:
    """The floats in one of the kernels' vectors. Either width runs on any CPU, and one of them is faster."""
    natural = 16 if "+avx512f" in target_cpu()[1].split(",") else 8
    return {"8": 8, "16": 16}.get(os.environ.get("PLSA_VECTOR_LANES", ""), natural)


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    name, features = target_cpu()
    target = llvm.Target.from_default_triple()
    return target.create_target_machine(cpu=name, features=features, opt=3, codemodel="jitdefault", jit=True)


@cache
def _load() -> SimpleNamespace:
    header, _, code = _cached_or_compiled().partition(b"\n")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    library = SimpleNamespace(_engine=engine)
    for name, (symbol, *types) in json.loads(header).items():
        prototype = ctypes.CFUNCTYPE(*map(_ctype, types))
        setattr(library, name, prototype(engine.get_function_address(symbol)))
    return library


def _ctype(name: str) -> Any:
    return np.ctypeslib.ndpointer(name[:-1], flags="C") if name.endswith("*") else _SCALARS[name]


def _cached_or_compiled() -> bytes:
    key = xxhash.xxh3_128(
        repr((llvmlite.__version__, llvm.get_process_triple(), target_cpu(), vector_lanes())).encode()
    )
    for source in sorted(_HERE.rglob("*.py")):
        key.update(source.read_bytes())
    name = f"kernels-{key.hexdigest()}.bin"
    for folder in _cache_folders():
        if code := _read_cache(folder / name):
            return code
        if os.access(folder, os.W_OK):
            with ExitStack() as stack:
                # Of several first runs, one compiles and the others wait for it.
                with suppress(OSError):
                    fcntl.flock(stack.enter_context(open(folder / "kernels.lock", "ab")), fcntl.LOCK_EX)
                return _read_cache(folder / name) or _write_cache(folder / name, _compile())
    return _compile()


def _cache_folders() -> Iterator[Path]:
    """Folders whose code we may run: beside our own source, or ours with no other writer."""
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


def _read_cache(path: Path) -> bytes | None:
    with suppress(OSError):
        data = path.read_bytes()
        if data[:_DIGEST_BYTES] == xxhash.xxh3_128_digest(data[_DIGEST_BYTES:]):
            return data[_DIGEST_BYTES:]
    return None


def _write_cache(path: Path, code: bytes) -> bytes:
    with suppress(PlsaError), write_atomically(path) as file:
        file.write(xxhash.xxh3_128_digest(code) + code)
    return code


def _compile() -> bytes:
    notes.info("compiling the kernels for this machine; this happens once and takes several seconds")
    child = subprocess.run(
        [sys.executable, "-P", "-m", "plsa_cli.native.compiler"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_DISABLE_JIT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if child.returncode:
        cause = " ".join(child.stderr.decode(errors="replace").split())[-1500:]
        raise PlsaError(f"the kernels could not be compiled ({cause}); reinstall numba and llvmlite")
    return child.stdout
