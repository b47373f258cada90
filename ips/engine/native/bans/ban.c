#include "bans/ban.h"

size_t ips_ban_format_clients(const char *bans, size_t stride, size_t count, char *text)
{
    char *end = text;

    for (size_t i = 0; i < count; i++) {
        struct ips_network client;

        memcpy(&client, bans + i * stride + offsetof(struct ips_ban, client), sizeof client);
        end += ips_network_format(&client, end);
        *end++ = '\n';
    }
    return end - text;
}
