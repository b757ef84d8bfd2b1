/* Regions and tasks for C and C++ programs that are not linked to Intel's ittnotify.
 *
 *     profmatrix_resume();
 *     profmatrix_task_begin("solve");
 *     solve();
 *     profmatrix_task_end();
 *     profmatrix_pause();
 *
 * The calls do nothing unless profmatrix started the program. Before glibc 2.34, link with
 * -ldl -pthread. MIT licence; copy this file into your project.
 */
#ifndef PROFMATRIX_ITT_H
#define PROFMATRIX_ITT_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct profmatrix_itt_id {
    unsigned long long parts[3];
};

static struct profmatrix_itt {
    void (*resume)(void);
    void (*pause)(void);
    void *(*name)(const char *);
    void (*begin)(void *, struct profmatrix_itt_id, struct profmatrix_itt_id, void *);
    void (*end)(void *);
    void *domain;
} profmatrix_itt_calls;

static inline void profmatrix_itt_bind(void *library, const char *name, void *pointer) {
    void *found = dlsym(library, name);
    memcpy(pointer, &found, sizeof found);
}

static inline void profmatrix_itt_load(void) {
    struct profmatrix_itt *calls = &profmatrix_itt_calls;
    const char *path = getenv("PROFMATRIX_ITT_LOG") ? getenv("INTEL_LIBITTNOTIFY64") : NULL;
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    void *(*create_domain)(const char *);
    if (!library) return;
    profmatrix_itt_bind(library, "__itt_resume", &calls->resume);
    profmatrix_itt_bind(library, "__itt_pause", &calls->pause);
    profmatrix_itt_bind(library, "__itt_string_handle_create", &calls->name);
    profmatrix_itt_bind(library, "__itt_task_begin", &calls->begin);
    profmatrix_itt_bind(library, "__itt_task_end", &calls->end);
    profmatrix_itt_bind(library, "__itt_domain_create", &create_domain);
    if (create_domain) calls->domain = create_domain("profmatrix");
}

static inline int profmatrix_itt_ready(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, profmatrix_itt_load);
    return profmatrix_itt_calls.domain != NULL;
}

static inline void profmatrix_resume(void) {
    if (profmatrix_itt_ready()) profmatrix_itt_calls.resume();
}

static inline void profmatrix_pause(void) {
    if (profmatrix_itt_ready()) profmatrix_itt_calls.pause();
}

/* Tasks nest, and end on the thread that began them. */
static inline void profmatrix_task_begin(const char *name) {
    struct profmatrix_itt *calls = &profmatrix_itt_calls;
    struct profmatrix_itt_id none = {{0, 0, 0}};
    if (profmatrix_itt_ready()) calls->begin(calls->domain, none, none, calls->name(name));
}

static inline void profmatrix_task_end(void) {
    if (profmatrix_itt_ready()) profmatrix_itt_calls.end(profmatrix_itt_calls.domain);
}

#endif
