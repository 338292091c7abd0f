/* Distances between quantised unit vectors. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TW_CODE_BLOCK 32

/* A point is `width` codes from -127 to 127, which give a unit vector when multiplied by its
   scale. The distance between two is 1 - cosine, plus both their hub penalties. */
typedef struct {
    const int8_t *codes;
    const float *scales;
    const float *hub_penalties;
    size_t count;
    size_t width; /* a multiple of TW_CODE_BLOCK */
} tw_points;

/* The distances from one point to all. `distances` has room for points->count. */
void tw_distances(const tw_points *points, size_t query, float *distances);

/* Each query's k nearest other points, nearest first and ties by row. 0 < k < points->count.
   `rows` and `distances` have room for query_count * k. */
void tw_nearest(const tw_points *points, const int64_t *queries, size_t query_count, size_t k,
                int64_t *rows, float *distances);
