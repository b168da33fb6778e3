"""A number for compiled loops that is sixteen single-precision numbers, worked on at once.

`load(array, i, j)` reads ``array[i, j, :]`` and `store(value, array, i, j)` writes it. Arithmetic,
`lesser` and `greater` go lane by lane, and take plain numbers too. Left to itself, the compiler
does not keep such short rows in vector registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    place = [*cgutils.unpack_tuple(builder, index), context.get_constant(types.intp, 0)]
    fields = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, fields, place)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _load(typing: Any, array: Any, *index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _LANES(array, types.StarArgTuple.from_types([types.intp] * len(index))), emit


def _store(typing: Any, value: Any, array: Any, *index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[0], _address(context, builder, array, *values[1:]), align=4)

    return types.void(_LANES, array, types.StarArgTuple.from_types([types.intp] * len(index))), emit


def _lane_by_lane(instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return instruction(builder, *(_widened(context, builder, *pair) for pair in pairs))

        return _LANES(a, b), emit

    return intrinsic(typed)


def _define(symbol: Callable[[Any, Any], Any], name: str) -> None:
    apply = _lane_by_lane(lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


load, store = intrinsic(_load), intrinsic(_store)
lesser = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
