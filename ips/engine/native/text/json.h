/* Fields of a message that is a JSON object. */
#pragma once

#include "text/span.h"

#include <stdbool.h>

/*
 * Finds a field by its dotted path, and gives its text: a string decoded, any other value as it was
 * written. `value` lies in the message or in `scratch`, which has room for the message's length.
 */
bool ips_json_field(struct ips_span message, struct ips_span path, char *scratch,
                    struct ips_span *value);
