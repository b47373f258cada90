/* When a worker uses the device, when it waits for it, and what it believes. */
#include "offload/device.h"

static const struct ips_offload_policy automatic = {false,   2 << 20, 1 << 19,
                                                    1 << 16, 256,     IPS_FOREVER};
static const struct ips_offload_policy always = {true, 0, 0, 1 << 16, 256, IPS_FOREVER};

static struct rig rig;
static struct worker worker;
static uint64_t state;

static void begin(struct ips_offload_policy policy, int64_t hung_ns, uint32_t payload_bytes)
{
    open_rig(&rig, policy, hung_ns);
    start_worker(&worker, &rig, payload_bytes);
}

static void end(enum ips_offload_fault expected)
{
    CHECK(ips_slots_fault(rig.offload.slots) == expected);
    ips_lookahead_free(worker.lookahead);
    close_rig(&rig);
}

/* With a device that answers between any two steps. Returns how many batches it got. */
static size_t run(size_t packets)
{
    size_t batches = 0;

    for (size_t end = worker.taken + packets; worker.taken < end;) {
        step(&worker);
        batches += answer(&rig, search_slot);
    }
    return batches;
}

static size_t run_with_queue(size_t bytes)
{
    worker.queue.bytes = bytes;
    return run(1000);
}

static void test_auto_starts_above_one_length_and_stops_below_a_lower_one(void)
{
    begin(automatic, IPS_FOREVER, 1400);
    CHECK(!run_with_queue(0) && !run_with_queue(automatic.high_queue_bytes));
    CHECK(run_with_queue(automatic.high_queue_bytes + 1));
    CHECK(run_with_queue(automatic.low_queue_bytes));
    CHECK(!run_with_queue(automatic.low_queue_bytes - 1));
    CHECK(!run_with_queue(automatic.high_queue_bytes));
    CHECK(worker.offloaded > 2000 && worker.found == worker.offloaded);
    end(IPS_OFFLOAD_SOUND);
}

static void test_a_ring_too_small_for_that_length_starts_at_half_full(void)
{
    begin(automatic, IPS_FOREVER, 1400);
    worker.queue.capacity_bytes = 1 << 20;
    CHECK(!run_with_queue(1 << 19) && run_with_queue((1 << 19) + 1));
    end(IPS_OFFLOAD_SOUND);
}

static void test_auto_goes_on_while_it_gains_and_rests_when_it_does_not(void)
{
    begin(automatic, IPS_FOREVER, 1400);
    run(20000);
    CHECK(worker.offloaded >= worker.taken - 32);
    worker.searches_nothing = true;
    run(10000);
    CHECK(!run(500000));
    worker.searches_nothing = false;
    worker.offloaded = 0;
    while (!worker.offloaded)
        CHECK(run(32) || worker.taken < 1000000);
    end(IPS_OFFLOAD_SOUND);
}

static void test_auto_never_waits(void)
{
    begin(automatic, IPS_FOREVER, 1400);
    while (worker.taken < 50000)
        CHECK(step(&worker));
    CHECK(!worker.offloaded);
    end(IPS_OFFLOAD_SOUND);
}

static void test_small_payloads_stay_on_the_cpu(void)
{
    for (uint32_t size = 255; size <= 256; size++) {
        begin(always, IPS_FOREVER, size);
        CHECK(!run(1000) == (size == 255));
        end(IPS_OFFLOAD_SOUND);
    }
}

static void test_always_waits_unless_packets_could_be_lost(void)
{
    begin(always, IPS_FOREVER, 1400);
    CHECK(!step(&worker) && !step(&worker));
    worker.queue.is_crowded = true;
    CHECK(step(&worker) && !worker.offloaded);
    worker.queue.is_crowded = false;
    CHECK(answer(&rig, search_slot) > 1);
    CHECK(step(&worker) && worker.offloaded);
    end(IPS_OFFLOAD_SOUND);
}

static void test_late_device_gets_no_more_until_it_has_caught_up(void)
{
    struct ips_offload_policy impatient = always;

    impatient.patience_ns = IPS_NS_PER_SECOND / 20;
    begin(impatient, IPS_FOREVER, 1400);
    while (!step(&worker))
        usleep(1000);
    while (worker.taken < 5000)
        CHECK(step(&worker));
    CHECK(answer(&rig, search_slot) <= 8 && !worker.offloaded);
    CHECK(run(1000) && worker.offloaded);
    end(IPS_OFFLOAD_SOUND);
}

static void search_nothing(struct ips_slot *slot)
{
    (void)slot;
}

static void test_after_a_fault_the_cpu_takes_everything(enum ips_offload_fault fault)
{
    begin(always, fault == IPS_OFFLOAD_HUNG ? IPS_NS_PER_SECOND / 20 : IPS_FOREVER, 1400);
    step(&worker);
    if (fault == IPS_OFFLOAD_GONE)
        shutdown(rig.sockets[1], SHUT_RDWR);
    if (fault == IPS_OFFLOAD_WRONG)
        answer(&rig, search_nothing);
    while (worker.taken < 5000)
        step(&worker);
    CHECK(!worker.offloaded);
    end(fault);
}

static void test_answer_that_was_not_asked_for_is_a_fault(uint8_t number)
{
    begin(always, IPS_FOREVER, 1400);
    step(&worker);
    CHECK(send(rig.sockets[1], &number, 1, 0) == 1);
    end(IPS_OFFLOAD_WRONG);
}

/* All but the last cells, which have the seal. */
static void make_up_findings(struct ips_slot *slot)
{
    search_slot(slot);
    for (uint32_t i = 0; i + 2 < slot->length / IPS_OFFLOAD_CELL_BYTES; i++) {
        slot->cells[i][0] = random_below(&state, IPS_OFFLOAD_CELL_WORDS + 2);
        for (uint32_t word = 1; word < IPS_OFFLOAD_CELL_WORDS; word++)
            slot->cells[i][word] = random_below(&state, word % 4 ? 2000 : UINT32_MAX);
    }
}

static void test_made_up_findings_report_nothing(void)
{
    begin(always, IPS_FOREVER, 1400);
    memset(worker.packet + HEADER_BYTES, 0, 1400);
    while (worker.taken < 5000) {
        step(&worker);
        answer(&rig, make_up_findings);
    }
    CHECK(worker.offloaded > 1000 && !worker.found);
    end(IPS_OFFLOAD_SOUND);
}

int main(void)
{
    test_auto_starts_above_one_length_and_stops_below_a_lower_one();
    test_a_ring_too_small_for_that_length_starts_at_half_full();
    test_auto_goes_on_while_it_gains_and_rests_when_it_does_not();
    test_auto_never_waits();
    test_small_payloads_stay_on_the_cpu();
    test_always_waits_unless_packets_could_be_lost();
    test_late_device_gets_no_more_until_it_has_caught_up();
    test_after_a_fault_the_cpu_takes_everything(IPS_OFFLOAD_GONE);
    test_after_a_fault_the_cpu_takes_everything(IPS_OFFLOAD_HUNG);
    test_after_a_fault_the_cpu_takes_everything(IPS_OFFLOAD_WRONG);
    test_answer_that_was_not_asked_for_is_a_fault(IPS_OFFLOAD_SLOTS - 1);
    test_answer_that_was_not_asked_for_is_a_fault(255);
    test_made_up_findings_report_nothing();
}
