#include "packets/ruleset.h"

#include "packets/rates.h"
#include "vector.h"

#include <stdio.h>
#include <stdlib.h>

static int fail(struct ips_ruleset *rules, const char *reason)
{
    snprintf(rules->error, sizeof rules->error, "%s", reason);
    return -1;
}

/* A NULL item is an allocation that failed. */
static int append(struct ips_ruleset *rules, struct ips_list *list, void *item)
{
    bool full = !(list->count & (list->count - 1));
    void **items = list->items;

    if (item && full)
        items = reallocarray(items, list->count ? 2 * list->count : 1, sizeof *items);
    if (!item || !items)
        return fail(rules, "out of memory");
    list->items = items;
    items[list->count] = item;
    return list->count++;
}

/* Zeroed memory that lasts as long as the rules. */
static void *keep(struct ips_ruleset *rules, size_t bytes)
{
    void *block = calloc(1, bytes + 1);

    if (append(rules, &rules->copies, block) >= 0)
        return block;
    free(block);
    return NULL;
}

static void *copy(struct ips_ruleset *rules, const void *original, size_t bytes, bool *failed)
{
    void *block = keep(rules, bytes);

    if (block && bytes)
        memcpy(block, original, bytes);
    *failed |= !block;
    return block;
}

struct ips_ruleset *ips_ruleset_new(void)
{
    struct ips_ruleset *rules = calloc(1, sizeof *rules);
    struct ips_range any = {0, 0, UINT64_MAX, UINT64_MAX};

    if (rules && (rules->rates = ips_rates_new()) && ips_ruleset_add_ranges(rules, &any, 1) == 0)
        return rules;
    ips_ruleset_free(rules);
    return NULL;
}

void ips_ruleset_free(struct ips_ruleset *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; i < rules->regexes.count; i++)
        pcre2_code_free(rules->regexes.items[i]);
    for (size_t i = 0; i < rules->groups.count; i++)
        ips_literal_set_free(((struct ips_group *)rules->groups.items[i])->fast_patterns);
    for (size_t i = 0; i < rules->copies.count; i++)
        free(rules->copies.items[i]);
    free(rules->signatures.items);
    free(rules->ranges.items);
    free(rules->regexes.items);
    free(rules->groups.items);
    free(rules->copies.items);
    hs_free_scratch(rules->scratch);
    ips_rates_free(rules->rates);
    free(rules);
}

const char *ips_ruleset_error(const struct ips_ruleset *rules)
{
    return rules->error;
}

int ips_ruleset_add_ranges(struct ips_ruleset *rules, const struct ips_range *sorted, size_t count)
{
    struct ips_ranges *ranges = keep(rules, sizeof *ranges + count * sizeof *sorted);

    if (ranges) {
        ranges->count = count;
        memcpy(ranges->items, sorted, count * sizeof *sorted);
    }
    return append(rules, &rules->ranges, ranges);
}

bool ips_ruleset_in_ranges(const struct ips_ruleset *rules, uint32_t number, uint64_t high,
                           uint64_t low)
{
    const struct ips_ranges *ranges = rules->ranges.items[number];

    for (size_t from = 0, to = ranges->count; from < to;) {
        size_t middle = (from + to) / 2;
        const struct ips_range *range = &ranges->items[middle];

        if (high < range->first_high || (high == range->first_high && low < range->first_low))
            to = middle;
        else if (high > range->last_high || (high == range->last_high && low > range->last_low))
            from = middle + 1;
        else
            return true;
    }
    return false;
}

