/*
 * Notices where a connection turns to TLS or SSH ciphertext. Sooner or later, random bytes match
 * any short content, and would have an innocent client banned.
 */
#pragma once

#include "packets/flows.h"

/*
 * For each segment that fits its flow. True for the first that is ciphertext. The server must have
 * agreed, so a client cannot hide from a plaintext service by imitating a handshake.
 */
bool ips_cipher_begins(struct ips_flow *flow, uint8_t side, const struct ips_packet *packet);
