"""How the kernel is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# The kernel allocates nothing, so reference counting is off. So is fast math: every entry point must
# give the same bits, and the side of a `where` that is not taken may divide by zero.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


def part(function: F) -> F:
    """A piece of the kernel: compiled into its callers, and still plain Python for tests."""
    return cast(F, cast(Any, register_jitable)(forceinline=True, **_OPTIONS)(function))


def shared(function: F) -> F:
    """A large piece that several entry points call, and that is compiled once."""
    return cast(F, cast(Any, register_jitable)(**_OPTIONS)(function))


def entry(function: F) -> F:
    """A function that Python calls. It releases the GIL, and is cached on disk where it can be."""
    # Numba's cache watches only the entry point's own file. The digest makes it watch them all.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder can be written, so each process compiles its own
        return cast(F, numba.njit(nogil=True, **_OPTIONS)(function))


def can_fill_cache(kernel: Any) -> bool:
    """Whether an entry point has a cache on disk, and is not yet in it."""
    folder = kernel.stats.cache_path
    return folder is not None and not any(Path(folder).glob(f"*{kernel.__qualname__}*"))
