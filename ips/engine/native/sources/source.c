#include "sources/source.h"

void ips_source_read_stats(struct ips_source *source, struct ips_source_stats *stats)
{
    *stats = (struct ips_source_stats){.lines = source->lines};
    for (int reason = 0; reason < IPS_LOSS_REASONS; reason++)
        stats->lost[reason] = source->lost[reason];
    if (source->ops->add_stats)
        source->ops->add_stats(source, stats);
}

void ips_source_free(struct ips_source *source)
{
    source->ops->free(source);
}
