/* Splits well-formed trace events into their times and their pattern, as scanning.py describes.
 * It stops before the first event that it is not sure of, and leaves that one to Python. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ABSENT INT64_MIN
#define DEEPEST 32
#define MOST_KEYS 64

typedef const char *Text; /* NULL once something could not be read; a NUL ends the buffer */

typedef struct {
    int64_t pattern, start, duration, correlation;
} Event;

typedef struct {
    Text keys[MOST_KEYS];
    size_t key_sizes[MOST_KEYS];
    uint64_t keys_by_initial[256]; /* a bit for each key */
    char *texts; /* the patterns, end to end, and after them the one being made */
    size_t used, room;
    size_t *offsets, count;
    uint32_t *slots; /* a pattern's number plus one */
    size_t slot_count;
} Scanner;

static inline Text space(Text p) {
    while (*p == ' ' || (*p < ' ' && (*p == '\n' || *p == '\t' || *p == '\r'))) p++;
    return p;
}

static int is_digit(char c) { return c >= '0' && c <= '9'; }

static Text digits(Text p) {
    if (!is_digit(*p)) return NULL;
    while (is_digit(*p)) p++;
    return p;
}

static Text number(Text p) {
    p += *p == '-';
    p = *p == '0' ? p + 1 : digits(p);
    if (p && *p == '.') p = digits(p + 1);
    if (p && (*p == 'e' || *p == 'E')) {
        Text first = p + 1 + (p[1] == '+' || p[1] == '-');
        p = digits(first);
        if (p && p - first > 3) return NULL;
    }
    return p;
}

/* The next quote, backslash or NUL. Most strings are too short to be worth a call. */
static Text plain(Text p) {
    static const char is_special[256] = {[0] = 1, ['"'] = 1, ['\\'] = 1};
    for (int i = 0; i < 24; i++, p++)
        if (is_special[(unsigned char)*p]) return p;
    return p + strcspn(p, "\"\\");
}

static Text string(Text p) {
    for (p++;; p += 2) {
        p = plain(p);
        if (*p == '"') return p + 1;
        if (!*p || !p[1] || !strchr("\"\\/bfnrtu", p[1])) return NULL;
        for (int i = 2; p[1] == 'u' && i < 6; i++)
            if (!p[i] || !strchr("0123456789abcdefABCDEF", p[i])) return NULL;
    }
}

static Text colon(Text p) { return p && *(p = space(p)) == ':' ? space(p + 1) : NULL; }

/* printf's words for what is not finite are no JSON, so no pattern may keep them. */
static Text value(Text p, int depth, int is_kept) {
    static const Text words[] = {"true", "false", "null", "inf", "-inf", "nan", "-nan"};
    if (*p == '"') return string(p);
    if (*p == '[' || *p == '{') {
        char closing = *p == '[' ? ']' : '}';
        if (depth > DEEPEST) return NULL;
        if (*(p = space(p + 1)) == closing) return p + 1;
        for (;; p = space(p + 1)) {
            if (closing == '}' && (*p != '"' || !(p = colon(string(p))))) return NULL;
            if (!(p = value(p, depth + 1, is_kept))) return NULL;
            if (*(p = space(p)) != ',') return *p == closing ? p + 1 : NULL;
        }
    }
    if (is_digit(p[*p == '-'])) {
        Text end = number(p);
        return end && end - p < 64 ? end : NULL;
    }
    for (int i = 0; i < (is_kept ? 3 : 7); i++)
        if (!strncmp(p, words[i], strlen(words[i]))) return p + strlen(words[i]);
    return NULL;
}

/* A number that is not negative, perhaps in quotes, times 10^scale. Halves round to even. */
static Text scaled(Text p, int scale, int64_t *result) {
    int is_quoted = *p == '"';
    Text end = is_digit(*(p += is_quoted)) ? number(p) : NULL;
    if (!end || end - p > 28 || (is_quoted && *end != '"')) return NULL;
    Text point = digits(p), last = *point == '.' ? digits(point + 1) : point;
    if (!scale && point != end) return NULL;
    int wanted = (int)(point - p) + scale + (last == end ? 0 : atoi(last + 1));
    if (wanted > 19) return NULL;
    uint64_t whole = 0;
    for (int i = 0; i < wanted; i++) {
        p += p < last && *p == '.';
        whole = 10 * whole + (p < last ? *p++ - '0' : 0);
    }
    p += p < last && *p == '.';
    if (wanted >= 0 && p < last && *p >= '5') {
        int is_over_half = *p > '5';
        while (++p < last) is_over_half |= *p > '0';
        whole += is_over_half || whole % 2;
    }
    *result = (int64_t)whole;
    return whole > INT64_MAX ? NULL : end + is_quoted;
}

static void append(char **out, Text from, Text to) {
    memcpy(*out, from, to - from);
    *out += to - from;
}

static int is_wanted(const Scanner *s, Text key, size_t size) {
    for (uint64_t left = s->keys_by_initial[(unsigned char)*key]; left; left &= left - 1) {
        int i = __builtin_ctzll(left);
        if (s->key_sizes[i] == size && !memcmp(s->keys[i], key, size)) return 1;
    }
    return 0;
}

