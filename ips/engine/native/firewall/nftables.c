#include "firewall/nftables.h"

#include "clock.h"
#include "firewall/nft_messages.h"
#include "firewall/ranges.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <stdio.h>
#include <stdlib.h>

/* The kernel rounds a timeout down to ticks, and takes none at all for "never". */
#define LONGEST_TICK_MS 10
#define TYPE_IPV4_ADDRESS 7 /* as the nft command numbers them */
#define TYPE_IPV6_ADDRESS 8
#define TRIES 3

struct nftables {
    struct ips_backend backend;
    struct ips_nft_transaction transaction;
    char table[NFT_NAME_MAXLEN];
    char jail_names[IPS_MAX_JAILS][IPS_JAIL_NAME_BYTES];
    _Alignas(struct nlmsghdr) char buffer[3 * IPS_NFT_MESSAGE_BYTES];
};

static size_t key_bytes(const struct ips_ban *ban)
{
    return ips_ranges_address_bytes(!ips_address_is_ipv4(&ban->client.address));
}

static void put_u32(struct nlmsghdr *message, uint16_t type, uint32_t value)
{
    mnl_attr_put_u32(message, type, htobe32(value));
}

struct expression {
    struct nlattr *element, *data;
};

static struct expression open_expression(struct nlmsghdr *rule, const char *name)
{
    struct nlattr *element = mnl_attr_nest_start(rule, NFTA_LIST_ELEM);

    mnl_attr_put_strz(rule, NFTA_EXPR_NAME, name);
    return (struct expression){element, mnl_attr_nest_start(rule, NFTA_EXPR_DATA)};
}

static void close_expression(struct nlmsghdr *rule, struct expression expression)
{
    mnl_attr_nest_end(rule, expression.data);
    mnl_attr_nest_end(rule, expression.element);
}

