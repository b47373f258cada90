#include "workers.h"

#include "match/forgery_screen.h"
#include "text/lines.h"
#include "thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#define IDLE_PULL_MS 250
/* After a small batch: lets the next one grow, at no system call for the writer and no spinning. */
#define NAP_NS 50000
#define BACKLOG_BYTES 16384
#define BACKLOG_FAILURES 512
#define SUMMONS_INTERVAL_NS 1000000

enum load {
    NONE,
    TRICKLE,
    BACKLOG,
};

struct worker {
    struct ips_workers *all;
    pthread_t thread;
    bool started;
    struct ips_batch *batch;
    struct ips_match_scratch *scratch;
    struct ips_hit_counter *counter;
    struct ips_screened screened;
    int64_t summoned_ns;
};

/* Beside each feed. */
struct screening {
    struct ips_forgery_screen *screen; /* NULL unless one of its services quotes its clients */
    atomic_uint pulls;                 /* under way, and not screened yet */
};

struct ips_workers {
    pthread_rwlock_t feeds_lock; /* workers read it for each batch */
    const struct ips_feed *feeds;
    struct screening *screenings;
    size_t feed_count;
    int epoll_fd, summons_fd, stop_fd;
    atomic_bool stopping;
    atomic_uint sleepers;
    atomic_bool spare_in_use;
    unsigned count;
    struct worker members[]; /* and one more with no thread: the spare, for those who stand in */
};

/* A backlog in one stream may mean more in others. */
static void summon_help(struct worker *worker, int64_t now_ns)
{
    if (worker->all->sleepers && now_ns - worker->summoned_ns >= SUMMONS_INTERVAL_NS) {
        worker->summoned_ns = now_ns;
        eventfd_write(worker->all->summons_fd, 1);
    }
}

static void count_screened(struct worker *worker, const struct ips_feed *feed, int64_t now_ns)
{
    ips_hit_counter_run(worker->counter, feed->jails, feed->jail_count, &worker->screened.hits,
                        now_ns);
    ips_source_count_loss(feed->source, IPS_LOSS_FORGED, worker->screened.forged);
}

static enum load take_batch(struct worker *worker, const struct ips_feed *feed,
                            struct ips_forgery_screen *screen)
{
    struct ips_source *source = feed->source;
    struct ips_batch *batch = worker->batch;

    ips_batch_clear(batch);
    if (!source->ops->pull(source, batch))
        return NONE;

    struct ips_match_clock clock = {ips_clock_now_ns(), ips_clock_read_ns(CLOCK_REALTIME), false};
    bool backlog = batch->text_length >= BACKLOG_BYTES || batch->failure_count >= BACKLOG_FAILURES;
    size_t lines = batch->shape == IPS_BATCH_OF_LINES
                       ? ips_lines_count(batch->text, batch->text_length)
                       : batch->record_count + batch->failure_count;
    if (backlog)
        summon_help(worker, clock.now_ns);

    struct ips_hits *hits = ips_matcher_run(feed->matcher, worker->scratch, batch, &clock);
    if (screen) {
        ips_forgery_screen_run(screen, batch, hits, &worker->screened);
        count_screened(worker, feed, clock.now_ns);
    } else {
        ips_hit_counter_run(worker->counter, feed->jails, feed->jail_count, hits, clock.now_ns);
    }
    ips_source_count_loss(source, IPS_LOSS_HOST_NAME,
                          ips_hits_count_by_name(screen ? &worker->screened.hits : hits));
    ips_source_count_loss(source, IPS_LOSS_OVERSIZED, hits->oversized);
    ips_source_count_loss(source, IPS_LOSS_MATCH_LIMIT, hits->gave_up);
    source->lines += lines;
    source->ops->release(source, batch);
    return backlog ? BACKLOG : TRICKLE;
}

static enum load serve(struct worker *worker, const struct ips_feed *feed)
{
    struct screening *screening = &worker->all->screenings[feed - worker->all->feeds];
    struct ips_forgery_screen *screen = screening->screen;

    if (!screen)
        return take_batch(worker, feed, NULL);
    int64_t since_ns = ips_clock_now_ns();

    screening->pulls++;
    enum load load = take_batch(worker, feed, screen);

    /* Only an empty source shows a pause. Time alone could be our own delay in reading. */
    if (--screening->pulls == 0 && load == NONE && ips_forgery_screen_due_ns(screen) <= since_ns) {
        ips_forgery_screen_rest(screen, since_ns, &worker->screened);
        count_screened(worker, feed, ips_clock_now_ns());
    }
    return load;
}

