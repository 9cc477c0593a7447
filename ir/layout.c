/* Layouts as values: reading, querying and combining them. Each is made by parsing a name, so that
 * the rules stand once. */
#include "ir/layout.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char undefined_name[] = "__undef__";

/* Not <ctype.h>, whose answers depend on the locale. */
bool tn_letter_is_dimension(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

bool tn_letter_is_block(char letter) {
    return letter >= 'a' && letter <= 'z';
}

char tn_letter_to_dimension(char letter) {
    if (tn_letter_is_block(letter))
        return (char)(letter - 'a' + 'A');
    return (char)(tn_letter_is_dimension(letter) ? letter : 0);
}

char tn_letter_to_block(char letter) {
    char dimension = tn_letter_to_dimension(letter);
    return (char)(dimension ? dimension - 'A' + 'a' : 0);
}

tn_layout tn_layout_undefined(void) {
    return (tn_layout){0};
}

tn_layout tn_layout_refusal(const char *format, ...) {
    tn_layout layout = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(layout.error, sizeof layout.error, format, arguments);
    va_end(arguments);
    return layout;
}

bool tn_explain(char *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, error ? TN_MESSAGE_BYTES : 0, format, arguments);
    va_end(arguments);
    return false;
}

static bool add_dimension(tn_layout *layout, char letter, bool has_factor) {
    if (has_factor)
        return tn_explain(layout->error,
                          "a factor stands before the dimension '%c'; only a block has one",
                          letter);
    if (tn_layout_contains(layout, letter))
        return tn_explain(layout->error, "dimension '%c' appears twice", letter);
    layout->parts[layout->rank++] = (tn_layout_part){letter, 0};
    return true;
}

static bool add_block(tn_layout *layout, char letter, bool has_factor, int64_t factor) {
    if (!has_factor)
        return tn_explain(layout->error, "block '%c' has no factor before it", letter);
    if (!factor)
        return tn_explain(layout->error, "block '%c' has a factor of 0", letter);
    if (factor * tn_layout_block_size(layout, letter) > INT32_MAX)
        return tn_explain(layout->error,
                          "the factors of '%c' overflow: their product exceeds %" PRId32, letter,
                          INT32_MAX);
    layout->parts[layout->rank++] = (tn_layout_part){letter, (int32_t)factor};
    return true;
}

/* part = capital | digit+ small-letter */
static bool read_part(tn_layout *layout, const char **text) {
    size_t digits = strspn(*text, "0123456789");
    int64_t factor = digits ? strtoll(*text, NULL, 10) : 0;
    if (factor > INT32_MAX)
        return tn_explain(layout->error, "a factor overflows: the largest is %" PRId32, INT32_MAX);
    *text += digits;
    char letter = **text;
    if (!letter)
        return tn_explain(layout->error, "the factor %" PRId64 " has no letter after it", factor);
    ++*text;
    if (layout->rank == TN_LAYOUT_MAX_RANK)
        return tn_explain(layout->error, "it has more than %d dimensions and blocks",
                          TN_LAYOUT_MAX_RANK);
    if (tn_letter_is_dimension(letter))
        return add_dimension(layout, letter, digits > 0);
    if (tn_letter_is_block(letter))
        return add_block(layout, letter, digits > 0, factor);
    if (letter >= ' ' && letter <= '~')
        return tn_explain(layout->error, "'%c' is neither a letter nor a digit", letter);
    return tn_explain(layout->error, "the byte 0x%02x is neither a letter nor a digit",
                      (unsigned char)letter);
}

static bool read_parts(tn_layout *layout, const char *text) {
    if (!*text)
        return tn_explain(layout->error, "it is empty; the undefined layout is '%s'",
                          undefined_name);
    while (*text)
        if (!read_part(layout, &text))
            return false;
    TN_LAYOUT_EACH (part, layout) {
        char dimension = tn_letter_to_dimension(part->letter);
        if (!tn_layout_contains(layout, dimension))
            return tn_explain(layout->error, "block '%c' is missing its dimension '%c'",
                              part->letter, dimension);
    }
    return true;
}

/* Writes the descriptions of the positions from `first` up to `end`, and returns their end. */
static char *spell(char *text, const tn_layout *layout, int first, int end) {
    for (int position = first; position < end; position++)
        text += strlen(tn_layout_describe(layout, position, text));
    return text;
}

tn_layout tn_layout_parse(const char *name) {
    enum { MOST_QUOTED = 64 };
    tn_layout layout = {0};
    if (!name)
        return tn_layout_refusal("layout: the name is null");
    if (!strcmp(name, undefined_name))
        return layout;
    if (!read_parts(&layout, name))
        return tn_layout_refusal("layout '%.*s%s': %s", MOST_QUOTED, name,
                                 strlen(name) > MOST_QUOTED ? "..." : "", layout.error);
    spell(layout.name, &layout, 0, layout.rank);
    return layout;
}

static tn_layout parse_or_undefined(const char *name) {
    return tn_layout_parse(*name ? name : undefined_name);
}

