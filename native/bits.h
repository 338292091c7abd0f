/* Comparing fingerprints. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `a` and `b` each hold `pairs` runs of `length` words. Slides the runs of a pair along each other
   while at least `overlap` words meet. The error is the least share of set bits that the other run
   lacks: about 0.5 by chance, and 1 if too few bits are set to tell. At that place, b[i + lag] lies
   beside a[i]. */
void tw_best_matches(const uint32_t *a, const uint32_t *b, size_t pairs, size_t length,
                     size_t overlap, float *errors, int32_t *lags);
