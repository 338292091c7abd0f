"""Named arrays in one versioned file that opens by memory map, so that size costs no time.

The file is one line of JSON followed by the raw arrays, each on a 64-byte boundary,
and a CRC-32 of it all. Loading doesn't check that: `discard_damaged` does.
"""

import json
import math
import mmap
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.errors import NewerFormat
from tonewheel.device.storage.files import replacing, warn

Arrays = dict[str, NDArray[Any]]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

_ALIGNMENT = 64
_CRC_OF_A_WHOLE_FILE = 0x2144DF1C  # what any data gives when its own CRC follows it


class ArrayFile(NamedTuple):
    arrays: Arrays
    facts: dict[str, Any]


def is_among(values: Ints, ascending: Ints) -> Mask:
    """As `np.isin`, which would sort both arrays each time."""
    if not len(ascending):
        return np.zeros(len(values), bool)
    return np.asarray(ascending.take(ascending.searchsorted(values), mode="clip") == values)


def save_arrays(path: Path, version: int, arrays: Mapping[str, NDArray[Any]], **facts: Any) -> None:
    """`facts` are small values that JSON can hold."""
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    header = json.dumps({"version": version, "layout": layout, "facts": facts})
    with replacing(path) as partial, open(partial, "w+b") as file:
        file.write(header.encode() + b"\n")
        for array in arrays.values():
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        file.write(_crc(file).to_bytes(4, "little"))


def load_arrays(path: Path, version: int) -> ArrayFile | None:
    """Read-only arrays, or None if the file is absent, outdated or damaged and needs rebuilding."""
    try:
        with open(path, "rb") as file:
            header = json.loads(file.readline())
            offset = file.tell()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if header["version"] > version:
            raise NewerFormat(path, header["version"], version)
        if header["version"] < version:
            return None
        arrays = {}
        for name, (dtype, shape) in header["layout"].items():
            offset += -offset % _ALIGNMENT
            arrays[name] = np.frombuffer(mapped, dtype, math.prod(shape), offset).reshape(shape)
            offset += arrays[name].nbytes
        return ArrayFile(arrays, header["facts"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, OverflowError, SyntaxError):
        warn(f"{path} is damaged, and is not used until it has been made again.")
        return None


def release(array: NDArray[Any]) -> None:
    """Drop the pages of this array's file from our memory. The system still caches them."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(mapped := getattr(base, "obj", base), mmap.mmap):
        mapped.madvise(mmap.MADV_DONTNEED)


def discard_damaged(folder: Path) -> list[Path]:
    """Delete the array files whose content has changed, so that they are rebuilt."""
    damaged = []
    for path in sorted(folder.glob("*.arrays")):
        with suppress(FileNotFoundError):
            if not is_intact(path):
                path.unlink()
                damaged.append(path)
    return damaged


def is_intact(path: Path) -> bool:
    with open(path, "rb") as file:
        return _crc(file) == _CRC_OF_A_WHOLE_FILE


def _crc(file: BinaryIO) -> int:
    file.seek(0)
    crc = 0
    while block := file.read(1 << 20):
        crc = zlib.crc32(block, crc)
    return crc
