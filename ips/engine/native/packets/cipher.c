#include "packets/cipher.h"

#define GREETING_BYTES 4096 /* of what a server may say before STARTTLS */
#define HEAD_BYTES 6

enum {
    TLS_CHANGE_CIPHER = 20,
    TLS_HANDSHAKE = 22,
    TLS_DATA = 23,
    TLS_SERVER_HELLO = 2,
    SSH_NEW_KEYS = 21,
};

static bool is_tls_record(const uint8_t *head, uint8_t type)
{
    return head[0] == type && head[1] == 3 && head[2] <= 4;
}

static enum ips_cipher offered(const uint8_t *head, uint32_t offset)
{
    /* A web server sends whatever file the client picks. */
    if (offset > GREETING_BYTES || (!offset && !memcmp(head, "HTTP/", 5)))
        return IPS_CIPHER_NONE;
    if (!offset && !memcmp(head, "SSH-", 4))
        return IPS_CIPHER_SSH_OFFERED;
    return is_tls_record(head, TLS_HANDSHAKE) && head[5] == TLS_SERVER_HELLO
               ? IPS_CIPHER_TLS_OFFERED
               : IPS_CIPHER_UNKNOWN;
}

static bool takes_up(enum ips_cipher offer, const uint8_t *head)
{
    if (offer == IPS_CIPHER_TLS_OFFERED)
        return is_tls_record(head, TLS_CHANGE_CIPHER) || is_tls_record(head, TLS_DATA);
    return offer == IPS_CIPHER_SSH_OFFERED && ips_big_32(head) < 256 && head[5] == SSH_NEW_KEYS;
}

bool ips_cipher_begins(struct ips_flow *flow, uint8_t side, const struct ips_packet *packet)
{
    if (packet->length < HEAD_BYTES || flow->state != IPS_FLOW_ESTABLISHED)
        return false;
    if (side == flow->client && takes_up(flow->cipher, packet->payload)) {
        flow->cipher = IPS_CIPHER_IN_USE;
        return true;
    }
    if (side != flow->client && flow->cipher == IPS_CIPHER_UNKNOWN)
        flow->cipher = offered(packet->payload, packet->sequence - flow->sides[side].oldest);
    return false;
}
