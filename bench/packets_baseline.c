/* The baseline of packet inspection: Hyperscan over each payload, and nothing else. */
#include <hs.h>
#include <stdint.h>

static hs_database_t *database;
static hs_scratch_t *scratch;

int baseline_compile(const char *const *patterns, const size_t *lengths, const unsigned *flags,
                     const unsigned *ids, unsigned count)
{
    hs_compile_error_t *error;

    return hs_compile_lit_multi(patterns, flags, ids, lengths, count, HS_MODE_BLOCK, NULL,
                                &database, &error) ||
           hs_alloc_scratch(database, &scratch);
}

static int count_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                       void *matches)
{
    (void)id, (void)from, (void)to, (void)flags;
    ++*(unsigned *)matches;
    return 0;
}

/* The payloads are all of one length, and lie `stride` apart. Returns the number of matches. */
unsigned baseline_scan(const char *bytes, size_t first, size_t stride, size_t length, size_t count)
{
    unsigned matches = 0;

    for (size_t i = 0; i < count; i++)
        hs_scan(database, bytes + first + i * stride, length, 0, scratch, count_match, &matches);
    return matches;
}
