#include "packets/inspector.h"

#include "packets/cipher.h"
#include "packets/fragments.h"
#include "packets/streams.h"
#include "packets/tcp.h"

#include <netinet/in.h>

/* One packet can add a full window before anything is evicted. */
#define HEADROOM_BYTES (256 << 10)
#define PREFETCH_BYTES 1536

struct ips_inspector {
    struct ips_flows flows;
    struct ips_streams streams;
    struct ips_fragments *fragments;
    struct ips_counters *counters;
    struct ips_message lone; /* for packets that are inspected on their own */
    uint32_t serial;
    struct ips_detector detector;
};

/* A packet on its way through the stages of a batch. */
struct job {
    struct ips_subject subject;
    struct ips_flow_place place;
    const struct ips_flow *likely_flow;
    enum ips_decoded decoded;
    bool has_flow;
};

struct ips_inspector *ips_inspector_new(const struct ips_ruleset *rules,
                                        struct ips_inspector_limits limits,
                                        struct ips_counters *counters, ips_alert_handler *on_hit,
                                        void *context)
{
    struct ips_inspector *inspector = calloc(1, sizeof *inspector);
    size_t fragment_bytes = limits.buffer_bytes / 8;
    size_t stream_bytes = limits.buffer_bytes - fragment_bytes;

    if (!inspector)
        return NULL;

    struct ips_detector *detector = inspector->streams.detector = &inspector->detector;
    inspector->counters = detector->counters = counters;
    detector->rules = rules;
    detector->on_hit = on_hit;
    detector->context = context;
    detector->flow_base = (ips_hash_random_key().words[0] & 0x7ffff) << 32; /* exact in JSON */
    detector->budget.cap_bytes =
        stream_bytes > 2 * HEADROOM_BYTES ? stream_bytes - HEADROOM_BYTES : stream_bytes / 2;
    if (ips_checker_init(&detector->checker) && ips_flows_init(&inspector->flows, limits.flows) &&
        (inspector->fragments = ips_fragments_new(fragment_bytes, counters)) &&
        (!rules->scratch || hs_clone_scratch(rules->scratch, &detector->scratch) == HS_SUCCESS))
        return inspector;
    ips_inspector_free(inspector);
    return NULL;
}

static void drop_rule_state(struct ips_inspector *inspector, bool even_inline_bits)
{
    struct ips_flows *flows = &inspector->flows;

    ips_streams_release_all(&inspector->streams);
    if (!even_inline_bits && !inspector->detector.flowbit_bytes)
        return;
    for (size_t slot = 0; slot < flows->bucket_count * IPS_FLOW_WAYS; slot++) {
        if (flows->buckets[slot / IPS_FLOW_WAYS].tags[slot % IPS_FLOW_WAYS]) {
            ips_detector_clear_bits(&inspector->detector, &flows->slots[slot]);
            flows->slots[slot].bits_unsure = true;
        }
    }
}

static void ignore_hit(void *context, const struct ips_alert *hit, const char *label)
{
    (void)context, (void)hit, (void)label;
}

void ips_inspector_free(struct ips_inspector *inspector)
{
    if (!inspector)
        return;
    inspector->detector.on_hit = ignore_hit;
    drop_rule_state(inspector, false);
    ips_message_destroy(&inspector->lone, &inspector->detector);
    ips_fragments_free(inspector->fragments);
    ips_flows_destroy(&inspector->flows);
    ips_checker_destroy(&inspector->detector.checker);
    hs_free_scratch(inspector->detector.scratch);
    free(inspector);
}

void ips_inspector_set_rules(struct ips_inspector *inspector, const struct ips_ruleset *rules,
                             hs_scratch_t *scratch)
{
    drop_rule_state(inspector, inspector->detector.rules->bit_count || rules->bit_count);
    hs_free_scratch(inspector->detector.scratch);
    inspector->detector.scratch = scratch;
    inspector->detector.rules = rules;
}

/* True if a rule passes the packet. */
static bool inspect_alone(struct ips_inspector *inspector, const struct ips_group *group,
                          const struct ips_subject *subject)
{
    uint32_t size = subject->packet.length + subject->packet.missing;

    if (!group || size < group->size.least || size > group->size.most)
        return false;
    inspector->lone.group = group;
    return ips_message_inspect_packet(&inspector->lone, &inspector->detector, subject);
}

