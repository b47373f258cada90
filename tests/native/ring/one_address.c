/*
 * ThreadSanitizer knows memory by its address, and would see nothing between two mappings of one
 * file. Linked with --wrap, this gives a ring's writers and its reader the same one.
 */
#include <sys/mman.h>
#include <sys/stat.h>

void *__real_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset);

void *__wrap_mmap(void *start, size_t bytes, int protection, int flags, int fd, off_t offset)
{
    static void *mapping;
    static ino_t inode;
    struct stat file;

    if (fstat(fd, &file) < 0)
        return __real_mmap(start, bytes, protection, flags, fd, offset);
    if (file.st_ino != inode)
        mapping = __real_mmap(start, bytes, protection, flags, fd, offset);
    inode = file.st_ino;
    return mapping;
}

int __wrap_munmap(void *start, size_t bytes)
{
    (void)start, (void)bytes;
    return 0;
}
