/*
 * libfips_syslog.so: preloaded, it sends a program's syslog() calls into the ring that
 * $FIPS_SYSLOG_RING names, and on to the real syslog unless $FIPS_SYSLOG_PASS_ON is 0.
 */
#undef _FORTIFY_SOURCE /* it would define syslog() inline */

#include "fipsring.h"
#include "process.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <syslog.h>
#include <unistd.h>

#define TAG_MAX_BYTES 128
#define STACK_RECORD_BYTES 1024

/* glibc's fortified entry points. With a `flag` of 0 they are the plain functions. */
void __syslog_chk(int priority, int flag, const char *format, ...);
void __vsyslog_chk(int priority, int flag, const char *format, va_list arguments);
int __vsnprintf_chk(char *to, size_t room, int flag, size_t real_room, const char *format,
                    va_list arguments);

static struct {
    typeof(openlog) *openlog;
    typeof(closelog) *closelog;
    typeof(setlogmask) *setlogmask;
    typeof(__vsyslog_chk) *vsyslog_chk;
} real;

static struct fipsring *ring;
static bool passes_on;

/* What the C library also keeps, but does not tell. There is no lock for a fork to inherit. */
static char tag[TAG_MAX_BYTES];
static atomic_int tag_length = -1; /* -1: the program's name */
static atomic_int log_options, log_facility = LOG_USER, log_mask = 0xff;

static void start(void)
{
    int saved_errno = errno;
    const char *name = secure_getenv("FIPS_SYSLOG_RING");
    const char *pass_on = secure_getenv("FIPS_SYSLOG_PASS_ON");

    real.openlog = dlsym(RTLD_NEXT, "openlog");
    real.closelog = dlsym(RTLD_NEXT, "closelog");
    real.setlogmask = dlsym(RTLD_NEXT, "setlogmask");
    real.vsyslog_chk = dlsym(RTLD_NEXT, "__vsyslog_chk");
    passes_on = !pass_on || strcmp(pass_on, "0") != 0;
    /* A lane each would let a few idle logins silence sshd, which has a process for every one. */
    ring = name ? fipsring_open(name, FIPSRING_SHARE_LANES) : NULL;
    errno = saved_errno;
}

/*
 * Before main, while the program can still open the ring: later it may be in a chroot, another
 * user, or under seccomp. Another library's constructor may log even earlier.
 */
__attribute__((constructor)) static void ensure_started(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start);
}

static pid_t own_pid(void)
{
    static _Atomic uint64_t cached; /* generation << 32 | pid */
    uint64_t generation = fipsring_process_generation(), known = cached;

    if (known >> 32 != generation)
        cached = known = generation << 32 | (uint32_t)getpid();
    return (uint32_t)known;
}

static char *put_number(char *to, unsigned number)
{
    char *end = to + 1;

    for (unsigned rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *at = end; at > to; number /= 10)
        *--at = '0' + number % 10;
    return end;
}

/* `<priority>tag[pid]: ` */
static size_t put_envelope(char *record, int priority)
{
    const char *name = program_invocation_short_name;
    int length = tag_length;
    char *at = record;

    *at++ = '<';
    at = put_number(at, priority & LOG_FACMASK ? priority : priority | log_facility);
    *at++ = '>';
    at = length < 0 ? mempcpy(at, name, strnlen(name, TAG_MAX_BYTES)) : mempcpy(at, tag, length);
    *at++ = '[';
    at = put_number(at, own_pid());
    return (char *)mempcpy(at, "]: ", 3) - record;
}

/* What the real syslog would have done for LOG_PERROR. */
static void echo_to_stderr(char *record, size_t envelope_length, size_t length)
{
    char *name = strchr(record, '>') + 1, *message = record + envelope_length;
    char *name_end = log_options & LOG_PID ? message - 2 : memrchr(record, '[', envelope_length);
    struct iovec parts[] = {
        {name, name_end - name}, {message - 2, length - envelope_length + 2}, {"\n", 1}};

    if (writev(STDERR_FILENO, parts, 3) < 0)
        return;
}

static int format_message(char *to, size_t room, int flag, int error_for_m, const char *format,
                          va_list arguments)
{
    va_list copy;

    va_copy(copy, arguments);
    errno = error_for_m;
    int length = __vsnprintf_chk(to, room, flag, room, format, copy);
    va_end(copy);
    return length;
}

/* False if the ring has neither taken the record nor counted it as lost. */
static bool send_to_ring(int priority, int flag, const char *format, va_list arguments)
{
    int error_for_m = errno;
    char on_stack[STACK_RECORD_BYTES], *record = on_stack;
    size_t envelope_length = put_envelope(record, priority & (LOG_PRIMASK | LOG_FACMASK));
    int message_length = format_message(record + envelope_length, sizeof on_stack - envelope_length,
                                        flag, error_for_m, format, arguments);
    size_t length = envelope_length + message_length;

    if (message_length < 0)
        return false;
    if (length >= sizeof on_stack) {
        if (!(record = calloc(1, length + 1)))
            return false;
        memcpy(record, on_stack, envelope_length);
        format_message(record + envelope_length, message_length + 1, flag, error_for_m, format,
                       arguments);
    }
    length -= record[length - 1] == '\n';
    bool handled = fipsring_write(ring, record, length) != -ESTALE;
    if (handled && !passes_on && (log_options & LOG_PERROR))
        echo_to_stderr(record, envelope_length, length);
    if (record != on_stack)
        free(record);
    return handled;
}

void __vsyslog_chk(int priority, int flag, const char *format, va_list arguments)
{
    int saved_errno = errno;

    ensure_started();
    if (!(LOG_MASK(LOG_PRI(priority)) & log_mask))
        return;
    bool handled = ring && send_to_ring(priority, flag, format, arguments);
    errno = saved_errno;
    if (!handled || passes_on)
        real.vsyslog_chk(priority, flag, format, arguments);
}

void __syslog_chk(int priority, int flag, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    __vsyslog_chk(priority, flag, format, arguments);
    va_end(arguments);
}

void vsyslog(int priority, const char *format, va_list arguments)
{
    __vsyslog_chk(priority, 0, format, arguments);
}

void syslog(int priority, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    __vsyslog_chk(priority, 0, format, arguments);
    va_end(arguments);
}

void openlog(const char *ident, int options, int facility)
{
    ensure_started();
    if (ident) {
        size_t length = strnlen(ident, sizeof tag);

        memcpy(tag, ident, length);
        tag_length = length;
    }
    log_options = options;
    if (facility && !(facility & ~LOG_FACMASK))
        log_facility = facility;
    real.openlog(ident, options, facility);
}

void closelog(void)
{
    ensure_started();
    tag_length = -1;
    real.closelog();
}

int setlogmask(int mask)
{
    ensure_started();
    if (mask)
        log_mask = mask;
    return real.setlogmask(mask);
}
