/* Each lane transforms a signal of its own, so the arithmetic is that of a plain scalar FFT. */
#pragma once

#include "vector.h"

typedef struct {
    vfloat re, im;
} vcomplex;

static inline vcomplex add(vcomplex a, vcomplex b) { return (vcomplex){a.re + b.re, a.im + b.im}; }

static inline vcomplex sub(vcomplex a, vcomplex b) { return (vcomplex){a.re - b.re, a.im - b.im}; }

static inline vcomplex times_minus_i(vcomplex a) { return (vcomplex){a.im, -a.re}; }

static inline vcomplex turned(vcomplex a, const float *turn) {
    return (vcomplex){a.re * turn[0] - a.im * turn[1], a.re * turn[1] + a.im * turn[0]};
}

/* In place, from bit-reversed order. Two radix-2 stages share each pass over the memory.
   `turns` holds the cosine and sine of -pi k / count, in pairs, for k below count. */
static inline void transform(vcomplex *z, size_t count, const float *turns) {
    size_t span = 1;
    if (__builtin_ctzl(count) % 2) {
        for (size_t i = 0; i < count; i += 2) {
            vcomplex a = z[i], b = z[i + 1];
            z[i] = add(a, b);
            z[i + 1] = sub(a, b);
        }
        span = 2;
    }
    for (; span < count; span *= 4) {
        const size_t step = count / span;
        for (vcomplex *group = z; group < z + count; group += 4 * span) {
            for (size_t i = 0; i < span; i++) {
                const float *inner = turns + 2 * i * step, *outer = turns + i * step;
                vcomplex *at = group + i;
                vcomplex a = at[0], b = turned(at[span], inner);
                vcomplex c = at[2 * span], d = turned(at[3 * span], inner);
                vcomplex even = turned(add(c, d), outer);
                vcomplex odd = times_minus_i(turned(sub(c, d), outer));
                at[0] = add(add(a, b), even);
                at[span] = add(sub(a, b), odd);
                at[2 * span] = sub(add(a, b), even);
                at[3 * span] = sub(sub(a, b), odd);
            }
        }
    }
}

static inline void reverse_bits(size_t *reversed, size_t count) {
    reversed[0] = 0;
    for (size_t i = 1; i < count; i++) reversed[i] = reversed[i / 2] / 2 + i % 2 * (count / 2);
}
