#include "packets/alert.h"

#define LABEL_MAX_BYTES 180

static char *put(char *at, const char *text, size_t length)
{
    return (char *)memcpy(at, text, length) + length;
}

static char *put_endpoint(char *at, const struct ips_address *address, uint16_t port)
{
    char digits[5];
    size_t count = 0;

    at += ips_address_format(address, at);
    if (!port)
        return at;
    for (; port; port /= 10)
        digits[sizeof digits - ++count] = '0' + port % 10;
    return put(put(at, " port ", 6), digits + sizeof digits - count, count);
}

size_t ips_alert_describe(const struct ips_alert *hit, const char *label, char *text)
{
    char *at = put(text, label, strnlen(label, LABEL_MAX_BYTES));

    at = put_endpoint(put(at, " from ", 6), &hit->source, hit->source_port);
    at = put_endpoint(put(at, " to ", 4), &hit->destination, hit->destination_port);
    if (hit->uri_length) {
        at = put(put(at, ": ", 2), hit->method, hit->method_length);
        at = put(put(at, " ", 1), hit->uri, hit->uri_length);
    }
    return at - text;
}
