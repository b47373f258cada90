/*
 * A keyed hash for tables whose keys attackers choose. Each step is a full 128-bit product of
 * secret-mixed words, folded; no hash value ever leaves the process.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

struct ips_hash_key {
    uint64_t words[4];
};

static inline struct ips_hash_key ips_hash_random_key(void)
{
    struct ips_hash_key key;

    /* Short reads cannot happen below 256 bytes, and a guessable key must not pass in silence. */
    if (getrandom(&key, sizeof key, 0) != sizeof key)
        abort();
    return key;
}

static inline uint64_t ips_hash_fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Hashes 16 bytes, together with `extra`. */
static inline uint64_t ips_hash_16(const struct ips_hash_key *key, const void *bytes,
                                   uint64_t extra)
{
    uint64_t halves[2];

    memcpy(halves, bytes, sizeof halves);
    uint64_t mixed = ips_hash_fold(halves[0] ^ key->words[0], halves[1] ^ key->words[1]);
    return ips_hash_fold(mixed ^ key->words[2], extra ^ key->words[3]);
}

static inline uint64_t ips_hash_bytes(const struct ips_hash_key *key, const void *bytes,
                                      size_t length)
{
    const char *at = bytes;
    char tail[16] = {0};
    uint64_t hash = length;

    for (; length > sizeof tail; at += sizeof tail, length -= sizeof tail)
        hash = ips_hash_16(key, at, hash);
    memcpy(tail, at, length);
    return ips_hash_16(key, tail, hash);
}
