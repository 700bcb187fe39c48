"""`python -m tests.native.assembly TARGET...` prints the kernels' assembly for each, as a JSON list.

A TARGET is the three fields of a `Target`, as JSON too.
"""

import json
import sys

from plsa_cli.native import compiler
from plsa_cli.native.target import Target


def assembly_for(target, portable):
    machine = target.machine()
    machine.set_asm_verbosity(True)
    return machine.emit_assembly(compiler.optimised(portable, machine))


if __name__ == "__main__":
    targets = [Target(*json.loads(argument)) for argument in sys.argv[1:]]
    portable = compiler.translated().module
    print(json.dumps([assembly_for(target, portable) for target in targets]))