const char *tn_layout_error(const tn_layout *layout) {
    return *layout->error ? layout->error : NULL;
}

const char *tn_layout_name(const tn_layout *layout) {
    return layout->rank ? layout->name : undefined_name;
}

int tn_layout_rank(const tn_layout *layout) {
    return layout->rank;
}

bool tn_layout_is_defined(const tn_layout *layout) {
    return layout->rank > 0;
}

bool tn_layout_equal(const tn_layout *a, const tn_layout *b) {
    return !tn_layout_error(a) && !tn_layout_error(b) && !strcmp(a->name, b->name);
}

bool tn_layout_convertible(const tn_layout *from, const tn_layout *to) {
    for (int letter = 'A'; letter <= 'Z'; letter++)
        if (tn_layout_contains(from, (char)letter) != tn_layout_contains(to, (char)letter))
            return false;
    return tn_layout_is_defined(from);
}

char tn_layout_letter(const tn_layout *layout, int position) {
    return (char)(position >= 0 && position < layout->rank ? layout->parts[position].letter : 0);
}

const char *tn_layout_describe(const tn_layout *layout, int position,
                               char text[TN_LAYOUT_PART_BYTES]) {
    char letter = tn_layout_letter(layout, position);
    if (tn_letter_is_block(letter))
        snprintf(text, TN_LAYOUT_PART_BYTES, "%" PRIu32 "%c",
                 (uint32_t)layout->parts[position].factor, letter);
    else
        snprintf(text, TN_LAYOUT_PART_BYTES, "%c", letter);
    return text;
}

int tn_layout_index_of(const tn_layout *layout, char letter) {
    for (int position = 0; position < layout->rank; position++)
        if (layout->parts[position].letter == letter)
            return position;
    return -1;
}

bool tn_layout_contains(const tn_layout *layout, char letter) {
    return tn_layout_index_of(layout, letter) >= 0;
}

int64_t tn_layout_block_size(const tn_layout *layout, char letter) {
    char block = tn_letter_to_block(letter);
    int64_t size = 1;
    TN_LAYOUT_EACH (part, layout)
        if (part->letter == block)
            size *= part->factor;
    return tn_layout_contains(layout, block) ? size : -1;
}

tn_layout tn_layout_append(const tn_layout *outer, const tn_layout *inner) {
    if (tn_layout_error(outer))
        return *outer;
    if (tn_layout_error(inner))
        return *inner;
    char name[2 * TN_LAYOUT_NAME_BYTES];
    snprintf(name, sizeof name, "%s%s", outer->name, inner->name);
    return parse_or_undefined(name);
}

tn_layout tn_layout_sublayout(const tn_layout *layout, int position, int length) {
    if (tn_layout_error(layout))
        return *layout;
    if (position < 0 || length < 0)
        return tn_layout_refusal("sublayout: the %s is negative",
                                 position < 0 ? "position" : "length");
    char name[TN_LAYOUT_NAME_BYTES] = "";
    spell(name, layout, position,
          length < layout->rank - position ? position + length : layout->rank);
    return parse_or_undefined(name);
}

tn_layout tn_layout_reverse(const tn_layout *layout) {
    if (!tn_layout_is_defined(layout))
        return *layout;
    char name[TN_LAYOUT_NAME_BYTES] = "";
    char *end = name;
    for (int position = layout->rank - 1; position >= 0; position--)
        end = spell(end, layout, position, position + 1);
    return tn_layout_parse(name);
}

tn_layout tn_layout_dimensions(const tn_layout *layout) {
    if (!tn_layout_is_defined(layout))
        return *layout;
    char name[TN_LAYOUT_MAX_RANK + 1] = "";
    int count = 0;
    TN_LAYOUT_EACH (part, layout)
        if (!part->factor)
            name[count++] = part->letter;
    return tn_layout_parse(name);
}

tn_layout tn_layout_split(const tn_layout *layout, char dimension, int position, int64_t size) {
    const char *old = tn_layout_name(layout);
    if (tn_layout_error(layout))
        return *layout;
    if (!tn_letter_is_dimension(dimension))
        return tn_layout_refusal("split: a dimension is named by a capital letter");
    if (!tn_layout_contains(layout, dimension))
        return tn_layout_refusal("split: dimension '%c' is absent from '%s'", dimension, old);
    if (tn_layout_block_size(layout, dimension) > 0)
        return tn_layout_refusal("split: dimension '%c' is already split in '%s'", dimension, old);
    if (position < 0 || position > layout->rank)
        return tn_layout_refusal("split: position %d is outside 0 to %d", position, layout->rank);
    if (size < 1)
        return tn_layout_refusal("split: the size %" PRId64 " is not positive", size);

    char name[2 * TN_LAYOUT_NAME_BYTES] = "";
    char *end = spell(name, layout, 0, position);
    end +=
        snprintf(end, TN_LAYOUT_NAME_BYTES, "%" PRId64 "%c", size, tn_letter_to_block(dimension));
    spell(end, layout, position, layout->rank);
    return tn_layout_parse(name);
}