int ips_ruleset_add_regex(struct ips_ruleset *rules, const char *regex, size_t length,
                          const char *flags)
{
    static const uint32_t by_letter[128] = {
        ['i'] = PCRE2_CASELESS, ['s'] = PCRE2_DOTALL,   ['m'] = PCRE2_MULTILINE,
        ['x'] = PCRE2_EXTENDED, ['A'] = PCRE2_ANCHORED, ['E'] = PCRE2_DOLLAR_ENDONLY,
        ['G'] = PCRE2_UNGREEDY,
    };
    uint32_t options = PCRE2_NEVER_UTF; /* payloads are bytes */
    PCRE2_SIZE where;
    int error;

    for (; *flags; flags++)
        options |= by_letter[*flags & 127];

    pcre2_code *code = pcre2_compile((PCRE2_SPTR)regex, length, options, &error, &where, NULL);
    if (!code) {
        pcre2_get_error_message(error, (PCRE2_UCHAR *)rules->error, sizeof rules->error);
        return -1;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* where it fails, the interpreter serves */

    int number = append(rules, &rules->regexes, code);
    if (number < 0)
        pcre2_code_free(code);
    return number;
}

int ips_ruleset_add_signature(struct ips_ruleset *rules, const struct ips_signature *given)
{
    bool failed = false;

    if (given->check_count > IPS_SIGNATURE_MAX_CHECKS ||
        given->fast_length > IPS_FAST_PATTERN_MAX_BYTES)
        return fail(rules, "the rule is too large");

    struct ips_signature *signature = copy(rules, given, sizeof *given, &failed);
    struct ips_check *checks =
        copy(rules, given->checks, given->check_count * sizeof *checks, &failed);
    struct ips_bit_step *steps =
        copy(rules, given->bit_steps, given->bit_step_count * sizeof *steps, &failed);
    if (failed)
        return -1;
    signature->checks = checks;
    signature->bit_steps = steps;
    for (struct ips_check *check = checks; check < checks + given->check_count; check++) {
        check->text = copy(rules, check->text, check->length, &failed);
        signature->parts |= IPS_PART_BIT(check->part);
    }
    for (struct ips_bit_step *step = steps; step < steps + given->bit_step_count; step++) {
        for (uint32_t i = 0; i < step->count; i++)
            if (step->bits[i] >= rules->bit_count)
                rules->bit_count = step->bits[i] + 1;
        step->bits = copy(rules, step->bits, step->count * sizeof *step->bits, &failed);
    }
    signature->fast_pattern = copy(rules, given->fast_pattern, given->fast_length, &failed);
    signature->label = copy(rules, given->label, strlen(given->label), &failed);
    return failed ? -1 : append(rules, &rules->signatures, signature);
}

static int compile_fast_patterns(struct ips_ruleset *rules, struct ips_group *group,
                                 const uint32_t *members, size_t member_count)
{
    IPS_VECTOR(struct ips_sought_literal) patterns = {0};

    for (size_t i = 0; i < member_count; i++) {
        const struct ips_signature *signature = rules->signatures.items[members[i]];
        unsigned flags = HS_FLAG_SINGLEMATCH | (signature->fast_nocase ? HS_FLAG_CASELESS : 0);

        if (signature->fast_length)
            *IPS_VECTOR_PUSH(&patterns) = (struct ips_sought_literal){
                {signature->fast_pattern, signature->fast_length}, flags, members[i]};
    }
    if (!patterns.count)
        return 0;
    group->fast_patterns = ips_literal_set_new(patterns.items, patterns.count, rules->error);
    free(patterns.items);
    if (!group->fast_patterns)
        return -1;
    if (!ips_literal_set_prepare(group->fast_patterns, &rules->scratch))
        return fail(rules, "out of memory");
    return 0;
}

int ips_ruleset_add_group(struct ips_ruleset *rules, const uint32_t *members, size_t count)
{
    struct ips_group *group = keep(rules, sizeof *group + count * sizeof *members);
    uint8_t *member_bits = keep(rules, rules->signatures.count / 8 + 1);
    int number = append(rules, &rules->groups, member_bits ? group : NULL);

    if (number < 0)
        return -1;
    group->member_count = count;
    group->member_end = rules->signatures.count;
    group->member_bits = member_bits;
    group->size.least = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct ips_signature *signature = rules->signatures.items[members[i]];

        member_bits[members[i] / 8] |= 1 << members[i] % 8;
        if (!signature->fast_length)
            group->unfiltered[group->unfiltered_count++] = members[i];
        if (signature->fast_length > group->longest_pattern)
            group->longest_pattern = signature->fast_length;
        if (signature->size.least < group->size.least)
            group->size.least = signature->size.least;
        if (signature->size.most > group->size.most)
            group->size.most = signature->size.most;
        group->has_pass |= signature->action == IPS_ACTION_PASS;
    }
    return compile_fast_patterns(rules, group, members, count) < 0 ? -1 : number;
}

void ips_ruleset_route(struct ips_ruleset *rules, enum ips_table table, uint16_t first_port,
                       uint16_t last_port, int group)
{
    for (uint32_t port = first_port; port <= last_port; port++)
        rules->routes[table][port] = group + 1;
    rules->has_udp |= table == IPS_TABLE_UDP_TO_SERVER || table == IPS_TABLE_UDP_TO_CLIENT;
}

void ips_ruleset_watch_scans(struct ips_ruleset *rules, uint32_t ports, int64_t period_ns,
                             uint8_t ipv6_prefix)
{
    rules->scan_ports = ports;
    rules->scan_period_ns = period_ns;
    rules->scan_ipv6_prefix = ipv6_prefix;
}

void ips_ruleset_blame_unverified(struct ips_ruleset *rules)
{
    rules->blames_unverified = true;
}

void ips_ruleset_trust_proxies(struct ips_ruleset *rules, uint32_t ranges)
{
    rules->has_proxies = true;
    rules->proxies = ranges;
}
