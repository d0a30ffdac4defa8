"""This processor: how wide its vectors are, and turning LLVM text into code that runs on it."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_Entry = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 7, ctypes.c_int64, ctypes.c_int64)


@functools.cache
def host() -> tuple[str, str]:
    """LLVM's name for the processor, and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def register_width() -> int:
    """Doubles in one vector register."""
    features = host()[1].split(",")
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


def _schedule(enabled: bool) -> None:
    llvm.set_option("", f"-enable-misched={str(enabled).lower()}")


def load(text: str) -> Callable[..., None]:
    """The function `kernel` of this module. A call to it releases the GIL.

    The graph has shared what is equal and hoisted what is invariant, so LLVM's optimiser has
    nothing to add, and only its code generator runs.
    """
    cpu, features = host()
    target = llvm.Target.from_default_triple()
    machine = target.create_target_machine(cpu=cpu, features=features, opt=2, jit=True)
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    engine = llvm.create_mcjit_compiler(module, machine)
    # The graph's order keeps several registers' chains abreast, which LLVM's schedulers would undo
    # to save spills. Their switches are the whole process's, so they are put back.
    try:
        _schedule(False)
        engine.finalize_object()
    finally:
        _schedule(True)
    entry: Any = _Entry(engine.get_function_address("kernel"))
    entry.engine = engine  # The code lives as long as its engine does.
    function: Callable[..., None] = entry
    return function
