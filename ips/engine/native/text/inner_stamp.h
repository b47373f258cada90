/* Stamps that stand inside a message, and stay there: an access log's, and a JSON object's. */
#pragma once

#include "text/span.h"

/* Empty if the message is of neither kind. */
struct ips_span ips_inner_stamp_find(struct ips_span message);