static void let_go(struct ips_inspector *inspector, struct ips_flow *flow)
{
    ips_streams_release(&inspector->streams, flow);
    ips_detector_clear_bits(&inspector->detector, flow);
}

static struct ips_flow *flow_of(struct ips_inspector *inspector, const struct job *job)
{
    const struct ips_packet *packet = &job->subject.packet;
    struct ips_flow *flow = ips_flows_find(&inspector->flows, &job->place);

    if (flow)
        return flow;
    flow = ips_flows_claim(&inspector->flows, &job->place, packet->time_ns, inspector->counters);
    let_go(inspector, flow);

    /* With no handshake to tell, a server has the lower port. A UDP client speaks first. */
    bool from_server = packet->protocol == IPPROTO_TCP
                           ? packet->source_port < packet->destination_port
                           : packet->source_port < 1024 && packet->destination_port >= 32768;
    *flow = (struct ips_flow){
        .key = job->place.key,
        .serial = ++inspector->serial,
        .client = job->place.side ^ from_server,
    };
    return flow;
}

static void place_in_flow(struct ips_subject *subject, uint8_t side)
{
    const struct ips_flow *flow = subject->flow;

    subject->traits &= ~(IPS_TO_SERVER | IPS_NOT_ESTABLISHED);
    subject->traits |= side == flow->client ? IPS_TO_SERVER : IPS_TO_CLIENT;
    subject->traits |= flow->state == IPS_FLOW_ESTABLISHED ? IPS_ESTABLISHED : IPS_NOT_ESTABLISHED;
}

static const struct ips_group *group_for(const struct ips_inspector *inspector,
                                         enum ips_table to_server_table,
                                         const struct ips_subject *subject)
{
    const struct ips_ruleset *rules = inspector->detector.rules;

    if (subject->traits & IPS_TO_SERVER)
        return ips_ruleset_group(rules, to_server_table, subject->packet.destination_port);
    return ips_ruleset_group(rules, to_server_table + 1, subject->packet.source_port);
}

static void note_refusal(struct ips_inspector *inspector, const struct ips_packet *reset)
{
    struct ips_packet probe = *reset;

    probe.source = reset->destination;
    probe.destination = reset->source;
    probe.source_port = reset->destination_port;
    probe.destination_port = reset->source_port;
    if (reset->direction != IPS_INBOUND)
        ips_detector_note_closed_port(&inspector->detector, &probe);
}

static enum ips_segment follow_tcp(struct ips_inspector *inspector, struct ips_flow *flow,
                                   uint8_t side, const struct ips_packet *packet)
{
    enum ips_segment segment =
        packet->discarded ? IPS_SEGMENT_STRAY : ips_tcp_track(flow, side, packet);

    if (segment == IPS_SEGMENT_OPENS) {
        let_go(inspector, flow);
        ips_tcp_open(flow, side, packet);
    } else if (segment == IPS_SEGMENT_REFUSES) {
        ips_streams_release(&inspector->streams, flow);
        note_refusal(inspector, packet);
    } else if (segment == IPS_SEGMENT_STRAY) {
        ips_count(inspector->counters, IPS_COUNT_STRAY_SEGMENTS);
    }

    bool closed = flow->finished == 3 && flow->state != IPS_FLOW_UNVERIFIED;
    ips_flows_touch(&inspector->flows, flow,
                    closed || segment == IPS_SEGMENT_REFUSES ? IPS_FLOW_CLOSED
                    : flow->state == IPS_FLOW_ESTABLISHED    ? IPS_FLOW_CONNECTED
                                                             : IPS_FLOW_TENTATIVE,
                    packet->time_ns);
    return segment;
}

