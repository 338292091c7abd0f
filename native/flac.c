/* A sample is predicted from those before it, so one packet can't be vectorised. Packets are
   independent, though: each is unpacked into a lane of its own, and all are predicted at once. */
#include "flac.h"

#include <stdlib.h>

#include "vector.h"

enum { MOST_BITS = 16, MOST_ORDER = 32, SYNC = 0xfff8 };
enum { LEFT_AND_SIDE = 8, SIDE_AND_RIGHT, MID_AND_SIDE };

typedef uint32_t vword __attribute__((vector_size(4 * LANES)));

/* One channel of LANES packets. */
typedef struct {
    vword weights[MOST_ORDER], order, shift, wasted_bits;
    vword *values; /* folded residuals, and then samples. MOST_ORDER zeros come before them. */
} subframes;

/* At least so many bits of a peek come from the stream. The others are zero. */
enum { PEEKED_BITS = 57 };

/* Reads the highest bit of each byte first, and zeros past the end. */
typedef struct {
    const uint8_t *data;
    size_t size, bit;
} bit_reader;

static inline uint64_t big_endian(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? word : __builtin_bswap64(word);
}

/* The bits from `ahead` further on, from the top of the result down. */
static inline uint64_t peek_beyond(const bit_reader *reader, size_t ahead) {
    const size_t byte = (reader->bit + ahead) / 8, skipped = (reader->bit + ahead) % 8;
    if (__builtin_expect(byte + 8 <= reader->size, 1))
        return big_endian(reader->data + byte) << skipped;
    uint64_t word = 0;
    for (size_t i = byte; i < reader->size; i++)
        word |= (uint64_t)reader->data[i] << (56 - 8 * (i - byte));
    return word << skipped;
}

static inline uint64_t peek(const bit_reader *reader) { return peek_beyond(reader, 0); }

static inline uint64_t leading_zeros(uint64_t word) { return word ? __builtin_clzll(word) : 64; }

/* From 0 to 32 bits. */
static inline uint32_t take(bit_reader *reader, unsigned count) {
    const uint32_t value = (uint32_t)(peek(reader) >> 32 >> (32 - count));
    reader->bit += count;
    return value;
}

static inline int is_past_end(const bit_reader *reader) { return reader->bit > 8 * reader->size; }

static inline int32_t take_signed(bit_reader *reader, unsigned count) {
    return count ? (int32_t)(take(reader, count) << (32 - count)) >> (32 - count) : 0;
}

/* Rice codes hold 0, -1, 1, -2 as 0, 1, 2, 3. Plain values are folded alike. */
static void take_plain(bit_reader *reader, unsigned bits, vword *to, size_t count, int lane) {
    for (size_t i = 0; i < count; i++) {
        const int32_t value = take_signed(reader, bits);
        to[i][lane] = (uint32_t)value << 1 ^ (uint32_t)(value >> 31);
    }
}

static inline uint32_t take_unary(bit_reader *reader) {
    const size_t first = reader->bit;
    while (!peek(reader) && !is_past_end(reader)) reader->bit += PEEKED_BITS;
    reader->bit += leading_zeros(peek(reader)) + 1;
    return (uint32_t)(reader->bit - first - 1);
}

/* Takes `run` codes at a time from one word, and one the slow way if they turn out not to fit.
   The bits that follow the word are loaded meanwhile, so that no code waits for memory. */
static inline void take_rice(bit_reader *from, unsigned low_bits, unsigned run, vword *to,
                             size_t count, int lane) {
    bit_reader reader = *from;
    for (const vword *end = to + count; to < end;) {
        for (uint64_t word = peek(&reader); to + run <= end; to += run) {
            const uint64_t more = peek_beyond(&reader, PEEKED_BITS);
            uint64_t used = run * (low_bits + 1);
            for (unsigned i = 0; i < run; i++) {
                const uint64_t zeros = leading_zeros(word);
                const uint64_t one_and_low = word << (zeros & 63) >> (63 - low_bits);
                to[i][lane] = (uint32_t)(((zeros - 1) << low_bits) + one_and_low);
                word = word << (low_bits + 1) << (zeros & 63);
                used += zeros;
            }
            if (used > PEEKED_BITS) break;
            word |= more >> (PEEKED_BITS - used);
            reader.bit += used;
        }
        if (to == end) break;
        const uint32_t high = take_unary(&reader);
        (*to++)[lane] = high << low_bits | take(&reader, low_bits);
    }
    *from = reader;
}

