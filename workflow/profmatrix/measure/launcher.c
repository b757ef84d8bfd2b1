/* Starts programs, times them and ends whatever they leave behind.
 *
 * It is C because a child inherits its parent's peak memory, and because it must outlive a killed
 * Python: when its stdin closes, it ends the program and exits.
 *
 * A request is a 32-bit length, then NUL-terminated fields: timeout in ms (0 for none), the signal
 * that asks the program to end, ms of grace after it, cwd, stdin, stdout, stderr, the log of
 * watcher.h (empty for none), whether to use terminal.h, whether to take census.h, the CPU to pin
 * it to (-1 for none), argc, argv..., environment....
 * The reply is one line with the fields of `Ending` in process.py.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    TIMEOUT, SIGNAL, GRACE, CWD, STDIN, STDOUT, STDERR, WATCH_LOG, TERMINAL, CENSUS, CPU, ARGC, ARGV
};
enum event { CHILD_CHANGED, DEADLINE, TOLD_TO_STOP };
#define MS 1000000LL
#define NEVER INT64_MAX

static int signals;
static int stopping;
static volatile struct { int64_t started, cpu_before; int error; } *child_report;

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static int64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

#include "census.h"
#include "terminal.h"
#include "watcher.h"

static long long nanoseconds(struct timeval time) {
    return time.tv_sec * 1000 * MS + time.tv_usec * 1000LL;
}

static enum event await(int64_t deadline) {
    struct pollfd watched[] = {
        {signals, POLLIN, 0}, {stopping ? -1 : 0, POLLIN, 0}, terminal_events()};
    if (deadline <= now()) return DEADLINE;
    if (census.next && census.next <= now()) take_census();
    int64_t until = census.next && census.next < deadline ? census.next : deadline;
    int64_t left = until - now();
    struct timespec wait = {left < 0 ? 0 : left / (1000 * MS), left < 0 ? 0 : left % (1000 * MS)};
    if (ppoll(watched, 3, until == NEVER ? NULL : &wait, NULL) <= 0) return CHILD_CHANGED;
    if (watched[2].revents) serve_terminal();
    if (!watched[0].revents && !watched[1].revents) return CHILD_CHANGED;
    struct signalfd_siginfo info;
    if (watched[0].revents && read(signals, &info, sizeof info) > 0 && info.ssi_signo == SIGCHLD)
        return CHILD_CHANGED;
    stopping = 1;
    return TOLD_TO_STOP;
}

/* Orphans come to this process, so its children are all that escaped the process group. */
static void signal_all(pid_t group, int number) {
    kill(-group, number);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    FILE *children = fopen(path, "re");
    if (!children) return;
    for (int pid; fscanf(children, "%d", &pid) == 1;)
        if (getpgid(pid) != group) kill(pid, number);
    fclose(children);
}

static int any_child_left(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) {}
    return reaped == 0;
}

static int end_stragglers(pid_t group, int64_t patience) {
    if (!any_child_left()) return 0;
    for (int64_t until = now() + patience; await(until) == CHILD_CHANGED;)
        if (!any_child_left()) return 0;
    for (int64_t until = now() + 5000 * MS; any_child_left() && now() < until;) {
        signal_all(group, SIGKILL);
        await(now() + 20 * MS);
    }
    return 1;
}

static int redirect(int target, const char *path, int flags) {
    int file = open(path, flags | O_CLOEXEC, 0666);
    return file < 0 ? -1 : dup2(file, target);
}

static int open_streams(char **fields) {
    int writing = O_WRONLY | O_CREAT | O_TRUNC;
    if (terminal.ours >= 0) return enter_terminal();
    setpgid(0, 0);
    if (redirect(0, fields[STDIN], O_RDONLY) < 0 || redirect(1, fields[STDOUT], writing) < 0)
        return -1;
    return strcmp(fields[STDOUT], fields[STDERR]) ? redirect(2, fields[STDERR], writing) : dup2(1, 2);
}

static int pin_to(int cpu) {
    if (cpu < 0) return 0;
    cpu_set_t *set = CPU_ALLOC(cpu + 1);
    CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), set);
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), set);
    return sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), set);
}

