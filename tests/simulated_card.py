"""Stands in for a GPU. numba-cuda compiles each kernel to PTX, which nvJitLink must make into a cubin.

The kernel's LLVM code then runs on the processor. So all is real but the card and its driver.
"""

import ctypes
import re

import llvmlite.binding as llvm
import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import typeof

from bandit_gym.core.gpu.cuda import on_threads

CAPABILITY = (8, 0)
ELF = b"\x7fELF"  # How a cubin begins.
SPECIAL_REGISTERS = """
@thread = global i32 0
define i32 @sreg.tid.x() { %thread = load i32, ptr @thread  ret i32 %thread }
define i32 @sreg.ctaid.x() { ret i32 0 }
define i32 @sreg.ntid.x() { ret i32 1 }
define i32 @__nv_isnand(double %x) {
  %flag = fcmp uno double %x, %x
  %word = zext i1 %flag to i32
  ret i32 %word
}
"""
# An engine that is freed leaves its unwinding tables registered, and the next C++ exception then crashes.
ENGINES = []


class SimulatedCard:
    def __init__(self):
        self.ptx, self._programs = [], {}

    def upload(self, array):
        return array.copy()

    def empty(self, shape, dtype):
        return np.full(shape, -77, dtype)  # A card's memory is not cleared either.

    def download(self, array, rows):
        return array[rows].copy()

    def launch(self, function, threads, *args):
        if function not in self._programs:
            compiled = on_threads(function).compile((typeof(threads), typeof(args)))
            self.ptx.append(compiled.library.get_asm_str(CAPABILITY))
            assert cubin_of(self.ptx[-1]).startswith(ELF)
            # What a card would load: numba-cuda gives nvJitLink the kernel for link-time optimisation.
            assert compiled.library.get_cubin(CAPABILITY).code.startswith(ELF)
            self._programs[function] = _on_processor(compiled.library.llvm_strs), compiled.entry_name
        engine, name = self._programs[function]
        words = [word for value in (threads, *args) for word in _words(value)]
        run = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(engine.get_function_address(name))
        register = ctypes.c_int32.from_address(engine.get_global_value_address("thread"))
        for register.value in reversed(range(threads + 1)):
            run(*words)


def cubin_of(ptx):
    options = LinkerOptions(arch="sm_{}{}".format(*CAPABILITY))
    return Linker(ObjectCode.from_ptx(ptx.encode()), options=options).link("cubin").code


def _words(value):
    """A kernel's argument, as numba-cuda's dispatcher passes it."""
    if isinstance(value, np.ndarray):
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    return [value]


def _on_processor(modules):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    linked = llvm.parse_assembly(SPECIAL_REGISTERS)
    for text in modules:
        text = re.sub(r"^target (triple|datalayout).*|^!nvvm.*|ptx_kernel ", "", text, flags=re.MULTILINE)
        text = re.sub(r"__nv_(?!isnand)", "", text.replace("llvm.nvvm.read.ptx.", ""))  # libdevice to libm
        linked.link_in(llvm.parse_assembly(text))
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    engine = llvm.create_mcjit_compiler(linked, machine)
    engine.finalize_object()
    ENGINES.append(engine)
    return engine
