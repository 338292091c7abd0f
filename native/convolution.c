/* The filters are real, so the real and imaginary parts of each lane carry two signals that never
   mix. Signals are loaded backwards: then a second forward transform gives their correlation. */
#include "convolution.h"

#include <math.h>
#include <stdlib.h>

#include "fft.h"
#include "vector.h"

enum { SIGNALS = 2 * LANES };
/* Filters go in pairs, which halves the loads of the spectra. */
enum { PAIR = 2 };

typedef struct {
    size_t size, *reversed;
    const float *turns;
    vcomplex *spectra, *response;
} workspace;

/* Makes room for `rows` zeroed spectra. They are NULL without memory, and all there is to free. */
static workspace allocate(size_t size, size_t rows, const float *turns) {
    const size_t bytes = (rows + PAIR + 1) * size * sizeof(vcomplex);
    workspace work = {.size = size, .turns = turns};
    if ((work.spectra = aligned_alloc(sizeof(vcomplex), bytes))) {
        memset(work.spectra, 0, bytes);
        work.response = work.spectra + rows * size;
        work.reversed = (size_t *)(work.response + PAIR * size);
        reverse_digits(work.reversed, size);
    }
    return work;
}

/* Takes one value for each signal, at `position` along the axis that is transformed. */
static inline void put(const workspace *work, size_t row, size_t position, const float *values) {
    const size_t backwards = work->reversed[position ? work->size - position : 0];
    work->spectra[row * work->size + backwards] = (vcomplex){load(values), load(values + LANES)};
}

/* The responses of two filters, one after the other, to the `taps` spectra from `row` on. */
static inline void respond(const workspace *work, size_t row, const float *pair, size_t taps) {
    const size_t size = work->size;
    for (size_t bin = 0; bin < size; bin++) {
        const vcomplex *x = work->spectra + row * size + bin;
        vcomplex by[2 * PAIR]; /* times each filter's real and imaginary part */
        for (int i = 0; i < 2 * PAIR; i++) by[i] = scaled(*x, *pair++);
        for (size_t tap = 1; tap < taps; tap++)
            for (int i = 0; i < 2 * PAIR; i++) by[i] = add(by[i], scaled(x[tap * size], *pair++));
        vcomplex *y = work->response + work->reversed[bin];
        for (int i = 0; i < PAIR; i++) y[i * size] = sub(by[2 * i], times_minus_i(by[2 * i + 1]));
    }
    for (int i = 0; i < PAIR; i++) transform(work->response + i * size, size, work->turns);
}

/* Each signal is a stretch of frames, so that a tap moves by a whole row and not across lanes. */
int tw_timbral(const float *filters, size_t count, size_t size, size_t taps, size_t height,
               const float *turns, const float *image, size_t bands, size_t frames, float *out) {
    const size_t stretch = (frames + SIGNALS - 1) / SIGNALS, rows = stretch + taps - 1;
    const workspace work = allocate(size, rows, turns);
    if (!work.spectra) return -1;
    for (size_t row = 0; row < rows; row++) {
        for (size_t band = 0; band < bands; band++) {
            float values[SIGNALS];
            for (size_t signal = 0; signal < SIGNALS; signal++) {
                const size_t frame = signal * stretch + row - taps / 2; /* huge if before 0 */
                values[signal] = frame < frames ? image[band * frames + frame] : 0;
            }
            put(&work, row, band, values);
        }
        transform(work.spectra + row * size, size, turns);
    }
    for (size_t row = 0; row < stretch; row++) {
        for (size_t filter = 0; filter < count; filter++) {
            if (filter % PAIR == 0) respond(&work, row, filters + 2 * filter * size * taps, taps);
            const vcomplex *y = work.response + filter % PAIR * size;
            vcomplex best = *y;
            for (size_t band = 1; band <= bands - height; band++)
                best = (vcomplex){vmax(best.re, y[band].re), vmax(best.im, y[band].im)};
            float values[SIGNALS];
            memcpy(values, &best, sizeof values);
            for (size_t signal = 0, frame = row; frame < frames; signal++, frame += stretch)
                out[filter * frames + frame] = values[signal];
        }
    }
    free(work.spectra);
    return 0;
}

/* Each signal is a band. The last row is filled up with the top band, which moves no maximum. */
int tw_temporal(const float *filters, size_t count, size_t size, const float *turns,
                const float *image, size_t bands, size_t frames, float *out) {
    const size_t rows = (bands + SIGNALS - 1) / SIGNALS;
    const workspace work = allocate(size, rows + 1, turns);
    if (!work.spectra) return -1;
    for (size_t row = 0; row < rows; row++) {
        for (size_t frame = 0; frame < frames; frame++) {
            float values[SIGNALS];
            for (size_t signal = 0, band = row * SIGNALS; signal < SIGNALS; signal++, band++)
                values[signal] = image[(band < bands ? band : bands - 1) * frames + frame];
            put(&work, row, frame, values);
        }
        transform(work.spectra + row * size, size, turns);
    }
    vfloat *best = &work.spectra[rows * size].re;
    for (size_t filter = 0; filter < count; filter += PAIR) {
        for (size_t i = 0; i < PAIR * frames; i++) best[i] = splat(-INFINITY);
        for (size_t row = 0; row < rows; row++) {
            respond(&work, row, filters + 2 * filter * size, 1);
            for (size_t i = 0; i < PAIR; i++) {
                const vcomplex *y = work.response + i * size;
                for (vfloat *most = best + i * frames; most < best + (i + 1) * frames; most++, y++)
                    *most = vmax(*most, vmax(y->re, y->im));
            }
        }
        for (size_t i = 0; i < PAIR * frames; i++) {
            float most = best[i][0];
            for (int lane = 1; lane < LANES; lane++)
                most = best[i][lane] > most ? best[i][lane] : most;
            out[filter * frames + i] = most;
        }
    }
    free(work.spectra);
    return 0;
}
