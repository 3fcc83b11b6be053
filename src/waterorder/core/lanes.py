"""Loops over SIMD vectors, written in Python and recorded as LLVM's assembly language.

XLA gathers and scatters one number at a time, and numba vectorises neither. Here a kernel is a Python function that
runs once, on symbolic values: `Kernel.range` becomes a loop, and Python's own loops unroll. Arithmetic that uses only
operators and the functions at the end of this file runs on JAX's arrays too, and so is written once for CPU and GPU.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partialmethod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

LANES = 8
KINDS = {"float32": "float", "float64": "double", "int32": "i32"}
_MANGLED = {"float": "f32", "double": "f64"}


def _spelt(kind: str, lanes: int) -> str:
    return f"<{lanes} x {kind}>" if lanes else kind


def _literal(kind: str, number: Any) -> str:
    if kind not in _MANGLED:
        return str(int(number))
    return "0x" + struct.pack(">d", np.float32(number) if kind == "float" else number).hex()


class Value:
    """A number, or a vector of them. Numbers and lists of Python's are constants, and scalars are broadcast."""

    __array_ufunc__ = None  # so that NumPy's scalars defer to it

    def __init__(self, kernel: "Kernel", name: str, kind: str, lanes: int) -> None:
        self.kernel, self.name, self.kind, self.lanes = kernel, name, kind, lanes

    def __str__(self) -> str:
        return f"{_spelt(self.kind, self.lanes)} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("A kernel branches with `where` or `Kernel.when`.")

    def alike(self, other: Any, lanes: int = 0) -> "Value":
        """The other as a value of this kind, with at least as many lanes."""
        lanes = max(lanes, self.lanes)
        if not isinstance(other, Value):
            return self.kernel.constant(self.kind, other, lanes)
        if other.lanes >= lanes:
            return other
        one = self.kernel.made(f"insertelement <1 x {other.kind}> poison, {other}, i32 0", other.kind, 1)
        return one.shuffled([0] * lanes)

    def _binary(self, on_floats: str, on_integers: str, other: Any, swap: bool = False) -> "Value":
        other = self.alike(other)
        a, b = (other, other.alike(self))[:: 1 if swap else -1]
        operation = on_floats if self.kind in _MANGLED else on_integers
        return self.kernel.made(f"{operation} {a}, {b.name}", "i1" if "cmp" in operation else self.kind, a.lanes)

    __add__ = __radd__ = partialmethod(_binary, "fadd contract nsz", "add nsw")
    __mul__ = __rmul__ = partialmethod(_binary, "fmul contract nsz", "mul nsw")
    __sub__ = partialmethod(_binary, "fsub contract nsz", "sub nsw")
    __rsub__ = partialmethod(_binary, "fsub contract nsz", "sub nsw", swap=True)
    __rtruediv__ = partialmethod(_binary, "fdiv", "", swap=True)
    __floordiv__ = partialmethod(_binary, "", "udiv")  # of numbers that are not negative
    __and__ = partialmethod(_binary, "", "and")
    __lt__ = partialmethod(_binary, "fcmp olt", "icmp slt")
    __gt__ = partialmethod(_binary, "fcmp ogt", "icmp sgt")
    equals = partialmethod(_binary, "fcmp oeq", "icmp eq")

    def __neg__(self) -> "Value":
        return 0 - self

    def __pow__(self, power: int) -> "Value":
        return self if power == 1 else (self * self) ** (power // 2) if power % 2 == 0 else self ** (power - 1) * self

    def __getitem__(self, lane: int) -> "Value":
        return self.kernel.made(f"extractelement {self}, i32 {lane}", self.kind, 0)

    def shuffled(self, lanes: Sequence[int], other: "Value | None" = None) -> "Value":
        """These lanes of this vector and the other, end to end."""
        chosen = self.kernel.constant("i32", lanes)
        return self.kernel.made(
            f"shufflevector {self}, {self if other is None else other}, {chosen}", self.kind, len(lanes)
        )

    def converted(self, instruction: str, kind: str) -> "Value":
        return self.kernel.made(f"{instruction} {self} to {_spelt(kind, self.lanes)}", kind, self.lanes)

    def intrinsic(self, name: str) -> "Value":
        suffix = f"v{self.lanes}" * bool(self.lanes) + _MANGLED.get(self.kind, self.kind)
        signature = f"{_spelt(self.kind, self.lanes)} @llvm.{name}.{suffix}"
        self.kernel.declared[f"declare {signature}({_spelt(self.kind, self.lanes)})"] = None
        return self.kernel.made(f"call {signature}({self})", self.kind, self.lanes)

    def index(self, low: int, high: int) -> "Value":
        """Rounded down to an integer between these two, which is safe as an address even if this is NaN."""
        return minimum(maximum(self, low), high).intrinsic("floor").converted("fptosi", "i32")

    def bits(self) -> "Value":
        """A vector of truths as the bits of an integer."""
        return self.kernel.made(f"bitcast {self} to i{self.lanes}", f"i{self.lanes}", 0).converted("zext", "i32")

    def sum(self) -> "Value":
        """Over a power of two of lanes."""
        half = self.lanes // 2
        return (self.shuffled(range(half)) + self.shuffled(range(half, 2 * half))).sum() if half else self[0]


class Memory:
    """A flat array, with no checks of its bounds. `memory[index, lanes]` is a vector, and `memory + index` a tail."""

    def __init__(self, kernel: "Kernel", name: str, kind: str) -> None:
        self.kernel, self.name, self.kind = kernel, name, kind

    def __add__(self, index: Any) -> "Memory":
        offset = index if isinstance(index, Value) else f"i32 {index}"
        place = self.kernel.made(f"getelementptr {self.kind}, ptr {self.name}, {offset}", "ptr", 0)
        return Memory(self.kernel, place.name, self.kind)

    def __getitem__(self, where: Any) -> Value:
        index, lanes = where if isinstance(where, tuple) else (where, 0)
        return self.kernel.made(
            f"load {_spelt(self.kind, lanes)}, ptr {(self + index).name}, align 4", self.kind, lanes
        )

    def __setitem__(self, where: Any, value: Any) -> None:
        index, lanes = where if isinstance(where, tuple) else (where, 0)
        value = Value(self.kernel, "", self.kind, lanes).alike(value)
        self.kernel.lines.append(f"store {value}, ptr {(self + index).name}, align 4")


class Kernel:
    """The body of a function, as it is being written."""

    def __init__(self, parts: int) -> None:
        self.parts, self.part = parts, Value(self, "%part", "i32", 0) if parts > 1 else self.constant("i32", 0)
        self.declared: dict[str, None] = {}
        self.locals: list[str] = []
        self.lines: list[str] = []

    def made(self, instruction: str, kind: str, lanes: int) -> Value:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return Value(self, name, kind, lanes)

    def constant(self, kind: str, numbers: Any, lanes: int = 0) -> Value:
        if isinstance(numbers, list | range | np.ndarray):
            return Value(self, f"<{', '.join(f'{kind} {_literal(kind, n)}' for n in numbers)}>", kind, len(numbers))
        return Value(
            self, f"splat ({kind} {_literal(kind, numbers)})" if lanes else _literal(kind, numbers), kind, lanes
        )

    def local(self, kind: str, size: int = 1) -> Memory:
        """An array of zeros. LLVM keeps it in registers if it can."""
        name = f"%local{len(self.locals)}"
        self.locals.append(f"{name} = alloca [{size} x {kind}], align 64")
        self.lines.append(f"store [{size} x {kind}] zeroinitializer, ptr {name}")
        return Memory(self, name, kind)

    def range(self, start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
        counter, label = self.local("i32"), f"loop{len(self.lines)}"
        counter[0] = start
        self.lines += [f"br label %{label}", f"{label}:"]
        index = counter[0]
        with self.when(index < stop, then=label):
            yield index
            counter[0] = index + step

    def share(self, count: int) -> tuple[Value, Value]:
        """The start and the end of this part's share of so many things."""
        return self.part * count // self.parts, (self.part + 1) * count // self.parts

    @contextmanager
    def when(self, condition: Value, then: str = "") -> Iterator[None]:
        yes, after = f"yes{len(self.lines)}", f"after{len(self.lines)}"
        self.lines += [f"br {condition}, label %{yes}, label %{after}", f"{yes}:"]
        yield
        self.lines += [f"br label %{then or after}", f"{after}:"]


def transposed(vectors: Sequence[Value]) -> list[Value]:
    """Four vectors, with the 4 x 4 block in each half of their lanes transposed."""

    def mixed(a: Value, b: Value, lanes: Sequence[int]) -> Value:
        return a.shuffled([*lanes, *(lane + 4 for lane in lanes)], b)

    a, b, c, d = vectors
    halves = [(mixed(a, b, lanes), mixed(c, d, lanes)) for lanes in ((0, 8, 1, 9), (2, 10, 3, 11))]
    return [mixed(*pair, lanes) for pair in halves for lanes in ((0, 1, 8, 9), (2, 3, 10, 11))]


def _or_else(on_arrays: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda on_values: lambda first, *rest: (on_values if isinstance(first, Value) else on_arrays)(first, *rest)


@_or_else(jnp.where)
def where(condition: Value, a: Any, b: Any) -> Value:
    like = a if isinstance(a, Value) else b
    a, b = like.alike(a, condition.lanes), like.alike(b, condition.lanes)
    return like.kernel.made(f"select {condition}, {a}, {b}", a.kind, a.lanes)


@_or_else(jnp.minimum)
def minimum(a: Value, b: Any) -> Value:
    return where(a < b, a, b)


@_or_else(jnp.maximum)
def maximum(a: Value, b: Any) -> Value:
    return where(a > b, a, b)


@_or_else(lax.rsqrt)
def rsqrt(x: Value) -> Value:
    return 1 / x.intrinsic("sqrt")


@_or_else(jnp.exp)
def exp(x: Value) -> Value:
    """For x ≤ 0, down to exp(-60). The whole power of two goes straight into the exponent's bits."""
    integer, mantissa, bias, terms = ("i32", 23, 127, 7) if x.kind == "float" else ("i64", 52, 1023, 14)
    x = maximum(x, -60)
    whole = (x * math.log2(math.e)).intrinsic("rint")
    power = ((whole.converted("fptosi", integer) + bias) * 2**mantissa).converted("bitcast", x.kind)
    return power * horner([1 / math.factorial(n) for n in range(terms)], x - whole * math.log(2))


def horner(coefficients: Any, x: Any) -> Any:
    """A polynomial, lowest power first, unrolled so that it fuses into its caller's loop."""
    value = float(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = value * x + float(coefficient)
    return value
