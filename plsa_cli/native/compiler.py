"""Compile every kernel, and print a line of JSON with their signatures and then one object file."""

import importlib
import json
import pkgutil
import sys

from llvmlite import binding as llvm

from plsa_cli.native import jit, kernels
from plsa_cli.native.loader import target_machine

# What generated code may call; every process has these.
_C_LIBRARY = {"memcpy", "memmove", "memset"}


def compile_kernels() -> bytes:
    for source in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{source.name}")
    machine = target_machine()
    linked, header = None, {}
    for name, (compiled, signature) in jit.KERNELS.items():
        module = llvm.parse_assembly(compiled.inspect_llvm())
        for function in module.functions:
            if not function.is_declaration and function.name != compiled.native_name:
                function.linkage = "internal"
        for variable in module.global_variables:
            if not variable.is_declaration:
                variable.linkage = "internal"
        if linked is None:
            linked = module
        else:
            linked.link_in(module)
        header[name] = [compiled.native_name, str(signature.return_type), *map(str, signature.args)]
    assert linked is not None
    _drop_unused(linked, machine)
    needed = {f.name for f in linked.functions if f.is_declaration and not f.name.startswith("llvm.")}
    if needed - _C_LIBRARY:
        raise SystemExit(f"a kernel may not raise or allocate, and one calls {sorted(needed)}")
    return json.dumps(header).encode() + b"\n" + machine.emit_object(linked)


def _drop_unused(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


if __name__ == "__main__":
    sys.stdout.buffer.write(compile_kernels())
