#include "packets/message.h"

#include <netinet/in.h>

#define KEPT_OVER_TURN_BYTES 2048
#define KEPT_CANDIDATE_BYTES 512
/* After so many runs, the rules run on a message only when it has grown by an eighth. Otherwise
 * each of a stream's tiny segments would cost a run over the whole message. */
#define PROMPT_MATCH_RUNS 32

void ips_message_reset(struct ips_message *message, struct ips_detector *detector)
{
    struct ips_buffer items = message->candidates.items;

    ips_buffer_release(&message->held, &detector->budget);
    ips_buffer_release(&message->dechunked, &detector->budget);
    if (items.capacity > KEPT_CANDIDATE_BYTES)
        ips_buffer_release(&items, &detector->budget);
    message->candidates = (struct ips_candidates){{items.bytes, 0, items.capacity}, false};
    message->http = (struct ips_http){0};
    message->length = message->match_runs = 0;
    message->dropped = message->dechunked_dropped = message->turn = message->matched_length = 0;
    message->headless = message->passed = false;
}

void ips_message_destroy(struct ips_message *message, struct ips_detector *detector)
{
    ips_message_reset(message, detector);
    ips_buffer_release(&message->candidates.items, &detector->budget);
}

/*
 * Scans from `from` on, and far enough back for a pattern that begins before it. `original` is
 * where the bytes from `from` on were copied from, or NULL.
 */
static void scan(struct ips_message *message, struct ips_detector *detector, const uint8_t *bytes,
                 uint32_t from, uint32_t to, bool in_head, const uint8_t *original)
{
    uint32_t reach = message->group->longest_pattern;
    int64_t found_by = in_head ? INT64_MAX : ips_message_extent(message);

    if (from == to)
        return;
    if (detector->findings && original &&
        ips_candidates_take_findings(&message->candidates, detector, message->group, original,
                                     to - from, found_by)) {
        if (!from)
            return;
        /* The device saw this packet alone, so the seam with the bytes before it is left. */
        to = to - from < reach ? to : from + reach - 1;
    }
    from = from < reach ? 0 : from - reach + 1;
    ips_candidates_scan(&message->candidates, detector, message->group, bytes + from, to - from,
                        found_by);
}

/* The fast patterns of every other part are in the payload as it stands. */
static void scan_uri(struct ips_message *message, struct ips_detector *detector)
{
    struct ips_view views[IPS_PARTS];

    ips_message_view_uri(message, detector, views);
    for (enum ips_part part = IPS_PART_URI; part < IPS_PART_RAW_URI; part++) {
        const struct ips_view *view = &views[part], *cruder = &views[part + 1];

        if (view->bytes != cruder->bytes &&
            (view->end != cruder->end || memcmp(view->bytes, cruder->bytes, view->end) != 0))
            scan(message, detector, view->bytes, 0, view->end, true, NULL);
    }
}

/* Reads and scans what has come from `original`, beyond `old_length`. True if the message ends. */
static bool take_in(struct ips_message *message, struct ips_detector *detector, uint32_t old_length,
                    const uint8_t *original)
{
    struct ips_http *http = &message->http;
    uint32_t old_dechunked = message->dechunked.length;
    bool in_head = http->state < IPS_HTTP_BODY;
    enum ips_http_event event;

    while ((event = ips_http_read(http, message->bytes, message->length)) != IPS_HTTP_NEEDS_MORE &&
           event != IPS_HTTP_FOUND_END) {
        if (event == IPS_HTTP_FOUND_URI)
            scan_uri(message, detector);
        else if (!ips_buffer_append(&message->dechunked, &detector->budget,
                                    message->bytes + http->chunk.start, http->chunk.length))
            ips_count(detector->counters, IPS_COUNT_BUFFER_EVICTIONS);
    }
    message->length = http->at;
    if (http->state >= IPS_HTTP_HEADERS)
        message->headless = false;
    scan(message, detector, message->bytes, old_length, message->length,
         in_head && http->state != IPS_HTTP_OTHER_PROTOCOL, original);
    scan(message, detector, message->dechunked.bytes, old_dechunked, message->dechunked.length,
         false, NULL);
    return event == IPS_HTTP_FOUND_END;
}

static void begin(struct ips_message *message, struct ips_detector *detector,
                  const struct ips_subject *subject, const uint8_t *bytes, uint32_t length)
{
    message->bytes = bytes;
    message->length = length;
    message->http.is_response = subject->traits & IPS_TO_CLIENT;
    ips_candidates_add_unfiltered(&message->candidates, detector, message->group);
}

/* Makes the bytes outlast their packet. Without memory, the message is given up. */
static void hold(struct ips_message *message, struct ips_detector *detector, const uint8_t *bytes,
                 uint32_t length)
{
    if (!ips_buffer_append(&message->held, &detector->budget, bytes, length)) {
        ips_count(detector->counters, IPS_COUNT_BUFFER_EVICTIONS);
        ips_message_reset(message, detector);
        message->headless = true;
    }
    message->bytes = message->held.bytes;
    message->length = message->held.length;
}

static void slide(struct ips_message *message, uint32_t kept)
{
    uint32_t head = message->http.head_length, body = message->length - head;
    uint32_t cut = body > kept ? body - kept : 0;

    ips_buffer_cut(&message->held, head, cut);
    message->length -= cut;
    message->http.at -= cut;
    message->dropped += cut;
    cut = message->dechunked.length > kept ? message->dechunked.length - kept : 0;
    ips_buffer_cut(&message->dechunked, 0, cut);
    message->dechunked_dropped += cut;
    if (!head)
        ips_candidates_prune(&message->candidates, message->dropped);
}

