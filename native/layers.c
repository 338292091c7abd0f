#include "layers.h"

#include "vector.h"

void tw_activate(float *rows, size_t count, size_t frames, const float *factors) {
    for (size_t row = 0; row < count; row++, rows += frames) {
        const float bias = factors[row], scale = factors[count + row];
        const float shift = factors[2 * count + row];
        for (size_t t = 0; t < frames; t++)
            rows[t] = (rows[t] + bias > 0 ? rows[t] + bias : 0) * scale + shift;
    }
}

void tw_pool(const float *rows, size_t count, size_t frames, float *out) {
    for (size_t row = 0; row < count; row++, rows += frames) {
        vfloat peaks = splat(rows[0]), sums = {0};
        size_t t = 0;
        for (; t + LANES <= frames; t += LANES) {
            peaks = vmax(peaks, load(rows + t));
            sums += load(rows + t);
        }
        float peak = rows[0], sum = sum_lanes(sums);
        for (int lane = 0; lane < LANES; lane++) peak = peaks[lane] > peak ? peaks[lane] : peak;
        for (; t < frames; t++) {
            peak = rows[t] > peak ? rows[t] : peak;
            sum += rows[t];
        }
        out[row] = peak;
        out[count + row] = sum / (float)frames;
    }
}
