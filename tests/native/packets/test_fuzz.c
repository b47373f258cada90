/*
 * Random rules meet damaged traffic and damaged capture files. Every frame has a heap block of its
 * exact size, so the sanitizers see a read past it, or after its batch.
 *
 * usage: test_fuzz [ROUNDS [SEED]]
 */
#include "check.h"
#include "clock.h"
#include "packets/replay.h"

#define BUFFER_BYTES (1 << 20)
#define FRAME_BYTES 40000
#define LINKS 12
#define COUNT(array) (sizeof array / sizeof *array)
#define PICK(array) array[below(COUNT(array))]

/* clang-format off */
static const char *const words[] = {
    "GET /", "POST /", "HTTP/1.1 200 OK\r\n", " HTTP/1.1\r\n", "\r\n", "\r\n\r\n", "\n", " ", "a",
    "Content-Length: ", "Transfer-Encoding: chunked\r\n", "Cookie:", "Set-Cookie: ", "0\r\n",
    "5\r\n", "9", "ffff", "%", "%2e", "%u00", "%c0", "%e0%80", "/../", "//", "?", "http://", "evil",
    "POST /a%41 HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", "9000\r\n",
    "POST / HTTP/1.1\r\nCookie: a\r\nContent-Length: 99999\r\n\r\n",
    "\x16\3\3ab\2", "\x17\3\3", "SSH-", "+", ":", ",", "Host: [A]:1\r\n", "Upgrade: a\r\n",
    "GET / HTTP/1.1\r\nUser-Agent:a\nX-Forwarded-For: ::1,192.0.2.1, 0.0.0.1\r\n",
    "HTTP/1.1 100 \r\n\r\n", "HTTP/1.1 200\r\nServer: a\r\nTransfer-Encoding: chunked\r\n\r\n",
};
static const char *const regexes[] = {"a+", "^.", "(?<=a).", "\\r\\n$", "", "a\\K|(?=e)", "\\d*"};
static const enum ips_link link_types[] = {
    IPS_LINK_NULL, IPS_LINK_ETHERNET, IPS_LINK_LINUX_SLL, IPS_LINK_LINUX_SLL2, IPS_LINK_STRIPPED,
};
/* clang-format on */

static uint64_t state, hits, failures, totals[IPS_COUNT_KINDS];

static uint32_t below(uint64_t limit)
{
    return random_below(&state, limit);
}

static int32_t any_offset(void)
{
    return below(8) ? (int32_t)below(30) - 8 : (int32_t)below(131071) - 65535;
}

static struct ips_check random_check(struct ips_ruleset *rules)
{
    const char *text = PICK(words), *regex = PICK(regexes);
    struct ips_check check = {
        .kind = below(2) ? IPS_CHECK_CONTENT : below(IPS_CHECK_SIZE + 1),
        .part = below(3) ? below(IPS_PARTS) : IPS_PART_PAYLOAD,
        .from_start = !below(4),
        .ends_part = !below(6),
        .size = {below(9), below(2) ? below(99) : UINT32_MAX},
        .offset_variable = below(6) ? 0 : below(3),
        .depth_variable = below(6) ? 0 : below(3),
        .value_variable = below(3),
        .variable = 1 + below(2),
        .starts_chain = below(2),
        .negated = !below(4),
        .offset = any_offset(),
        .text = text,
        .length = strlen(text),
        .depth = below(2) * below(100),
        .nocase = below(2),
        .needs_end = below(2),
        .width = below(11),
        .radix = below(3) * 8,
        .little_endian = below(2),
        .align = below(2),
        .comparison = below(IPS_XOR + 1),
        .origin = below(IPS_FROM_END + 1),
        .value = below(2) ? 1 : below(UINT32_MAX),
        .mask = below(2) * below(256),
        .post_offset = any_offset(),
    };

    if (check.kind == IPS_CHECK_PCRE)
        check.regex = ips_ruleset_add_regex(rules, regex, strlen(regex), "is");
    return check;
}

static struct ips_ruleset *random_rules(void)
{
    struct ips_ruleset *rules = ips_ruleset_new();
    uint32_t members[40];
    bool passes = !below(4);

    for (size_t i = 0; i < COUNT(members); i++) {
        struct ips_check checks[3] = {random_check(rules), random_check(rules),
                                      random_check(rules)};
        struct ips_bit_step step = {below(5), below(2), 1, &(uint16_t){below(4) * 64}};
        const char *pattern = PICK(words);
        struct ips_signature signature = {
            .sid = i + 1,
            .action = passes && !i ? IPS_ACTION_PASS : IPS_ACTION_ALERT,
            .size.most = UINT32_MAX,
            .icmp_type.most = 255,
            .icmp_code.most = 255,
            .check_count = below(4),
            .checks = checks,
            .bit_step_count = below(2),
            .bit_steps = &step,
            .rate_seconds = below(2),
            .rate_count = 1 + below(3),
            .rate_kind = below(IPS_RATE_BOTH + 1),
            .rate_track = below(IPS_BY_RULE + 1),
            .fast_pattern = pattern,
            .fast_length = below(5) ? strnlen(pattern, IPS_FAST_PATTERN_MAX_BYTES) : 0,
            .label = "fuzz",
        };

        CHECK((members[i] = ips_ruleset_add_signature(rules, &signature)) == i);
    }

