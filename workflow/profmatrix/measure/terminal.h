/* A pseudo-terminal for the program. Its input is typed into it, then the end-of-file key, and
 * what the program shows goes to a file.
 */
#include <sys/ioctl.h>
#include <termios.h>

static struct terminal {
    int ours, programs, input, output; /* -1 where closed */
    char typed[4096], last;
    size_t length, sent;
    int has_typed_raw;
} terminal = {-1, -1, -1, -1};

/* Takes the next piece of the input. The key ends an unfinished line first, and then the file. */
static void read_input(void) {
    ssize_t got = terminal.input < 0 ? 0 : read(terminal.input, terminal.typed, sizeof terminal.typed);
    terminal.sent = terminal.length = 0;
    if (got > 0) {
        terminal.length = got;
        terminal.last = terminal.typed[got - 1];
    } else if (terminal.input >= 0) {
        terminal.length = terminal.last == '\n' ? 1 : 2;
        memset(terminal.typed, CEOF, terminal.length);
        close(terminal.input);
        terminal.input = -1;
    }
}

static int open_terminal(const char *input, const char *output) {
    struct termios modes;
    terminal.last = '\n';
    terminal.has_typed_raw = 0;
    if ((terminal.input = open(input, O_RDONLY | O_CLOEXEC)) < 0 ||
        (terminal.output = open(output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0 ||
        (terminal.ours = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) < 0 ||
        unlockpt(terminal.ours) < 0 ||
        (terminal.programs = open(ptsname(terminal.ours), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcgetattr(terminal.programs, &modes) < 0)
        return -1;
    /* The stored output is then what the program wrote, without its input or added returns. */
    modes.c_lflag &= ~ECHO;
    modes.c_oflag &= ~ONLCR;
    read_input();
    ioctl(terminal.ours, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80});
    return tcsetattr(terminal.programs, TCSANOW, &modes);
}

/* In the program's process. */
static int enter_terminal(void) {
    if (setsid() < 0 || ioctl(terminal.programs, TIOCSCTTY, 0) < 0) return -1;
    for (int stream = 0; stream < 3; stream++)
        if (dup2(terminal.programs, stream) < 0) return -1;
    return 0;
}

static struct pollfd terminal_events(void) {
    return (struct pollfd){terminal.ours, POLLIN | (terminal.length ? POLLOUT : 0), 0};
}

/* A key that was typed before a line editor went raw reaches it as a NUL, so it is typed again. */
static void end_input_again(void) {
    struct termios modes;
    if (terminal.length || terminal.has_typed_raw || tcgetattr(terminal.programs, &modes) < 0) return;
    terminal.typed[0] = CEOF;
    terminal.length = terminal.has_typed_raw = !(modes.c_lflag & ICANON);
}

/* Says whether the program had shown something. */
static int serve_terminal(void) {
    static char shown[1 << 16];
    if (terminal.length) {
        ssize_t sent = write(terminal.ours, terminal.typed + terminal.sent, terminal.length - terminal.sent);
        if (sent > 0 && (terminal.sent += sent) == terminal.length) read_input();
    }
    ssize_t got = read(terminal.ours, shown, sizeof shown);
    if (got > 0) end_input_again();
    return got > 0 && write(terminal.output, shown, got) > 0;
}

static void close_terminal(void) {
    while (terminal.ours >= 0 && serve_terminal()) {}
    int files[] = {terminal.ours, terminal.programs, terminal.input, terminal.output};
    for (int i = 0; i < 4; i++)
        if (files[i] >= 0) close(files[i]);
    terminal.ours = terminal.programs = terminal.input = terminal.output = -1;
    terminal.length = 0;
}
