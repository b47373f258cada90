/* Fields of a message that is a JSON object. */
#pragma once

#include "text/cursor.h"

/*
 * Finds a field by its dotted path, and gives its text: a string decoded, any other value as it was
 * written. `value` lies in the message or in `scratch`, which has room for the message's length.
 */
bool ips_json_field(struct ips_span message, struct ips_span path, char *scratch,
                    struct ips_span *value);

/* A member of an object as it was written. Strings come without their quotes, still escaped. */
struct ips_json_member {
    struct ips_span key, value;
    bool is_string;
};

/* Takes an object's `{`. */
bool ips_json_open(struct ips_cursor *object);

/* False at the object's end, and where it is malformed or cut short. */
bool ips_json_next(struct ips_cursor *object, struct ips_json_member *member);

/* Undoes a string's escapes, and returns its length, which never grows. */
size_t ips_json_decode(struct ips_span escaped, char *decoded);
