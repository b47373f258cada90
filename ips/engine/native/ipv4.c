#include "ipv4.h"

static __attribute__((noinline)) bool parse_portably(const char *text, const char *end,
                                                     struct ips_address *address)
{
    uint32_t value = 0;

    for (int part = 0; part < 4; part++) {
        if (part > 0 && (text == end || *text++ != '.'))
            return false;
        if (text == end || (unsigned char)(*text - '0') > 9)
            return false;
        unsigned octet = *text++ - '0';
        while (octet && octet <= 255 && text < end && (unsigned char)(*text - '0') <= 9)
            octet = octet * 10 + (*text++ - '0');
        if (octet > 255)
            return false;
        value = value << 8 | octet;
    }
    value = htobe32(value);
    *address = ips_address_from_ipv4(&value);
    return text == end;
}

#ifdef __x86_64__
#include <immintrin.h>

/*
 * In a flood the octets' lengths cannot be predicted, so no branch depends on them. One vector
 * holds the text's first eight bytes and its last eight, and the places of its dots name its shape.
 */
#define HALF 8
#define MAX_BYTES 15
#define SHAPE_BITS 8
/* It gives each of the shapes a slot of its own, as the tests check. */
#define SHAPE_SPREAD 0xb0f472cdu

struct shape {
    _Alignas(16) uint8_t digits[4][4]; /* of each octet: where its hundreds, tens and ones are */
    uint8_t least[4];
    uint32_t name;
};

static struct shape shapes[1 << SHAPE_BITS];

static struct shape *slot_of(uint32_t name)
{
    return &shapes[name * SHAPE_SPREAD >> (32 - SHAPE_BITS)];
}

static void add_shape(const unsigned *sizes)
{
    static const uint8_t least[] = {[2] = 10, [3] = 100};
    unsigned length = sizes[0] + sizes[1] + sizes[2] + sizes[3] + 3, at = 0, dots = 0;
    struct shape shape;

    if (length < HALF)
        return;
    memset(shape.digits, 0x80, sizeof shape.digits); /* which shuffles in a zero */
    for (int octet = 0; octet < 4; octet++) {
        for (unsigned digit = 3 - sizes[octet]; digit < 3; digit++, at++)
            shape.digits[octet][digit] = at < HALF ? at : at + 2 * HALF - length;
        shape.least[octet] = least[sizes[octet]];
        dots |= (octet < 3) << at++;
    }
    shape.name = length << 16 | dots >> (length - HALF) << HALF | (dots & 0xff);
    *slot_of(shape.name) = shape;
}

static __attribute__((constructor)) void add_shapes(void)
{
    for (unsigned i = 0; i < 3 * 3 * 3 * 3; i++)
        add_shape((unsigned[]){1 + i % 3, 1 + i / 3 % 3, 1 + i / 9 % 3, 1 + i / 27});
}

static __attribute__((target("sse4.1"))) bool parse_by_shape(const char *text, size_t length,
                                                             struct ips_address *address)
{
    __m128i bytes = _mm_unpacklo_epi64(_mm_loadl_epi64((const void *)text),
                                       _mm_loadl_epi64((const void *)(text + length - HALF)));
    uint32_t name = length << 16 | _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('.')));
    const struct shape *shape = slot_of(name);
    __m128i digits = _mm_shuffle_epi8(_mm_sub_epi8(bytes, _mm_set1_epi8('0')),
                                      _mm_load_si128((const void *)shape->digits));
    __m128i weighed = _mm_maddubs_epi16(digits, _mm_set1_epi32(100 | 10 << 8 | 1 << 16));
    __m128i octets = _mm_madd_epi16(weighed, _mm_set1_epi16(1));
    __m128i least = _mm_cvtepu8_epi32(_mm_loadl_epi64((const void *)shape->least));
    __m128i faults = _mm_subs_epu8(digits, _mm_set1_epi8(9)) | _mm_cmplt_epi32(octets, least) |
                     _mm_srli_epi32(octets, 8);
    __m128i packed = _mm_shuffle_epi8(octets, _mm_setr_epi32(-1, -1, -1, 0x0c080400));

    _mm_storeu_si128((void *)address, packed | _mm_setr_epi32(0, 0, htobe32(0xffff), 0));
    return shape->name == name && _mm_testz_si128(faults, faults);
}
#endif

bool ips_ipv4_parse(const char *text, size_t length, struct ips_address *address)
{
#ifdef __x86_64__
    if (length >= HALF && length <= MAX_BYTES && __builtin_cpu_supports("sse4.1"))
        return parse_by_shape(text, length, address);
#endif
    return parse_portably(text, text + length, address);
}
