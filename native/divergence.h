/* How far one track's model lies from others': between Gaussians, and between patterns. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TW_GAUSSIAN_LIMIT 40

/* One field of some records: `count` of them, each at values + rows[i] * stride. */
typedef struct {
    const float *values;
    size_t stride;
    const int64_t *rows;
    size_t count;
} tw_models;

/* Each function writes others->count distances from `own`.

   A Gaussian of `size` dimensions (at most TW_GAUSSIAN_LIMIT) is its mean, the lower triangle of
   its covariance row by row, and the logarithm of that matrix's determinant. */
void tw_jensen_shannon(const float *own, const tw_models *others, size_t size, float *distances);
void tw_bhattacharyya(const float *own, const tw_models *others, size_t size, float *distances);

/* Here the lower triangle of the inverse covariance follows, its off-diagonal values doubled. */
void tw_kullback_leibler(const float *own, const tw_models *others, size_t size, float *distances);

/* A pattern is `size` values, none of them negative. */
void tw_euclidean(const float *own, const tw_models *others, size_t size, float *distances);
void tw_cosine(const float *own, const tw_models *others, size_t size, float *distances);
void tw_jaccard(const float *own, const tw_models *others, size_t size, float *distances);

/* The distance between patterns whose values sum to one. */
void tw_jensen_shannon_bins(const float *own, const tw_models *others, size_t size,
                            float *distances);
