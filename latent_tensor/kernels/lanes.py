"""Eight floats as one Numba value, so that kernels are vectorised by construction.

Rows here hold 8 to 500 topics. LLVM's loop vectoriser unrolls for far longer rows and would spend
most of each in its scalar remainder. These values lower to LLVM's portable vectors instead.
They are float32 or float64, as the array is that they come from.

Any argument may be a tuple: the operation then applies to each member and returns a tuple, with
the other arguments repeated. A kernel written for one token thus handles several at once, which
shares the loads and hides the latency. Offsets count elements from the start of a C-contiguous
array of any dimension and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8

_INT = ir.IntType(32)
_INTEGERS = ir.VectorType(_INT, LANES)


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        self.number = number
        super().__init__(name=f"Lanes({number})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        number = manager.lookup(lanes_type.number).get_value_type()
        super().__init__(manager, lanes_type, ir.VectorType(number, LANES))


def _member(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, types.UniTuple) else kind


def _lift(emit: Callable[..., Any], result: Any, *kinds: Any) -> Any:
    """The signature and code of `emit(builder, *values)` over tuples; arrays arrive as pointers."""
    size = max((len(kind) for kind in kinds if isinstance(kind, types.UniTuple)), default=0)
    several = size > 0 and result != types.none

    def members(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
        if isinstance(kind, types.UniTuple):
            return list(cgutils.unpack_tuple(builder, value))
        if isinstance(kind, types.Array):
            value = context.make_array(kind)(context, builder, value).data
        return [value] * max(size, 1)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        columns = [members(context, builder, *pair) for pair in zip(kinds, values, strict=True)]
        results = [emit(builder, *row) for row in zip(*columns, strict=True)]
        return (
            context.make_tuple(builder, signature.return_type, results) if several else results[0]
        )

    return (types.UniTuple(result, size) if several else result)(*kinds), build


def _address(builder: Any, data: Any, row: Any, column: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(builder.gep(data, [row]), [column]), kind.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, order))


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Read lanes at offset `row + column`."""

    def emit(builder: Any, data: Any, row: Any, column: Any) -> Any:
        kind = ir.VectorType(data.type.pointee, LANES)
        return builder.load(_address(builder, data, row, column, kind), align=4)

    return _lift(emit, _Lanes(_member(array).dtype), array, row, column)


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write lanes at offset `row + column`."""

    def emit(builder: Any, data: Any, row: Any, column: Any, vector: Any) -> None:
        builder.store(vector, _address(builder, data, row, column, vector.type), align=4)

    return _lift(emit, types.none, array, row, column, vector)


@intrinsic
def add_whole(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Add the whole part of each lane to an int32 array, one member of a tuple after another."""

    def emit(builder: Any, data: Any, row: Any, column: Any, vector: Any) -> None:
        address = _address(builder, data, row, column, _INTEGERS)
        added = builder.add(builder.load(address, align=4), builder.fptosi(vector, _INTEGERS))
        builder.store(added, address, align=4)

    return _lift(emit, types.none, array, row, column, vector)


@intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask for the cache line at offset `row + column`, which need not exist."""

    def emit(builder: Any, data: Any, row: Any, column: Any) -> None:
        address = _address(builder, data, row, column, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, keep near, data

    return _lift(emit, types.none, array, row, column)


@intrinsic
def pick(_: Any, array: Any, position: Any) -> Any:
    """One element of an array in every lane."""

    def emit(builder: Any, data: Any, position: Any) -> Any:
        return _spread(builder, builder.load(builder.gep(data, [position])))

    return _lift(emit, _Lanes(_member(array).dtype), array, position)


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane, as float32."""
    return _lift(_spread, _Lanes(types.float32), types.float32)


@intrinsic
def zeros(_: Any, array: Any, column: Any) -> Any:
    """Zeros in the place of what `load` would read at `column`."""

    def emit(builder: Any, data: Any, column: Any) -> Any:
        return ir.Constant(ir.VectorType(data.type.pointee, LANES), None)

    return _lift(emit, _Lanes(_member(array).dtype), array, column)


def _spread(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    return _shuffle(builder, builder.insert_element(blank, value, _INT(0)), [0] * LANES)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in every lane."""

    def emit(builder: Any, vector: Any) -> Any:
        for bit in (4, 2, 1):
            vector = builder.fadd(
                vector, _shuffle(builder, vector, [i ^ bit for i in range(LANES)])
            )
        return vector

    return _lift(emit, _member(vector), vector)


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    """The sum in each lane. It has a name because `+` on tuples joins them."""

    def emit(builder: Any, *pair: Any) -> Any:
        return builder.fadd(*pair, flags=("contract",))

    return _lift(emit, _member(first), first, second)


@intrinsic
def larger(_: Any, first: Any, second: Any) -> Any:
    """The larger of two values in each lane."""

    def emit(builder: Any, *pair: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *pair), *pair)

    return _lift(emit, _member(first), first, second)


def _define(function: Callable[..., Any], instruction: str) -> None:
    def emit(builder: Any, *pair: Any) -> Any:
        return getattr(builder, instruction)(*pair, flags=("contract",))

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lift(emit, _member(left), left, right)

    @overload(function)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        ours = isinstance(_member(left), _Lanes) and _member(left) == _member(right)
        return (lambda left, right: apply(left, right)) if ours else None


_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
