/*
 * usage: generator SERVER_MAC PORT FAMILIES RATE SECONDS ATTACK_HEX LEGITIMATE_HEX
 *
 * Runs on the client of a lab, and sends only to its server. 65,534 attackers in each of FAMILIES
 * (1: IPv4; 2: IPv6 too) take turns to send RATE requests a second, or with 0 as many as can be.
 * Legitimate clients send one each millisecond. Ten times a second, and once more after a pause for
 * late answers, it prints: seconds, attacks sent and answered, legitimate ones sent and answered.
 *
 * Attacks are prepared whole and go straight to the link, so that they cost little to send.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <linux/sock_diag.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SERVER_IPV4 "203.0.113.1"
#define SERVER_IPV6 "2001:db8:0:1::1"
#define ATTACKER_IPV4 "198.18.0.0"       /* plus its number */
#define ATTACKER_IPV6 "2001:db8:1000::1" /* its number is the fourth group */
#define ATTACKERS 65534
#define ATTACKER_PORT 40000
#define LEGITIMATE_PORT 40001
#define PAYLOAD_MAX_BYTES 64
#define SECONDS_MAX 120
#define BURST 32 /* a longer one would overflow a socket that keeps up on average */
#define LEGITIMATE_PER_SECOND 1000
#define REPORT_SECONDS 0.1
#define LATE_ANSWER_US 500000

struct payload {
    size_t length;
    unsigned char bytes[PAYLOAD_MAX_BYTES];
};

struct packet {
    size_t length;
    unsigned char bytes[sizeof(struct ip6_hdr) + sizeof(struct udphdr) + PAYLOAD_MAX_BYTES];
};

static struct packet attacks[2 * ATTACKERS];
static struct sockaddr_ll links[2];
static struct sockaddr_in6 servers[2];
static int wire, attackers, legitimate;
static long attacks_sent, legitimate_sent;

static double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static size_t from_hex(const char *text, unsigned char *bytes, size_t room)
{
    size_t length = 0;

    for (; *text; text += 2)
        if (length == room || !text[1] || sscanf(text, "%2hhx", &bytes[length++]) != 1)
            errx(2, "expected at most %zu bytes in hex", room);
    return length;
}

static uint16_t checksum(uint32_t sum, const unsigned char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at++)
        sum += at % 2 ? bytes[at] : bytes[at] << 8;
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return htons(sum == 0xffff ? sum : ~sum);
}

static struct packet attack_of(int number, int is_ipv6, int port, const struct payload *payload)
{
    size_t udp_bytes = sizeof(struct udphdr) + payload->length;
    size_t udp_at = is_ipv6 ? sizeof(struct ip6_hdr) : sizeof(struct ip);
    size_t addresses_at = udp_at - (is_ipv6 ? 32 : 8);
    struct packet packet = {.length = udp_at + udp_bytes};
    struct udphdr udp = {
        .source = htons(ATTACKER_PORT), .dest = htons(port), .len = htons(udp_bytes)};

    if (is_ipv6) {
        struct ip6_hdr header = {.ip6_dst = servers[1].sin6_addr};

        header.ip6_flow = htonl(6 << 28);
        header.ip6_plen = udp.len;
        header.ip6_nxt = IPPROTO_UDP;
        header.ip6_hlim = 64;
        inet_pton(AF_INET6, ATTACKER_IPV6, &header.ip6_src);
        header.ip6_src.s6_addr16[3] = htons(number);
        memcpy(packet.bytes, &header, sizeof header);
    } else {
        struct ip header = {.ip_v = 4, .ip_hl = 5, .ip_ttl = 64, .ip_p = IPPROTO_UDP};

        header.ip_len = htons(packet.length);
        header.ip_src.s_addr = inet_addr(ATTACKER_IPV4) + htonl(number);
        header.ip_dst.s_addr = inet_addr(SERVER_IPV4);
        header.ip_sum = checksum(0, (unsigned char *)&header, sizeof header);
        memcpy(packet.bytes, &header, sizeof header);
    }
    memcpy(packet.bytes + udp_at, &udp, sizeof udp);
    memcpy(packet.bytes + udp_at + sizeof udp, payload->bytes, payload->length);
    udp.check = checksum(IPPROTO_UDP + udp_bytes, packet.bytes + addresses_at,
                         packet.length - addresses_at);
    memcpy(packet.bytes + udp_at, &udp, sizeof udp);
    return packet;
}

/* Shuffled, so that no cache can guess who is next. */
static void prepare_attacks(int families, int port, const struct payload *payload)
{
    for (int at = 0; at < families * ATTACKERS; at++) {
        int other = random() % (at + 1);

        attacks[at] = attacks[other];
        attacks[other] = attack_of(1 + at % ATTACKERS, at / ATTACKERS, port, payload);
    }
}

/* Only an address of this namespace can be bound, and only a lab's client has the attackers'. */
static void insist_on_lab(void)
{
    struct sockaddr_in last = {.sin_family = AF_INET};
    int probe = socket(AF_INET, SOCK_DGRAM, 0);

    last.sin_addr.s_addr = inet_addr(ATTACKER_IPV4) + htonl(ATTACKERS);
    if (bind(probe, (struct sockaddr *)&last, sizeof last))
        errx(1, "the attackers' addresses are not this host's: run it through make bench");
    close(probe);
}