/* One batch from each source, so that a flood in one does not starve the others. */
static enum load serve_round(struct worker *worker)
{
    struct ips_workers *all = worker->all;
    enum load heaviest = NONE;

    pthread_rwlock_rdlock(&all->feeds_lock);
    for (size_t i = 0; i < all->feed_count; i++) {
        enum load load = serve(worker, &all->feeds[i]);

        ips_hit_counter_catch_up(worker->counter, all->feeds[i].jails, all->feeds[i].jail_count);
        heaviest = load > heaviest ? load : heaviest;
    }
    pthread_rwlock_unlock(&all->feeds_lock);
    return heaviest;
}

static void serve_as_stand_in(void *workers, struct ips_source *source)
{
    struct ips_workers *all = workers;

    if (all->sleepers < all->count || atomic_exchange(&all->spare_in_use, true))
        return;
    if (pthread_rwlock_tryrdlock(&all->feeds_lock) == 0) {
        for (size_t i = 0; i < all->feed_count; i++)
            if (all->feeds[i].source == source)
                serve(&all->members[all->count], &all->feeds[i]);
        pthread_rwlock_unlock(&all->feeds_lock);
    }
    all->spare_in_use = false;
}

static int sleep_ms(const struct ips_workers *all)
{
    int64_t now_ns = ips_clock_now_ns(), wake_ns = now_ns + IDLE_PULL_MS * IPS_NS_PER_MS;

    for (size_t i = 0; i < all->feed_count; i++) {
        const struct ips_forgery_screen *screen = all->screenings[i].screen;
        int64_t due_ns = screen ? ips_forgery_screen_due_ns(screen) : wake_ns;

        wake_ns = due_ns < wake_ns ? due_ns : wake_ns;
    }
    return wake_ns > now_ns ? (wake_ns - now_ns + IPS_NS_PER_MS - 1) / IPS_NS_PER_MS : 1;
}

static void sleep_until_woken(struct ips_workers *all)
{
    struct epoll_event events[16];
    bool idle = true;

    pthread_rwlock_rdlock(&all->feeds_lock);
    for (size_t i = 0; idle && i < all->feed_count; i++) {
        struct ips_source *source = all->feeds[i].source;

        idle = !source->ops->arm || source->ops->arm(source);
    }
    int timeout_ms = sleep_ms(all);

    pthread_rwlock_unlock(&all->feeds_lock);
    if (!idle)
        return;
    all->sleepers++;
    epoll_wait(all->epoll_fd, events, sizeof events / sizeof *events, timeout_ms);
    all->sleepers--;
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    prctl(PR_SET_NAME, "ips-worker");
    prctl(PR_SET_TIMERSLACK, 1000);
    while (!worker->all->stopping) {
        enum load load = serve_round(worker);

        if (load == TRICKLE)
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        else if (load == NONE)
            sleep_until_woken(worker->all);
    }
    return NULL;
}

static int watch(struct ips_workers *workers, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events};

    return epoll_ctl(workers->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? errno : 0;
}

static bool equip(struct ips_workers *workers, struct worker *worker, struct ips_ban_table *bans)
{
    worker->all = workers;
    return (worker->batch = calloc(1, sizeof *worker->batch)) &&
           (worker->scratch = ips_match_scratch_new()) &&
           (worker->counter = ips_hit_counter_new(bans));
}

static int start_worker(struct worker *worker)
{
    int error = ips_thread_start(&worker->thread, work, worker);

    worker->started = !error;
    return error;
}

static int set_up(struct ips_workers *workers, struct ips_ban_table *bans)
{
    pthread_rwlockattr_t attributes;
    int error;

    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&workers->feeds_lock, &attributes);
    workers->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    workers->summons_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    workers->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (workers->epoll_fd < 0 || workers->summons_fd < 0 || workers->stop_fd < 0)
        return errno;
    for (unsigned i = 0; i <= workers->count; i++)
        if (!equip(workers, &workers->members[i], bans))
            return ENOMEM;
    /* An edge wakes one worker; a level wakes them all. */
    if ((error = watch(workers, workers->summons_fd, EPOLLIN | EPOLLET)) ||
        (error = watch(workers, workers->stop_fd, EPOLLIN)))
        return error;
    for (unsigned i = 0; !error && i < workers->count; i++)
        error = start_worker(&workers->members[i]);
    return error;
}

struct ips_workers *ips_workers_start(struct ips_ban_table *bans, unsigned count)
{
    struct ips_workers *workers = calloc(1, sizeof *workers + (count + 1) * sizeof(struct worker));

    if (!workers)
        return NULL;
    workers->count = count;
    int error = set_up(workers, bans);
    if (!error)
        return workers;
    ips_workers_stop(workers);
    errno = error;
    return NULL;
}

