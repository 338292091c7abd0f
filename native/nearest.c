#include "nearest.h"

#include <math.h>

#include "vector.h"

/* Points that stay in the first-level cache while every query visits them. */
enum { TILE = 256 };

/* The dot products of `own` with LANES points in a row. Compilers miss the byte instructions. */
#if defined(TW_AVX2)
static inline vint code_products(const int8_t *own, const int8_t *others, size_t width) {
    __m256i sums[LANES] = {0};
    for (size_t i = 0; i < width; i += 32) {
        __m256i a = _mm256_loadu_si256((const void *)(own + i)), size = _mm256_abs_epi8(a);
        for (size_t lane = 0; lane < LANES; lane++) {
            __m256i b = _mm256_loadu_si256((const void *)(others + lane * width + i));
            __m256i pairs = _mm256_maddubs_epi16(size, _mm256_sign_epi8(b, a));
            __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
            sums[lane] = _mm256_add_epi32(sums[lane], fours);
        }
    }
    __m256i low = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]),
                                    _mm256_hadd_epi32(sums[2], sums[3]));
    __m256i high = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[4], sums[5]),
                                     _mm256_hadd_epi32(sums[6], sums[7]));
    return (vint)_mm256_permute2x128_si256(low, high, 0x20) +
           (vint)_mm256_permute2x128_si256(low, high, 0x31);
}
#elif defined(__aarch64__)
static inline vint code_products(const int8_t *own, const int8_t *others, size_t width) {
    int32x4_t sums[LANES] = {0};
    for (size_t i = 0; i < width; i += 16) {
        int8x16_t a = vld1q_s8(own + i);
        for (size_t lane = 0; lane < LANES; lane++) {
            int8x16_t b = vld1q_s8(others + lane * width + i);
            int16x8_t pairs = vmlal_high_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), a, b);
            sums[lane] = vpadalq_s16(sums[lane], pairs);
        }
    }
    return (vint)vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3]));
}
#else
static inline vint code_products(const int8_t *own, const int8_t *others, size_t width) {
    vint sums = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        int32_t sum = 0;
        for (size_t i = 0; i < width; i++) sum += own[i] * others[lane * width + i];
        sums[lane] = sum;
    }
    return sums;
}
#endif

/* Grouped so that swapping the two points changes no rounding. */
static inline vfloat distance_of(vint products, vfloat scales, vfloat hub_penalties) {
    vfloat cosines = __builtin_convertvector(products, vfloat) * scales;
    return vmax(1 - cosines, splat(0)) + hub_penalties;
}

static void span_distances(const tw_points *points, size_t query, size_t first, size_t count,
                           float *distances) {
    const size_t width = points->width;
    const int8_t *own = points->codes + query * width, *codes = points->codes + first * width;
    const float *scales = points->scales + first, *hub_penalties = points->hub_penalties + first;
    const float scale = points->scales[query], penalty = points->hub_penalties[query];
    size_t row = 0;
    for (; row + LANES <= count; row += LANES) {
        vint products = code_products(own, codes + row * width, width);
        vfloat penalties = load(hub_penalties + row) + penalty;
        store(distances + row, distance_of(products, load(scales + row) * scale, penalties));
    }
    for (; row < count; row++) {
        vint product = {0};
        for (size_t i = 0; i < width; i++) product[0] += own[i] * codes[row * width + i];
        distances[row] =
            distance_of(product, splat(scales[row] * scale), splat(hub_penalties[row] + penalty))[0];
    }
}

void tw_distances(const tw_points *points, size_t query, float *distances) {
    span_distances(points, query, 0, points->count, distances);
    distances[query] = 0;
}

/* The best so far are a heap with the worst on top, so that a large k stays cheap. */
typedef struct {
    int64_t *rows;
    float *distances;
} best;

static inline int worse(best heap, size_t at, int64_t row, float distance) {
    return heap.distances[at] > distance || (heap.distances[at] == distance && heap.rows[at] > row);
}

static void replace_worst(best heap, size_t size, int64_t row, float distance) {
    size_t at = 0;
    for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
        if (child + 1 < size && worse(heap, child + 1, heap.rows[child], heap.distances[child]))
            child++;
        if (!worse(heap, child, row, distance)) break;
        heap.rows[at] = heap.rows[child];
        heap.distances[at] = heap.distances[child];
    }
    heap.rows[at] = row;
    heap.distances[at] = distance;
}

static void sort_heap(best heap, size_t size) {
    while (size-- > 1) {
        int64_t row = heap.rows[size];
        float distance = heap.distances[size];
        heap.rows[size] = heap.rows[0];
        heap.distances[size] = heap.distances[0];
        replace_worst(heap, size, row, distance);
    }
}

void tw_nearest(const tw_points *points, const int64_t *queries, size_t query_count, size_t k,
                int64_t *rows, float *distances) {
    for (size_t i = 0; i < query_count * k; i++) {
        rows[i] = 0;
        distances[i] = INFINITY;
    }
    for (size_t first = 0; first < points->count; first += TILE) {
        size_t count = points->count - first < TILE ? points->count - first : TILE;
        for (size_t q = 0; q < query_count; q++) {
            best heap = {rows + q * k, distances + q * k};
            float tile[TILE];
            span_distances(points, (size_t)queries[q], first, count, tile);
            int closer = 0;
            for (size_t i = 0; i < count; i++) closer += tile[i] < heap.distances[0];
            for (size_t i = 0; closer && i < count; i++) {
                int64_t row = (int64_t)(first + i);
                if (tile[i] < heap.distances[0] && row != queries[q])
                    replace_worst(heap, k, row, tile[i]);
            }
        }
    }
    for (size_t q = 0; q < query_count; q++) sort_heap((best){rows + q * k, distances + q * k}, k);
}