static uint32_t room(const struct ips_message *message)
{
    return message->http.head_length + IPS_MESSAGE_WINDOW_BYTES - message->length;
}

static void make_room(struct ips_message *message, struct ips_detector *detector,
                      const struct ips_subject *subject)
{
    struct ips_http *http = &message->http;

    if (http->state < IPS_HTTP_BODY && http->state != IPS_HTTP_OTHER_PROTOCOL) {
        if (ips_http_cut_head(http, message->bytes, message->length))
            scan_uri(message, detector);
        if (http->head_length) {
            ips_count(detector->counters, IPS_COUNT_OVERSIZED_HEADS);
            message->follows_request = false;
            subject->flow->framing_unsure |= !http->is_response;
            return;
        }
    }
    ips_message_match(message, detector, subject, IPS_ENDING_UNKNOWN);
    if (!message->dropped) {
        /* What must be absent is looked for in the first window. It may yet come: no blame. */
        struct ips_subject blameless = *subject;

        blameless.verified = false;
        ips_message_match(message, detector, &blameless, IPS_ENDING_CERTAIN);
    }
    slide(message, IPS_MESSAGE_KEPT_BYTES);
}

/* Once the ends of requests are in doubt, a body or a tunnel could pass for the proxy's words. */
static void note_framing(const struct ips_message *message, const struct ips_subject *subject,
                         bool was_headless)
{
    const struct ips_http *http = &message->http;

    if (!http->is_response && (was_headless || http->state == IPS_HTTP_UNFRAMED ||
                               http->state == IPS_HTTP_OTHER_PROTOCOL))
        subject->flow->framing_unsure = true;
}

void ips_message_feed(struct ips_message *message, struct ips_detector *detector,
                      const struct ips_subject *subject, const uint8_t *bytes, uint32_t length)
{
    while (length) {
        uint32_t old_length = message->length;
        uint32_t taken = length < room(message) ? length : room(message);

        if (!old_length) {
            begin(message, detector, subject, bytes, taken);
        } else {
            hold(message, detector, bytes, taken);
            if (!message->length)
                return;
            if (message->turn == message->dropped + old_length) {
                ips_candidates_add_unfiltered(&message->candidates, detector, message->group);
                message->candidates.any_armed = ips_candidates_count(&message->candidates);
            }
        }

        bool was_headless = message->headless;
        bool ended = take_in(message, detector, old_length, bytes);

        note_framing(message, subject, was_headless);
        bytes += message->length - old_length;
        length -= message->length - old_length;
        if (ended) {
            ips_message_match(message, detector, subject, IPS_ENDING_CERTAIN);
            subject->flow->framing_unsure |= message->http.asks_upgrade;
            ips_message_reset(message, detector);
            message->follows_request = true;
            continue;
        }
        if (!old_length)
            hold(message, detector, message->bytes, message->length);
        if (!room(message))
            make_room(message, detector, subject);
    }

    /* A `pass` rule may yet match, so with one in the group all wait for the message's end. */
    int64_t growth = ips_message_extent(message) - message->matched_length;
    if (message->length && !message->group->has_pass &&
        (message->match_runs < PROMPT_MATCH_RUNS || growth >= message->length / 8))
        ips_message_match(message, detector, subject, IPS_ENDING_UNKNOWN);
}

void ips_message_end_turn(struct ips_message *message, struct ips_detector *detector,
                          const struct ips_subject *subject)
{
    struct ips_http *http = &message->http;
    bool is_http = ips_http_is_likely(http, message->bytes, message->length);

    if (!message->length || message->turn == ips_message_extent(message))
        return;
    /* A request has its own end, which an early answer does not change. */
    if (!http->is_response && http->state != IPS_HTTP_UNFRAMED &&
        http->state != IPS_HTTP_OTHER_PROTOCOL && (is_http || message->follows_request))
        return;
    ips_message_match(message, detector, subject, IPS_ENDING_CERTAIN);
    message->follows_request = false;
    if (is_http || message->bytes[message->length - 1] == '\n') {
        ips_message_reset(message, detector);
        return;
    }
    http->state = IPS_HTTP_OTHER_PROTOCOL;
    slide(message, KEPT_OVER_TURN_BYTES);
    message->turn = ips_message_extent(message);
    message->match_runs = 0;
    message->passed = message->candidates.any_armed = false;

    /* A connection that waits should not keep a whole window. */
    if (message->held.capacity > 4 * KEPT_OVER_TURN_BYTES) {
        struct ips_buffer large = message->held;

        message->held = (struct ips_buffer){0};
        hold(message, detector, large.bytes, large.length);
        ips_buffer_release(&large, &detector->budget);
    }
}

bool ips_message_inspect_packet(struct ips_message *message, struct ips_detector *detector,
                                const struct ips_subject *subject)
{
    const struct ips_packet *packet = &subject->packet;

    begin(message, detector, subject, packet->payload, packet->length);
    if (packet->protocol != IPPROTO_TCP)
        message->http.state = IPS_HTTP_OTHER_PROTOCOL;
    if (take_in(message, detector, 0, packet->payload)) {
        uint32_t request_length = message->length;

        message->length = packet->length;
        scan(message, detector, message->bytes, request_length, message->length, false,
             message->bytes + request_length);
    }
    ips_message_match(message, detector, subject,
                      packet->missing ? IPS_ENDING_UNKNOWN : IPS_ENDING_CERTAIN);

    bool passed = message->passed;
    ips_message_reset(message, detector);
    return passed;
}