#define KEY_IS(word) (size == sizeof(word) - 1 && !memcmp(key + 1, word, sizeof(word) - 1))

/* The event itself, or its `args`. What is written to `out` is never longer than what is read. */
static Text object(const Scanner *s, Text p, int is_event, Event *event, char **out) {
    if (*p != '{') return NULL;
    *(*out)++ = '{';
    char *first = *out;
    for (p = space(p + 1); *p != '}';) {
        Text key = p, key_end = *p == '"' ? plain(p + 1) : "";
        if (*key_end != '"' || !(p = colon(key_end + 1))) return NULL;
        size_t size = key_end - key - 1;
        int64_t *time = !is_event ? NULL : KEY_IS("ts") ? &event->start
                        : KEY_IS("dur") ? &event->duration : NULL;
        int is_id = !is_event && (KEY_IS("correlation") || KEY_IS("correlation_id"));
        int is_arguments = is_event && KEY_IS("args");
        int is_kept = is_event
            ? KEY_IS("ph") || KEY_IS("cat") || KEY_IS("name") || KEY_IS("pid") || KEY_IS("tid")
            : is_wanted(s, key + 1, size);
        if (is_kept || is_id || is_arguments) {
            if (*out != first) *(*out)++ = ',';
            append(out, key, key_end + 1);
            *(*out)++ = ':';
        }
        Text from = p;
        if (time) p = scaled(p, 3, time);
        else if (is_id) p = scaled(p, 0, &event->correlation);
        else if (is_arguments) p = object(s, p, 0, event, out);
        else p = value(p, 0, is_kept);
        if (!p) return NULL;
        if (is_id) *(*out)++ = '0';
        else if (is_kept) append(out, from, p);
        if (*(p = space(p)) == '}') break;
        if (*p != ',' || *(p = space(p + 1)) == '}') return NULL;
    }
    *(*out)++ = '}';
    return p + 1;
}

static uint32_t *slot_of(const Scanner *s, Text text, size_t size) {
    uint64_t hash = size;
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;
        if (i + 8 <= size) memcpy(&word, text + i, 8);
        else memcpy(&word, text + i, size - i);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15u;
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        uint32_t *slot = &s->slots[hash & (s->slot_count - 1)];
        if (!*slot) return slot;
        size_t from = s->offsets[*slot - 1];
        if (s->offsets[*slot] - from == size && !memcmp(s->texts + from, text, size)) return slot;
    }
}

static int grow_table(Scanner *s) {
    size_t slot_count = s->slot_count ? 2 * s->slot_count : 1024;
    size_t *offsets = realloc(s->offsets, (slot_count / 2 + 1) * sizeof *offsets);
    if (!offsets) return 0;
    (s->offsets = offsets)[0] = 0;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots) return 0;
    free(s->slots);
    s->slots = slots, s->slot_count = slot_count;
    for (size_t i = 0; i < s->count; i++)
        *slot_of(s, s->texts + offsets[i], offsets[i + 1] - offsets[i]) = i + 1;
    return 1;
}

/* Reads events that a comma follows, from `*position` on, and returns how many. */
int64_t scan(Scanner *s, Text buffer, int64_t size, int64_t *position, Event *events, int64_t most) {
    if (s->used + size > s->room) {
        char *texts = realloc(s->texts, 2 * (s->used + size));
        if (!texts) return 0;
        s->texts = texts, s->room = 2 * (s->used + size);
    }
    int64_t count = 0;
    while (count < most && (2 * s->count < s->slot_count || grow_table(s))) {
        Event event = {0, ABSENT, ABSENT, ABSENT};
        char *text = s->texts + s->used, *end = text;
        Text p = object(s, space(buffer + *position), 1, &event, &end);
        if (!p || *(p = space(p)) != ',') break;
        uint32_t *slot = slot_of(s, text, end - text);
        if (!*slot) {
            s->offsets[*slot = ++s->count] = s->used += end - text;
        }
        event.pattern = *slot - 1;
        events[count++] = event;
        *position = p + 1 - buffer;
    }
    return count;
}

/* `keys` are the arguments that patterns keep; they must outlive the scanner. */
Scanner *open_scanner(const Text *keys, int64_t count) {
    Scanner *s = count <= MOST_KEYS ? calloc(1, sizeof *s) : NULL;
    for (int i = 0; s && i < count; i++) {
        s->key_sizes[i] = strlen(s->keys[i] = keys[i]);
        s->keys_by_initial[(unsigned char)*keys[i]] |= (uint64_t)1 << i;
    }
    return s;
}

int64_t pattern_count(const Scanner *s) { return s->count; }
const char *pattern_texts(const Scanner *s) { return s->texts; }
const size_t *pattern_offsets(const Scanner *s) { return s->offsets; }

void close_scanner(Scanner *s) {
    free(s->texts), free(s->offsets), free(s->slots), free(s);
}