/* Not inlined, since its loops need every register. */
__attribute__((noinline))
static int take_residuals(bit_reader *reader, vword *values, size_t order, size_t block, int lane) {
    const unsigned width = 4 + take(reader, 2), halvings = take(reader, 4);
    const size_t part = block >> halvings;
    if (width > 5 || part << halvings != block || part < order) return 0;
    for (size_t first = order, end = part; end <= block; first = end, end += part) {
        const unsigned low_bits = take(reader, width);
        if (low_bits == (1u << width) - 1)
            take_plain(reader, take(reader, 5), values + first, end - first, lane);
        else if (low_bits < 10)
            take_rice(reader, low_bits, 4, values + first, end - first, lane);
        else
            take_rice(reader, low_bits, 3, values + first, end - first, lane);
    }
    return 1;
}

static int take_subframe(bit_reader *reader, subframes *to, unsigned bits, size_t block, int lane) {
    static const int32_t fixed[5][4] = {{0}, {1}, {2, -1}, {3, -3, 1}, {4, -6, 4, -1}};
    const unsigned kind = take(reader, 7), wasted = take(reader, 1) ? take_unary(reader) + 1 : 0;
    const int is_fixed = kind >= 8 && kind <= 12, is_linear = kind >= 32 && kind < 64;
    if (wasted >= bits || !(kind < 2 || is_fixed || is_linear)) return 0;
    const unsigned order = is_linear ? kind - 31 : is_fixed ? kind - 8 : 0;
    to->wasted_bits[lane] = wasted;
    to->order[lane] = order;
    take_plain(reader, bits - wasted, to->values, kind == 0 ? 1 : kind == 1 ? block : order, lane);
    for (size_t i = 1; kind == 0 && i < block; i++) to->values[i][lane] = to->values[0][lane];
    if (kind < 2) return 1;
    const unsigned precision = is_linear ? take(reader, 4) + 1 : 0;
    const unsigned shift = is_linear ? take(reader, 5) : 0;
    if (precision > 15 || shift > 15) return 0;
    to->shift[lane] = shift;
    for (unsigned i = 0; i < order; i++) {
        const int32_t weight = is_fixed ? fixed[order][i] : take_signed(reader, precision);
        to->weights[i][lane] = (uint32_t)weight;
    }
    return take_residuals(reader, to->values, order, block, lane);
}

/* Checks the factor x^15 + x + 1 of FLAC's CRC-16. Its 64th power, x^960 + x^64 + 1, folds whole
   words into those 14 and 15 further on, which leaves only the last 15 to divide bit by bit. */
static int is_intact(const uint8_t *packet, size_t size) {
    const bit_reader bytes = {packet, size, 0};
    const size_t words = (size + 7) / 8;
    uint64_t folded[16] = {0};
    uint32_t rest = 0;
    for (size_t i = 0; i < words; i++) {
        const uint64_t word = peek_beyond(&bytes, 64 * i) ^ folded[i % 16];
        folded[i % 16] = 0;
        if (i + 15 < words) {
            folded[(i + 14) % 16] ^= word;
            folded[(i + 15) % 16] ^= word;
            continue;
        }
        for (int bit = 56; bit >= 0; bit -= 8) {
            rest = rest << 8 | (word >> bit & 0xff);
            rest = (rest & 0x7fff) ^ rest >> 15 ^ rest >> 15 << 1;
        }
    }
    return rest == 0;
}

/* Returns how the packet's channels are coded, or -1 if it has another shape. */
static int take_header(bit_reader *reader, size_t block, size_t channels, size_t bits) {
    static const size_t depths[8] = {0, 8, 12, 0, 16, 20, 24, 32};
    if (take(reader, 16) != SYNC) return -1;
    const unsigned length = take(reader, 4), rate = take(reader, 4), coding = take(reader, 4);
    const unsigned depth = take(reader, 4) / 2;
    const unsigned number_bytes = (unsigned)leading_zeros(~peek(reader));
    reader->bit += 8 * (number_bytes ? number_bytes : 1);
    const size_t frames = length >= 8   ? 1u << length
                          : length >= 6 ? take(reader, 8 * (length - 5)) + 1
                          : length >= 2 ? 144u << length
                                        : 192 * length;
    reader->bit += 8 + (rate == 12 ? 8 : rate > 12 ? 16 : 0); /* the rate and the header's CRC */
    const int fits = coding == channels - 1 || (channels == 2 && coding >= 8 && coding <= 10);
    return fits && frames == block && (!depth || depths[depth] == bits) ? (int)coding : -1;
}

static inline vword either(vword mask, vword yes, vword no) { return (mask & yes) | (~mask & no); }

static inline vword unfolded(vword value) { return value >> 1 ^ -(value & 1); }

/* The sum may wrap around. With the residual added first, what the shift drops from its top is only
   the sample's sign, since 17 bits and a shift of 15 fit in 32. */
