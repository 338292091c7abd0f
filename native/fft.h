/* Each lane transforms a signal of its own, so the arithmetic is that of a plain scalar FFT. */
#pragma once

#include "vector.h"

typedef struct {
    vfloat re, im;
} vcomplex;

static inline vcomplex add(vcomplex a, vcomplex b) { return (vcomplex){a.re + b.re, a.im + b.im}; }

static inline vcomplex sub(vcomplex a, vcomplex b) { return (vcomplex){a.re - b.re, a.im - b.im}; }

static inline vcomplex scaled(vcomplex a, float by) { return (vcomplex){a.re * by, a.im * by}; }

static inline vcomplex times_minus_i(vcomplex a) { return (vcomplex){a.im, -a.re}; }

static inline vcomplex turned(vcomplex a, const float *turn) {
    return (vcomplex){a.re * turn[0] - a.im * turn[1], a.re * turn[1] + a.im * turn[0]};
}

/* The first two stages where the length has a factor of 3, as six-point transforms. */
static inline void first_sixes(vcomplex *z, size_t count) {
    static const float sixth[] = {0.5f, -0.8660254f}, third[] = {-0.5f, -0.8660254f};
    for (vcomplex *at = z; at < z + count; at += 6) {
        vcomplex y[2][3];
        for (int half = 0; half < 2; half++) {
            const vcomplex *x = at + 3 * half, sum = add(x[1], x[2]);
            const vcomplex middle = sub(x[0], scaled(sum, 0.5f));
            const vcomplex side = scaled(times_minus_i(sub(x[1], x[2])), 0.8660254f);
            y[half][0] = add(x[0], sum);
            y[half][1] = add(middle, side);
            y[half][2] = sub(middle, side);
        }
        const vcomplex odd[] = {y[1][0], turned(y[1][1], sixth), turned(y[1][2], third)};
        for (int i = 0; i < 3; i++) {
            at[i] = add(y[0][i], odd[i]);
            at[i + 3] = sub(y[0][i], odd[i]);
        }
    }
}

/* In place, from the order of reverse_digits. `count` is a power of two, or six times a power of
   four. Two radix-2 stages share each pass over the memory.
   `turns` holds the cosine and sine of -pi k / count, in pairs, for k below count. */
static inline void transform(vcomplex *z, size_t count, const float *turns) {
    size_t span = 1;
    if (count % 3 == 0) {
        first_sixes(z, count);
        span = 6;
    } else if (__builtin_ctzl(count) % 2) {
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

/* Where each input goes: its low bits reversed, and below them the digit for a factor of 3. */
static inline void reverse_digits(size_t *reversed, size_t count) {
    const size_t odd = count % 3 ? 1 : 3, twos = count / odd;
    reversed[0] = 0;
    for (size_t i = 1; i < twos; i++) reversed[i] = reversed[i / 2] / 2 + i % 2 * (count / 2);
    for (size_t i = twos; i < count; i++) reversed[i] = reversed[i - twos] + 1;
}
