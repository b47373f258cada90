/*
 * A UDP service that tells ips about its failures in binary records: no text to format or match.
 *
 *     cc -O2 -o udp_server udp_server.c $(ips ring flags)
 *     ./udp_server PORT TOKEN [RING]
 *
 * It answers "welcome" to a datagram that holds the token, and "denied" to any other.
 */
#include <errno.h>
#include <fipsring.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* IPv4 clients appear as ::ffff:a.b.c.d, which ips takes for IPv4. */
static int listen_on(int port)
{
    struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    int listener = socket(AF_INET6, SOCK_DGRAM, 0), no = 0;

    if (listener < 0 || setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no) ||
        bind(listener, (struct sockaddr *)&any, sizeof any))
        return -1;
    return listener;
}

static int serve(int listener, const char *token, struct fipsring *ring)
{
    static const char note[] = "wrong token";

    for (;;) {
        struct sockaddr_storage storage;
        struct sockaddr *client = (struct sockaddr *)&storage;
        socklen_t client_bytes = sizeof storage;
        char request[512];
        ssize_t length = recvfrom(listener, request, sizeof request, 0, client, &client_bytes);

        if (length < 0 && errno == EINTR)
            continue;
        if (length < 0)
            return perror("recvfrom"), 1;

        bool known = (size_t)length == strlen(token) && memcmp(request, token, length) == 0;
        const char *answer = known ? "welcome" : "denied";

        /* This never blocks, and does nothing with a NULL ring. ips counts what did not fit. */
        if (!known)
            fipsring_write_failure(ring, client, note, sizeof note - 1);
        sendto(listener, answer, strlen(answer), 0, client, client_bytes);
    }
}

int main(int count, char **words)
{
    char *end = NULL;
    long port = count == 3 || count == 4 ? strtol(words[1], &end, 10) : 0;

    if (port < 1 || port > 65535 || *end)
        return fputs("usage: udp_server PORT TOKEN [RING]\n", stderr), 2;

    /* Open it before dropping privileges. A service should go on without it. */
    struct fipsring *ring = count == 4 ? fipsring_open(words[3], 0) : NULL;
    if (count == 4 && !ring)
        fprintf(stderr, "ring %s: %s; failures are not reported\n", words[3], strerror(errno));

    int listener = listen_on(port);
    if (listener < 0)
        return perror("cannot listen"), 1;
    return serve(listener, words[2], ring);
}
