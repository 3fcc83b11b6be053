"""The loops of `lanes.py` as operations of JAX on a CPU: compiled by LLVM, and called through XLA's FFI."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from waterorder.core import kept
from waterorder.core.lanes import KINDS, LANES, Kernel, Memory

LOADED: dict[str, tuple[bytes, int]] = {}  # each kernel's object file and its number of parts, by its name
_LOADING = threading.RLock()
_HELPERS: list[threading.Thread] = []

# The offsets are those of XLA_FFI_CallFrame and its parts in xla/ffi/api/c_api.h, which XLA keeps stable. A call with
# an extension, at registration, asks for the version of that header.
_MODULE = """
declare void @waterorder_share(ptr, ptr, i32)
{declared}
define internal void @body({parameters}, i32 %part) noinline {{
{body}
  ret void
}}
define internal ptr @at(ptr %base, i32 %offset) alwaysinline {{
  %field = getelementptr i8, ptr %base, i32 %offset
  %value = load ptr, ptr %field
  ret ptr %value
}}
define internal ptr @buffer(ptr %frame, i32 %list, i32 %offset) alwaysinline {{
  %buffers = call ptr @at(ptr %frame, i32 %list)
  %buffer = call ptr @at(ptr %buffers, i32 %offset)
  %data = call ptr @at(ptr %buffer, i32 24)
  ret ptr %data
}}
define internal void @part(ptr %frame, i32 %part) {{
{buffers}
  call void @body({parameters}, i32 %part)
  ret void
}}
define ptr @NAME(ptr %frame) {{
  %extension = call ptr @at(ptr %frame, i32 8)
  %plain = icmp eq ptr %extension, null
  br i1 %plain, label %run, label %asked
asked:
  %metadata = call ptr @at(ptr %extension, i32 24)
  %version = getelementptr i8, ptr %metadata, i32 24
  store <3 x i32> <i32 0, i32 3, i32 0>, ptr %version, align 4
  ret ptr null
run:
  call void {run}
  ret ptr null
}}
"""
_ARGUMENTS, _RESULTS = 72, 112

# A step is too short to wake a sleeping thread for. So helpers poll, and sleep ever longer once the work has stopped.
# The caller takes parts too, and so never waits for a helper that has not begun.
_SHARING = """
@busy = global i32 0, align 64
@left = global i32 0, align 64
@done = global i32 0, align 64
@job = global ptr null, align 64
@frame = global ptr null
declare i32 @sched_yield()
declare i32 @usleep(i32)
define internal i1 @took() {
  %left = load atomic i32, ptr @left acquire, align 4
  %any = icmp sgt i32 %left, 0
  br i1 %any, label %claim, label %none
claim:
  %part = sub i32 %left, 1
  %attempt = cmpxchg ptr @left, i32 %left, i32 %part acq_rel acquire
  %won = extractvalue {i32, i1} %attempt, 1
  br i1 %won, label %work, label %none
work:
  %job = load ptr, ptr @job
  %frame = load ptr, ptr @frame
  call void %job(ptr %frame, i32 %part)
  atomicrmw add ptr @done, i32 1 release
  ret i1 true
none:
  call i32 @sched_yield()
  ret i1 false
}
define void @waterorder_share(ptr %job, ptr %frame, i32 %parts) {
  br label %enter
enter:
  %taken = atomicrmw xchg ptr @busy, i32 1 acquire
  %free = icmp eq i32 %taken, 0
  br i1 %free, label %offer, label %help
help:
  call i1 @took()
  br label %enter
offer:
  store ptr %job, ptr @job
  store ptr %frame, ptr @frame
  store atomic i32 0, ptr @done monotonic, align 4
  store atomic i32 %parts, ptr @left release, align 4
  br label %work
work:
  call i1 @took()
  %done = load atomic i32, ptr @done acquire, align 4
  %all = icmp eq i32 %done, %parts
  br i1 %all, label %leave, label %work
leave:
  store atomic i32 0, ptr @busy release, align 4
  ret void
}
define void @waterorder_help() {
start:
  br label %poll
poll:
  %idle = phi i32 [0, %start], [%next, %poll], [%longer, %sleep]
  %worked = call i1 @took()
  %more = add i32 %idle, 1
  %next = select i1 %worked, i32 0, i32 %more
  %awake = icmp slt i32 %next, 4000
  br i1 %awake, label %poll, label %sleep
sleep:
  %microseconds = sub i32 %next, 3950
  call i32 @usleep(i32 %microseconds)
  %short = icmp slt i32 %microseconds, 20000
  %later = add i32 %next, 100
  %longer = select i1 %short, i32 %later, i32 %idle
  br label %poll
}
"""


def available() -> bool:
    """On a GPU, or with only the array libraries, array operations take the place of such loops."""
    return jax.default_backend() == "cpu" and find_spec("llvmlite") is not None


def mapped(function: Callable[..., list[Any]], arrays: Sequence[jax.Array], results: int) -> jax.Array:
    """The stacked results of arithmetic on each element of some vectors, in one loop."""
    if not available():
        return jnp.stack(function(*arrays))
    count = len(arrays[0])
    size = count + -count % LANES

    def elements(k: Kernel, inputs: Memory, outputs: Memory) -> None:
        for at in k.range(0, size, LANES):
            for row, value in enumerate(function(*(inputs[n * size + at, LANES] for n in range(len(arrays))))):
                outputs[row * size + at] = value

    inputs = jnp.pad(jnp.stack(arrays), ((0, 0), (0, size - count)))
    return call(elements, [inputs], [((results, size), inputs.dtype)])[0][:, :count]


def call(
    write: Callable[..., None],
    inputs: Sequence[Any],
    outputs: Sequence[tuple[Any, Any]],
    parts: int = 1,
    in_place: bool = False,
) -> Any:
    """Run the loop that `write(kernel, *inputs, *outputs)` describes, once for each `kernel.part`, on as many cores.

    An output is given as a shape and a type, and starts unset. With `in_place` the first starts as the last input.
    """
    kernel, results = Kernel(parts), [jax.ShapeDtypeStruct(*output) for output in outputs]
    arrays = [Memory(kernel, f"%m{n}", KINDS[np.dtype(each.dtype).name]) for n, each in enumerate([*inputs, *results])]
    write(kernel, *arrays)
    places = [(_ARGUMENTS, n) for n in range(len(inputs))] + [(_RESULTS, n) for n in range(len(results))]
    text = _MODULE.format(
        declared="\n".join(kernel.declared),
        parameters=", ".join(f"ptr noalias {array.name}" for array in arrays),
        body="\n".join(kernel.locals + kernel.lines),
        buffers="\n".join(
            f"{array.name} = call ptr @buffer(ptr %frame, i32 {where}, i32 {8 * n})"
            for array, (where, n) in zip(arrays, places, strict=True)
        ),
        run=f"@waterorder_share(ptr @part, ptr %frame, i32 {parts})" if parts > 1 else "@part(ptr %frame, i32 0)",
    )
    name = f"waterorder_{write.__name__.strip('_')}_{kept.digest(text.encode())[:20]}"
    with _LOADING:
        if name not in LOADED:
            load(name, _object_file(text.replace("@NAME", f"@{name}")), parts)
    aliases = {len(inputs) - 1: 0} if in_place else None
    return jax.ffi.ffi_call(name, results, vmap_method="sequential", input_output_aliases=aliases)(*inputs)


def load(name: str, code: bytes, parts: int) -> None:
    """Make a kernel known to XLA."""
    with _LOADING:
        if name in LOADED:
            return
        if parts > 1 and not _HELPERS:
            _linked(_object_file(_SHARING))
        while len(_HELPERS) < parts - 1:
            helping = ctypes.CFUNCTYPE(None)(_engine().get_function_address("waterorder_help"))
            _HELPERS.append(threading.Thread(target=helping, daemon=True))
            _HELPERS[-1].start()
        address = _linked(code).get_function_address(name)
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(ctypes.CFUNCTYPE(None)(address)), platform="cpu")
        LOADED[name] = code, parts


def _llvm() -> Any:
    return import_module("llvmlite.binding")


@cache
def processor() -> tuple[str, str]:
    """The name and the features of the one that code is made for."""
    return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def _machine() -> Any:
    _llvm().initialize_native_target()
    _llvm().initialize_native_asmprinter()
    return _llvm().Target.from_triple(_llvm().get_process_triple()).create_target_machine(*processor(), opt=2, jit=True)


def _object_file(text: str) -> bytes:
    def make() -> bytes:
        machine, module = _machine(), _llvm().parse_assembly(text, _llvm().create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        tuning = _llvm().create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.loop_unrolling = False
        passes = _llvm().create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(module, passes)
        return machine.emit_object(module)

    return kept.made(repr((text, processor(), _llvm().llvm_version_info)).encode(), make)


@cache
def _engine() -> Any:
    engine = _llvm().create_mcjit_compiler(_llvm().parse_assembly(""), _machine())
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))  # the helpers run its code until the process ends
    return engine


def _linked(code: bytes) -> Any:
    _engine().add_object_file(_llvm().ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return _engine()
