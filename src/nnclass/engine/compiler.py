"""The program that turns kernels.py into machine code, which machine_code.py runs and caches.

numba translates each kernel to LLVM's language. LLVM then optimises them together, into one object
file that needs nothing from numba or Python.
"""

import gc
import inspect
import sys
from typing import Any

from llvmlite import binding
lazy from numba import cfunc, types

from nnclass.engine.machine_code import KERNELS, SOURCE_HASH, target_machine
lazy from nnclass.engine import kernels


def main() -> None:
    """Print the object file in hexadecimal. The one argument is the caller's `SOURCE_HASH`."""
    if sys.argv[1] != SOURCE_HASH:
        sys.exit("nnclass has been changed or upgraded since this program started")
    gc.disable()  # Searching the compiler's many objects would add a third to its time.
    try:
        code = _compile_kernels()
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    print(f"\n{code.hex()}")


def _compile_kernels() -> bytes:
    program, *other_modules = [_translate(name) for name in KERNELS]
    for module in other_modules:
        program.link_in(module)
    # What no caller outside can see, LLVM is free to inline, specialise or drop.
    for symbol in _symbols(program):
        if not symbol.is_declaration and symbol.name not in KERNELS:
            symbol.linkage = "internal"
    machine = target_machine()
    _optimise(program, machine)
    _check_self_contained(program)
    return machine.emit_object(program)


def _translate(name: str) -> Any:
    """An LLVM module in which the kernel is a C function of the same name."""
    kernel = getattr(kernels, name)
    declared = inspect.signature(kernel)
    result_type = types.float64 if declared.return_annotation is float else types.void
    argument_types = [types.int64] * len(declared.parameters)
    callback = cfunc(result_type(*argument_types), error_model="numpy")(kernel)
    module = binding.parse_assembly(callback.inspect_llvm())
    module.get_function(callback.native_name).name = name
    return module


def _optimise(program: Any, machine: Any) -> None:
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    # The engine's loops are vectorised and unrolled as they are written.
    tuning.loop_vectorization = False
    tuning.slp_vectorization = False
    tuning.loop_unrolling = False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(program, builder)


def _check_self_contained(program: Any) -> None:
    """Code that allocates or raises calls numba's runtime, and loading it would abort a fit."""
    for symbol in _symbols(program):
        if symbol.is_declaration and not symbol.name.startswith("llvm."):
            raise ValueError(f"the kernels need the outside symbol {symbol.name}")


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]
