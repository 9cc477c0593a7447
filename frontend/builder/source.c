#include "frontend/builder/source.h"

#include <stdlib.h>
#include <string.h>

/* How many characters of a long line are shown, and how many of them come before the caret. */
enum { SHOWN = 120, SHOWN_BEFORE = 80 };

tn_source *tn_source_new(const char *text, size_t size, const char *file) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (size >= 3 && !memcmp(text, byte_order_mark, 3)) {
        text += 3;
        size -= 3;
    }
    size_t file_size = strlen(file) + 1;
    tn_source *source = malloc(sizeof *source + file_size + size + 1);
    if (!source)
        return NULL;
    char *copy = (char *)(source + 1) + file_size;
    atomic_init(&source->owners, 1);
    source->file = memcpy(source + 1, file, file_size);
    source->text = memcpy(copy, text, size);
    source->end = copy + size;
    copy[size] = '\0';
    return source;
}

void tn_source_release(tn_source *source) {
    if (source && atomic_fetch_sub(&source->owners, 1) == 1)
        free(source);
}

int tn_line_break(const char *at) {
    if (*at == '\r')
        return at[1] == '\n' ? 2 : 1;
    return *at == '\n';
}

int tn_character_length(const char *at) {
    unsigned char first = (unsigned char)*at;
    int length = first < 0xc2 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 1;
    for (int i = 1; i < length; i++)
        if (((unsigned char)at[i] & 0xc0) != 0x80)
            return 1;
    return length;
}

static bool is_line_end(const tn_source *source, const char *at) {
    return at == source->end || tn_line_break(at);
}

static const char *find_line(const tn_source *source, int line) {
    const char *at = source->text;
    while (line > 1 && at < source->end) {
        int length = tn_line_break(at);
        line -= length > 0;
        at += length ? length : 1;
    }
    return at;
}

/* Control characters and stray bytes would garble a terminal. */
static bool is_printable(const char *at) {
    unsigned char first = (unsigned char)*at;
    if (tn_character_length(at) > 1)
        return first != 0xc2 || (unsigned char)at[1] >= 0xa0;
    return first == '\t' || (first >= ' ' && first <= '~');
}

void tn_source_quote(tn_context *c, tn_text *text, const tn_source *source, tn_place where) {
    const char *at = find_line(source, where.line);
    int first = where.column > SHOWN ? where.column - SHOWN_BEFORE : 1;
    tn_text caret = {0};
    tn_append(c, text, "\n%s", first > 1 ? "..." : "");
    tn_append(c, &caret, "\n%s", first > 1 ? "   " : "");
    for (int column = 1; column < first + SHOWN && !is_line_end(source, at); column++) {
        int length = tn_character_length(at);
        if (column >= first && is_printable(at))
            tn_append(c, text, "%.*s", length, at);
        else if (column >= first)
            tn_append(c, text, "?");
        if (column >= first && column < where.column)
            tn_append(c, &caret, "%c", *at == '\t' ? '\t' : ' ');
        at += length;
    }
    tn_append(c, text, "%s%s^", is_line_end(source, at) ? "" : "...", caret.items);
}
