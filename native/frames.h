/* Features over time. Every matrix has a row for each feature and a column for each frame. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* out (outputs x frames) = weights (outputs x inputs) times in (inputs x frames).
   `spans` holds the start and end of each row of weights. Outside them, it counts as zero. */
void tw_weigh(const float *weights, const int64_t *spans, size_t outputs, size_t inputs,
              const float *in, size_t frames, float *out);

/* Every second sample, after a half-band filter. `taps` are its even number of weights for the odd
   samples. `out` has room for (count + 1) / 2, and the scratch space `odd` for tap_count more. */
void tw_halve(const float *taps, size_t tap_count, const float *in, size_t count, float *odd,
              float *out);

/* out = ln(in + floor), for in >= 0 and a floor of at least 1e-37. */
void tw_log(const float *in, size_t count, float floor, float *out);

/* Each row's mean, and the rows' covariance (divided by frames, which is at least 1).
   Leaves `rows` centred. */
void tw_moments(float *rows, size_t count, size_t frames, float *mean, float *covariance);

/* out ((count - 4) x (frames - 4)) is each 5 x 5 patch of `in` times `kernel`, summed, and 0 where
   that is negative. count and frames are at least 5. */
void tw_detect(const float *kernel, const float *in, size_t count, size_t frames, float *out);
