"""What the compiler makes of the EM kernel for CPUs that need not be here. Nothing is run or timed."""

import json
import re
import subprocess
import sys
from collections import defaultdict

import pytest

from plsa_cli.native.cache import compiler_environment
from plsa_cli.native.target import Target
from tests.helpers import ROOT

X86 = "x86_64-unknown-linux-gnu"
ARM = "aarch64-unknown-linux-gnu"
# By the lanes of a vector: the CPUs, and each width up to 64.
TARGETS = {
    16: [Target(X86, "znver5", ""), Target(X86, "skylake-avx512", "")],
    8: [Target(X86, "znver3", "")],
    4: [Target(ARM, "neoverse-n1", ""), Target(ARM, "neoverse-v2", "")],
}
WIDTHS = {16: [4, 8, 16, 32, 48, 64], 8: [4, *range(8, 65, 8)], 4: [4, *range(8, 65, 8)]}
# Instructions, as either kind of CPU spells them.
PREFETCH = r"\b(prefetcht0|prfm)\b"
DIVISION = r"\b(vdiv[ps]s|fdiv)\b"
STACK = r"Spill|Reload|%rsp|\[sp\b|\b(push|pop|call)q?\b|\bblr?\b"


def label_of(block):
    """The label that a basic block starts with, such as BB3_7, or None."""
    label = re.match(r"\.L(\w+):", block)
    return label[1] if label else None


def loop_header_of(block):
    """The label of the first block of the loop that `block` is in. That block has no comment to name it."""
    comment = re.search(r"in Loop: Header=(\w+)", block)
    return comment[1] if comment else label_of(block)


def loops_of(assembly, function):
    """The text of each innermost loop of `function`, and under None all the rest, by LLVM's own comments."""
    body = re.search(rf"^{function}:.*?^\.Lfunc_end", assembly, re.MULTILINE | re.DOTALL)[0]
    blocks = re.split(r"^(?=\.LBB\w+:|(?:#|//) %bb\.)", body, flags=re.MULTILINE)
    innermost = {label_of(block) for block in blocks if "This Inner Loop Header" in block}
    loops = defaultdict(str)
    for block in blocks:
        header = loop_header_of(block)
        loops[header if header in innermost else None] += block
    return loops


def faults_of(assembly, width):
    """What would slow the loop over non-zeros in the kernel for `width`, where 0 stands for any width."""
    loops = loops_of(assembly, f"plsa_half_step_{width}")
    # Only the loop over non-zeros prefetches, and it divides. An inner loop would part the two.
    over_non_zeros = {name: text for name, text in loops.items() if re.search(PREFETCH, text)}
    if None in over_non_zeros or not over_non_zeros:
        return ["the loop over non-zeros is not an innermost loop"]
    if not all(re.search(DIVISION, text) for text in over_non_zeros.values()):
        return ["there is a loop over topics"]
    return [line for text in over_non_zeros.values() for line in text.splitlines() if re.search(STACK, line)]


@pytest.mark.parametrize("lanes", TARGETS)
def test_the_loop_over_non_zeros_has_no_inner_loop_and_no_stack_traffic(lanes):
    child = subprocess.run(
        [sys.executable, "-m", "tests.native.assembly", *map(json.dumps, TARGETS[lanes])],
        env=compiler_environment() | {"PLSA_VECTOR_LANES": str(lanes)},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        check=True,
    )
    for target, assembly in zip(TARGETS[lanes], json.loads(child.stdout), strict=True):
        for width in WIDTHS[lanes]:
            assert not faults_of(assembly, width), (target.cpu, width)
        # The kernel for any width does loop over the topics, and the check must see that.
        assert faults_of(assembly, 0)
        if lanes == 16:
            assert any("%zmm" in text for text in loops_of(assembly, "plsa_half_step_64").values())
