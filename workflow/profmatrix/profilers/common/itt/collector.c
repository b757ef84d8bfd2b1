/* An ITT collector: the library that ittnotify loads from INTEL_LIBITTNOTIFY64.
 *
 * __itt_resume and __itt_pause switch perf or callgrind on and off, and tasks go to a log.
 *
 *   PROFMATRIX_ITT_LOG       the log, with lines of: event, pid, tid, start, end, domain, name
 *   PROFMATRIX_ITT_PAUSED    set where the tool starts paused; otherwise the switches do nothing
 *   PROFMATRIX_ITT_CONTROL   perf's control fifo, and PROFMATRIX_ITT_ACK its answers
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef WITH_CALLGRIND
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_STOP_INSTRUMENTATION
#define CALLGRIND_ZERO_STATS
#endif

enum { MAX_NAME = 1000, MAX_DEPTH = 256, BUCKETS = 1024, HIGH_FD = 512, ACK_TIMEOUT_MS = 10000 };
enum { HOST_SCOPE = 1 };

/* These begin as in ittnotify.h, since ittnotify makes its own until it has loaded us. */
struct handle {
    const char *text;
};

struct domain {
    volatile int enabled;
    struct handle name;
    void *reserved[3];
    struct domain *next;
};

struct task {
    const char *domain, *name;
    uint64_t start, switches;
};

struct itt_id {
    unsigned long long parts[3];
};

struct channel {
    const char *path;
    int flags, fd;
};

/* Read-write, so that a fifo neither blocks on opening nor raises SIGPIPE once perf is gone. */
static struct channel control = {NULL, O_RDWR | O_NONBLOCK, -1};
static struct channel ack = {NULL, O_RDWR | O_NONBLOCK, -1};
static struct channel log_file = {NULL, O_WRONLY | O_APPEND | O_CREAT, -1};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int has_regions;
static _Atomic uint64_t switches; /* odd while collecting */
static struct domain *domains[BUCKETS], *handles[BUCKETS];
static __thread struct task open_tasks[MAX_DEPTH];
static __thread unsigned depth;

/* ittnotify sends tasks only to a library that has this symbol. */
const char *__itt_api_version(void) { return "profmatrix"; }

/* Far from the program's own descriptors, so that a reused number never gets our bytes. */
static int reopen(struct channel *channel) {
    int low = channel->path ? open(channel->path, channel->flags | O_CLOEXEC, 0644) : -1;
    int high = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, HIGH_FD);
    if (high >= 0) close(low);
    return channel->fd = high >= 0 ? high : low;
}

static int send_to(struct channel *channel, const char *bytes, size_t size) {
    if (write(channel->fd, bytes, size) >= 0) return 1;
    return errno == EBADF && write(reopen(channel), bytes, size) >= 0;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_nsec;
}

/* A fixed width takes the same instructions for every value, so callgrind's totals repeat. */
static char *put_number(char *out, uint64_t value, int width) {
    for (int i = width - 1; i >= 0; i--, value /= 10) out[i] = (char)('0' + value % 10);
    out[width] = '\t';
    return out + width + 1;
}

static char *put_name(char *out, const char *name, char end) {
    for (int i = 0; name && name[i] && i < MAX_NAME; i++)
        *out++ = (unsigned char)name[i] < ' ' ? ' ' : name[i];
    *out = end;
    return out + 1;
}

/* One write a line: lines of several processes do not mix, and none is lost in a crash. */
static void record(const char *event, const struct task *task) {
    static const struct task no_task;
    char line[2 * MAX_NAME + 100];
    int saved = errno;
    uint64_t end = now();
    if (!task) task = &no_task;
    char *out = stpcpy(line, event);
    *out++ = '\t';
    out = put_number(out, (uint64_t)getpid(), 10);
    out = put_number(out, (uint64_t)syscall(SYS_gettid), 10);
    out = put_number(out, task->start, 19);
    out = put_number(out, end, 19);
    out = put_name(out, task->domain, '\t');
    out = put_name(out, task->name, '\n');
    send_to(&log_file, line, (size_t)(out - line));
    errno = saved;
}

static int perf_acknowledged(void) {
    char answer[5];
    for (;;) {
        struct pollfd waiting = {ack.fd < 0 ? reopen(&ack) : ack.fd, POLLIN, 0};
        int ready = waiting.fd < 0 ? 0 : poll(&waiting, 1, ACK_TIMEOUT_MS);
        if (ready == 0 || (ready < 0 && errno != EINTR)) return 0;
        if (waiting.revents & POLLNVAL) ack.fd = -1;
        else if (ready > 0 && read(ack.fd, answer, sizeof answer) > 0) return 1;
    }
}

