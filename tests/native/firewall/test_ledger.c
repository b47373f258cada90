/* How far a look-up has to go, for chosen clients and after long use. */
#include "check.h"
#include "clock.h"
#include "firewall/ledger.h"

static struct ips_ledger new_ledger(uint32_t capacity, uint64_t *seed)
{
    struct ips_ledger ledger;

    ips_ledger_init(&ledger, capacity);
    for (int i = 0; i < 4; i++)
        ledger.hash.keys[i / 2] = ledger.hash.keys[i / 2] << 32 | random_below(seed, UINT32_MAX);
    ledger.buckets = calloc(ledger.bucket_count, sizeof *ledger.buckets);
    ledger.seats = calloc(ledger.bucket_count, IPS_XDP_BUCKET_SEATS * sizeof *ledger.seats);
    ledger.records = calloc(capacity, sizeof *ledger.records);
    return ledger;
}

static void free_ledger(struct ips_ledger *ledger)
{
    free(ledger->buckets);
    free(ledger->seats);
    free(ledger->records);
}

static struct ips_ban ban_of(uint64_t high, uint64_t low)
{
    struct ips_ban ban = {.client.prefix = 128, .expires_ns = IPS_FOREVER};

    memcpy(&ban.client.address, (uint64_t[]){high, low}, sizeof ban.client.address);
    return ban;
}

/* The buckets that a packet from an innocent client reads, on average. */
static double mean_steps(const struct ips_ledger *ledger)
{
    uint32_t first = ledger->hash.extent >> 32, count = ledger->hash.extent;
    uint64_t steps = count, run = 0;

    for (uint32_t i = 0; i < count; i++)
        steps += run = ips_xdp_overflow(ledger->buckets[first + i]) ? run + 1 : 0;
    return (double)steps / count;
}

/* Whoever has a /48 chooses bits in both halves, and those must not cancel out under any key. */
static void test_chosen_clients_do_not_crowd_together(void)
{
    uint64_t seed = 1;

    for (int shift = 0; shift <= 57; shift += 3) {
        struct ips_ledger ledger = new_ledger(1 << 16, &seed);

        for (uint64_t x = 0; x < 128; x++)
            for (uint64_t y = 0; y < 128; y++) {
                struct ips_ban ban = ban_of(0xb80d0120 | x << 57, y << shift ^ y << shift >> 32);

                CHECK(ips_ledger_put(&ledger, &ban));
            }
        CHECK(mean_steps(&ledger) < 1.05);
        free_ledger(&ledger);
    }
}

static void test_churn_in_a_full_table_leaves_nothing_behind(void)
{
    const uint64_t capacity = 8192, turns = 40 * capacity;
    uint64_t seed = 2;
    struct ips_ledger ledger = new_ledger(capacity, &seed);

    for (uint64_t i = 0; i < turns + capacity; i++) {
        struct ips_ban oldest = ban_of(0, (i - capacity) << 32), newest = ban_of(0, i << 32);

        CHECK(i != turns || mean_steps(&ledger) < 12);
        ips_ledger_remove(&ledger, &oldest);
        CHECK(i >= turns || ips_ledger_put(&ledger, &newest));
    }
    CHECK(ledger.count == 0 && mean_steps(&ledger) == 1);
    free_ledger(&ledger);
}

int main(void)
{
    test_churn_in_a_full_table_leaves_nothing_behind();
    test_chosen_clients_do_not_crowd_together();
}
