/*
 * Writes log records to a FIPS ring, the shared memory from which `ips run` reads them.
 *
 * Writing never blocks, exits, prints or changes errno, and the library keeps no descriptor. Any
 * number of threads may share a handle, and it stays good across fork, chroot and a change of user.
 */
#ifndef FIPSRING_H
#define FIPSRING_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FIPSRING_RECORD_MAX_BYTES 65536

/*
 * For programs with more threads or processes than the ring has lanes: a thread holds a lane only
 * while it writes, until it has shown itself to be busy. Its records may then change lanes, and so
 * be read out of order.
 */
#define FIPSRING_SHARE_LANES 1u
/* The caller tries again after ENOBUFS and EBUSY, so those are not counted as lost records. */
#define FIPSRING_CALLER_RETRIES 2u

struct fipsring;
struct sockaddr;

/*
 * Opens a ring by its path or, if `name` has no slash, in $FIPSRING_DIR or else /run/ips/rings.
 * On failure returns NULL and sets errno, as open(2) does or to:
 *   EBADMSG          the file is not a ring, or is damaged
 *   EPROTONOSUPPORT  its format version is unknown
 *   ENOEXEC          it was made for another C library or word size
 */
struct fipsring *fipsring_open(const char *name, unsigned flags);

/*
 * Writes one text record, which needs no line end. Returns 0, or drops the record and returns:
 *   -ENOBUFS   the lane is full (counted)
 *   -EBUSY     no lane is free, or a signal handler interrupted this thread's write (counted)
 *   -EMSGSIZE  longer than FIPSRING_RECORD_MAX_BYTES (counted)
 *   -ESTALE    the ring was replaced, and this process cannot open the new one
 *   -EBADF     `ring` is NULL
 */
int fipsring_write(struct fipsring *ring, const char *text, size_t length);

/*
 * Writes one binary record: `client` has failed once. The note is kept as evidence, may be empty,
 * and has 16 bytes less room than a text record. Returns as fipsring_write does, or -EAFNOSUPPORT
 * unless the address is AF_INET or AF_INET6.
 */
int fipsring_write_failure(struct fipsring *ring, const struct sockaddr *client, const char *note,
                           size_t note_length);

/* No thread may be writing. Other threads give their lanes back when they end. Accepts NULL. */
void fipsring_close(struct fipsring *ring);

#ifdef __cplusplus
}
#endif

#endif