    int group = ips_ruleset_add_group(rules, members, COUNT(members));
    CHECK(group >= 0);
    for (enum ips_table table = 0; table < IPS_TABLES; table++)
        if (below(5))
            ips_ruleset_route(rules, table, 0, 65535, group);
    if (!below(3)) {
        struct ips_range ipv4 = {0, UINT64_C(0xffff) << 32, 0, (UINT64_C(0xffff) << 32) + 255};

        ips_ruleset_trust_proxies(rules, ips_ruleset_add_ranges(rules, &ipv4, 1));
    }
    ips_ruleset_watch_scans(rules, 2, IPS_NS_PER_SECOND, 64);
    return rules;
}

static void put(uint8_t *at, uint32_t number, int width)
{
    while (width--)
        *at++ = number >> 8 * width;
}

static size_t put_words(uint8_t *at)
{
    size_t length = 0;

    for (int count = below(8); count; count--) {
        const char *word = PICK(words);
        size_t size = below(60) ? strlen(word) : below(4500) * (below(4) ? 1 : 8);

        if (length + size > FRAME_BYTES - 200)
            break;
        memset(at + length, 'a', size);
        memcpy(at + length, word, strnlen(word, size));
        length += size;
    }
    return length;
}

static size_t put_endless_head(uint8_t *at)
{
    memcpy(memset(at, 'a', 9000), "GET /", 5);
    return 9000;
}

/* Each of a few connections goes through its handshake, and then mostly stays in order. */
static struct link {
    uint32_t next[2], step;
} links[LINKS];

static size_t put_tcp(uint8_t *at, struct link *link, int side)
{
    static const uint8_t odd_flags[] = {0x11, 0x14, 0x04, 0x02, 0x12, 0x30, 0};
    size_t length = link->step < 2 ? 0 : (link == links ? put_endless_head : put_words)(at + 20);
    uint32_t port = 2000 + (link - links), slip = below(8) ? 0 : below(60) - 20;

    put(at + 2 * side, port, 2);
    put(at + 2 * !side, 80, 2);
    put(at + 4, link->next[side] + (link->step < 2 ? 0 : slip), 4);
    put(at + 8, link->next[!side], 4);
    at[12] = 5 << 4;
    put(at + 14, 65535, 2);
    put(at + 18, below(50), 2);
    at[13] = link->step < 2 ? 2 + 16 * side : below(40) ? 0x18 : PICK(odd_flags);
    link->next[side] += link->step < 2 ? 1 : slip ? 0 : length;
    link->step = below(300) ? link->step + 1 : 0;
    return 20 + length;
}

static size_t put_packet(uint8_t *at, int *side)
{
    static const uint8_t others[] = {17, 1, 58, 44, 60, 51, 47};
    struct link *link = &PICK(links);
    bool ipv6 = (link - links) % 2;
    uint8_t protocol = below(6) ? 6 : PICK(others), *body = at + (ipv6 ? 40 : 20);

    *side = link->step < 2 ? link->step : !below(5);
    memset(at, 0, 60);

    size_t length = protocol == 6 ? put_tcp(body, link, *side) : 8 + put_words(body + 8);
    if (protocol == 17)
        put(body + 4, length, 2);
    if (protocol == 44)
        put(body, PICK(others) << 24 | below(4) << 3 | below(2), 4);
    if (protocol == 1)
        put(body, 0x0303, 2);
    at[0] = ipv6 ? 0x60 : 0x45;
    put(at + (ipv6 ? 4 : 2), length + (ipv6 ? 0 : 20), 2);
    at[ipv6 ? 6 : 9] = protocol;
    at[ipv6 ? 23 + 16 * *side : 15 + 4 * *side] = 1;
    if (!ipv6 && !below(8))
        put(at + 4, below(3) << 16 | below(2) << 13 | below(6), 4);
    return body + length - at;
}

static void damage(uint8_t *bytes, size_t length, size_t reach)
{
    for (int count = 1 + below(3); count && length; count--)
        bytes[below(length < reach ? length : reach)] ^= below(2) ? below(256) : 1u << below(8);
}

static struct ips_frame random_frame(int64_t now_ns, bool live)
{
    static uint8_t bytes[FRAME_BYTES];
    int side;
    size_t length = put_packet(bytes, &side), captured = below(25) ? length : below(length);
    struct ips_frame frame = {
        .length = captured,
        .wire_length = below(2) ? length : captured,
        .time_ns = now_ns,
        .link = below(30) ? IPS_LINK_RAW : PICK(link_types),
        .ethertype = 0x8100,
        .direction = live ? IPS_INBOUND + side : IPS_DIRECTION_UNKNOWN,
        .needs_checksum = !below(50),
    };

