"""Compile every kernel into one object file. `cache` runs this in a child process.

`cache` starts the child with NUMBA_OPT=0, which turns numba's optimiser off. Left on, it would optimise each
helper alone, for any width of row, and the loops over topics would stay loops where the width is a constant.
Here LLVM sees each kernel whole.

Every kernel gets an entry point with the same C signature, `f(packed, thread, block, first_row, end_row)`, so
that one piece of code can call any of them. The last four say which thread runs it, and on which block of
rows. `packed` points to the kernel's other arguments, each in a slot of eight bytes.
"""

import importlib
import json
import pkgutil
import sys
from typing import NamedTuple

from llvmlite import binding as llvm
from llvmlite import ir

from plsa_cli.native import jit, kernels
from plsa_cli.native.cache import with_checksum
from plsa_cli.native.intrinsics import FLOAT32, FLOAT64, INT64
from plsa_cli.native.target import host

SYMBOL_PREFIX = "plsa_"
# What generated code may call; every process has these.
_C_LIBRARY = {"memcpy", "memmove", "memset", "sched_yield", "usleep"}
_POINTER = ir.PointerType()
_SCALAR_TYPES = {"int64": INT64, "float32": FLOAT32, "float64": FLOAT64}
# The parameters that an entry point takes directly, after `packed`. A kernel need not have any of them.
_DIRECT_PARAMETERS = ("thread", "block", "first_row", "end_row")

# Keep instructions in the order written. For Arm, LLVM would move loads up until it ran out of registers.
llvm.set_option("plsa", "-enable-misched=false")
# Enough to unroll a loop over sixteen vectors of topics.
llvm.set_option("plsa", "-unroll-threshold-aggressive=1000")


class Signature(NamedTuple):
    """What the loader must know of an entry point. Types have numba's names, such as "float32*"."""

    symbol: str
    result_type: str
    # The packed parameters by their names, in the order of their slots.
    parameter_types: dict[str, str]


class Translation(NamedTuple):
    """All the kernels as one module of LLVM IR, which is not yet optimised for any CPU."""

    module: llvm.ModuleRef
    # By the names under which the loader offers the kernels.
    signatures: dict[str, Signature]


def main(descriptor: int) -> None:
    """Write to `descriptor` a checksum, a line of JSON with the signatures, and the object file."""
    translation = translated()
    machine = host().machine()
    object_file = machine.emit_object(optimised(translation.module, machine))
    signatures = {name: signature._asdict() for name, signature in translation.signatures.items()}
    with open(descriptor, "wb") as output:
        output.write(with_checksum(json.dumps(signatures).encode() + b"\n" + object_file))


def translated() -> Translation:
    """Import every module of `native/kernels/`, and link its kernels with their entry points."""
    for source in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{source.name}")
    entry_points = ir.Module()
    signatures = {}
    # The imports have filled this list, through the kernels' decorators.
    for declaration in jit.KERNELS:
        callee = _declare_callee(entry_points, declaration)
        for name, constants in declaration.entry_points.items():
            signatures[name] = _add_entry_point(callee, declaration, SYMBOL_PREFIX + name, constants)
    module = llvm.parse_assembly(str(entry_points))
    for declaration in jit.KERNELS:
        # Numba's C wrapper forbids inlining the kernel that it calls, which would hide the constants from it.
        code = declaration.cfunc.inspect_llvm().replace("{ noinline }", "{ alwaysinline }")
        module.link_in(llvm.parse_assembly(code))
    _hide_all_but_entry_points(module)
    return Translation(module=module, signatures=signatures)


def optimised(portable: llvm.ModuleRef, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """A copy of the module `portable`, inlined and then optimised for the CPU of `machine`."""
    module = portable.clone()
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = True
    # A pass, here, is one of LLVM's transformations of the code.
    pass_builder = llvm.create_pass_builder(machine, options)
    inlining = llvm.create_new_module_pass_manager()
    inlining.add_always_inliner_pass()
    inlining.run(module, pass_builder)
    pass_builder.getModulePassManager().run(module, pass_builder)
    _refuse_calls_to_a_runtime(module)
    return module


def _ir_type(type_name: str) -> ir.Type:
    """LLVM's type for one of numba's. All but the scalars are pointers: numba returns even None as one."""
    return _SCALAR_TYPES.get(type_name, _POINTER)


def _declare_callee(module: ir.Module, declaration: jit.Declaration) -> ir.Function:
    """Declare in `module` the C function that numba has made of a kernel."""
    parameter_types = [_ir_type(type_name) for type_name in declaration.parameter_types.values()]
    function_type = ir.FunctionType(_ir_type(declaration.result_type), parameter_types)
    return ir.Function(module, function_type, declaration.cfunc.native_name)


def _add_entry_point(
    callee: ir.Function, declaration: jit.Declaration, symbol: str, constants: dict[str, int]
) -> Signature:
    """Add the function `symbol` to the module of `callee`, which it calls.

    A parameter of `callee` gets its value from `constants`, from a direct argument, or else from `packed`.
    """
    entry_type = ir.FunctionType(callee.ftype.return_type, [_POINTER] + [INT64] * len(_DIRECT_PARAMETERS))
    entry_point = ir.Function(callee.module, entry_type, symbol)
    builder = ir.IRBuilder(entry_point.append_basic_block())
    packed, *direct_arguments = entry_point.args
    arguments = dict(zip(_DIRECT_PARAMETERS, direct_arguments, strict=True))
    arguments |= {name: INT64(value) for name, value in constants.items()}
    packed_types = {
        name: type_name for name, type_name in declaration.parameter_types.items() if name not in arguments
    }
    for slot, (name, type_name) in enumerate(packed_types.items()):
        arguments[name] = _emit_unpacking(builder, packed, slot, type_name)
    builder.ret(builder.call(callee, [arguments[name] for name in declaration.parameter_types]))
    return Signature(symbol=symbol, result_type=declaration.result_type, parameter_types=packed_types)


def _emit_unpacking(builder: ir.IRBuilder, packed: ir.Value, slot: int, type_name: str) -> ir.Value:
    """Load the argument in packed[slot]. A float32 is packed as a float64."""
    address = builder.gep(packed, [INT64(slot)], source_etype=INT64)
    if type_name == "float32":
        return builder.fptrunc(builder.load(address, typ=FLOAT64), FLOAT32)
    return builder.load(address, typ=_ir_type(type_name))


def _hide_all_but_entry_points(module: llvm.ModuleRef) -> None:
    """Have every other function inlined, and let LLVM drop whatever is then unused."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(SYMBOL_PREFIX):
            value.linkage = "internal"
            if value.is_function:
                value.add_function_attribute("alwaysinline")


def _refuse_calls_to_a_runtime(module: llvm.ModuleRef) -> None:
    """End the process if a kernel calls Python or numba, which it does in order to raise or to allocate."""
    declared = {function.name for function in module.functions if function.is_declaration}
    external = {name for name in declared if not name.startswith("llvm.")}
    if forbidden := external - _C_LIBRARY:
        raise SystemExit(f"a kernel may not raise or allocate, and one calls {sorted(forbidden)}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
