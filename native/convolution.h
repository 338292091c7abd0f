/* A network's first layers: convolution by FFT, pooled by the maximum over frequency.

   `image` is bands x frames, and `out` is count x frames. Frames beyond the image count as zero.
   `filters` holds the complex spectra of an even `count` of filters, divided by their `size`.
   `size` is a power of two from 4 up, or six times a power of four. `turns` is as tw_spectrogram's
   for twice that size.
   Bands and frames are at least 1. Both functions return 0, or -1 without memory. */
#pragma once

#include <stddef.h>

/* Filters that are `height` bands high and an odd number of `taps` frames long, transformed along
   frequency: count / 2 x size x taps x 2. height <= bands <= size. */
int tw_timbral(const float *filters, size_t count, size_t size, size_t taps, size_t height,
               const float *turns, const float *image, size_t bands, size_t frames, float *out);

/* Filters of one band, transformed along time around their centre: count / 2 x size x 2.
   `size` leaves room after the frames for the longer half of a filter. */
int tw_temporal(const float *filters, size_t count, size_t size, const float *turns,
                const float *image, size_t bands, size_t frames, float *out);