/* Without the wait, a short region is over before perf has switched. */
static void tell_perf(const char *command) {
    if (!control.path) return;
    if (send_to(&control, command, strlen(command)) && perf_acknowledged()) return;
    control.path = NULL;
    record("unanswered", NULL);
}

void __itt_resume(void) {
    if (!has_regions) return;
    int saved = errno;
    pthread_mutex_lock(&lock);
    if (switches == 0) record("resumed", NULL);
    switches |= 1;
    tell_perf("enable\n");
    pthread_mutex_unlock(&lock);
    errno = saved;
    CALLGRIND_START_INSTRUMENTATION;
}

void __itt_pause(void) {
    if (!has_regions) return;
    CALLGRIND_STOP_INSTRUMENTATION;
    int saved = errno;
    pthread_mutex_lock(&lock);
    tell_perf("disable\n");
    switches += switches & 1;
    pthread_mutex_unlock(&lock);
    errno = saved;
}

void __itt_resume_scoped(int scope) {
    if (scope & HOST_SCOPE) __itt_resume();
}

void __itt_pause_scoped(int scope) {
    if (scope & HOST_SCOPE) __itt_pause();
}

void __itt_detach(void) {
    __itt_pause();
    has_regions = 0;
}

static struct domain *intern(struct domain **table, const char *text) {
    if (!text) return NULL;
    size_t length = 0;
    unsigned hash = 0;
    while (text[length]) hash = hash * 31 + (unsigned char)text[length++];

    pthread_mutex_lock(&lock);
    struct domain **bucket = &table[hash % BUCKETS], *entry = *bucket;
    while (entry && strcmp(entry->name.text, text) != 0) entry = entry->next;
    if (!entry && (entry = calloc(1, sizeof *entry + length + 1))) {
        entry->enabled = 1;
        entry->name.text = memcpy(entry + 1, text, length);
        entry->next = *bucket;
        *bucket = entry;
    }
    pthread_mutex_unlock(&lock);
    return entry;
}

struct domain *__itt_domain_create(const char *text) { return intern(domains, text); }

struct handle *__itt_string_handle_create(const char *text) {
    struct domain *entry = intern(handles, text);
    return entry ? &entry->name : NULL;
}

static void begin_task(const struct domain *domain, const char *name) {
    const char *domain_name = domain ? domain->name.text : NULL;
    if (depth < MAX_DEPTH) open_tasks[depth] = (struct task){domain_name, name, now(), switches};
    depth++;
}

void __itt_task_begin(const struct domain *domain, struct itt_id id, struct itt_id parent,
                      const struct handle *name) {
    (void)id, (void)parent;
    begin_task(domain, name ? name->text : "[unknown]");
}

void __itt_task_begin_fn(const struct domain *domain, struct itt_id id, struct itt_id parent,
                         void *function) {
    (void)id, (void)parent;
    Dl_info found;
    begin_task(domain, dladdr(function, &found) && found.dli_sname ? found.dli_sname : "[unknown]");
}

/* A task that lay wholly in a pause is left out. */
void __itt_task_end(const struct domain *domain) {
    (void)domain;
    if (depth == 0) return;
    if (--depth >= MAX_DEPTH) {
        record("too-deep", NULL);
        return;
    }
    const struct task *task = &open_tasks[depth];
    if (task->switches & 1 || task->switches != switches) record("task", task);
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void in_parent(void) { pthread_mutex_unlock(&lock); }

/* While paused, callgrind does not see the fork, and the child would repeat its parent's costs. */
static void in_child(void) {
    pthread_mutex_unlock(&lock);
    if (!(switches & 1)) {
        CALLGRIND_ZERO_STATS;
    }
}

__attribute__((constructor)) static void start(void) {
    log_file.path = getenv("PROFMATRIX_ITT_LOG");
    control.path = getenv("PROFMATRIX_ITT_CONTROL");
    ack.path = getenv("PROFMATRIX_ITT_ACK");
    has_regions = getenv("PROFMATRIX_ITT_PAUSED") != NULL;
    switches = !has_regions;
    pthread_atfork(before_fork, in_parent, in_child);
    record("loaded", NULL);
}
