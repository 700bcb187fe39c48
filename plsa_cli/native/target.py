"""The CPU that the kernels are compiled for, and the widths of row that suit it."""

import os
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from llvmlite.binding import TargetMachine


# The lanes of a SIMD register: the number of float32 that it holds.
_NEON_LANES = 4
_AVX_LANES = 8
_AVX512_LANES = 16


class Target(NamedTuple):
    """A CPU in LLVM's words, such as ("x86_64-unknown-linux-gnu", "znver3", "+avx2,+fma")."""

    triple: str
    cpu: str
    features: str

    def machine(self) -> "TargetMachine":
        """LLVM's code generator for this CPU."""
        from llvmlite import binding as llvm

        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        llvm.initialize_native_asmparser()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=3, codemodel="jitdefault", jit=True
        )


@cache
def host() -> Target:
    """This machine's CPU, unless NUMBA_CPU_NAME and NUMBA_CPU_FEATURES name another."""
    from llvmlite import binding as llvm

    named_cpu = os.environ.get("NUMBA_CPU_NAME")
    # A CPU's name implies its features.
    default_features = "" if named_cpu else llvm.get_host_cpu_features().flatten()
    return Target(
        triple=llvm.get_process_triple(),
        cpu=named_cpu or llvm.get_host_cpu_name(),
        features=os.environ.get("NUMBA_CPU_FEATURES", default_features),
    )


@cache
def vector_lanes() -> int:
    """The floats in the kernels' widest vector: as many as fit this CPU's registers.

    PLSA_VECTOR_LANES may choose 4, 8 or 16 instead. Each of those runs on any CPU, only more slowly.
    """
    chosen = os.environ.get("PLSA_VECTOR_LANES", "")
    if chosen in map(str, (_NEON_LANES, _AVX_LANES, _AVX512_LANES)):
        return int(chosen)
    if "+avx512f" in host().features.split(","):
        return _AVX512_LANES
    return _AVX_LANES if "x86" in host().triple else _NEON_LANES


def width_for(n_topics: int) -> int:
    """The floats in a row of `n_topics`, once zeros pad it to whole SIMD vectors.

    Up to 8 topics take one vector of 4 or 8. More are padded to a multiple of 8, or of 16 with AVX-512.
    """
    if n_topics <= _NEON_LANES:
        multiple = _NEON_LANES
    elif n_topics <= _AVX_LANES:
        multiple = _AVX_LANES
    else:
        multiple = max(_AVX_LANES, vector_lanes())
    n_vectors = (n_topics + multiple - 1) // multiple
    return n_vectors * multiple
