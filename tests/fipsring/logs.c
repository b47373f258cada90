/* Calls syslog() in each way that daemons do. Built both with and without _FORTIFY_SOURCE. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

static void log_through_vsyslog(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsyslog(LOG_ERR, format, arguments);
    va_end(arguments);
}

int main(void)
{
    syslog(LOG_INFO, "no openlog\n");
    openlog("shopd", LOG_PID | LOG_PERROR, LOG_AUTH);
    errno = EACCES;
    syslog(LOG_WARNING, "%s: %m", "open");
    if (errno != EACCES)
        return 1;
    openlog(NULL, 0, 0);
    syslog(LOG_MAIL | LOG_INFO, "%3000s|%m", "long");
    log_through_vsyslog("%d%% of %s", 100, "%s");
    if (setlogmask(LOG_UPTO(LOG_NOTICE)) != 0xff || setlogmask(0) != LOG_UPTO(LOG_NOTICE))
        return 2;
    syslog(LOG_INFO, "masked");
    closelog();
    close_range(3, ~0u, 0);
    pid_t child = fork();
    if (!child) {
        syslog(LOG_NOTICE, "child");
        _exit(0);
    }
    wait(NULL);
    printf("%d %d\n", getpid(), child);
    return 0;
}
