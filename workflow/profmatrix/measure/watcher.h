/* Logs which paths a program and its descendants touch. A seccomp filter stops them at the calls
 * that take a path, and a tracer looks at the path before the call goes on.
 *
 * A record is five NUL-terminated fields: a kind (see watching.py), the thread's id, the file's
 * identity (empty if there is none), the path as spelt, and the path without links. A relative
 * path follows its folder after "/./".
 */
#include <arpa/inet.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

#if defined __x86_64__
#define OUR_ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define OUR_ARCH AUDIT_ARCH_AARCH64
#elif defined __powerpc64__ && defined __LITTLE_ENDIAN__
#define OUR_ARCH AUDIT_ARCH_PPC64LE
#else
#define OUR_ARCH 0
#endif

#define GET_SYSCALL_INFO 0x420e
#define NONE -1
#define STOPS_THAT_SLOW 20000
#define SEEN_SLOTS (1 << 20)

struct call_info {
    uint8_t op, padding[3];
    uint32_t arch;
    uint64_t instruction, stack, number, args[6], data;
};

/* `folder`, `path` and `flags` are places among the arguments. Two paths make two rows. */
static const struct call { int number; char kind; signed char folder, path, flags; } calls[] = {
#ifdef SYS_open
    {SYS_open, 'o', NONE, 0, 1},       {SYS_creat, 'w', NONE, 0},    {SYS_stat, 's', NONE, 0},
    {SYS_lstat, 's', NONE, 0},         {SYS_access, 's', NONE, 0},   {SYS_readlink, 's', NONE, 0},
    {SYS_mkdir, 'w', NONE, 0},         {SYS_unlink, 'w', NONE, 0},   {SYS_rmdir, 'w', NONE, 0},
    {SYS_rename, 'w', NONE, 0},        {SYS_rename, 'w', NONE, 1},   {SYS_link, 'r', NONE, 0},
    {SYS_link, 'w', NONE, 1},          {SYS_symlink, 'w', NONE, 1},  {SYS_mknod, 'w', NONE, 0},
    {SYS_symlink, 's', NONE, 0},       {SYS_getdents, 'l', 0, NONE},
#endif
    {SYS_openat, 'o', 0, 1, 2},        {437 /* openat2 */, 'O', 0, 1, 2},
    {SYS_newfstatat, 's', 0, 1},       {SYS_statx, 's', 0, 1},       {SYS_faccessat, 's', 0, 1},
    {439 /* faccessat2 */, 's', 0, 1}, {SYS_readlinkat, 's', 0, 1},  {SYS_chdir, 's', NONE, 0},
    {SYS_execve, 'x', NONE, 0},        {SYS_execveat, 'x', 0, 1},    {SYS_getdents64, 'l', 0, NONE},
    {SYS_mkdirat, 'w', 0, 1},          {SYS_unlinkat, 'w', 0, 1},    {SYS_truncate, 'w', NONE, 0},
    {SYS_renameat, 'w', 0, 1},         {SYS_renameat, 'w', 2, 3},    {SYS_renameat2, 'w', 0, 1},
    {SYS_renameat2, 'w', 2, 3},        {SYS_linkat, 'r', 0, 1},      {SYS_linkat, 'w', 2, 3},
    {SYS_symlinkat, 'w', 1, 2},        {SYS_mknodat, 'w', 0, 1},     {SYS_utimensat, 'w', 0, 1},
    {SYS_connect, 'c'},                {SYS_bind, 'b'},              {SYS_ptrace, 'd'},
    {SYS_chroot, 'm'},                 {SYS_pivot_root, 'm'},        {SYS_mount, 'm'},
    {SYS_symlinkat, 's', NONE, 0},     {425 /* io_uring_setup */, 'u'},
    {SYS_clone, 'n'},
};
enum { CALLS = sizeof calls / sizeof *calls };

static FILE *watch_log;

static void log_record(char kind, pid_t thread, const char *identity, const char *path,
                       const char *real) {
    fprintf(watch_log, "%c%c%d%c%s%c%s%c%s%c", kind, 0, thread, 0, identity, 0, path, 0, real, 0);
}

static int read_memory(pid_t thread, uint64_t address, void *buffer, size_t size) {
    struct iovec ours = {buffer, size}, theirs = {(void *)address, size};
    if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) == (ssize_t)size) return 1;
    if (errno != EFAULT && errno != ESRCH) log_record('!', thread, "", "a process is unreadable", "");
    return 0;
}

