"""The CPU that the kernels are compiled for, and the widths of row that suit it."""

import os
from functools import cache
from typing import Any, NamedTuple

# In the search for neighbours: the SIMD vectors across a cell, so that four rows' sums fit AVX2's registers;
# the rows that stay in the cache while each cell of a group meets them; and the locks that guard the lists.
CELL_VECTORS, CHUNK, LOCKS = 3, 1024, 4096
# The ratings whose posteriors are worked out together.
RATINGS_RUN = 32


class Target(NamedTuple):
    """A CPU in LLVM's words, such as ("x86_64-unknown-linux-gnu", "znver3", "+avx2,+fma")."""

    triple: str
    cpu: str
    features: str

    def machine(self) -> Any:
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

    cpu = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu else llvm.get_host_cpu_features().flatten())
    return Target(llvm.get_process_triple(), cpu or llvm.get_host_cpu_name(), features)


@cache
def vector_lanes() -> int:
    """The floats in the kernels' widest vector. Any of the numbers runs on any CPU, and one is fastest."""
    natural = 16 if "+avx512f" in host().features.split(",") else 8 if "x86" in host().triple else 4
    return {"4": 4, "8": 8, "16": 16}.get(os.environ.get("PLSA_VECTOR_LANES", ""), natural)


def width_for(n_topics: int) -> int:
    """The floats in a row of `n_topics`, once it is padded to whole vectors."""
    multiple = 4 if n_topics <= 4 else 8 if n_topics <= 8 else max(8, vector_lanes())
    return -(-n_topics // multiple) * multiple