/* Leaves the source's network in the first register, or ends the rule for the other family. */
static void put_source_network(struct nlmsghdr *rule, const struct ips_ban *ban)
{
    size_t bytes = key_bytes(ban);
    uint8_t family = bytes == 4 ? NFPROTO_IPV4 : NFPROTO_IPV6;
    struct ips_address ones, zeros = {0};
    struct expression expression = open_expression(rule, "meta");

    put_u32(rule, NFTA_META_KEY, NFT_META_NFPROTO);
    put_u32(rule, NFTA_META_DREG, NFT_REG_1);
    close_expression(rule, expression);

    expression = open_expression(rule, "cmp");
    put_u32(rule, NFTA_CMP_SREG, NFT_REG_1);
    put_u32(rule, NFTA_CMP_OP, NFT_CMP_EQ);
    ips_nft_put_data(rule, NFTA_CMP_DATA, &family, sizeof family);
    close_expression(rule, expression);

    expression = open_expression(rule, "payload");
    put_u32(rule, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_u32(rule, NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    put_u32(rule, NFTA_PAYLOAD_OFFSET, bytes == 4 ? 12 : 8);
    put_u32(rule, NFTA_PAYLOAD_LEN, bytes);
    close_expression(rule, expression);

    if (ban->client.prefix == 128)
        return;
    memset(&ones, 0xff, sizeof ones);
    struct ips_network mask = ips_network_of(&ones, ban->client.prefix);
    expression = open_expression(rule, "bitwise");
    put_u32(rule, NFTA_BITWISE_SREG, NFT_REG_1);
    put_u32(rule, NFTA_BITWISE_DREG, NFT_REG_1);
    put_u32(rule, NFTA_BITWISE_LEN, bytes);
    ips_nft_put_data(rule, NFTA_BITWISE_MASK, mask.address.bytes + 16 - bytes, bytes);
    ips_nft_put_data(rule, NFTA_BITWISE_XOR, &zeros, bytes);
    close_expression(rule, expression);
}

static void put_jump_if_in(struct nlmsghdr *rule, const char *set, const char *chain)
{
    struct expression expression = open_expression(rule, "lookup");

    mnl_attr_put_strz(rule, NFTA_LOOKUP_SET, set);
    put_u32(rule, NFTA_LOOKUP_SREG, NFT_REG_1);
    close_expression(rule, expression);

    expression = open_expression(rule, "immediate");
    put_u32(rule, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    struct nlattr *data = mnl_attr_nest_start(rule, NFTA_IMMEDIATE_DATA);
    struct nlattr *verdict = mnl_attr_nest_start(rule, NFTA_DATA_VERDICT);
    put_u32(rule, NFTA_VERDICT_CODE, NFT_JUMP);
    mnl_attr_put_strz(rule, NFTA_VERDICT_CHAIN, chain);
    mnl_attr_nest_end(rule, verdict);
    mnl_attr_nest_end(rule, data);
    close_expression(rule, expression);
}

static int create_set(struct nftables *nftables, const char *set, const struct ips_ban *ban)
{
    struct ips_nft_transaction *transaction = &nftables->transaction;
    struct nlmsghdr *message =
        ips_nft_message(transaction, NFT_MSG_NEWSET, NLM_F_CREATE | NLM_F_EXCL);
    char chain[NFT_NAME_MAXLEN];

    mnl_attr_put_strz(message, NFTA_SET_NAME, set);
    put_u32(message, NFTA_SET_FLAGS, NFT_SET_TIMEOUT);
    put_u32(message, NFTA_SET_KEY_TYPE,
            key_bytes(ban) == 4 ? TYPE_IPV4_ADDRESS : TYPE_IPV6_ADDRESS);
    put_u32(message, NFTA_SET_KEY_LEN, key_bytes(ban));
    put_u32(message, NFTA_SET_ID, 1);

    snprintf(chain, sizeof chain, "jail_%s", nftables->jail_names[ban->jail]);
    message = ips_nft_message(transaction, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
    mnl_attr_put_strz(message, NFTA_RULE_CHAIN, "bans");
    struct nlattr *expressions = mnl_attr_nest_start(message, NFTA_RULE_EXPRESSIONS);
    put_source_network(message, ban);
    put_jump_if_in(message, set, chain);
    mnl_attr_nest_end(message, expressions);
    return ips_nft_commit(transaction);
}

/* The comment keeps the exact times for the next daemon. */
static void put_times(struct nlmsghdr *message, const struct ips_ban *ban, int64_t now_ns)
{
    char comment[48];

    if (ban->expires_ns != IPS_FOREVER) {
        int64_t left_ns = ban->expires_ns > now_ns ? ban->expires_ns - now_ns : 0;

        mnl_attr_put_u64(message, NFTA_SET_ELEM_TIMEOUT,
                         htobe64(left_ns / IPS_NS_PER_MS + LONGEST_TICK_MS));
    }
    snprintf(comment, sizeof comment, "%" PRId64 " %" PRId64, ban->since_ns, ban->expires_ns);
    ips_nft_put_comment(message, NFTA_SET_ELEM_USERDATA, comment);
}

/* With times, it lists the bans to keep; without, those that the set should hold already. */
static void put_elements(struct ips_nft_transaction *transaction, uint16_t type, const char *set,
                         const struct ips_change *changes, size_t count, bool with_times)
{
    enum ips_change_kind skipped = with_times ? IPS_CHANGE_REMOVE : IPS_CHANGE_ADD;
    int64_t now_ns = ips_clock_now_ns();
    struct nlattr *list = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct ips_ban *ban = &changes[i].ban;

        if (changes[i].kind == skipped)
            continue;
        if (!list) /* not before: deleting an empty list could empty the set */
            list = ips_nft_elements(transaction, type, set);
        struct nlmsghdr *message = transaction->message;
        struct nlattr *element = mnl_attr_nest_start(message, NFTA_LIST_ELEM);
        ips_nft_put_data(message, NFTA_SET_ELEM_KEY,
                         ban->client.address.bytes + 16 - key_bytes(ban), key_bytes(ban));
        if (with_times)
            put_times(message, ban, now_ns);
        mnl_attr_nest_end(message, element);
    }
    if (list)
        mnl_attr_nest_end(transaction->message, list);
}

static int write_set(struct nftables *nftables, const struct ips_change *changes, size_t count)
{
    struct ips_nft_transaction *transaction = &nftables->transaction;
    const struct ips_ban *ban = &changes->ban;
    bool ipv4 = key_bytes(ban) == 4;
    char set[NFT_NAME_MAXLEN];
    int error = 0;

    snprintf(set, sizeof set, "ban%d_%d_%s", ipv4 ? 4 : 6,
             ban->client.prefix - (ipv4 ? IPS_IPV4_PREFIX : 0), nftables->jail_names[ban->jail]);
    for (int try = 0; try < TRIES; try++) {
        /* Deleting an element that has timed out would fail them all, so it is added first. */
        put_elements(transaction, NFT_MSG_NEWSETELEM, set, changes, count, false);
        put_elements(transaction, NFT_MSG_DELSETELEM, set, changes, count, false);
        put_elements(transaction, NFT_MSG_NEWSETELEM, set, changes, count, true);
        if (!(error = ips_nft_commit(transaction)))
            break;
        /* If the table is gone, the drop table keeps the change until the table is rebuilt.
         */
        if (error == ENOENT && create_set(nftables, set, ban) == ENOENT)
            return 0;
    }
    return error;
}

static int set_number(const struct ips_change *change)
{
    return change->ban.jail << 9 | change->ban.client.prefix << 1 | (key_bytes(&change->ban) == 4);
}

static int compare_sets(const void *left, const void *right)
{
    return set_number(left) - set_number(right);
}

static void write_changes(struct ips_backend *backend, struct ips_change *changes, size_t count)
{
    qsort(changes, count, sizeof *changes, compare_sets);
    for (size_t start = 0, stop = 0; start < count;) {
        while (stop < count && stop - start < IPS_NFT_MESSAGE_ELEMENTS &&
               compare_sets(&changes[start], &changes[stop]) == 0)
            stop++;
        int error = write_set((struct nftables *)backend, changes + start, stop - start);
        while (start < stop)
            changes[start++].error = error;
    }
}

static void destroy(struct ips_backend *backend)
{
    free(backend->drops.buckets);
    free(backend->drops.seats);
    free(backend->drops.records);
}

struct ips_firewall *ips_nftables_new(int socket, const char *table, uint32_t capacity)
{
    static const struct ips_backend_methods methods = {.write = write_changes, .destroy = destroy};
    struct nftables *nftables = calloc(1, sizeof *nftables);

    if (!nftables)
        return NULL;
    struct ips_drop_table *drops = &nftables->backend.drops;
    ips_backend_init(&nftables->backend, &methods, capacity);
    drops->buckets = calloc(drops->bucket_count, sizeof *drops->buckets);
    drops->seats = calloc(drops->bucket_count, IPS_XDP_BUCKET_SEATS * sizeof *drops->seats);
    drops->records = calloc(capacity, sizeof *drops->records);
    if (!drops->buckets || !drops->seats || !drops->records) {
        ips_backend_free(&nftables->backend.firewall);
        return NULL;
    }
    snprintf(nftables->table, sizeof nftables->table, "%s", table);
    nftables->transaction =
        (struct ips_nft_transaction){socket, nftables->table, nftables->buffer, NULL};
    return &nftables->backend.firewall;
}

void ips_nftables_name_jail(struct ips_firewall *firewall, uint16_t slot, const char *name)
{
    struct nftables *nftables = (struct nftables *)firewall;

    pthread_mutex_lock(&nftables->backend.lock);
    snprintf(nftables->jail_names[slot], IPS_JAIL_NAME_BYTES, "%s", name);
    pthread_mutex_unlock(&nftables->backend.lock);
}
