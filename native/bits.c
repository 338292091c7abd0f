#include "bits.h"

#include <string.h>

/* The fewest set bits for a match: a quarter of both runs' bits. In music, half are set. */
enum { FEWEST_SET_BITS_A_WORD = 16 };

static inline int differing_in_two(const uint32_t *a, const uint32_t *b) {
    uint64_t ours, theirs;
    memcpy(&ours, a, sizeof ours);
    memcpy(&theirs, b, sizeof theirs);
    return __builtin_popcountll(ours ^ theirs);
}

static inline int differing_bits(const uint32_t *a, const uint32_t *b, size_t count) {
    int bits = count & 1 ? __builtin_popcount(a[count - 1] ^ b[count - 1]) : 0;
    size_t i = 0;
    for (; i + 8 <= count; i += 8)
        for (size_t two = i; two < i + 8; two += 2) bits += differing_in_two(a + two, b + two);
    for (; i + 2 <= count; i += 2) bits += differing_in_two(a + i, b + i);
    return bits;
}

static float best_match(const uint32_t *a, const uint32_t *b, size_t length, size_t overlap,
                        int32_t *lag) {
    const ptrdiff_t reach = (ptrdiff_t)length - (ptrdiff_t)overlap;
    float least = 1;
    *lag = 0;
    int set = 0; /* in the words that meet, of which each shift adds or drops one on either side */
    for (size_t i = 0; reach >= 0 && i + 1 < overlap; i++)
        set += __builtin_popcount(a[length - 1 - i]) + __builtin_popcount(b[i]);
    for (ptrdiff_t shift = -reach; shift <= reach; shift++) {
        const uint32_t *from_a = shift < 0 ? a - shift : a, *from_b = shift > 0 ? b + shift : b;
        const size_t count = length - (size_t)(shift < 0 ? -shift : shift);
        if (shift <= 0)
            set += __builtin_popcount(from_a[0]) + __builtin_popcount(from_b[count - 1]);
        else
            set -= __builtin_popcount(from_a[count]) + __builtin_popcount(from_b[-1]);
        const float differing = (float)differing_bits(from_a, from_b, count);
        if ((size_t)set > FEWEST_SET_BITS_A_WORD * overlap && differing < least * (float)set) {
            least = differing / (float)set;
            *lag = (int32_t)shift;
        }
    }
    return least;
}

void tw_best_matches(const uint32_t *a, const uint32_t *b, size_t pairs, size_t length,
                     size_t overlap, float *errors, int32_t *lags) {
    for (size_t pair = 0; pair < pairs; pair++, a += length, b += length)
        errors[pair] = best_match(a, b, length, overlap, lags + pair);
}
