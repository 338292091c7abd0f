/* The compiler's vector types, and the few primitives that kernels are written in.
   A vector is one register: 8 lanes under AVX2, 4 under NEON and SSE2. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(TW_AVX2)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vfloat __attribute__((vector_size(4 * LANES)));
typedef int32_t vint __attribute__((vector_size(4 * LANES)));

/* Loads and stores need no alignment. */
static inline vfloat load(const float *from) {
    vfloat value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline void store(float *to, vfloat value) { memcpy(to, &value, sizeof value); }

/* Loads the end of a row, with `left` values to go. Lanes past it read as zero. */
static inline vfloat load_up_to(const float *from, size_t left) {
    if (left >= LANES) return load(from);
    vfloat value = {0};
    for (size_t lane = 0; lane < left; lane++) value[lane] = from[lane];
    return value;
}

static inline void store_up_to(float *to, vfloat value, size_t left) {
    if (left >= LANES)
        store(to, value);
    else
        for (size_t lane = 0; lane < left; lane++) to[lane] = value[lane];
}

static inline vfloat splat(float value) { return value - (vfloat){0}; }

static inline vfloat choose(vint mask, vfloat yes, vfloat no) {
    return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

#if defined(TW_AVX2)
static inline vfloat vmax(vfloat a, vfloat b) { return _mm256_max_ps(a, b); }
#else
static inline vfloat vmax(vfloat a, vfloat b) { return choose(a > b, a, b); }
#endif

static inline vfloat vmin(vfloat a, vfloat b) { return choose(a < b, a, b); }

static inline vfloat vabs(vfloat a) { return (vfloat)((vint)a & INT32_MAX); }

/* Turns a square of values over, so that the lanes of each row become one lane of every row. */
static inline void transpose(vfloat rows[LANES]) {
#if defined(TW_AVX2)
    vfloat twos[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        twos[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        twos[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        const int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(twos[from], twos[from + 2], 0xee);
    }
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
#else
    const vfloat a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    for (int i = 0; i < 4; i++) rows[i] = (vfloat){a[i], b[i], c[i], d[i]};
#endif
}

static inline float sum_lanes(vfloat value) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += value[lane];
    return sum;
}

static inline float dot(const float *a, const float *b, size_t length) {
    vfloat sums = {0};
    size_t i = 0;
    for (; i + LANES <= length; i += LANES) sums += load(a + i) * load(b + i);
    float sum = sum_lanes(sums);
    for (; i < length; i++) sum += a[i] * b[i];
    return sum;
}

/* The natural logarithm of positive, normal numbers, to within 2e-7 plus rounding. */
static inline vfloat vlog(vfloat x) {
    const int32_t root_half = 0x3f3504f3;
    vint exponent = ((vint)x - root_half) >> 23;
    vfloat mantissa = (vfloat)((vint)x - exponent * (1 << 23)); /* from 0.707 to 1.414 */
    vfloat s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    vfloat series = s * (2 + s2 * (2.f / 3 + s2 * (2.f / 5 + s2 * (2.f / 7))));
    return series + __builtin_convertvector(exponent, vfloat) * 0.69314718f;
}