static void inspect_tcp(struct ips_inspector *inspector, struct ips_subject *subject, uint8_t side)
{
    const struct ips_packet *packet = &subject->packet;
    struct ips_flow *flow = subject->flow;
    enum ips_segment segment = follow_tcp(inspector, flow, side, packet);
    bool is_reset = packet->tcp_flags & IPS_TCP_RST, fits = segment == IPS_SEGMENT_FITS;

    place_in_flow(subject, side);
    if (fits && packet->length && flow->state == IPS_FLOW_UNVERIFIED)
        ips_count(inspector->counters, IPS_COUNT_MIDSTREAM_SEGMENTS);
    if (fits && ips_cipher_begins(flow, side, packet))
        ips_streams_release(&inspector->streams, flow);

    uint32_t seen = flow->sides[side].next - packet->sequence;
    bool repeated = fits && packet->length && (int32_t)seen >= (int32_t)packet->length;
    bool verified = fits && !is_reset && flow->state == IPS_FLOW_ESTABLISHED &&
                    side == flow->client && !flow->client_is_local;
    const struct ips_group *stream_rules =
        flow->cipher == IPS_CIPHER_IN_USE
            ? NULL
            : group_for(inspector, IPS_TABLE_STREAM_TO_SERVER, subject);

    /* Anything else in the window could be a blind guess, and may never be delivered. */
    subject->verified = verified && (!seen || seen < packet->length);
    if (!fits || is_reset)
        subject->flow =
            packet->tcp_flags & IPS_TCP_SYN && flow->state != IPS_FLOW_ESTABLISHED ? flow : NULL;

    bool passed =
        !repeated &&
        inspect_alone(inspector, group_for(inspector, IPS_TABLE_SEGMENT_TO_SERVER, subject),
                      subject);
    if ((!fits || is_reset) && packet->length && !passed)
        inspect_alone(inspector, stream_rules, subject);
    if (fits) {
        struct ips_subject in_stream = *subject;

        if (is_reset)
            in_stream.packet.length = in_stream.packet.missing = 0;
        in_stream.flow = flow;
        in_stream.verified = verified;
        ips_streams_take(&inspector->streams, &in_stream, side, stream_rules, passed);
    }
    if (!repeated && !passed)
        inspect_alone(inspector, group_for(inspector, IPS_TABLE_LATE_TO_SERVER, subject), subject);
    ips_streams_trim(&inspector->streams);
}

static void inspect_udp(struct ips_inspector *inspector, struct ips_subject *subject, uint8_t side)
{
    struct ips_flow *flow = subject->flow;

    flow->started |= 1 << side;
    if (flow->started == 3)
        flow->state = IPS_FLOW_ESTABLISHED;
    ips_flows_touch(&inspector->flows, flow, IPS_FLOW_TENTATIVE, subject->packet.time_ns);
    place_in_flow(subject, side);
    inspect_alone(inspector, group_for(inspector, IPS_TABLE_UDP_TO_SERVER, subject), subject);
}

static void inspect_flowless(struct ips_inspector *inspector, const struct ips_subject *subject)
{
    const struct ips_ruleset *rules = inspector->detector.rules;
    const struct ips_packet *packet = &subject->packet;
    bool is_icmp = packet->protocol == IPPROTO_ICMP || packet->protocol == IPPROTO_ICMPV6;
    struct ips_packet probe;

    if (rules->scan_ports && packet->direction != IPS_INBOUND &&
        ips_decode_refused_udp(packet, &probe))
        ips_detector_note_closed_port(&inspector->detector, &probe);
    if (packet->protocol != IPPROTO_UDP)
        inspect_alone(inspector,
                      ips_ruleset_group(rules, is_icmp ? IPS_TABLE_ICMP : IPS_TABLE_OTHER, 0),
                      subject);
}

static void locate(struct ips_inspector *inspector, struct job *job)
{
    const struct ips_packet *packet = &job->subject.packet;

    job->has_flow = job->decoded == IPS_DECODED &&
                    (packet->protocol == IPPROTO_TCP ||
                     (packet->protocol == IPPROTO_UDP && inspector->detector.rules->has_udp));
    if (job->has_flow)
        ips_flows_locate(&inspector->flows, packet, &job->place);
}