static int read_text(pid_t thread, uint64_t address, char *text) {
    for (size_t got = 0, size; got < PATH_MAX; got += size) {
        size = 256 - (address + got) % 256; /* never across the end of a page */
        if (!read_memory(thread, address + got, text + got, size)) return 0;
        if (memchr(text + got, 0, size)) return 1;
    }
    return 0;
}

static int read_link(const char *link, char *target) {
    ssize_t length = readlink(link, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = 0;
    return length > 0 && target[0] == '/';
}

/* Opens the path without touching it, to learn its identity and where it really is. */
static int look_at(const char *path, char *identity, char *real) {
    int file = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    char link[40];
    if (file < 0) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    read_link(link, real);
    if (identity && fstat(file, &status) == 0)
        sprintf(identity, "%o %llu %lld %lld", status.st_mode & (S_IFMT | S_ISUID),
                (unsigned long long)status.st_ino, (long long)status.st_size,
                status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec);
    close(file);
    return 1;
}

static int is_repeat(char kind, pid_t thread, const char *path) {
    static uint64_t seen[SEEN_SLOTS];
    uint64_t hash = 14695981039346656037ULL ^ ((uint64_t)thread << 8 | kind);
    for (; *path; path++) hash = (hash ^ (unsigned char)*path) * 1099511628211ULL;
    uint64_t *slot = &seen[(hash >> 20) % SEEN_SLOTS], earlier = *slot;
    *slot = hash;
    return earlier == hash;
}

static void log_path(char kind, pid_t thread, char *path) {
    char identity[100] = "", real[2 * PATH_MAX] = "", own[3 * PATH_MAX];
    if (is_repeat(kind, thread, path)) return;
    if (strncmp(path, "/proc/self/", 11) == 0) {
        snprintf(own, sizeof own, "/proc/%d/%s", thread, path + 11);
        path = own;
    }
    char *last = strrchr(path, '/');
    if (!look_at(path, identity, real) && last > path) {
        *last = 0;
        int has_folder = look_at(path, NULL, real);
        *last = '/';
        if (has_folder) strncat(real, last, PATH_MAX - 1);
    }
    log_record(kind, thread, identity, path, real);
}

static void log_address(char kind, pid_t thread, const uint64_t *args) {
    union { struct sockaddr_un local; struct sockaddr_in v4; struct sockaddr_in6 v6; } to = {0};
    char text[sizeof to.local.sun_path + 1] = "", port[8] = "";
    if (!read_memory(thread, args[1], &to, args[2] < sizeof to ? args[2] : sizeof to)) return;
    int family = to.local.sun_family;
    if (family == AF_UNIX) {
        memcpy(text, to.local.sun_path, sizeof to.local.sun_path);
        if (kind == 'c' && access(text, F_OK) != 0) return;
    } else if (family == AF_INET || family == AF_INET6) {
        void *address = family == AF_INET ? (void *)&to.v4.sin_addr : (void *)&to.v6.sin6_addr;
        inet_ntop(family, address, text, sizeof text);
        sprintf(port, "%d", ntohs(to.v4.sin_port));
    }
    if (*text) log_record(kind, thread, port, text, "");
}

static void log_call(const struct call *call, pid_t thread, const uint64_t *args) {
    char given[PATH_MAX + 256] = "", path[3 * PATH_MAX] = "", link[60], kind = call->kind;
    if (kind == 'c' || kind == 'b') return log_address(kind, thread, args);
    /* An untraced child, as LeakSanitizer starts, keeps the filter: its calls then fail. */
    if (kind == 'n' && !(args[0] & CLONE_UNTRACED)) return;
    if (kind == 'd' || kind == 'n') return log_record('d', thread, "", "", "");
    if (kind == 'u') return log_record('!', thread, "", "io_uring can open files unseen", "");
    if (kind == 'm') return log_record('!', thread, "", "it has a file system of its own", "");
    if (call->path != NONE && !read_text(thread, args[call->path], given)) return;
    if (!*given && kind != 'l' && kind != 'x') return; /* about a file that is open already */
    if (*given != '/') {
        int folder = call->folder == NONE ? AT_FDCWD : (int)args[call->folder];
        sprintf(link, folder == AT_FDCWD ? "/proc/%d/cwd" : "/proc/%d/fd/%d", thread, folder);
        if (!read_link(link, path)) return;
        if (*given) strcat(path, "/./");
    }
    strcat(path, given);
    if (kind != 'o' && kind != 'O') return log_path(kind, thread, path);
    uint64_t flags = args[call->flags];
    if (kind == 'O' && !read_memory(thread, flags, &flags, sizeof flags)) return;
    if ((flags & O_ACCMODE) != O_WRONLY && !(flags & O_TRUNC)) log_path('r', thread, path);
    if (flags & O_CREAT || (flags & O_ACCMODE && access(path, F_OK) == 0))
        log_path('w', thread, path);
}

static void at_call(pid_t thread) {
    static long stops;
    struct call_info info;
    if (++stops == STOPS_THAT_SLOW) log_record('z', thread, "", "", "");
    if (ptrace(GET_SYSCALL_INFO, thread, sizeof info, &info) < 0) {
        if (errno != ESRCH) log_record('!', thread, "", "the kernel is older than 5.3", "");
    } else if (info.arch != OUR_ARCH) {
        if (!is_repeat('!', 0, "")) log_record('!', thread, "", "it is for another architecture", "");
    } else {
        for (int i = 0; i < CALLS; i++)
            if ((uint64_t)calls[i].number == info.number) log_call(&calls[i], thread, info.args);
    }
}

/* The kernel opens a script's interpreter and the dynamic loader without any call. */
static void at_exec(pid_t thread) {
    char line[PATH_MAX + 200], *path;
    sprintf(line, "/proc/%d/maps", thread);
    FILE *maps = fopen(line, "re");
    while (maps && fgets(line, sizeof line, maps))
        if ((path = strchr(line, '/'))) log_path('x', thread, strtok(path, "\n"));
    if (maps) fclose(maps);
}

/* The tracer's whole life. It ends with the last of the program's processes. */
static void trace(pid_t program, const char *log, int line) {
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    char is_traced;
    close(0);
    close(1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!(watch_log = fopen(log, "ae")) || read(line, &is_traced, 1) != 1) _exit(1);
    is_traced = OUR_ARCH && ptrace(PTRACE_SEIZE, program, 0, options) == 0;
    if (write(line, &is_traced, 1) != 1 || read(line, &is_traced, 1) != 1 || !is_traced)
        log_record('!', program, "", "ptrace or seccomp is not permitted", "");

    int status, has_ended = 0;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        int event = status >> 16, number = WSTOPSIG(status);
        unsigned long child;
        has_ended |= thread == program && !WIFSTOPPED(status);
        if (event == PTRACE_EVENT_SECCOMP) at_call(thread);
        if (event == PTRACE_EVENT_EXEC) at_exec(thread);
        if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE &&
            ptrace(PTRACE_GETEVENTMSG, thread, 0, &child) == 0) {
            char parent[16];
            sprintf(parent, "%d", thread);
            log_record(event == PTRACE_EVENT_CLONE ? 't' : 'p', child, parent, "", "");
        }
        if (has_ended) fflush(watch_log); /* those that stay behind are killed, and we with them */
        if (event == PTRACE_EVENT_STOP && number != SIGTRAP) ptrace(PTRACE_LISTEN, thread, 0, 0);
        else if (WIFSTOPPED(status)) ptrace(PTRACE_CONT, thread, 0, event ? 0 : (long)number);
    }
    _exit(fclose(watch_log) != 0);
}

static int install_filter(void) {
    struct sock_filter steps[CALLS + 9], *next = steps;
#define STEP(...) (*next++ = (struct sock_filter)__VA_ARGS__)
    STEP(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)));
    STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 0, CALLS + 6));
    STEP(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)));
    /* glibc's fstat, which names no path, would make two stops in three. */
    STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_newfstatat, 0, 3));
    STEP(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])));
    STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AT_EMPTY_PATH, CALLS + 1, 0));
    STEP(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE));
    for (int i = 0; i < CALLS; i++)
        STEP(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, CALLS - i, 0));
    STEP(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    STEP(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE));
    struct sock_fprog filter = {next - steps, steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

/* In the program's process, just before it starts. Without a tracer it runs unwatched. */
static void submit_to_tracer(int line) {
    char is_traced = 0;
    prctl(PR_SET_PTRACER, getppid()); /* Yama then admits the launcher's other child */
    if (send(line, &is_traced, 1, MSG_NOSIGNAL) != 1 || read(line, &is_traced, 1) != 1) return;
    is_traced = is_traced && install_filter();
    send(line, &is_traced, 1, MSG_NOSIGNAL);
}
