/* Preloaded, it makes locks under $LOCKS_UNDER fail with errno $LOCKS_FAIL. Where that is 0 they
   work as on NFSv4, which wants a descriptor that is open for the kind of lock. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static int failure(int fd, int useless_mode) {
    char link[64], path[4096] = "";
    const char *under = getenv("LOCKS_UNDER");
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, under, strlen(under))) return 0;
    int error = atoi(getenv("LOCKS_FAIL"));
    if (!error && (syscall(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == useless_mode) error = EBADF;
    return error ? errno = error : 0;
}

int flock(int fd, int how) {
    int useless_mode = how & LOCK_SH ? O_WRONLY : how & LOCK_EX ? O_RDONLY : -1;
    return failure(fd, useless_mode) ? -1 : syscall(SYS_flock, fd, how);
}

int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int locks = command == F_SETLK || command == F_SETLKW || command == F_GETLK;
    return locks && failure(fd, -1) ? -1 : syscall(SYS_fcntl, fd, command, argument);
}

int fcntl64(int, int, ...) __attribute__((alias("fcntl")));
