#include "bits.h"

/* The fewest set bits for a match: a quarter of both runs' bits. In music, half are set. */
enum { FEWEST_SET_BITS_A_WORD = 16 };

float tw_best_match(const uint32_t *a, const uint32_t *b, size_t length, size_t overlap,
                    int32_t *lag) {
    const ptrdiff_t reach = (ptrdiff_t)length - (ptrdiff_t)overlap;
    float least = 1;
    *lag = 0;
    for (ptrdiff_t shift = -reach; shift <= reach; shift++) {
        const uint32_t *from_a = shift < 0 ? a - shift : a, *from_b = shift > 0 ? b + shift : b;
        const size_t count = length - (size_t)(shift < 0 ? -shift : shift);
        size_t set = 0, differing = 0;
        for (size_t i = 0; i < count; i++) {
            set += (size_t)(__builtin_popcount(from_a[i]) + __builtin_popcount(from_b[i]));
            differing += (size_t)__builtin_popcount(from_a[i] ^ from_b[i]);
        }
        if (set > FEWEST_SET_BITS_A_WORD * overlap && (float)differing < least * (float)set) {
            least = (float)differing / (float)set;
            *lag = (int32_t)shift;
        }
    }
    return least;
}
