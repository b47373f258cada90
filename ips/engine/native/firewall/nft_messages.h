/* Builds and sends nftables transactions. Errors are a positive errno. */
#pragma once

#include <libmnl/libmnl.h>
#include <stdbool.h>
#include <stdint.h>

/* The most that one message may hold: an attribute's length has 16 bits. */
#define IPS_NFT_MESSAGE_ELEMENTS 512
#define IPS_NFT_MESSAGE_BYTES 65536

struct ips_nft_transaction {
    int socket;
    const char *table;
    char *buffer; /* with room for every message that the caller adds */
    struct nlmsghdr *message;
};

/* Adds a message about the table. Every kind names it in its first attribute. */
struct nlmsghdr *ips_nft_message(struct ips_nft_transaction *transaction, uint16_t type,
                                 uint16_t flags);

/* Adds a message about a set's elements, and returns the open list of them. */
struct nlattr *ips_nft_elements(struct ips_nft_transaction *transaction, uint16_t type,
                                const char *set);

void ips_nft_put_data(struct nlmsghdr *message, uint16_t type, const void *data, size_t bytes);
void ips_nft_put_comment(struct nlmsghdr *message, uint16_t type, const char *comment);

size_t ips_nft_length(const struct ips_nft_transaction *transaction);

/* The kernel applies all of it or none. The transaction is empty again afterwards. */
int ips_nft_commit(struct ips_nft_transaction *transaction);

/* Calls `visit` with each element's attributes, until that returns an error. */
int ips_nft_read_elements(int socket, const char *table, const char *set,
                          int (*visit)(const struct nlattr *element, void *context), void *context);
