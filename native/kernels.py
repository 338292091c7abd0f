"""Access to the C kernels, and the choice of their instruction set.

cffi releases the GIL during every call.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonewheel.native import _kernels  # type: ignore[attr-defined]

Floats = NDArray[np.float32]

ffi: Any = _kernels.ffi
VARIANTS = ("portable", "avx2") if _kernels.lib.has_avx2() else ("portable",)
"""The instruction sets that this machine runs, slowest first. On aarch64, "portable" is NEON."""

_C_TYPES = {"float32": "float", "float64": "double", "bool": "uint8_t"}


class _Dispatch:
    """`lib.name` is the C function `tw_name` in the chosen variant."""

    variant = VARIANTS[-1]

    def __getattr__(self, name: str) -> Any:
        suffix = "" if self.variant == "portable" else f"_{self.variant}"
        return getattr(_kernels.lib, f"tw_{name}{suffix}")


lib = _Dispatch()


@contextmanager
def forced(variant: str) -> Iterator[None]:
    """Run every kernel as one of VARIANTS, to test or time it."""
    before, lib.variant = lib.variant, variant
    try:
        yield
    finally:
        lib.variant = before


def pointer(array: NDArray[Any]) -> Any:
    """Pass a contiguous array to C. cffi refuses it where another item type is declared."""
    name = array.dtype.type.__name__
    return ffi.from_buffer(f"{_C_TYPES.get(name) or name + '_t'}[]", array)


def floats(values: Any) -> Floats:
    """Convert to aligned, contiguous float32 for C, copying only if need be."""
    array = np.asarray(values, np.float32, order="C")
    return array if array.flags.aligned else array.copy()