static void become_program(char **fields, int tracer) {
    int argc = atoi(fields[ARGC]);
    char **argv = calloc(argc + 1, sizeof *argv);
    memcpy(argv, fields + ARGV, argc * sizeof *argv);
    environ = fields + ARGV + argc;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (chdir(fields[CWD]) == 0 && open_streams(fields) >= 0 && pin_to(atoi(fields[CPU])) == 0) {
        if (tracer >= 0) submit_to_tracer(tracer);
        child_report->cpu_before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        child_report->started = now(); /* here, so that emptying the last output is not timed */
        execvp(argv[0], argv);
    }
    child_report->error = errno;
    _exit(127);
}

static void serve(char **fields) {
    int64_t timeout = atoll(fields[TIMEOUT]) * MS;
    int64_t deadline = timeout ? now() + timeout : NEVER;
    child_report->started = now();
    child_report->error = child_report->cpu_before = 0;
    int line[2] = {-1, -1};
    if (*fields[WATCH_LOG]) socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line);
    int is_ready = !atoi(fields[TERMINAL]) || open_terminal(fields[STDIN], fields[STDOUT]) == 0;
    pid_t child = is_ready ? fork() : -1, tracer = 0;
    int error = errno;
    if (child == 0) {
        close(line[1]);
        become_program(fields, line[0]);
    }
    if (line[0] >= 0) {
        close(line[0]);
        if (child > 0 && (tracer = fork()) == 0) trace(child, fields[WATCH_LOG], line[1]);
        close(line[1]);
    }
    if (child < 0) {
        dprintf(1, "127 %d\n", error);
        return close_terminal();
    }
    if (terminal.ours < 0) setpgid(child, child); /* a group's leader could start no session */
    census = (struct census){.peak_bytes = -1};
    if (atoi(fields[CENSUS])) begin_census(tracer);

    int status, asked = 0, timed_out = 0;
    struct rusage usage;
    for (;;) {
        enum event event = await(deadline);
        if (wait4(child, &status, WNOHANG, &usage) == child) break;
        if (event == CHILD_CHANGED || (event == TOLD_TO_STOP && asked)) continue;
        timed_out |= event == DEADLINE && !asked;
        signal_all(child, asked ? SIGKILL : atoi(fields[SIGNAL]));
        if (asked) kill(child, SIGKILL);
        deadline = asked ? NEVER : now() + atoll(fields[GRACE]) * MS;
        asked = 1;
    }
    long long wall = now() - child_report->started;
    long long user = nanoseconds(usage.ru_utime), system = nanoseconds(usage.ru_stime);
    census.next = 0;
    int left_behind = end_stragglers(child, asked ? 200 * MS : 1000 * MS);
    close_terminal();
    if (stopping) exit(0);
    dprintf(1, "%d %d %d %d %lld %lld %lld %lld %lld %ld %ld %d %lld %lld %lld\n",
            WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status), child_report->error,
            timed_out, left_behind, wall, user, system, user + system - child_report->cpu_before,
            usage.ru_maxrss * 1024LL, usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw,
            census.most_threads, census.peak_bytes, census.idle_ns, census.parallel_ns);
}

static int read_exactly(void *buffer, size_t size) {
    for (ssize_t got; size > 0; size -= got, buffer = (char *)buffer + got)
        if ((got = read(0, buffer, size)) <= 0) return 0;
    return 1;
}

int main(void) {
    sigset_t watched;
    sigemptyset(&watched);
    int numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < 4; i++) {
        signal(numbers[i], SIG_DFL);
        sigaddset(&watched, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &watched, NULL);
    signals = signalfd(-1, &watched, SFD_CLOEXEC);
    child_report = mmap(NULL, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (signals < 0 || child_report == MAP_FAILED) return 1;
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    for (uint32_t size; read_exactly(&size, sizeof size);) {
        char *request = malloc(size);
        if (!request || !read_exactly(request, size)) return 1;
        size_t count = 0;
        for (uint32_t i = 0; i < size; i++) count += request[i] == 0;
        char **fields = calloc(count + 1, sizeof *fields), *next = request;
        for (size_t i = 0; i < count; i++, next += strlen(next) + 1) fields[i] = next;
        serve(fields);
        free(fields);
        free(request);
    }
    return 0;
}
