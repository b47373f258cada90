#include "firewall/nft_messages.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <string.h>

#define COMMENT_TYPE 0
#define REPLY_BYTES 32768

static struct nlmsghdr *put_header(void *at, uint16_t type, uint16_t flags)
{
    struct nlmsghdr *message = mnl_nlmsg_put_header(at);
    struct nfgenmsg *header = mnl_nlmsg_put_extra_header(message, sizeof *header);

    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | flags;
    header->nfgen_family = NFPROTO_INET;
    header->res_id = htons(NFNL_SUBSYS_NFTABLES);
    return message;
}

static struct nlmsghdr *append(struct ips_nft_transaction *transaction, uint16_t type,
                               uint16_t flags)
{
    if (!transaction->message)
        transaction->message = put_header(transaction->buffer, NFNL_MSG_BATCH_BEGIN, 0);
    void *end = mnl_nlmsg_get_payload_tail(transaction->message);
    return transaction->message = put_header(end, type, flags);
}

struct nlmsghdr *ips_nft_message(struct ips_nft_transaction *transaction, uint16_t type,
                                 uint16_t flags)
{
    struct nlmsghdr *message = append(transaction, NFNL_SUBSYS_NFTABLES << 8 | type, flags);

    mnl_attr_put_strz(message, NFTA_SET_TABLE, transaction->table);
    return message;
}

struct nlattr *ips_nft_elements(struct ips_nft_transaction *transaction, uint16_t type,
                                const char *set)
{
    struct nlmsghdr *message =
        ips_nft_message(transaction, type, type == NFT_MSG_NEWSETELEM ? NLM_F_CREATE : 0);

    mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_SET, set);
    return mnl_attr_nest_start(message, NFTA_SET_ELEM_LIST_ELEMENTS);
}

void ips_nft_put_data(struct nlmsghdr *message, uint16_t type, const void *data, size_t bytes)
{
    struct nlattr *nest = mnl_attr_nest_start(message, type);

    mnl_attr_put(message, NFTA_DATA_VALUE, bytes, data);
    mnl_attr_nest_end(message, nest);
}

void ips_nft_put_comment(struct nlmsghdr *message, uint16_t type, const char *comment)
{
    uint8_t bytes = strnlen(comment, NFT_USERDATA_MAXLEN - 4) + 1;
    uint8_t data[NFT_USERDATA_MAXLEN] = {COMMENT_TYPE, bytes};

    memcpy(data + 2, comment, bytes - 1);
    mnl_attr_put(message, type, 2 + bytes, data);
}

size_t ips_nft_length(const struct ips_nft_transaction *transaction)
{
    if (!transaction->message)
        return 0;
    return (char *)mnl_nlmsg_get_payload_tail(transaction->message) - transaction->buffer;
}

/* The kernel works inside `send`, so what it has to say is waiting by now; silence is success. */
static int first_error(int socket)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr body;
    } reply;
    int error = 0;

    for (;;) {
        ssize_t bytes = recv(socket, &reply, sizeof reply, MSG_DONTWAIT);

        if (bytes < 0 && errno != ENOBUFS)
            return error || errno == EAGAIN ? error : errno;
        if (bytes < 0 && !error)
            error = ENOBUFS;
        if (bytes == sizeof reply && reply.header.nlmsg_type == NLMSG_ERROR && !error)
            error = -reply.body.error;
    }
}

int ips_nft_commit(struct ips_nft_transaction *transaction)
{
    append(transaction, NFNL_MSG_BATCH_END, 0);
    size_t length = ips_nft_length(transaction);
    transaction->message = NULL;
    if (send(transaction->socket, transaction->buffer, length, 0) < 0)
        return errno;
    return first_error(transaction->socket);
}

int ips_nft_read_elements(int socket, const char *table, const char *set,
                          int (*visit)(const struct nlattr *element, void *context), void *context)
{
    _Alignas(struct nlmsghdr) char buffer[REPLY_BYTES];
    struct nlmsghdr *message =
        put_header(buffer, NFNL_SUBSYS_NFTABLES << 8 | NFT_MSG_GETSETELEM, NLM_F_DUMP);
    int error = 0;

    mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_TABLE, table);
    mnl_attr_put_strz(message, NFTA_SET_ELEM_LIST_SET, set);
    if (send(socket, message, message->nlmsg_len, 0) < 0)
        return errno;
    for (;;) {
        int bytes = recv(socket, buffer, sizeof buffer, 0);

        if (bytes < 0 && errno != EINTR)
            return errno;
        for (message = (struct nlmsghdr *)buffer; mnl_nlmsg_ok(message, bytes);
             message = mnl_nlmsg_next(message, &bytes)) {
            const struct nlattr *list, *element;

            /* Both begin with a negative errno, or 0. */
            if (message->nlmsg_type == NLMSG_DONE || message->nlmsg_type == NLMSG_ERROR)
                return error ? error : -*(int *)mnl_nlmsg_get_payload(message);
            mnl_attr_for_each(list, message,
                              sizeof(struct nfgenmsg)) if (mnl_attr_get_type(list) ==
                                                           NFTA_SET_ELEM_LIST_ELEMENTS)
                mnl_attr_for_each_nested(element, list) error =
                    error ? error : visit(element, context);
        }
    }
}
