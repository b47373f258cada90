/*
 * usage: ring_write ring|file|syslog WARM_UP_BURSTS BURSTS
 *
 * Prints the nanoseconds that logging a 120-byte record takes. The pauses between bursts are not
 * timed: they let the reader catch up, since a dropped record would be cheaper than a written one.
 */
#include <fcntl.h>
#include <fipsring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define BURST_RECORDS 20000
#define PAUSE_US 10000
#define RECORD_BYTES 120

static char text[RECORD_BYTES + 1];
static struct fipsring *ring;
static int file;

static int to_ring(int number)
{
    (void)number;
    return fipsring_write(ring, text, RECORD_BYTES);
}

static int to_file(int number)
{
    (void)number;
    return write(file, text, RECORD_BYTES) != RECORD_BYTES;
}

static int to_syslog(int number)
{
    syslog(LOG_INFO, "client %s#%d: %.90s", "198.18.100.200", 10000 + number, text);
    return 0;
}

static double now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int count, char **words)
{
    int (*log_one)(int) = to_syslog;
    double total_ns = 0;

    if (count != 4)
        return 2;
    memset(text, 'x', RECORD_BYTES);
    if (strcmp(words[1], "ring") == 0) {
        ring = fipsring_open("bench", 0);
        log_one = to_ring;
    } else if (strcmp(words[1], "file") == 0) {
        file = open(".", O_TMPFILE | O_WRONLY | O_APPEND, 0600);
        log_one = to_file;
    }
    int bursts = atoi(words[3]);
    for (int burst = -atoi(words[2]); burst < bursts; burst++) {
        double started_ns = now_ns();

        for (int number = 0; number < BURST_RECORDS; number++)
            if (log_one(number))
                return fputs("a record was not written\n", stderr), 1;
        total_ns += burst >= 0 ? now_ns() - started_ns : 0;
        usleep(PAUSE_US);
    }
    printf("%f %d\n", total_ns / bursts / BURST_RECORDS, (atoi(words[2]) + bursts) * BURST_RECORDS);
    return 0;
}
