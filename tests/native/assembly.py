"""`python -m tests.native.assembly TARGET...` prints the kernels' assembly for each, as a JSON list."""

import json
import sys

from plsa_cli.native import compiler
from plsa_cli.native.target import Target


def assembly_for(target, portable):
    machine = target.machine()
    machine.set_asm_verbosity(True)
    return machine.emit_assembly(compiler.optimised(portable, machine))


if __name__ == "__main__":
    _, portable = compiler.translated()
    print(json.dumps([assembly_for(Target(*json.loads(target)), portable) for target in sys.argv[1:]]))
