/* work MODE: small programs with a known shape. */
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work_inlined.h"

#define NOINLINE __attribute__((noinline))
static void *volatile kept;

NOINLINE void spin(long count) {
    for (long i = 0; i < count; i++) mix(i);
}
NOINLINE void in_parent(void) { spin(30000), sink++; }
NOINLINE void in_child(void) { spin(20000), sink++; }
NOINLINE void *in_thread(void *unused) { return spin(10000), unused; }
NOINLINE long fib(int n) { return n < 2 ? (spin(5), n) : fib(n - 1) + fib(n - 2); }

NOINLINE void *allocate(size_t bytes) { return kept = malloc(bytes), kept; }
NOINLINE void *small_table(void) { return kept = allocate(1000000), kept; }
NOINLINE void *large_table(void) { return kept = allocate(3000000), kept; }

NOINLINE void lose_a_block(void) { kept = strdup("123456789"), kept = NULL; }
NOINLINE void write_past_end(void) {
    volatile char *block = allocate(4);
    for (volatile int i = 0; i < 3; i++) block[4] = 1;
    free((void *)block);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "recurse")) {
        sink += fib(12);
    } else if (!strcmp(mode, "fork")) {
        in_parent();
        if (fork() == 0) in_child();
        else wait(NULL);
    } else if (!strcmp(mode, "threads")) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, in_thread, NULL);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    } else if (!strcmp(mode, "yield")) {
        for (int i = 0; i < 5000; i++) sched_yield();
    } else if (!strcmp(mode, "heap")) {
        void *small = small_table(), *large = large_table();
        free(small), free(large);
    } else if (!strcmp(mode, "late-peak")) {
        for (int i = 0; i < 3000; i++) free(small_table());
        large_table();
    } else if (!strcmp(mode, "mmap")) {
        kept = mmap(NULL, 50000000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        allocate(100);
    } else if (!strcmp(mode, "errors")) {
        lose_a_block();
        write_past_end();
    } else if (!strcmp(mode, "error-in-child")) {
        lose_a_block();
        if (fork() == 0) write_past_end();
        else wait(NULL);
    } else if (!strcmp(mode, "avx512")) {
#ifdef __x86_64__
        __asm__ volatile(".byte 0x62, 0xf1, 0x7c, 0x48, 0x28, 0xc1"); /* vmovaps zmm0, zmm1 */
#endif
    } else if (!strcmp(mode, "new-syscall")) {
        syscall(999);
    } else if (!strcmp(mode, "abort")) {
        abort();
    }
#ifdef NEW_LEAK
    allocate(24), kept = NULL;
#endif
    return 0;
}
