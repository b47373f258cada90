#include "sources/ring_losses.h"

static const enum ips_loss reasons[FIPSRING_LOSS_REASONS] = {
    [FIPSRING_LOST_FULL] = IPS_LOSS_FULL,
    [FIPSRING_LOST_NO_LANE] = IPS_LOSS_NO_LANE,
    [FIPSRING_LOST_OVERSIZED] = IPS_LOSS_OVERSIZED,
};

void ips_ring_losses_init(struct ips_ring_losses *losses, struct fipsring_header *header,
                          bool observing)
{
    *losses = (struct ips_ring_losses){
        .header = header, .observing = observing, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (int reason = 0; reason < FIPSRING_LOSS_REASONS; reason++)
        losses->seen[reason] = observing ? header->lost[reason] : header->reported[reason];
}

void ips_ring_losses_collect(struct ips_ring_losses *losses, struct ips_source *source)
{
    pthread_mutex_lock(&losses->lock);
    int64_t before_ns = ips_clock_now_ns();

    for (int reason = 0; reason < FIPSRING_LOSS_REASONS; reason++) {
        uint64_t lost = losses->header->lost[reason], growth = lost - losses->seen[reason];

        /* No processor adds to one counter more than once a nanosecond. */
        if (growth <= (uint64_t)(ips_clock_now_ns() - losses->seen_ns))
            ips_source_count_loss(source, reasons[reason], growth);
        losses->seen[reason] = lost;
        if (!losses->observing)
            losses->header->reported[reason] = lost;
    }
    losses->seen_ns = before_ns;
    pthread_mutex_unlock(&losses->lock);
}
