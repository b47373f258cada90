/* What writers' processes do: die, fork, take signals, and forbid themselves system calls. */
#include "fipsring/src/doorbell.h"
#include "fixture.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

static struct fipsring *ring;
static struct ips_source *source;
static struct fipsring_reader reader;

static void set_up(size_t lanes, unsigned flags)
{
    int fd = make_ring(lanes);

    CHECK((ring = fipsring_open(RING_PATH, flags)));
    CHECK((source = ips_ring_source_new(fd, false)));
    CHECK(fipsring_reader_open(&reader, fd, true) == 0);
    close(fd);
    /* A thread that is still starting may hold the sanitizer's locks across a fork. */
    while (!fipsring_doorbell_is_armed(reader.map.header))
        sched_yield();
}

static void tear_down(void)
{
    fipsring_close(ring);
    if (source)
        ips_source_free(source);
    fipsring_reader_close(&reader);
}

static uint64_t written_to(size_t lane)
{
    return fipsring_cursor_load(&fipsring_map_lane(&reader.map, lane)->written).records;
}

/* Writes a record whose second half cannot be read, so that the handler runs in mid-copy. */
static char *unreadable;

static int write_with_interruption(void (*handler)(int))
{
    size_t page = getpagesize();
    char *text = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    compose(text, (struct label){0, 99, 2 * page});
    mprotect(unreadable = text + page, page, PROT_NONE);
    signal(SIGSEGV, handler);
    return fipsring_write(ring, text, 2 * page);
}

static void die(int number)
{
    (void)number;
    raise(SIGKILL);
}

static void test_writer_killed_in_mid_record_costs_that_record_alone(void)
{
    struct label last;

    set_up(1, 0);
    pid_t child = fork();
    if (!child) {
        write_labelled(ring, 0, 1, 100);
        _exit(write_with_interruption(die));
    }
    CHECK(WTERMSIG(status_of(child)) == SIGKILL);
    CHECK(!fipsring_reader_lane_has_writer(&reader, 0));
    CHECK(write_labelled(ring, 1, 2, 50) == 0);
    CHECK(drain(source, &last) == 2 && last.number == 2 && written_to(0) == 2);
    tear_down();
}

static void test_every_instruction_of_a_write_leaves_a_sound_lane(void)
{
    size_t read = 0, steps = 0;

    set_up(1, 0);
    pid_t child = fork();
    if (!child) {
        write_labelled(ring, 0, 1, 20);
        CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
        raise(SIGSTOP);
        _exit(write_labelled(ring, 0, 2, 40) || write_labelled(ring, 0, 3, 20));
    }
    for (; WIFSTOPPED(status_of(child)); steps++) {
        read += drain(source, NULL);
        CHECK(written_to(0) == read);
        CHECK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
    }
    CHECK(read == 3 && steps > 100 && stats_of(source).lost[IPS_LOSS_CORRUPT] == 0);
    tear_down();
}

static void test_writers_killed_at_random_hand_their_lane_on(void)
{
    uint64_t seed = 3, read = 0;

    set_up(1, FIPSRING_CALLER_RETRIES);
    for (uint32_t writer = 0; writer < 30; writer++) {
        uint64_t before = read, enough = read + 1 + random_below(&seed, 300);
        struct label last;
        pid_t child = fork();

        for (uint32_t number = 1; !child;)
            number += write_labelled(ring, writer, number, 12 + number % 900) == 0;
        while ((read += drain(source, &last)) < enough)
            sched_yield();
        kill(child, SIGKILL);
        status_of(child);
        read += drain(source, &last);
        CHECK(last.writer == writer && last.number == read - before && written_to(0) == read);
    }
    tear_down();
}

static void test_forked_child_leaves_its_parents_lane_alone(void)
{
    set_up(2, 0);
    CHECK(write_labelled(ring, 0, 1, 20) == 0);
    for (int i = 0; i < 5; i++) {
        pid_t child = fork();

        if (!child) {
            int error = i ? write_labelled(ring, 1, i, 20) : 0;
            fipsring_close(ring);
            _exit(-error);
        }
        CHECK(status_of(child) == 0);
    }
    CHECK(fipsring_reader_lane_has_writer(&reader, 0));
    CHECK(write_labelled(ring, 0, 2, 20) == 0);
    CHECK(written_to(0) == 2 && written_to(1) == 4 && drain(source, NULL) == 6);
    tear_down();
}

