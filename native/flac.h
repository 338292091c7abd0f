/* Decoding FLAC of up to 16 bits (RFC 9639), for a scan's excerpts. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decodes up to `packets` packets of `block` frames each, from the very start of `data`.
   `out` is channels x (packets * block), from -1 to 1. Returns how many packets it decoded.
   It stops at one that is damaged, cut off or of another shape. */
size_t tw_flac(const uint8_t *data, size_t size, size_t packets, size_t block, size_t channels,
               size_t bits, float *out);
