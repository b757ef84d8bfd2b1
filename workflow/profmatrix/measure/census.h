/* Looks at all of a program's processes again and again: how much memory they hold together, and
 * how many of their threads want a CPU. That disturbs them, so it is for untimed executions.
 */
#include <dirent.h>

#define MOST_PROCESSES 4096
#define SHORTEST_PAUSE_NS 200000
#define LONGEST_PAUSE_NS 10000000
#define FORKED_WITHOUT_EXEC 0x40

struct process { pid_t id; int parent; unsigned flags; long long size, pages; };

static struct census {
    int64_t started, last, next; /* `next` is 0 while none is taken */
    pid_t tracer;                /* the launcher's one child that is not the program's */
    int most_threads;
    long long peak_bytes, idle_ns, parallel_ns;
} census;
static struct process processes[MOST_PROCESSES];
static int process_count;

static FILE *open_proc(pid_t process, pid_t thread, const char *name) {
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", process, thread, name);
    return fopen(path, "re");
}

static int add_children(pid_t process, pid_t thread, int parent) {
    FILE *list = open_proc(process, thread, "children");
    if (!list) return 0;
    for (int id; process_count < MOST_PROCESSES && fscanf(list, "%d", &id) == 1;)
        if (id != census.tracer) processes[process_count++] = (struct process){id, parent};
    fclose(list);
    return 1;
}

/* The thread's state letter, or 0 if it is gone. */
static char read_state(struct process *process, pid_t thread) {
    char text[1024] = "", state = 0;
    FILE *file = open_proc(process->id, thread, "stat");
    if (!file) return 0;
    char *name_end = fread(text, 1, sizeof text - 1, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    if (name_end && name_end[1] && name_end[2] != 'Z')
        sscanf(name_end, ") %c %*s %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
               "%*s %*s %lld %lld", &state, &process->flags, &process->size, &process->pages);
    return state;
}

/* Fills `processes`, parents first. Returns how many threads run or wait for a CPU. */
static int list_processes(void) {
    int threads = 0, runnable = 0;
    process_count = 0;
    add_children(getpid(), getpid(), -1);
    for (int i = 0; i < process_count; i++) {
        char path[40];
        snprintf(path, sizeof path, "/proc/%d/task", processes[i].id);
        DIR *folder = opendir(path);
        for (struct dirent *entry; folder && (entry = readdir(folder));) {
            pid_t thread = atoi(entry->d_name);
            if (!thread) continue;
            threads++;
            runnable += read_state(&processes[i], thread) == 'R';
            add_children(processes[i].id, thread, i);
        }
        if (folder) closedir(folder);
    }
    if (threads > census.most_threads) census.most_threads = threads;
    return runnable;
}

/* Between vfork and exec a child shows its parent's memory as its own. */
static int has_own_memory(const struct process *process) {
    if (process->parent < 0 || !(process->flags & FORKED_WITHOUT_EXEC)) return process->pages > 0;
    const struct process *parent = &processes[process->parent];
    return process->pages > 0 && (process->pages != parent->pages || process->size != parent->size);
}

/* A page that several processes share is divided among them. Pages of files are also shared with
 * strangers, so of those the one process counts that has most. 0 if one ended meanwhile. */
static long long bytes_together(void) {
    long long own_kib = 0, files_kib = 0;
    for (int i = 0; i < process_count; i++) {
        if (!has_own_memory(&processes[i])) continue;
        long long resident = 0, anonymous = 0, share = -1, shared_memory = 0;
        char line[256];
        FILE *file = open_proc(processes[i].id, processes[i].id, "smaps_rollup");
        if (!file && errno == EACCES) resident = anonymous = processes[i].pages * (getpagesize() / 1024);
        while (file && fgets(line, sizeof line, file)) {
            sscanf(line, "Rss: %lld", &resident);
            sscanf(line, "Anonymous: %lld", &anonymous);
            sscanf(line, "Pss_Anon: %lld", &share);
            sscanf(line, "Pss_Shmem: %lld", &shared_memory);
        }
        if (file) fclose(file);
        if (!resident) return 0;
        own_kib += share < 0 ? anonymous : share + shared_memory;
        long long files = shared_memory ? 0 : resident - anonymous;
        if (files > files_kib) files_kib = files;
    }
    return (own_kib + files_kib) * 1024;
}

static void begin_census(pid_t tracer) {
    census = (struct census){now(), now(), now() + SHORTEST_PAUSE_NS, tracer};
    process_count = 0;
    if (!add_children(getpid(), getpid(), -1)) census = (struct census){.peak_bytes = -1};
}

static void take_census(void) {
    int64_t cpu_before = read_clock(CLOCK_THREAD_CPUTIME_ID), passed = now() - census.last;
    census.last += passed;
    /* Threads are read one by one, so work that passes between two can look like none, or two. */
    int runnable = list_processes();
    if (runnable != 1) {
        int again = list_processes(), is_alive = process_count && processes[0].pages;
        census.idle_ns += runnable + again == 0 && is_alive ? passed : 0;
        census.parallel_ns += runnable > 1 && again > 1 ? passed : 0;
    }
    long long at_most = 0;
    for (int i = 0; i < process_count; i++) at_most += processes[i].pages * getpagesize();
    if (process_count > 1 && at_most > census.peak_bytes) {
        long long bytes = bytes_together();
        if (bytes > census.peak_bytes) census.peak_bytes = bytes;
    }
    int64_t pause = (now() - census.started) / 500;
    int64_t rest = 4 * (read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    pause = pause < SHORTEST_PAUSE_NS ? SHORTEST_PAUSE_NS : pause > LONGEST_PAUSE_NS ? LONGEST_PAUSE_NS : pause;
    census.next = now() + (pause > rest ? pause : rest);
}
