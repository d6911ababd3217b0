"""Records of several copies, laid out so that each field's values lie side by side.

In the kernel, `together(block)` reads and writes a field as lanes, and `lane(block, at)` as one copy's
plain number. Both also take an array of blocks, and both leave plain records as they are.
"""

import functools
import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel.models import NestedArrayModel, RecordModel
from numba.extending import intrinsic, register_model

from rlverdict.cloud.kernel.lanes import FLOATS, INTEGERS, WIDTH
from rlverdict.cloud.kernel.layout import Array

_CELL_BYTES = 8
_CACHE_LINE_BYTES = 64


@functools.cache
def _block_type(record: np.dtype[Any]) -> np.dtype[Any]:
    """One object for each record: on every call, Numba compares a merely equal dtype field by field."""
    fields = [
        (name, f"{record[name].base.kind}{_CELL_BYTES}", (*record[name].shape, WIDTH))
        for name in record.names or ()
    ]
    return np.dtype(fields, align=True)


def new_blocks(record: np.dtype[Any], *shape: int) -> Array:
    """Blocks of `WIDTH` records each, all zero."""
    block = _block_type(record)
    size = math.prod(shape) * block.itemsize
    memory = np.zeros(size + _CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + size].view(block).reshape(shape)


def read_copy(blocks: Array, copy: int, record: np.dtype[Any]) -> Any:
    """One copy's plain record, or its row of them."""
    block, at = divmod(copy, WIDTH)
    plain = np.zeros(blocks.shape[1:], record)
    for name in record.names or ():
        plain[name] = blocks[name][block, ..., at]
    return plain[()]


class _Cells(types.NestedArray):  # type: ignore[misc]
    """A field that is a vector. Its elements are a row of lanes apart."""

    def __init__(self, element: Any, length: int) -> None:
        super().__init__(element, (length,))
        self.name, self.layout, self.aligned = f"cells({element}, {length})", "A", False

    @property
    def strides(self) -> tuple[int]:
        return (WIDTH * _CELL_BYTES,)


class _View(types.Record):  # type: ignore[misc]
    """A record whose fields NumPy could not describe."""

    @property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype((np.void, self.size))


register_model(_Cells)(NestedArrayModel)
register_model(_View)(RecordModel)


def _seen_as(given: Any, as_lanes: bool) -> Any:
    """The type that `together` or `lane` makes of a record's or an array's."""
    if isinstance(given, types.Array):
        return types.Array(_seen_as(given.dtype, as_lanes), given.ndim, given.layout)
    if not all(isinstance(field.type, types.NestedArray) for field in given.fields.values()):
        return given
    fields = []
    for name, field in given.fields.items():
        element, (*lengths, _) = field.type.dtype, field.type.shape
        if as_lanes:
            element = FLOATS if element == types.float64 else INTEGERS
        fields.append(
            (name, {"type": _Cells(element, *lengths) if lengths else element, "offset": field.offset})
        )
    return _View(fields, given.size, aligned=False)


def _together(typing: Any, given: Any) -> Any:
    return _seen_as(given, as_lanes=True)(given), lambda context, builder, signature, values: values[0]


def _lane(typing: Any, given: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        offset = builder.mul(values[1], values[1].type(_CELL_BYTES))

        def moved(pointer: Any) -> Any:
            return builder.bitcast(
                builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [offset]), pointer.type
            )

        if not isinstance(given, types.Array):
            return moved(values[0])
        array = context.make_array(given)(context, builder, values[0])
        array.data = moved(array.data)
        return array._getvalue()

    return _seen_as(given, as_lanes=False)(given, types.intp), emit


together: Any = intrinsic(_together)
lane: Any = intrinsic(_lane)