/* It discards whatever arrives, which the kernel counts, and so needs no reading. */
static int counting_socket(int port)
{
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sock_filter discard = BPF_STMT(BPF_RET | BPF_K, 0);
    struct sock_fprog filter = {1, &discard};
    int counter = socket(AF_INET6, SOCK_DGRAM, 0);

    if (setsockopt(counter, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) ||
        bind(counter, (struct sockaddr *)&any, sizeof any))
        err(1, "port %d", port);
    return counter;
}

static unsigned answers_to(int counter)
{
    uint32_t counts[SK_MEMINFO_VARS];
    socklen_t length = sizeof counts;

    if (getsockopt(counter, SOL_SOCKET, SO_MEMINFO, counts, &length))
        err(1, "SO_MEMINFO");
    return counts[SK_MEMINFO_DROPS];
}

static void open_sockets(const char *server_mac, int port)
{
    for (int is_ipv6 = 0; is_ipv6 < 2; is_ipv6++) {
        links[is_ipv6] = (struct sockaddr_ll){
            .sll_family = AF_PACKET,
            .sll_protocol = htons(is_ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP),
            .sll_ifindex = if_nametoindex("eth0"),
        };
        links[is_ipv6].sll_halen = from_hex(server_mac, links[is_ipv6].sll_addr, ETH_ALEN);
        servers[is_ipv6] = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        inet_pton(AF_INET6, is_ipv6 ? SERVER_IPV6 : "::ffff:" SERVER_IPV4,
                  &servers[is_ipv6].sin6_addr);
    }
    wire = socket(AF_PACKET, SOCK_DGRAM, 0);
    if (setsockopt(wire, SOL_PACKET, PACKET_QDISC_BYPASS, &(int){1}, sizeof(int)))
        err(1, "a packet socket");
    attackers = counting_socket(ATTACKER_PORT);
    legitimate = counting_socket(LEGITIMATE_PORT);
}

static void attack(int count, int families)
{
    struct mmsghdr messages[BURST];
    struct iovec parts[BURST];

    for (int at = 0; at < count; at++) {
        struct packet *packet = &attacks[(attacks_sent + at) % (families * ATTACKERS)];

        parts[at] = (struct iovec){packet->bytes, packet->length};
        messages[at].msg_hdr = (struct msghdr){.msg_name = &links[packet->bytes[0] >> 4 == 6],
                                               .msg_namelen = sizeof *links,
                                               .msg_iov = &parts[at],
                                               .msg_iovlen = 1};
    }
    int sent = count ? sendmmsg(wire, messages, count, 0) : 0;
    attacks_sent += sent > 0 ? sent : 0; /* the rest is sent again */
}

static void ask(int families, const struct payload *payload)
{
    struct sockaddr_in6 *server = &servers[legitimate_sent % families];

    legitimate_sent++;
    sendto(legitimate, payload->bytes, payload->length, 0, (struct sockaddr *)server,
           sizeof *server);
}

static void report(double seconds)
{
    printf("%.4f %ld %u %ld %u\n", seconds, attacks_sent, answers_to(attackers), legitimate_sent,
           answers_to(legitimate));
    fflush(stdout);
}

int main(int count, char **words)
{
    struct payload hostile, honest;

    if (count != 8)
        errx(2, "see the head of generator.c for its arguments");
    int port = atoi(words[2]), families = atoi(words[3]);
    double rate = atof(words[4]), length_seconds = atof(words[5]), next_report = 0, seconds;
    if (families < 1 || families > 2 || !(length_seconds <= SECONDS_MAX))
        errx(2, "it takes 1 or 2 families, and at most %d seconds", SECONDS_MAX);
    hostile.length = from_hex(words[6], hostile.bytes, PAYLOAD_MAX_BYTES);
    honest.length = from_hex(words[7], honest.bytes, PAYLOAD_MAX_BYTES);
    insist_on_lab();
    open_sockets(words[1], port);
    prepare_attacks(families, port, &hostile);

    for (double started = now_seconds(); (seconds = now_seconds() - started) < length_seconds;) {
        if (seconds >= next_report) {
            report(seconds);
            next_report += REPORT_SECONDS;
        }
        double wait_seconds = rate ? attacks_sent / rate - seconds : 0;
        if (wait_seconds > 0) {
            usleep(wait_seconds * 1e6);
            continue;
        }
        /*
         * Anywhere in a burst, since its head finds more room in the server's socket than its tail.
         * Keeping step with the attacks, not with the clock, spreads them evenly after a stall.
         */
        int before = random() % (BURST + 1);
        attack(before, families);
        if (legitimate_sent < (rate ? attacks_sent / rate : seconds) * LEGITIMATE_PER_SECOND)
            ask(families, &honest);
        attack(BURST - before, families);
    }
    usleep(LATE_ANSWER_US);
    report(seconds);
    return 0;
}
