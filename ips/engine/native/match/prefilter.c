#include "match/prefilter.h"

#include <hs.h>
#include <stdio.h>

struct ips_prefilter {
    hs_database_t *database;
    uint32_t rules[]; /* by literal: ids of their own spare Hyperscan from merging reports */
};

struct scan {
    const struct ips_prefilter *prefilter;
    struct ips_prefilter_scratch *scratch;
    uint32_t last_offset;
    bool unordered;
};

static hs_database_t *compile(const struct ips_literal *literals, size_t count, char *error)
{
    const char **texts = calloc(count, sizeof *texts);
    size_t *lengths = calloc(count, sizeof *lengths);
    unsigned *flags = calloc(count, sizeof *flags), *ids = calloc(count, sizeof *ids);
    hs_database_t *database = NULL;
    hs_compile_error_t *cause;

    if (texts && lengths && flags && ids) {
        for (size_t i = 0; i < count; i++) {
            texts[i] = literals[i].text.start;
            lengths[i] = literals[i].text.length;
            flags[i] = literals[i].caseless ? HS_FLAG_CASELESS : 0;
            ids[i] = i;
        }
        if (hs_compile_lit_multi(texts, flags, ids, lengths, count, HS_MODE_BLOCK, NULL, &database,
                                 &cause) != HS_SUCCESS) {
            snprintf(error, IPS_ERROR_BYTES, "%s", cause->message);
            hs_free_compile_error(cause);
        }
    }
    free(texts);
    free(lengths);
    free(flags);
    free(ids);
    return database;
}

struct ips_prefilter *ips_prefilter_new(const struct ips_literal *literals, size_t count,
                                        char *error)
{
    struct ips_prefilter *prefilter = malloc(sizeof *prefilter + count * sizeof(uint32_t));

    if (!prefilter || !(prefilter->database = compile(literals, count, error))) {
        free(prefilter);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        prefilter->rules[i] = literals[i].rule;
    return prefilter;
}

void ips_prefilter_free(struct ips_prefilter *prefilter)
{
    if (prefilter)
        hs_free_database(prefilter->database);
    free(prefilter);
}

bool ips_prefilter_prepare(const struct ips_prefilter *prefilter,
                           struct ips_prefilter_scratch *scratch)
{
    return hs_alloc_scratch(prefilter->database, &scratch->hyperscan) == HS_SUCCESS;
}

void ips_prefilter_scratch_release(struct ips_prefilter_scratch *scratch)
{
    hs_free_scratch(scratch->hyperscan);
    free(scratch->sightings.items);
}

static int note_sighting(unsigned id, unsigned long long from, unsigned long long to,
                         unsigned flags, void *context)
{
    struct scan *scan = context;

    (void)from, (void)flags;
    *IPS_VECTOR_PUSH(&scan->scratch->sightings) =
        (struct ips_sighting){to - 1, scan->prefilter->rules[id]};
    scan->unordered |= to < scan->last_offset;
    scan->last_offset = to;
    return 0;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct ips_sighting *a = left, *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

void ips_prefilter_scan(const struct ips_prefilter *prefilter,
                        struct ips_prefilter_scratch *scratch, struct ips_span text)
{
    struct scan scan = {.prefilter = prefilter, .scratch = scratch};

    scratch->sightings.count = 0;
    /* It fails only on a scratch that was not prepared, which would hide every failure. */
    if (text.length && hs_scan(prefilter->database, text.start, text.length, 0, scratch->hyperscan,
                               note_sighting, &scan) != HS_SUCCESS)
        abort();
    /* Hyperscan does not promise to report in order. */
    if (scan.unordered)
        qsort(scratch->sightings.items, scratch->sightings.count, sizeof(struct ips_sighting),
              compare_offsets);
}
