/* work [abort|seven|forever|locale]: a main thread, a second thread and a child, each with a
 * function and a library call of its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SPIN(name, steps) \
    __attribute__((noinline)) void name(void) { for (volatile long i = 0; i < steps; i++) {} }
SPIN(in_main, 20000000)
SPIN(in_thread, 10000000)
SPIN(in_child, 10000001)

static void *thread(void *unused) {
    in_thread();
    for (int i = 0; i < 3; i++) getuid();
    return unused;
}

static int by_nothing(const void *a, const void *b) { return getegid() < 0; }

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "abort")) abort();
    if (!strcmp(mode, "seven")) return 7;
    if (!strcmp(mode, "locale")) return printf("[%s]\n", getenv("LC_ALL") ?: "unset") < 0;
    if (!strcmp(mode, "forever")) {
        puts("ready");
        fflush(stdout);
        for (;;) {
            for (volatile long i = 0; i < 1000000; i++) {}
            usleep(5000);
        }
    }
    pthread_t other;
    pthread_create(&other, NULL, thread, NULL);
    in_main();
    pthread_join(other, NULL);
    if (fork() == 0) {
        in_child();
        for (int i = 0; i < 5; i++) getgid();
        _exit(0);
    }
    wait(NULL);
    int numbers[2] = {0};
    qsort(numbers, 2, sizeof *numbers, by_nothing);
    for (int i = 0; i < 7; i++) getppid();
    close(999);
    return 0;
}
