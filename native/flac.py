"""FLAC of up to 16 bits, decoded in C."""

import numpy as np

from tonewheel.native.kernels import Floats, lib, pointer

FLAC_BITS = 16


def flac_packets(data: bytes, packets: int, block: int, channels: int, bits: int) -> Floats:
    """Decode up to so many packets of `block` frames, the first of which starts `data`.

    Returns (frames, channels). It stops at a packet that is damaged, cut off or of another shape.
    """
    out = np.empty((channels, packets * block), np.float32)
    source = pointer(np.frombuffer(data, np.uint8))
    done = lib.flac(source, len(data), packets, block, channels, bits, pointer(out))
    return out[:, : done * block].T
