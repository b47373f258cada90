/* The daemon's reader and the observers, against restarts, garbage and being overtaken. */
#include "fixture.h"

#include <signal.h>
#include <sys/mman.h>

static struct ips_batch batch;
static char chunk[FIPSRING_CHUNK_MAX_BYTES];
static int fd;
static struct fipsring *ring;
static struct ips_source *source;
static struct fipsring_reader reader;

static void set_up(size_t lanes, uint32_t records)
{
    fd = make_ring(lanes);
    CHECK((ring = fipsring_open(RING_PATH, 0)));
    CHECK((source = ips_ring_source_new(fd, false)));
    CHECK(fipsring_reader_open(&reader, fd, true) == 0);
    for (uint32_t number = 0; number < records; number++)
        CHECK(write_labelled(ring, 0, number, 100) == 0);
}

static void close_writer(void)
{
    fipsring_close(ring);
    ring = NULL;
}

static void tear_down(void)
{
    close_writer();
    ips_source_free(source);
    fipsring_reader_close(&reader);
    close(fd);
}

static void test_batch_that_was_not_released_is_read_by_the_next_daemon(void)
{
    set_up(1, 900);
    CHECK(pull(source, &batch));
    size_t released = batch.record_count;
    CHECK(!pull(source, &batch));
    ips_source_free(source);

    source = ips_ring_source_new(fd, false);
    CHECK(pull(source, &batch) && label_at(&batch, 0).number == 0);
    source->ops->release(source, &batch);
    ips_source_free(source);

    source = ips_ring_source_new(fd, false);
    CHECK(released < 900 && drain(source, NULL) == 900 - released);
    tear_down();
}

static void test_record_keeps_its_writers_time_but_never_a_future_one(void)
{
    set_up(1, 2);
    char *data = fipsring_map_data(&reader.map, 0);
    ((struct fipsring_record *)data)->time_ns -= 5 * IPS_NS_PER_SECOND;
    ((struct fipsring_record *)(data + fipsring_span_bytes(100)))->time_ns = UINT64_MAX;
    CHECK(pull(source, &batch));
    int64_t apart_ns = batch.records[1].time_ns - batch.records[0].time_ns;
    CHECK(apart_ns >= 5 * IPS_NS_PER_SECOND && apart_ns < 60 * IPS_NS_PER_SECOND);
    CHECK(batch.records[1].time_ns <= ips_clock_now_ns());
    tear_down();
}

static void test_garbage_in_a_lane_costs_its_backlog_and_is_counted(void)
{
    set_up(1, 10);
    memset(fipsring_map_data(&reader.map, 0) + 4 * fipsring_span_bytes(100), 0xff, 16);
    CHECK(drain(source, NULL) == 4 && stats_of(source).lost[IPS_LOSS_CORRUPT] == 6);
    CHECK(write_labelled(ring, 0, 10, 100) == 0 && drain(source, NULL) == 1);
    CHECK(ips_ring_source_damage(source) == FIPSRING_SOUND);
    tear_down();
}

static void check_batch_is_in_bounds(void)
{
    CHECK(batch.text_length <= IPS_BATCH_TEXT_BYTES);
    for (size_t i = 0; i < batch.record_count; i++)
        CHECK((size_t)batch.records[i].offset + batch.records[i].length <= batch.text_length);
    for (size_t i = 0; i < batch.failure_count; i++)
        CHECK((size_t)batch.failures[i].evidence_offset + batch.failures[i].evidence_length <=
              batch.text_length);
}

static void test_no_contents_can_lead_a_reader_astray(void)
{
    struct fipsring_observed_lane observed;
    uint64_t seed = 11, counted = 0, batches = 0;

    set_up(2, 900);
    close_writer();
    fipsring_observer_start(&reader, 0, true, &observed);
    for (int round = 0; round < 5000; round++) {
        uint8_t *file = (uint8_t *)reader.map.header;
        struct fipsring_lane *lane = fipsring_map_lane(&reader.map, 0);
        struct fipsring_record *next = (void *)(fipsring_map_data(&reader.map, 0) +
                                                lane->consumed.position % (1 << 17) / 16 * 16);

        file[random_below(&seed, round % 2 ? reader.map.bytes : 4096 + 1024)] =
            random_below(&seed, 256);
        next->kind_length = random_below(&seed, 4) << 24 | random_below(&seed, 1 << round % 19);
        lane->written.position += random_below(&seed, round % 50 ? 140000 : UINT64_MAX);
        for (; pull(source, &batch); source->ops->release(source, &batch), batches++)
            check_batch_is_in_bounds();
        CHECK(fipsring_observer_read(&reader, 0, &observed, chunk) <= sizeof chunk);

        struct ips_source_stats stats = stats_of(source);
        CHECK(stats.lost[IPS_LOSS_CORRUPT] >= counted);
        counted = stats.lost[IPS_LOSS_CORRUPT];
    }
    CHECK(counted > 1000 && batches > 1000);
    CHECK(ips_ring_source_damage(source) != FIPSRING_SOUND);
    tear_down();
}

