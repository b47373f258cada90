/* Writers, workers and the doorbell at once. This program also runs under ThreadSanitizer. */
#include "fixture.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>

#define WRITERS 6
#define WORKERS 2
#define RECORDS_EACH 8000

struct run {
    struct fipsring *ring;
    struct ips_source *source;
    bool ordered;
    atomic_uint started;
    atomic_bool finished;
    /* Plain on purpose: a lane's claim must order the workers that take turns on it. */
    uint32_t last_text[WRITERS], last_failure[WRITERS];
    bool accepted[WRITERS][RECORDS_EACH + 1];
    uint8_t seen[WRITERS][RECORDS_EACH + 1];
};

static void *write_records(void *argument)
{
    struct run *run = argument;
    uint32_t writer = run->started++;
    uint64_t seed = writer + 1;
    char text[FIPSRING_RECORD_MAX_BYTES + 1];

    for (uint32_t number = 1; number <= RECORDS_EACH; number++) {
        uint32_t length = random_below(&seed, 400) ? sizeof(struct label) + random_below(&seed, 200)
                                                   : sizeof text - random_below(&seed, 24);
        struct sockaddr_in client = {.sin_family = AF_INET, .sin_addr = {number}};

        compose(text, (struct label){writer, number, length});
        int error = random_below(&seed, 4)
                        ? fipsring_write(run->ring, text, length)
                        : fipsring_write_failure(run->ring, (void *)&client, text, length);
        run->accepted[writer][number] = !error;
        if (error && !random_below(&seed, 20))
            usleep(100);
    }
    return NULL;
}

static void note(struct run *run, uint32_t *last, struct label label)
{
    run->seen[label.writer][label.number]++;
    if (run->ordered) {
        CHECK(label.number > last[label.writer]);
        last[label.writer] = label.number;
    }
}

static void check_batch(struct run *run, const struct ips_batch *batch)
{
    for (size_t i = 0; i < batch->record_count; i++) {
        note(run, run->last_text, label_at(batch, i));
        CHECK(batch->records[i].time_ns <= ips_clock_now_ns());
    }
    for (size_t i = 0; i < batch->failure_count; i++) {
        const struct ips_failure *failure = &batch->failures[i];
        struct label label =
            check_whole(batch->text + failure->evidence_offset, failure->evidence_length);
        struct ips_address expected = ips_address_from_ipv4(&label.number);

        CHECK(memcmp(&failure->address, &expected, sizeof expected) == 0);
        note(run, run->last_failure, label);
    }
}

static bool wait_for_edge(struct ips_source *source, int timeout_ms)
{
    eventfd_t edges;

    poll(&(struct pollfd){.fd = source->wake_fd, .events = POLLIN}, 1, timeout_ms);
    return eventfd_read(source->wake_fd, &edges) == 0;
}

static void *work(void *argument)
{
    struct run *run = argument;
    struct ips_batch *batch = malloc(sizeof *batch);

    for (bool last_round = false; !last_round;) {
        last_round = run->finished;
        for (; pull(run->source, batch); run->source->ops->release(run->source, batch))
            check_batch(run, batch);
        if (run->source->ops->arm(run->source))
            wait_for_edge(run->source, 20);
    }
    free(batch);
    return NULL;
}

static void check_run(size_t lanes, unsigned flags)
{
    int fd = make_ring(lanes);
    struct run *run = calloc(1, sizeof *run);
    pthread_t writers[WRITERS], workers[WORKERS];
    uint64_t read = 0;

    run->ring = fipsring_open(RING_PATH, flags);
    run->source = ips_ring_source_new(fd, false);
    run->ordered = !flags;
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, run);
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_records, run);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    run->finished = true;
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);

    for (int writer = 0; writer < WRITERS; writer++) {
        for (int number = 1; number <= RECORDS_EACH; number++) {
            CHECK(run->seen[writer][number] == run->accepted[writer][number]);
            read += run->seen[writer][number];
        }
    }
    struct ips_source_stats stats = stats_of(run->source);
    CHECK(read > 100 && stats.lost[IPS_LOSS_OVERSIZED] > 0 && stats.backlog_bytes == 0);
    CHECK(WRITERS * RECORDS_EACH == read + stats.lost[IPS_LOSS_FULL] +
                                        stats.lost[IPS_LOSS_NO_LANE] +
                                        stats.lost[IPS_LOSS_OVERSIZED]);
    CHECK(ips_ring_source_damage(run->source) == FIPSRING_SOUND);
    fipsring_close(run->ring);
    ips_source_free(run->source);
    free(run);
    close(fd);
}

static void test_each_record_is_read_once_whole_and_in_order_or_counted_as_lost(void)
{
    check_run(WRITERS, 0);
    check_run(2, 0);
    check_run(4, FIPSRING_SHARE_LANES);
}

static void test_every_record_wakes_a_sleeping_worker(void)
{
    int fd = make_ring(1);
    struct fipsring *ring = fipsring_open(RING_PATH, 0);
    struct ips_source *source = ips_ring_source_new(fd, false);
    uint64_t seed = 7;

    for (uint32_t number = 0; number < 300; number++) {
        usleep(random_below(&seed, 500));
        wait_for_edge(source, 0);
        CHECK(source->ops->arm(source));
        CHECK(write_labelled(ring, 0, number, 40) == 0);
        CHECK(!source->ops->arm(source));
        CHECK(wait_for_edge(source, 30000));
        CHECK(drain(source, NULL) == 1);
    }
    fipsring_close(ring);
    ips_source_free(source);
    close(fd);
}

int main(void)
{
    test_each_record_is_read_once_whole_and_in_order_or_counted_as_lost();
    test_every_record_wakes_a_sleeping_worker();
    return 0;
}