    if (!below(10))
        damage(bytes, length, 70);
    frame.bytes = memcpy(malloc(captured), bytes, captured);
    return frame;
}

static void on_hit(void *context, const struct ips_alert *hit, const char *label)
{
    char text[IPS_ALERT_TEXT_BYTES];

    (void)context;
    CHECK(ips_alert_describe(hit, label, text) <= sizeof text);
    CHECK(!hit->is_failure || (hit->protocol == 6 && hit->to_server));
    hits++;
    failures += hit->is_failure;
}

static void fuzz_traffic(const struct ips_ruleset *rules, const struct ips_ruleset *later_rules)
{
    struct ips_counters counters = {0};
    struct ips_inspector_limits limits = {below(3) ? 256 : 8, BUFFER_BYTES >> below(2) * 3};
    struct ips_inspector *inspector = ips_inspector_new(rules, limits, &counters, on_hit, NULL);
    int64_t now_ns = 0;
    bool live = below(2);

    for (struct link *link = links; link < links + LINKS; link++)
        *link = (struct link){{-below(3000), below(UINT32_MAX)}, 0};
    for (int batch = 0; batch < 150; batch++) {
        struct ips_frame frames[IPS_INSPECTOR_BATCH];
        size_t count = below(IPS_INSPECTOR_BATCH + 1);
        hs_scratch_t *scratch = NULL;

        now_ns += below(50) ? 1000000 : below(700) * IPS_NS_PER_SECOND;
        for (size_t i = 0; i < count; i++)
            frames[i] = random_frame(now_ns, live);
        ips_inspector_take(inspector, frames, count);
        while (count)
            free((void *)frames[--count].bytes);
        CHECK(counters.values[IPS_COUNT_BUFFERED_BYTES] <= limits.buffer_bytes);
        if (batch == 120 && hs_clone_scratch(later_rules->scratch, &scratch) == HS_SUCCESS)
            ips_inspector_set_rules(inspector, later_rules, scratch);
    }
    if (below(2))
        ips_inspector_finish(inspector);
    ips_inspector_free(inspector);
    for (int kind = 0; kind < IPS_COUNT_KINDS; kind++)
        totals[kind] += counters.values[kind];
}

static size_t put_words_32(uint8_t *at, const uint32_t *numbers, size_t bytes)
{
    for (size_t i = 0; i < bytes / 4; i++)
        put(at + 4 * i, numbers[i], 4);
    return bytes;
}

#define PUT(at, ...) put_words_32(at, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static void fuzz_file(struct ips_replay *replay)
{
    static uint8_t file[5 * FRAME_BYTES], packet[FRAME_BYTES];
    bool blocks = below(2);
    size_t length = blocks ? PUT(file, 0x0a0d0d0a, 28, 0x1a2b3c4d, 1 << 16, 0, 0, 28, 1, 40,
                                 101 << 16, 0, 0x90001, 9 << 24, 0xe0008, 0, 5, 40)
                           : PUT(file, 0xa1b2c3d4, 0x20004, 0, 0, 65535, 101);
    struct ips_replay_result result;

    for (int count = 4, side; count; count--) {
        uint32_t size = put_packet(packet, &side), padded = (size + 3) & ~3u;

        length += blocks ? PUT(file + length, 6, 32 + padded, 0, 1, 2, size, size)
                         : PUT(file + length, 1, 2, size, size);
        memcpy(file + length, packet, size);
        length += blocks ? padded + PUT(file + length + padded, 32 + padded) : size;
    }
    damage(file, length, below(2) ? 110 : length);
    length = below(3) ? length : below(length);

    uint8_t *exact = memcpy(malloc(length), file, length);
    ips_replay_next_file(replay);
    ips_replay_feed(replay, exact, length, &result);
    CHECK(result.used_bytes <= length);
    free(exact);
}

int main(int argument_count, char **arguments)
{
    state = argument_count > 2 ? atoll(arguments[2]) : 1;

    struct ips_ruleset *rules = random_rules();
    for (int round = argument_count > 1 ? atoi(arguments[1]) : 12; round; round--) {
        struct ips_ruleset *later_rules = random_rules();
        struct ips_replay *replay =
            ips_replay_new(rules, (struct ips_inspector_limits){64, BUFFER_BYTES}, 0);

        fuzz_traffic(rules, later_rules);
        for (int file = 0; file < 300; file++)
            fuzz_file(replay);
        ips_replay_free(replay);
        ips_ruleset_free(rules);
        rules = later_rules;
    }
    ips_ruleset_free(rules);

    /* The traffic must have been good enough to get everywhere. */
    CHECK(failures && hits > failures);
    for (enum ips_count kind = 0; kind <= IPS_COUNT_OVERSIZED_HEADS; kind++)
        CHECK(totals[kind] || kind == IPS_COUNT_OFFLOADED_BYTES ||
              !fprintf(stderr, "counter %d stayed at zero\n", kind));
    printf("%lu packets, %lu hits\n", (unsigned long)totals[IPS_COUNT_PACKETS],
           (unsigned long)hits);
}
