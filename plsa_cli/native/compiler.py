"""Compile every kernel into one object file. `cache` runs this in a child process.

Numba runs with its optimiser off. Left on, it would optimise each helper alone, for any width of row, and
the loops over topics would stay loops where the width is a constant. Here LLVM sees each kernel whole.
"""

import importlib
import json
import pkgutil
import sys
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from plsa_cli.native import jit, kernels
from plsa_cli.native.cache import sealed
from plsa_cli.native.target import host

SYMBOL_PREFIX = "plsa_"
# What generated code may call; every process has these.
_C_LIBRARY = {"memcpy", "memmove", "memset", "sched_yield", "usleep"}
_LONG, _DOUBLE, _POINTER = ir.IntType(64), ir.DoubleType(), ir.PointerType()
# Numba returns None as a null pointer.
_IR_TYPES = {"int64": _LONG, "float32": ir.FloatType(), "float64": _DOUBLE, "none": _POINTER}
_FROM_THE_PASS = "thread", "block", "first_row", "end_row"

# Keep instructions in the order written. For Arm, LLVM would move loads up until it ran out of registers.
llvm.set_option("plsa", "-enable-misched=false")
# Enough to unroll a loop over sixteen vectors of topics.
llvm.set_option("plsa", "-unroll-threshold-aggressive=1000")


def translated() -> tuple[dict[str, dict[str, Any]], Any]:
    """Each entry point's symbol, result type and argument types, and one module of unoptimised IR."""
    for source in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{source.name}")
    signatures: dict[str, dict[str, Any]] = {}
    entries = ir.Module()
    for declaration in jit.KERNELS:
        signatures |= _add_entry_points(entries, declaration)
    module = llvm.parse_assembly(str(entries))
    for declaration in jit.KERNELS:
        # Numba's C wrapper forbids inlining the kernel that it calls, which would hide the constants from it.
        code = declaration.cfunc.inspect_llvm().replace("{ noinline }", "{ alwaysinline }")
        module.link_in(llvm.parse_assembly(code))
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(SYMBOL_PREFIX):
            value.linkage = "internal"
            if value.is_function:
                value.add_function_attribute("alwaysinline")
    return signatures, module


def optimised(portable: Any, machine: Any) -> Any:
    """A copy of the module `portable`, optimised for the CPU of `machine`."""
    module = portable.clone()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(3)
    options.loop_vectorization = True
    builder = llvm.create_pass_builder(machine, options)
    inlining = llvm.create_new_module_pass_manager()
    inlining.add_always_inliner_pass()
    inlining.run(module, builder)
    builder.getModulePassManager().run(module, builder)
    needed = {f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")}
    if needed - _C_LIBRARY:
        raise SystemExit(f"a kernel may not raise or allocate, and one calls {sorted(needed)}")
    return module


def _add_entry_points(module: Any, declaration: jit.Declaration) -> dict[str, dict[str, Any]]:
    """Each is `f(packed arguments, thread, block, first row, end row)`. Returns their signatures."""
    cfunc, result, parameters, entries = declaration
    types = [_IR_TYPES.get(type_name, _POINTER) for type_name in parameters.values()]
    callee = ir.Function(module, ir.FunctionType(_IR_TYPES[result], types), cfunc.native_name)
    entry_type = ir.FunctionType(_IR_TYPES[result], [_POINTER, *[_LONG] * len(_FROM_THE_PASS)])
    signatures = {}
    for entry_name, constants in entries.items():
        entry = ir.Function(module, entry_type, SYMBOL_PREFIX + entry_name)
        builder = ir.IRBuilder(entry.append_basic_block())
        values = dict(zip(_FROM_THE_PASS, entry.args[1:], strict=True))
        values |= {name: _LONG(value) for name, value in constants.items()}
        packed = {name: type_name for name, type_name in parameters.items() if name not in values}
        for place, (name, type_name) in enumerate(packed.items()):
            slot = builder.gep(entry.args[0], [_LONG(place)], source_etype=_LONG)
            if type_name == "float32":
                values[name] = builder.fptrunc(builder.load(slot, typ=_DOUBLE), ir.FloatType())
            else:
                values[name] = builder.load(slot, typ=_IR_TYPES.get(type_name, _POINTER))
        builder.ret(builder.call(callee, [values[name] for name in parameters]))
        signatures[entry_name] = {"symbol": entry.name, "result": result, "parameters": packed}
    return signatures


def main(descriptor: int) -> None:
    """Write a line of JSON with the signatures, and then the object file."""
    signatures, portable = translated()
    machine = host().machine()
    code = machine.emit_object(optimised(portable, machine))
    with open(descriptor, "wb") as output:
        output.write(sealed(json.dumps(signatures).encode() + b"\n" + code))


if __name__ == "__main__":
    main(int(sys.argv[1]))
