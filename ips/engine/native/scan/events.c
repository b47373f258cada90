#include "scan/events.h"

#include "clock.h"

#include <inttypes.h>

void ips_scan_event_write(FILE *stream, const struct ips_scan_event *event)
{
    char address[IPS_ADDRESS_TEXT_BYTES], fraction[16] = "";
    int microseconds = event->time_ns % IPS_NS_PER_SECOND / 1000;

    ips_network_format(&event->address, address);
    if (microseconds > 0)
        snprintf(fraction, sizeof fraction, ".%06d", microseconds);
    fprintf(stream,
            "{\"event\": \"%s\", \"line\": %" PRIu64 ", \"jail\": %s, \"address\": \"%s\", "
            "\"time\": %" PRId64 "%s, \"count\": %" PRIu32 "%s}\n",
            event->kind, event->line, event->jail_json, address, event->time_ns / IPS_NS_PER_SECOND,
            fraction, event->count, event->more_json);
}
