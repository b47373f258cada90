/* Reads and fills whole sets. */
#include "clock.h"
#include "firewall/nft_messages.h"
#include "firewall/nftables.h"
#include "firewall/ranges.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/netfilter/nf_tables.h>
#include <stdio.h>
#include <stdlib.h>

#define DUMP_PASSES 6
/* Bans wait while the kernel works on one, and it takes a page to announce each of its elements. */
#define RANGES_TRANSACTION_BYTES (256 << 10)

struct reading {
    struct ips_ban_list *list;
    struct ips_ban pattern;
    int64_t now_ns;
};

static void read_times(const struct nlattr *userdata, struct ips_ban *ban)
{
    char comment[NFT_USERDATA_MAXLEN + 1] = {0};

    if (mnl_attr_get_payload_len(userdata) >= sizeof comment)
        return;
    memcpy(comment, mnl_attr_get_payload(userdata), mnl_attr_get_payload_len(userdata));
    sscanf(comment + 2, "%" SCNd64 " %" SCNd64, &ban->since_ns, &ban->expires_ns);
}

static int read_ban(const struct nlattr *element, void *context)
{
    struct reading *reading = context;
    struct ips_ban ban = reading->pattern;
    int64_t timeout_ns = IPS_FOREVER;
    const struct nlattr *attribute;

    mnl_attr_for_each_nested(attribute, element)
    {
        uint16_t type = mnl_attr_get_type(attribute);

        if (type == NFTA_SET_ELEM_KEY) {
            const struct nlattr *key = mnl_attr_get_payload(attribute);

            if (mnl_attr_get_payload_len(key) == 4)
                ban.client.address = ips_address_from_ipv4(mnl_attr_get_payload(key));
            else if (mnl_attr_get_payload_len(key) == 16)
                memcpy(&ban.client.address, mnl_attr_get_payload(key), 16);
            else
                return EBADMSG;
        } else if (type == NFTA_SET_ELEM_USERDATA) {
            read_times(attribute, &ban);
        } else if (type == NFTA_SET_ELEM_EXPIRATION) {
            timeout_ns = ips_clock_now_ns() + be64toh(mnl_attr_get_u64(attribute)) * IPS_NS_PER_MS;
        }
    }
    /* A ruleset that was saved, and loaded after a reboot, has the times of another clock. */
    if (ban.expires_ns - IPS_NS_PER_SECOND > timeout_ns)
        ban.expires_ns = timeout_ns;
    if (ban.since_ns > reading->now_ns + IPS_NS_PER_SECOND)
        ban.since_ns = reading->now_ns;
    ban.client = ips_network_of(&ban.client.address, ban.client.prefix);
    return ips_ban_list_append(reading->list, &ban) ? 0 : ENOMEM;
}

static size_t count_ending_after(const struct ips_ban_list *list, size_t start, int64_t time_ns)
{
    size_t count = 0;

    for (size_t i = start; i < list->count; i++)
        count += list->bans[i].expires_ns > time_ns;
    return count;
}

int ips_nftables_read_bans(int socket, const char *table, const char *set, uint16_t slot,
                           uint8_t prefix, struct ips_ban_list *list)
{
    int64_t now_ns = ips_clock_now_ns();
    struct reading reading = {
        list,
        {.client.prefix = prefix, .jail = slot, .since_ns = now_ns, .expires_ns = IPS_FOREVER},
        now_ns,
    };

    size_t start = list->count;

    /*
     * The kernel resumes a dump by position, so it repeats and skips elements if the set is
     * rehashed or swept meanwhile. A skip leaves no trace, so the set is read until one pass gives
     * exactly the running bans that those before it gave together.
     */
    for (int pass = 0; pass < DUMP_PASSES; pass++) {
        size_t known = list->count;
        int error = ips_nft_read_elements(socket, table, set, read_ban, &reading);
        int64_t soon_ns = ips_clock_now_ns() + IPS_NS_PER_SECOND;

        if (error)
            return error;
        ips_ban_list_drop_repeats(list, known);
        size_t running = count_ending_after(list, known, soon_ns);
        ips_ban_list_drop_repeats(list, start);
        if (list->count == known && running == count_ending_after(list, start, soon_ns))
            break;
    }
    return 0;
}

static void put_boundary(struct nlmsghdr *message, const uint8_t *address, size_t bytes, bool end)
{
    struct nlattr *element = mnl_attr_nest_start(message, NFTA_LIST_ELEM);

    ips_nft_put_data(message, NFTA_SET_ELEM_KEY, address, bytes);
    if (end)
        mnl_attr_put_u32(message, NFTA_SET_ELEM_FLAGS, htobe32(NFT_SET_ELEM_INTERVAL_END));
    mnl_attr_nest_end(message, element);
}

int ips_nftables_add_ranges(int socket, const char *table, const char *set, const uint8_t *ranges,
                            size_t count, bool ipv6)
{
    struct ips_nft_transaction transaction = {socket, table, malloc(RANGES_TRANSACTION_BYTES), 0};
    size_t bytes = ips_ranges_address_bytes(ipv6);
    int error = transaction.buffer ? 0 : ENOMEM, room = 0;

    getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &room, &(socklen_t){sizeof room});
    if (room > RANGES_TRANSACTION_BYTES)
        room = RANGES_TRANSACTION_BYTES;
    for (size_t i = 0; i < count && !error;) {
        struct nlattr *list = ips_nft_elements(&transaction, NFT_MSG_NEWSETELEM, set);

        for (size_t stop = i + IPS_NFT_MESSAGE_ELEMENTS; i < stop && i < count; i++) {
            const uint8_t *range = ranges + 2 * bytes * i;
            uint8_t after[16];

            put_boundary(transaction.message, range, bytes, false);
            if (ips_ranges_successor(range + bytes, bytes, after))
                put_boundary(transaction.message, after, bytes, true);
        }
        mnl_attr_nest_end(transaction.message, list);
        if (i == count || ips_nft_length(&transaction) + IPS_NFT_MESSAGE_BYTES > (size_t)room)
            error = ips_nft_commit(&transaction);
    }
    free(transaction.buffer);
    return error;
}