static void inspect(struct ips_inspector *inspector, struct job *job)
{
    static const enum ips_count problems[] = {
        [IPS_DECODED_NOT_IP] = IPS_COUNT_NOT_IP,
        [IPS_DECODED_MALFORMED] = IPS_COUNT_MALFORMED,
        [IPS_DECODED_CUT_SHORT] = IPS_COUNT_TRUNCATED,
        [IPS_DECODED_BAD_CHECKSUM] = IPS_COUNT_BAD_CHECKSUMS,
    };
    struct ips_subject *subject = &job->subject;
    struct ips_packet *packet = &subject->packet;

    ips_streams_tick(&inspector->streams, packet->time_ns);
    if (packet->missing && job->decoded <= IPS_DECODED_FRAGMENT)
        ips_count(inspector->counters, IPS_COUNT_TRUNCATED);
    if (job->decoded == IPS_DECODED_FRAGMENT) {
        ips_count(inspector->counters, IPS_COUNT_FRAGMENTS);
        if (!ips_fragments_add(inspector->fragments, packet))
            return;
        job->decoded = ips_decode_datagram(packet);
        locate(inspector, job);
    }
    if (job->decoded != IPS_DECODED) {
        ips_count(inspector->counters, problems[job->decoded]);
        return;
    }
    subject->flow = job->has_flow ? flow_of(inspector, job) : NULL;
    subject->verified = subject->is_relayed = false;
    subject->traits = IPS_TO_SERVER | IPS_NOT_ESTABLISHED | IPS_NO_STREAM |
                      (packet->reassembled ? IPS_ONLY_FRAG : IPS_NO_FRAG);
    if (!subject->flow)
        inspect_flowless(inspector, subject);
    else if (packet->protocol == IPPROTO_TCP)
        inspect_tcp(inspector, subject, job->place.side);
    else
        inspect_udp(inspector, subject, job->place.side);
}

static void publish_level(struct ips_inspector *inspector)
{
    size_t bytes =
        inspector->detector.budget.used_bytes + ips_fragments_held_bytes(inspector->fragments);

    atomic_store_explicit(&inspector->counters->values[IPS_COUNT_BUFFERED_BYTES], bytes,
                          memory_order_relaxed);
}

static const struct ips_stream *likely_stream(const struct job *job)
{
    return job->likely_flow ? job->likely_flow->streams[job->place.side] : NULL;
}

static void prefetch_stream(const struct job *job)
{
    if (likely_stream(job))
        ips_prefetch_range(likely_stream(job), sizeof(struct ips_stream));
}

/* The payload, and where it will be appended, arrive while the packet before it is scanned. */
static void prefetch_bytes(const struct job *job)
{
    const struct ips_packet *packet = &job->subject.packet;
    const struct ips_stream *stream = likely_stream(job);
    size_t bytes = packet->length < PREFETCH_BYTES ? packet->length : PREFETCH_BYTES;

    ips_prefetch_range(packet->payload, bytes);
    if (stream && stream->message.length)
        ips_prefetch_range(stream->message.held.bytes + stream->message.length - 1, bytes + 64);
}

void ips_inspector_take(struct ips_inspector *inspector, const struct ips_frame *frames,
                        size_t count)
{
    struct job jobs[IPS_INSPECTOR_BATCH];
    uint64_t bytes = 0, offloaded_bytes = 0;

    for (size_t i = 0; i < count; i++) {
        jobs[i].decoded = ips_decode(&frames[i], &jobs[i].subject.packet);
        locate(inspector, &jobs[i]);
        bytes += frames[i].wire_length;
    }
    for (size_t i = 0; i < count; i++)
        jobs[i].likely_flow =
            jobs[i].has_flow ? ips_flows_prefetch(&inspector->flows, &jobs[i].place) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 < count)
            prefetch_stream(&jobs[i + 2]);
        if (i + 1 < count)
            prefetch_bytes(&jobs[i + 1]);
        struct ips_findings *findings = inspector->detector.findings = frames[i].findings;

        inspect(inspector, &jobs[i]);
        offloaded_bytes += findings && findings->is_used ? findings->length : 0;
    }
    inspector->detector.findings = NULL;
    ips_count_add(inspector->counters, IPS_COUNT_PACKETS, count);
    ips_count_add(inspector->counters, IPS_COUNT_BYTES, bytes);
    ips_count_add(inspector->counters, IPS_COUNT_OFFLOADED_BYTES, offloaded_bytes);
    publish_level(inspector);
}

void ips_inspector_tick(struct ips_inspector *inspector, int64_t now_ns)
{
    ips_streams_tick(&inspector->streams, now_ns);
    publish_level(inspector);
}

void ips_inspector_finish(struct ips_inspector *inspector)
{
    ips_streams_tick(&inspector->streams, INT64_MAX);
    publish_level(inspector);
}
