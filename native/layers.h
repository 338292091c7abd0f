/* What follows a network's convolutions. `rows` is count x frames. */
#pragma once

#include <stddef.h>

/* In place: max(value + bias, 0) * scale + shift. `factors` is 3 x count, in that order. */
void tw_activate(float *rows, size_t count, size_t frames, const float *factors);

/* `out` is 2 x count: each row's maximum, and then each one's mean. `frames` is at least 1. */
void tw_pool(const float *rows, size_t count, size_t frames, float *out);