static void free_screenings(struct screening *screenings, size_t count)
{
    for (size_t i = 0; screenings && i < count; i++)
        ips_forgery_screen_free(screenings[i].screen);
    free(screenings);
}

void ips_workers_stop(struct ips_workers *workers)
{
    workers->stopping = true;
    eventfd_write(workers->stop_fd, 1);
    for (size_t i = 0; i < workers->feed_count; i++)
        ips_stand_in_set(&workers->feeds[i].source->stand_in, NULL, NULL);
    for (unsigned i = 0; i <= workers->count; i++) {
        struct worker *worker = &workers->members[i];

        if (worker->started)
            pthread_join(worker->thread, NULL);
        ips_hit_counter_free(worker->counter);
        ips_match_scratch_free(worker->scratch);
        ips_screened_release(&worker->screened);
        free(worker->batch);
    }
    free_screenings(workers->screenings, workers->feed_count);
    close(workers->epoll_fd);
    close(workers->summons_fd);
    close(workers->stop_fd);
    free(workers);
}

void ips_workers_pause(struct ips_workers *workers)
{
    pthread_rwlock_wrlock(&workers->feeds_lock);
}

void ips_workers_resume(struct ips_workers *workers)
{
    pthread_rwlock_unlock(&workers->feeds_lock);
    eventfd_write(workers->summons_fd, 1);
}

static bool feeds_hold(const struct ips_feed *feeds, size_t count, const struct ips_source *source)
{
    for (size_t i = 0; i < count; i++)
        if (feeds[i].source == source)
            return true;
    return false;
}

/* Stops watching the sources of `feeds` that are not among `kept`. */
static void unwatch(struct ips_workers *workers, const struct ips_feed *feeds, size_t count,
                    const struct ips_feed *kept, size_t kept_count)
{
    for (size_t i = 0; i < count; i++) {
        struct ips_source *source = feeds[i].source;

        if (feeds_hold(kept, kept_count, source))
            continue;
        ips_stand_in_set(&source->stand_in, NULL, NULL);
        if (source->wake_fd >= 0)
            epoll_ctl(workers->epoll_fd, EPOLL_CTL_DEL, source->wake_fd, NULL);
    }
}

static int take_on(struct ips_workers *workers, const struct ips_feed *feed)
{
    for (unsigned i = 0; i <= workers->count; i++)
        if (!ips_matcher_prepare(feed->matcher, workers->members[i].scratch))
            return ENOMEM;
    if (feed->source->wake_fd < 0 || feeds_hold(workers->feeds, workers->feed_count, feed->source))
        return 0;
    return watch(workers, feed->source->wake_fd, EPOLLIN | EPOLLET);
}

static int screen_if_needed(const struct ips_feed *feed, struct screening *screening)
{
    const struct ips_filter *filters = ips_matcher_filters(feed->matcher);

    for (size_t jail = 0; jail < feed->jail_count; jail++)
        if (filters[jail].quote_count) {
            screening->screen = ips_forgery_screen_new(filters, feed->jail_count);
            return screening->screen ? 0 : ENOMEM;
        }
    return 0;
}

/* A feed that stays as it is keeps its screen, with the hits that wait there. */
static void hand_over_screens(struct ips_workers *workers, const struct ips_feed *feeds,
                              struct screening *screenings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t old = 0; old < workers->feed_count; old++)
            if (workers->feeds[old].source == feeds[i].source &&
                workers->feeds[old].matcher == feeds[i].matcher) {
                ips_forgery_screen_free(screenings[i].screen);
                screenings[i].screen = workers->screenings[old].screen;
                workers->screenings[old].screen = NULL;
            }
    free_screenings(workers->screenings, workers->feed_count);
    workers->screenings = screenings;
}

int ips_workers_set_feeds(struct ips_workers *workers, const struct ips_feed *feeds, size_t count)
{
    struct screening *screenings = calloc(count + 1, sizeof *screenings);

    if (!screenings)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        int error = screen_if_needed(&feeds[i], &screenings[i]) ?: take_on(workers, &feeds[i]);

        if (error) {
            free_screenings(screenings, count);
            unwatch(workers, feeds, i, workers->feeds, workers->feed_count);
            return error;
        }
    }
    unwatch(workers, workers->feeds, workers->feed_count, feeds, count);
    hand_over_screens(workers, feeds, screenings, count);
    workers->feeds = feeds;
    workers->feed_count = count;
    for (size_t i = 0; i < count; i++)
        ips_stand_in_set(&feeds[i].source->stand_in, serve_as_stand_in, workers);
    return 0;
}
