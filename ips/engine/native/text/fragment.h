/* One line of a container runtime's log: the whole of what the container wrote, or a piece. */
#pragma once

#include "text/span.h"

#include <stdbool.h>

#define IPS_DOCKER_LINE_START "{\"log\":"
#define IPS_CONTAINER_STREAMS 2

struct ips_fragment {
    struct ips_span text, stamp;
    int stream;      /* 0 for stdout, 1 for stderr: their pieces interleave */
    bool is_escaped; /* the text is the inside of a JSON string */
    bool is_last;    /* it ends the container's line */
};

/* False for a line of no container. */
bool ips_fragment_parse(struct ips_span line, struct ips_fragment *fragment);

/* False for a line that the unwrapper would leave alone. */
bool ips_fragment_may_be(struct ips_span line);
