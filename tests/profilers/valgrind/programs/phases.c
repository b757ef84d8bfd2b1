/* phases ITERATIONS [never|thread|fork]: three phases of equal work; the middle one is a region. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_ITTNOTIFY
#include <ittnotify.h>
static __itt_domain *domain;
static __itt_string_handle *early; /* made by ittnotify itself, before it loads a collector */
#define SET_UP() (domain = __itt_domain_create("phases"), early = __itt_string_handle_create("compute"))
#define RESUME() __itt_resume()
#define PAUSE() __itt_pause()
#define HANDLE(name) (strcmp(name, "compute") ? __itt_string_handle_create(name) : early)
#define BEGIN(name) __itt_task_begin(domain, __itt_null, __itt_null, HANDLE(name))
#define END() __itt_task_end(domain)
#else
#include <profmatrix_itt.h>
#define SET_UP() ((void)0)
#define RESUME() profmatrix_resume()
#define PAUSE() profmatrix_pause()
#define BEGIN(name) profmatrix_task_begin(name)
#define END() profmatrix_task_end()
#endif

static long iterations;
static volatile unsigned long sink;

#define PHASE(name, step)                                      \
    __attribute__((noinline)) void *name(void *unused) {       \
        for (long i = 0; i < iterations; i++) sink += step;    \
        return unused;                                         \
    }
PHASE(init_phase, 3)
PHASE(compute_phase, 5)
PHASE(shutdown_phase, 7)

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[2] : "";
    iterations = atol(argv[1]);
    SET_UP();

    BEGIN("init");
    init_phase(NULL);
    END();

    if (strcmp(mode, "never") != 0) RESUME();
    BEGIN("compute");
    if (strcmp(mode, "thread") == 0) {
        pthread_t worker;
        pthread_create(&worker, NULL, compute_phase, NULL);
        pthread_join(worker, NULL);
    } else {
        compute_phase(NULL);
    }
    END();
    PAUSE();

    if (strcmp(mode, "fork") == 0 && fork() != 0) wait(NULL);
    shutdown_phase(NULL);
    return 0;
}
