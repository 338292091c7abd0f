#include "frames.h"

#include "vector.h"

/* Enough independent sums to hide the latency of a multiply-add. */
enum { SUMS = 8 };

/* The inputs start `stride` values apart. */
static void weigh_row(const float *weights, size_t inputs, const float *in, size_t stride,
                      size_t frames, float *out) {
    size_t t = 0;
    for (; t + SUMS * LANES <= frames; t += SUMS * LANES) {
        vfloat sums[SUMS] = {0};
        for (size_t input = 0; input < inputs; input++)
            for (size_t i = 0; i < SUMS; i++)
                sums[i] += weights[input] * load(in + input * stride + t + i * LANES);
        for (size_t i = 0; i < SUMS; i++) store(out + t + i * LANES, sums[i]);
    }
    for (; t < frames; t += LANES) {
        vfloat sum = {0};
        for (size_t input = 0; input < inputs; input++)
            sum += weights[input] * load_up_to(in + input * stride + t, frames - t);
        store_up_to(out + t, sum, frames - t);
    }
}

void tw_weigh(const float *weights, const int64_t *spans, size_t outputs, size_t inputs,
              const float *in, size_t frames, float *out) {
    for (size_t row = 0; row < outputs; row++, weights += inputs, out += frames) {
        const size_t first = (size_t)spans[2 * row], end = (size_t)spans[2 * row + 1];
        weigh_row(weights + first, end - first, in + first * frames, frames, frames, out);
    }
}

void tw_halve(const float *taps, size_t tap_count, const float *in, size_t count, float *odd,
              float *out) {
    const size_t halved = (count + 1) / 2;
    memset(odd, 0, (halved + tap_count) * sizeof *odd);
    for (size_t i = 0; i < count / 2; i++) odd[tap_count / 2 + i] = in[2 * i + 1];
    weigh_row(taps, tap_count, odd, 1, halved, out);
    for (size_t i = 0; i < halved; i++) out[i] += 0.5f * in[2 * i];
}

void tw_log(const float *in, size_t count, float floor, float *out) {
    for (size_t i = 0; i < count; i += LANES)
        store_up_to(out + i, vlog(load_up_to(in + i, count - i) + floor), count - i);
}

void tw_moments(float *rows, size_t count, size_t frames, float *mean, float *covariance) {
    for (size_t i = 0; i < count; i++) {
        float *row = rows + i * frames;
        vfloat sums = {0};
        for (size_t t = 0; t < frames; t += LANES) sums += load_up_to(row + t, frames - t);
        const float centre = mean[i] = sum_lanes(sums) / (float)frames;
        for (size_t t = 0; t < frames; t++) row[t] -= centre;
        for (size_t j = 0; j <= i; j++)
            covariance[i * count + j] = covariance[j * count + i] =
                dot(row, rows + j * frames, frames) / (float)frames;
    }
}

static inline vfloat patch_sums(const float *kernel, const float *in, size_t frames, size_t left) {
    vfloat sum = {0};
    for (size_t band = 0; band < 5; band++, kernel += 5, in += frames) {
        vfloat part = {0};
        for (size_t i = 0; i < 5; i++) part += kernel[i] * load_up_to(in + i, left);
        sum += part;
    }
    return vmax(sum, splat(0));
}

void tw_detect(const float *kernel, const float *in, size_t count, size_t frames, float *out) {
    const size_t width = frames - 4;
    for (size_t row = 0; row + 4 < count; row++, in += frames, out += width) {
        if (width < LANES) {
            store_up_to(out, patch_sums(kernel, in, frames, width), width);
            continue;
        }
        for (size_t t = 0; t < width; t += LANES) {
            /* The last vector overlaps the one before, which is cheaper than a partial one. */
            const size_t at = t + LANES <= width ? t : width - LANES;
            store(out + at, patch_sums(kernel, in + at, frames, LANES));
        }
    }
}
