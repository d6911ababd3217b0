"""Numbers that hold one value for each of several copies, and that the processor works on at once (SIMD).

A part of the kernel that is written as below compiles both for plain numbers and for lanes, with the
same bits in each lane:

- Arithmetic, comparisons, `&`, `|`, `min`, `max` and `math.log` work as usual.
- A choice that depends on a copy's state is `where(condition, this, that)`. Both sides are computed.
- `if some(condition):` skips work that no copy needs. Its body must change nothing for the others.

A plain `if` on a copy's state does not compile for lanes. Code that branches much takes them one
at a time, through `blocks.lane`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

WIDTH = 8

T = TypeVar("T")
_Emit = Callable[..., Any]  # takes an LLVM builder and the operands


def where(condition: bool, this: T, that: T) -> T:
    return this if condition else that


def some(condition: bool) -> bool:
    """Whether the condition holds in any lane."""
    return condition


class Lanes(types.Type):  # type: ignore[misc]
    """Arithmetic is in `FLOATS`, which is exact for counts. `INTEGERS` only stores them."""

    bitwidth = 64 * WIDTH

    def can_convert_from(self, context: Any, other: Any) -> Any:
        if self == CONDITIONS:
            return Conversion.safe if isinstance(other, types.Boolean) else None
        if isinstance(other, types.Integer | types.Float | types.Boolean | Lanes):
            return Conversion.safe if self == FLOATS else Conversion.unsafe
        return None


FLOATS, INTEGERS, CONDITIONS = Lanes("float_lanes"), Lanes("integer_lanes"), Lanes("condition_lanes")
_VECTORS = {
    FLOATS: ir.VectorType(ir.DoubleType(), WIDTH),
    INTEGERS: ir.VectorType(ir.IntType(64), WIDTH),
    CONDITIONS: ir.VectorType(ir.IntType(1), WIDTH),
}
_INT32_VECTOR = ir.VectorType(ir.IntType(32), WIDTH)  # most processors convert no wider integers at once

register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, _VECTORS[lanes]))


def _convert(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
    if source == INTEGERS:
        return builder.sitofp(builder.trunc(value, _INT32_VECTOR), _VECTORS[FLOATS])
    if source == CONDITIONS:
        return (
            builder.uitofp(value, _VECTORS[FLOATS])
            if target == FLOATS
            else builder.zext(value, _VECTORS[target])
        )
    if source == FLOATS:
        return builder.sext(builder.fptosi(value, _INT32_VECTOR), _VECTORS[INTEGERS])
    element = {FLOATS: types.float64, INTEGERS: types.int64, CONDITIONS: types.boolean}[target]
    nothing = _VECTORS[target](ir.Undefined)
    first = builder.insert_element(nothing, context.cast(builder, value, source, element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, nothing, _INT32_VECTOR(None))


for _source in (types.Integer, types.Float, types.Boolean, Lanes):
    lower_cast(_source, Lanes)(_convert)


def _define(function: Any, signature: Any, emit: _Emit) -> None:
    """Add a signature to `function`. Plain numbers beside lanes are repeated in every lane."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, operands: Any, keywords: Any) -> Any:
            fits = len(operands) == len(signature.args) and _has_lanes(operands) == _has_lanes(signature.args)
            return signature if fits and not keywords else None

    infer_global(function, types.Function(Typing))
    lower_builtin(function, *signature.args)(lambda context, builder, _, values: emit(builder, *values))


def _has_lanes(operands: Any) -> bool:
    return any(isinstance(operand, Lanes) for operand in operands)


def _comparison(symbol: str) -> _Emit:
    return lambda builder, left, right: builder.fcmp_ordered(symbol, left, right)


def _extreme(symbol: str) -> _Emit:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(symbol, right, left), right, left)


def _logarithm(builder: Any, value: Any) -> Any:
    signature = ir.FunctionType(value.type, [value.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.log.v{WIDTH}f64"), [value]
    )


def _in_any_lane(builder: Any, condition: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(condition, bits), bits(0))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_operator, FLOATS(FLOATS, FLOATS), getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), CONDITIONS(FLOATS, FLOATS), _comparison(_symbol))
_define(operator.neg, FLOATS(FLOATS), ir.IRBuilder.fneg)
_define(operator.and_, CONDITIONS(CONDITIONS, CONDITIONS), ir.IRBuilder.and_)
_define(operator.or_, CONDITIONS(CONDITIONS, CONDITIONS), ir.IRBuilder.or_)
_define(min, FLOATS(FLOATS, FLOATS), _extreme("<"))
_define(max, FLOATS(FLOATS, FLOATS), _extreme(">"))
_define(float, FLOATS(FLOATS), lambda builder, value: value)
_define(math.log, FLOATS(FLOATS), _logarithm)
_define(where, FLOATS(CONDITIONS, FLOATS, FLOATS), ir.IRBuilder.select)
_define(some, types.boolean(CONDITIONS), _in_any_lane)
_define(where, types.float64(types.boolean, types.float64, types.float64), ir.IRBuilder.select)
_define(some, types.boolean(types.boolean), lambda builder, condition: condition)