static void test_sharing_thread_keeps_a_lane_only_once_it_is_busy(void)
{
    set_up(4, FIPSRING_SHARE_LANES);
    for (uint32_t number = 0; number < 2000; number++) {
        CHECK(write_labelled(ring, 0, number, 20) == 0);
        CHECK(fipsring_reader_lane_has_writer(&reader, 0) == (number >= 1024));
    }
    pid_t child = fork();
    if (!child)
        _exit(write_labelled(ring, 1, 0, 20) || fipsring_reader_lane_has_writer(&reader, 1));
    CHECK(status_of(child) == 0 && written_to(1) == 1);
    tear_down();
}

static void write_from_handler(int number)
{
    (void)number;
    CHECK(write_labelled(ring, 1, 1, 20) == -EBUSY);
    mprotect(unreadable, getpagesize(), PROT_READ);
}

static void test_signal_handler_cannot_tear_the_write_it_interrupts(void)
{
    set_up(2, 0);
    pid_t child = fork();
    if (!child)
        _exit(-write_with_interruption(write_from_handler));
    CHECK(status_of(child) == 0);
    CHECK(drain(source, NULL) == 1 && stats_of(source).lost[IPS_LOSS_NO_LANE] == 1);
    tear_down();
}

static int status_of_writer_that_may_only_exit(bool reader_sleeps)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    pid_t child = fork();

    if (child)
        return status_of(child);
    int error = write_labelled(ring, 0, 0, 20);
    if (reader_sleeps)
        fipsring_doorbell_arm(reader.map.header);
    prctl(PR_SET_DUMPABLE, 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    for (uint32_t number = 1; !error; number++)
        error = write_labelled(ring, 0, number, 120);
    return syscall(SYS_exit_group, error != -ENOBUFS);
}

static void test_writer_makes_a_system_call_only_to_wake_the_reader(void)
{
    set_up(1, 0);
    ips_source_free(source);
    source = NULL;
    CHECK(WTERMSIG(status_of_writer_that_may_only_exit(true)) == SIGSYS);
    CHECK(status_of_writer_that_may_only_exit(false) == 0);
    CHECK(written_to(0) > 900);
    tear_down();
}

static pthread_barrier_t step;

static void *write_and_outlive_the_handle(void *unused)
{
    CHECK(write_labelled(ring, 0, 1, 20) == 0);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return unused;
}

static void test_thread_gives_its_lane_back_even_after_the_ring_was_closed(void)
{
    pthread_t thread;

    set_up(1, 0);
    pthread_barrier_init(&step, NULL, 2);
    pthread_create(&thread, NULL, write_and_outlive_the_handle, NULL);
    pthread_barrier_wait(&step);
    errno = ENOTTY;
    CHECK(write_labelled(ring, 1, 1, 20) == -EBUSY && errno == ENOTTY);
    fipsring_close(ring);
    pthread_barrier_wait(&step);
    pthread_join(thread, NULL);
    ring = fipsring_open(RING_PATH, 0);
    CHECK(write_labelled(ring, 1, 1, 20) == 0);
    tear_down();
}

int main(void)
{
    test_writer_killed_in_mid_record_costs_that_record_alone();
    test_every_instruction_of_a_write_leaves_a_sound_lane();
    test_writers_killed_at_random_hand_their_lane_on();
    test_forked_child_leaves_its_parents_lane_alone();
    test_sharing_thread_keeps_a_lane_only_once_it_is_busy();
    test_signal_handler_cannot_tear_the_write_it_interrupts();
    test_writer_makes_a_system_call_only_to_wake_the_reader();
    test_thread_gives_its_lane_back_even_after_the_ring_was_closed();
    return 0;
}