static void test_truncation_costs_the_backlog_and_not_the_reader(void)
{
    static const off_t sizes[] = {0, 100, 4096, 8192, 8192 + 4096};

    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        set_up(1, 900);
        close_writer();
        CHECK(pull(source, &batch));
        CHECK(ftruncate(fd, sizes[i]) == 0);
        source->ops->release(source, &batch);
        CHECK(drain(source, NULL) == 0 && source->ops->arm(source));
        CHECK(ips_ring_source_damage(source) == FIPSRING_TRUNCATED);
        while (!stats_of(source).lost[IPS_LOSS_CORRUPT])
            sched_yield();
        CHECK(stats_of(source).lost[IPS_LOSS_CORRUPT] == 900 - batch.record_count);
        tear_down();
    }
}

static void test_bus_error_outside_a_ring_is_still_fatal(void)
{
    set_up(1, 0);
    pid_t child = fork();
    if (!child) {
        volatile char *hole = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

        close(STDERR_FILENO);
        _exit(*hole);
    }
    CHECK(status_of(child) != 0);
    tear_down();
}

#define OBSERVED_RECORDS 60000

static void *flood(void *finished)
{
    static struct ips_batch taken;
    uint64_t seed = 5;

    for (uint32_t number = 0; number < OBSERVED_RECORDS; number++) {
        uint32_t length = 12 + random_below(&seed, number % 500 ? 300 : 65000);

        while (write_labelled(ring, 0, number, length))
            while (pull(source, &taken))
                source->ops->release(source, &taken);
    }
    *(atomic_bool *)finished = true;
    return NULL;
}

static void test_overtaken_observer_counts_what_it_missed_and_shows_nothing_torn(void)
{
    struct fipsring_observed_lane observed;
    struct fipsring_parsed parsed;
    atomic_bool finished = false;
    uint64_t shown = 0;
    pthread_t thread;

    set_up(1, 0);
    fipsring_observer_start(&reader, 0, false, &observed);
    pthread_create(&thread, NULL, flood, &finished);
    while (!finished && fipsring_cursor_position(&fipsring_map_lane(&reader.map, 0)->written) <
                            2 * FIPSRING_LANE_MIN_BYTES)
        sched_yield();
    while (shown + observed.missed < OBSERVED_RECORDS) {
        size_t length = fipsring_observer_read(&reader, 0, &observed, chunk);

        for (size_t at = 0; fipsring_reader_parse(chunk, length, &at, &parsed); shown++)
            CHECK(check_whole(chunk + parsed.offset, parsed.length).number ==
                  shown + observed.missed);
        usleep(shown % 2 * 300);
    }
    pthread_join(thread, NULL);
    CHECK(shown > 0 && observed.missed > 0 && shown + observed.missed == OBSERVED_RECORDS);
    tear_down();
}

static void test_observing_source_takes_nothing_from_the_daemon(void)
{
    set_up(1, 3);
    struct ips_source *observer = ips_ring_source_new(fd, true);
    CHECK(write_labelled(ring, 0, 3, 100) == 0);
    CHECK(drain(observer, NULL) == 1 && drain(source, NULL) == 4);
    for (uint32_t number = 0; number < 5000; number++)
        CHECK(write_labelled(ring, 0, number, 100) == 0 && drain(source, NULL) == 1);
    size_t read = drain(observer, NULL);
    CHECK(read > 0 && read < 5000 && stats_of(observer).lost[IPS_LOSS_FULL] == 5000 - read);
    ips_source_free(observer);
    tear_down();
}

int main(void)
{
    test_batch_that_was_not_released_is_read_by_the_next_daemon();
    test_record_keeps_its_writers_time_but_never_a_future_one();
    test_garbage_in_a_lane_costs_its_backlog_and_is_counted();
    test_no_contents_can_lead_a_reader_astray();
    test_truncation_costs_the_backlog_and_not_the_reader();
    test_bus_error_outside_a_ring_is_still_fatal();
    test_overtaken_observer_counts_what_it_missed_and_shows_nothing_torn();
    test_observing_source_takes_nothing_from_the_daemon();
    return 0;
}