static inline vword predicted(const subframes *from, const vword *at, vword last, size_t order) {
    vword sum = unfolded(*at) << from->shift;
    for (size_t back = order; back > 1; back--) sum += from->weights[back - 1] * *(at - back);
    return (vword)((vint)(sum + from->weights[0] * last) >> (vint)from->shift);
}

static void predict(subframes *lanes, size_t block) {
    size_t order = 0, i = 0;
    for (int lane = 0; lane < LANES; lane++)
        order = lanes->order[lane] > order ? lanes->order[lane] : order;
    const subframes from = *lanes;
    vword *values = from.values, last = {0};
    for (; i < order; i++) {
        const vword is_given = (vword)((uint32_t)i < from.order);
        const vword sample = predicted(&from, values + i, last, order);
        last = values[i] = either(is_given, unfolded(values[i]), sample);
    }
    /* Encoders seldom go beyond these two orders, whose loops the compiler unrolls. */
    for (; i < block && order <= 8; i++) last = values[i] = predicted(&from, values + i, last, 8);
    for (; i < block && order <= 12; i++) last = values[i] = predicted(&from, values + i, last, 12);
    for (; i < block; i++) last = values[i] = predicted(&from, values + i, last, order);
}

/* Turns sides and mids into left and right, and writes each lane's packet after the one before. */
static void write_channel(const subframes *pair, int is_right, vint coding, float scale,
                          size_t packets, size_t block, float *out) {
    const vword has_mid = (vword)(coding == MID_AND_SIDE);
    const vword is_side = (vword)(coding == (is_right ? LEFT_AND_SIDE : SIDE_AND_RIGHT));
    for (size_t first = 0; first < block; first += LANES) {
        vfloat square[LANES];
        for (size_t i = 0; i < LANES; i++) {
            const vword a = pair[0].values[first + i] << pair[0].wasted_bits;
            const vword b = pair[1].values[first + i] << pair[1].wasted_bits;
            const vword half = (vword)((vint)b >> 1), right = a - half;
            const vword by_mid = is_right ? right : right + b, by_side = is_right ? a - b : a + b;
            const vword as_coded = is_right ? b : a;
            const vword sample = either(has_mid, by_mid, either(is_side, by_side, as_coded));
            square[i] = __builtin_convertvector((vint)sample, vfloat) * scale;
        }
        transpose(square);
        for (size_t i = 0; i < packets; i++) store(out + i * block + first, square[i]);
    }
}

/* Unpacks a packet into a lane, and returns its coding, or -1. */
static int take_packet(bit_reader *reader, subframes *pair, size_t block, size_t channels,
                       size_t bits, int lane) {
    const size_t start = reader->bit / 8;
    const int coding = take_header(reader, block, channels, bits);
    if (coding < 0) return -1;
    for (size_t channel = 0; channel < channels; channel++) {
        const unsigned is_side = coding >= LEFT_AND_SIDE && channel == (coding != SIDE_AND_RIGHT);
        if (!take_subframe(reader, pair + channel, (unsigned)bits + is_side, block, lane))
            return -1;
    }
    const size_t end = (reader->bit + 7) / 8 + 2;
    reader->bit = 8 * end;
    return !is_past_end(reader) && is_intact(reader->data + start, end - start) ? coding : -1;
}

size_t tw_flac(const uint8_t *data, size_t size, size_t packets, size_t block, size_t channels,
               size_t bits, float *out) {
    if (!bits || bits > MOST_BITS || channels > 2 || block < MOST_ORDER || block % LANES) return 0;
    const size_t row = MOST_ORDER + block;
    vword *values = aligned_alloc(sizeof *values, 2 * row * sizeof *values);
    if (!values) return 0;
    memset(values, 0, 2 * row * sizeof *values);
    bit_reader reader = {data, size, 0};
    size_t done = 0;
    for (int lanes = LANES; lanes == LANES && done < packets; done += (size_t)lanes) {
        subframes pair[2] = {{.values = values + MOST_ORDER}, {.values = values + 2 * row - block}};
        vint coding = {0};
        for (lanes = 0; lanes < LANES && done + (size_t)lanes < packets; lanes++) {
            coding[lanes] = take_packet(&reader, pair, block, channels, bits, lanes);
            if (coding[lanes] < 0) break;
        }
        for (size_t channel = 0; channel < channels; channel++) predict(pair + channel, block);
        const float scale = 2.f / (float)(1 << bits);
        float *left = out + done * block;
        write_channel(pair, 0, coding, scale, (size_t)lanes, block, left);
        if (channels == 2)
            write_channel(pair, 1, coding, scale, (size_t)lanes, block, left + packets * block);
    }
    free(values);
    return done;
}
