"""Keeping the player's resident memory small on Linux. Elsewhere, this does nothing."""

import ctypes

_LIBC = ctypes.CDLL(None)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_LARGE_BYTES = 300_000
"""More than a block of audio, since fresh pages for each would cost half as much as decoding."""


def return_freed_memory() -> None:
    """Have glibc map each large array by itself, and share one heap."""
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    """Give back the holes that closed decoders and played audio have left in glibc's heap."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)
