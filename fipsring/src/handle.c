#include "handle.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_FOLDER "/run/ips/rings"
#define REOPEN_INTERVAL_NS 1000000000

static struct fipsring_file *open_file(const char *path)
{
    struct fipsring_file *file = calloc(1, sizeof *file);
    int cancel_state;

    if (!file)
        return NULL;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    int error = fd < 0 ? errno : -fipsring_map_open(&file->map, fd, true);
    if (fd >= 0)
        close(fd);
    pthread_setcancelstate(cancel_state, NULL);
    if (!error)
        return file;
    free(file);
    errno = error;
    return NULL;
}

static void close_file(struct fipsring_file *file)
{
    if (file->has_wrecked_mutex)
        fipsring_map_blank(file->map.header, file->map.bytes);
    else
        fipsring_map_close(&file->map);
    free(file);
}

/* Absolute, because it is opened again after the program has changed its directory. */
static bool resolve(const char *name, char path[PATH_MAX])
{
    const char *folder = secure_getenv("FIPSRING_DIR");
    char current[PATH_MAX] = "";
    bool bare = !strchr(name, '/');

    folder = !bare ? "" : folder && *folder ? folder : DEFAULT_FOLDER;
    bool relative = *(bare ? folder : name) != '/';
    if (relative && !getcwd(current, sizeof current))
        return false;
    if (snprintf(path, PATH_MAX, "%s%s%s%s%s", current, relative ? "/" : "", folder,
                 bare ? "/" : "", name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

struct fipsring *fipsring_handle_new(const char *name, unsigned flags)
{
    char path[PATH_MAX];
    struct fipsring_file *file = resolve(name, path) ? open_file(path) : NULL;

    if (!file)
        return NULL;
    struct fipsring *ring = calloc(1, sizeof *ring + strlen(path) + 1);
    if (!ring) {
        close_file(file);
        return NULL;
    }
    ring->newest = file;
    ring->flags = flags;
    ring->references = 1;
    strcpy(ring->path, path);
    return ring;
}

void fipsring_handle_unref(struct fipsring *ring)
{
    if (--ring->references)
        return;
    for (struct fipsring_file *file = ring->newest, *older; file; file = older) {
        older = file->older;
        close_file(file);
    }
    free(ring);
}

void fipsring_handle_reopen(struct fipsring *ring, uint64_t now_ns)
{
    struct fipsring_file *known = ring->newest;

    if (now_ns < ring->next_reopen_ns)
        return;
    struct fipsring_file *found = open_file(ring->path);
    if (found && (found->map.inode != known->map.inode || found->map.device != known->map.device)) {
        found->older = known;
        if (!atomic_compare_exchange_strong(&ring->newest, &known, found))
            close_file(found);
        return;
    }
    if (found)
        close_file(found);
    ring->next_reopen_ns = now_ns + REOPEN_INTERVAL_NS;
}
