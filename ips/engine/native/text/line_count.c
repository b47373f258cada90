/* Counts newlines a vector at a time, with the widest vectors that the processor has. */
#include "text/lines.h"

/* Each byte of a vector counts for its own column, and can count this many rows. */
#define ROWS_MAX 255

/* A macro, since a compiler given a wider vector than the target has compares byte by byte. */
#define COUNT_BY(width, text, length, count)                                                       \
    while (length >= width) {                                                                      \
        unsigned char __attribute__((vector_size(width))) columns = {0}, row;                      \
        size_t rows = length / width < ROWS_MAX ? length / width : ROWS_MAX;                       \
        unsigned char counts[width];                                                               \
        uint16_t sum = 0;                                                                          \
                                                                                                   \
        for (length -= rows * width; rows > 0; rows--, text += width) {                            \
            memcpy(&row, text, width);                                                             \
            columns -= (__typeof__(row))(row == '\n');                                             \
        }                                                                                          \
        memcpy(counts, &columns, width);                                                           \
        for (int column = 0; column < width; column++)                                             \
            sum += counts[column];                                                                 \
        count += sum;                                                                              \
    }

static size_t count_portably(const char *text, size_t length)
{
    size_t count = 0;

    COUNT_BY(16, text, length, count);
    for (size_t at = 0; at < length; at++)
        count += text[at] == '\n';
    return count;
}

#ifdef __x86_64__
static __attribute__((target("avx2"))) size_t count_with_avx2(const char *text, size_t length)
{
    size_t count = 0;

    COUNT_BY(32, text, length, count);
    return count + count_portably(text, length);
}
#endif

size_t ips_lines_count(const char *text, size_t length)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return count_with_avx2(text, length);
#endif
    return count_portably(text, length);
}
