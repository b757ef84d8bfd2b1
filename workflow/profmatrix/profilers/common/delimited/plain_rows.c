/* Parses CSV rows that hold only whole numbers and text, in one pass.
 *
 * Most of a GPU trace's bytes are the same few hundred kernel names. Arrow's parser steps through
 * them a byte at a time and copies them; here they are found by memchr and looked up in place.
 * Anything unusual makes parse_rows give up, and the caller turns to Arrow.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED, INTEGER, TEXT };

struct column {
    int64_t kind;
    void *values;       /* a row each: int64_t, or for TEXT an int32_t index into `texts` */
    int32_t *texts;     /* start and length of each distinct text; room for one a row */
    int64_t text_count;
    int32_t *slots;     /* hash table of indexes, plus one */
};

int64_t count_rows(const char *data, int64_t size) {
    int64_t rows = 0;
    for (const char *end = data + size; (data = memchr(data, '\n', end - data)); data++) rows++;
    return rows;
}

static uint64_t hash(const char *text, size_t length) {
    const uint64_t odd = 0x9E3779B97F4A7C15u;
    uint64_t left = length, right = 0, words[2];
    for (; length >= sizeof words; length -= sizeof words, text += sizeof words) {
        memcpy(words, text, sizeof words);
        left = ((left >> 29 | left << 35) ^ words[0]) * odd;
        right = ((right >> 29 | right << 35) ^ words[1]) * odd;
    }
    while (length--) left = (left ^ (unsigned char)*text++) * odd;
    return (left ^ right ^ right >> 32) * odd >> 32;
}

static int32_t index_of(struct column *column, size_t mask, const char *data, const char *text,
                        size_t length) {
    for (size_t slot = hash(text, length) & mask;; slot = (slot + 1) & mask) {
        int32_t index = column->slots[slot] - 1;
        if (index < 0) {
            index = (int32_t)column->text_count++;
            column->slots[slot] = index + 1;
            column->texts[2 * index] = (int32_t)(text - data);
            column->texts[2 * index + 1] = (int32_t)length;
            return index;
        }
        const int32_t *known = column->texts + 2 * index;
        if ((size_t)known[1] == length && !memcmp(data + known[0], text, length)) return index;
    }
}

/* The byte after the cell, or NULL. The final line feed stops every loop. */
static const char *integer_cell(const char *at, int64_t *value) {
    int quoted = *at == '"';
    const char *first = at += quoted;
    uint64_t sum = 0;
    for (unsigned digit; (digit = (unsigned char)*at - '0') < 10; at++) sum = sum * 10 + digit;
    if (at == first || at - first > 19 || sum > INT64_MAX || (quoted && *at++ != '"')) return NULL;
    *value = (int64_t)sum;
    return at;
}

static const char *text_cell(const char *at, const char *end, char separator, const char **text,
                             size_t *length) {
    if (*at == '"') {
        const char *closing = memchr(*text = at + 1, '"', end - at - 1);
        if (!closing) return NULL;
        *length = closing - *text;
        return closing + 1;
    }
    for (*text = at; *at != separator && *at != '\n' && *at != '\r'; at++)
        if (*at == '"') return NULL;
    *length = at - *text;
    return at;
}

static int fill(const char *data, int64_t size, int64_t rows, char separator,
                struct column *columns, int64_t width, size_t mask) {
    const char *at = data, *end = data + size;
    for (int64_t row = 0; row < rows; row++) {
        if (at == end) return 0; /* a text held a line feed */
        for (struct column *column = columns; column < columns + width; column++) {
            if (column->kind == INTEGER) {
                if (!(at = integer_cell(at, (int64_t *)column->values + row))) return 0;
            } else {
                const char *text;
                size_t length;
                if (!(at = text_cell(at, end, separator, &text, &length))) return 0;
                if (column->kind == TEXT) {
                    if (!length) return 0;
                    ((int32_t *)column->values)[row] = index_of(column, mask, data, text, length);
                }
            }
            int last = column == columns + width - 1;
            at += last && *at == '\r';
            if (*at++ != (last ? '\n' : separator)) return 0;
        }
    }
    return at == end;
}

/* `rows` is from count_rows. Returns 1 if every row was plain. */
int parse_rows(const char *data, int64_t size, int64_t rows, char separator,
               struct column *columns, int64_t width) {
    if (size < 1 || size > INT32_MAX / 2 || data[size - 1] != '\n') return 0;
    size_t slots = 16;
    while (slots < 2 * (size_t)rows) slots *= 2;
    int parsed = 1;
    for (int64_t i = 0; i < width; i++) {
        columns[i].slots = columns[i].kind == TEXT ? calloc(slots, sizeof(int32_t)) : NULL;
        parsed &= columns[i].kind != TEXT || columns[i].slots;
    }
    parsed = parsed && fill(data, size, rows, separator, columns, width, slots - 1);
    for (int64_t i = 0; i < width; i++) free(columns[i].slots);
    return parsed;
}
