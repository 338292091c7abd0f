#include "spectrum.h"

#include <stdlib.h>

#include "fft.h"
#include "vector.h"

/* Even samples become the real part and odd ones the imaginary, which halves the transform. */
static void gather(const float *const *starts, const float *window, const size_t *reversed,
                   size_t count, vcomplex *z) {
    const size_t left = 2 * count < LANES ? 2 * count : LANES;
    for (size_t first = 0; first < 2 * count; first += LANES) {
        const vfloat weights = load_up_to(window + first, left);
        vfloat square[LANES];
        for (int lane = 0; lane < LANES; lane++)
            square[lane] = load_up_to(starts[lane] + first, left) * weights;
        transpose(square);
        for (size_t i = 0; i < LANES && i < left; i += 2)
            z[reversed[(first + i) / 2]] = (vcomplex){square[i], square[i + 1]};
    }
}

static inline vfloat quarter_power(vcomplex a) { return (a.re * a.re + a.im * a.im) * 0.25f; }

/* Takes the even and odd samples' spectra apart again, and joins them into the frame's. */
static void scatter(const vcomplex *z, size_t count, const float *turns, float *power,
                    size_t frames, size_t left) {
    for (size_t bin = 0; bin <= count / 2; bin++) {
        vcomplex a = z[bin], b = z[(count - bin) & (count - 1)];
        b.im = -b.im;
        vcomplex even = add(a, b), odd = turned(times_minus_i(sub(a, b)), turns + 2 * bin);
        store_up_to(power + bin * frames, quarter_power(add(even, odd)), left);
        store_up_to(power + (count - bin) * frames, quarter_power(sub(even, odd)), left);
    }
}

int tw_spectrogram(const float *samples, size_t frames, size_t size, size_t hop,
                   const float *window, const float *turns, float *power) {
    const size_t count = size / 2;
    vcomplex *z = aligned_alloc(sizeof *z, count * sizeof *z);
    size_t *reversed = calloc(count, sizeof *reversed);
    const int status = z && reversed ? 0 : -1;
    if (status == 0) {
        reverse_digits(reversed, count);
        for (size_t first = 0; first < frames; first += LANES) {
            const size_t left = frames - first;
            const float *starts[LANES];
            for (size_t lane = 0; lane < LANES; lane++)
                starts[lane] = samples + (first + (lane < left ? lane : 0)) * hop;
            gather(starts, window, reversed, count, z);
            transform(z, count, turns);
            scatter(z, count, turns, power + first, frames, left);
        }
    }
    free(z);
    free(reversed);
    return status;
}
