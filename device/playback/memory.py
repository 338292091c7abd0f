"""Keeping the player's resident memory small on Linux. Elsewhere, this does nothing."""

import ctypes
import mmap
import os
import re
import sys
from contextlib import suppress
from ctypes import c_size_t, c_void_p

_LIBC = ctypes.CDLL(None)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 140_000
"""More than a block of audio, since fresh pages for each would cost half as much as decoding."""
_READ_ONLY = re.compile(rb"([0-9a-f]+)-([0-9a-f]+) r-.p [^/]*(/.*)")


def return_freed_memory() -> None:
    """Have glibc map each large array by itself, and share one heap."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Give back the holes that closed decoders and played audio have left in glibc's heap."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)


class LibraryPages:
    """Most of the pages that loading a shared library brings in are never used again."""

    def __init__(self) -> None:
        self._modules = 0
        self._held: set[bytes] = set()

    def release_after_imports(self) -> None:
        """Drop the libraries' unchanged pages. Those in use come back from the system's cache."""
        if sys.platform != "linux" or self._modules == len(sys.modules):
            return
        self._modules = len(sys.modules)
        with suppress(OSError):
            self._hold_libraries()
            with open("/proc/self/smaps", "rb") as lines:
                for found in filter(None, map(_READ_ONLY.match, lines)):
                    # The loader has written to some pages that are read-only now.
                    changed = next(line for line in lines if line.startswith(b"Anonymous:"))
                    if found[3] in self._held and changed.split()[1] == b"0":
                        start, end = int(found[1], 16), int(found[2], 16)
                        _LIBC.madvise(c_void_p(start), c_size_t(end - start), mmap.MADV_DONTNEED)

    def _hold_libraries(self) -> None:
        """Open each for good, so that no other thread can put data at its address meanwhile."""
        with open("/proc/self/maps", "rb") as lines:
            paths = {found[3] for found in filter(None, map(_READ_ONLY.match, lines))}
        for path in paths - self._held:
            if b".so" in path:
                with suppress(OSError):
                    ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD)
                    self._held.add(path)
