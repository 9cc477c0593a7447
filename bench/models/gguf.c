#include "gguf.h"

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TYPE_U32 = 4, TYPE_F32 = 6, TYPE_STRING = 8, TYPE_ARRAY = 9, TYPE_COUNT = 13 };
enum { MOST_DIMENSIONS = 4, USUAL_ALIGNMENT = 32 };

static const struct format {
    const char *name;
    uint64_t number, block_elements, block_bytes;
} formats[] = {{"F32", 0, 1, 4},
               {"F16", 1, 1, 2},
               {"Q4_0", 2, 32, 18},
               {"Q8_0", 8, 32, 34},
               {"Q4_K", 12, 256, 144}};

typedef struct cursor {
    const gguf_file *file;
    size_t at;
} cursor;

static const unsigned char *take(cursor *c, uint64_t count, uint64_t bytes) {
    if (bytes && count > (c->file->size - c->at) / bytes)
        errx(1, "%s ends within what starts at byte %zu", c->file->path, c->at);
    c->at += count * bytes;
    return c->file->bytes + c->at - count * bytes;
}

static uint64_t take_integer(cursor *c, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, take(c, 1, bytes), bytes);
    return value;
}

/* Whether the string at the cursor is the wanted one. */
static bool take_name(cursor *c, const char *wanted) {
    uint64_t length = take_integer(c, 8);
    const unsigned char *name = take(c, length, 1);
    return length == strlen(wanted) && memcmp(name, wanted, length) == 0;
}

static void skip_value(cursor *c, uint64_t type) {
    static const uint64_t sizes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
    uint64_t count = 1;
    if (type == TYPE_ARRAY) {
        type = take_integer(c, 4);
        count = take_integer(c, 8);
    }
    if (type >= TYPE_COUNT || type == TYPE_ARRAY)
        errx(1, "%s has a value of an unknown type before byte %zu", c->file->path, c->at);
    take(c, count, sizes[type]);
    for (; type == TYPE_STRING && count; count--)
        take_name(c, "");
}

/* Leaves the cursor at the key's value. If there is no such key, or `key` is null, it is left after
 * the last pair. */
static bool find_key(cursor *c, const char *key, uint64_t *type) {
    c->at = c->file->pairs;
    for (uint64_t i = 0; i < c->file->pair_count; i++) {
        bool is_it = take_name(c, key ? key : "");
        *type = take_integer(c, 4);
        if (key && is_it)
            return true;
        skip_value(c, *type);
    }
    return false;
}

typedef struct description {
    uint64_t columns, rows, format, offset;
} description;

static description take_description(cursor *c) {
    uint64_t rank = take_integer(c, 4);
    if (rank < 1 || rank > MOST_DIMENSIONS)
        errx(1, "%s has a tensor of a bad rank before byte %zu", c->file->path, c->at);
    description d = {.columns = take_integer(c, 8), .rows = 1};
    while (--rank)
        if (__builtin_mul_overflow(d.rows, take_integer(c, 8), &d.rows))
            errx(1, "%s has too large a tensor before byte %zu", c->file->path, c->at);
    d.format = take_integer(c, 4);
    d.offset = take_integer(c, 8);
    return d;
}

gguf_file gguf_open(const char *path) {
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        err(1, "%s", path);
    gguf_file file = {.path = path, .size = (size_t)status.st_size};
    file.bytes = mmap(NULL, file.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file.bytes == MAP_FAILED)
        err(1, "%s", path);
    close(descriptor);
    cursor c = {&file, 0};
    if (memcmp(take(&c, 4, 1), "GGUF", 4) != 0 || take_integer(&c, 4) != 3)
        errx(1, "%s is not a GGUF file of version 3", path);
    file.tensor_count = take_integer(&c, 8);
    file.pair_count = take_integer(&c, 8);
    file.pairs = c.at;
    uint64_t type;
    uint64_t alignment =
        find_key(&c, "general.alignment", &type) ? take_integer(&c, 4) : USUAL_ALIGNMENT;
    if (!alignment || alignment % 8)
        errx(1, "%s has an alignment that is no multiple of 8", path);
    find_key(&c, NULL, &type);
    file.tensors = c.at;
    for (uint64_t i = 0; i < file.tensor_count; i++) {
        take_name(&c, "");
        take_description(&c);
    }
    take(&c, (alignment - c.at % alignment) % alignment, 1);
    file.data = c.at;
    return file;
}

double gguf_number(const gguf_file *file, const char *key) {
    cursor c = {file, 0};
    uint64_t type = 0;
    if (!find_key(&c, key, &type) || (type != TYPE_U32 && type != TYPE_F32))
        errx(1, "%s has no number '%s'", file->path, key);
    if (type == TYPE_U32)
        return (double)take_integer(&c, 4);
    float value;
    memcpy(&value, take(&c, 1, sizeof value), sizeof value);
    return value;
}

/* The tensor's format, if it is known and the description is sound in it. */
static const struct format *format_of(const gguf_file *file, description d) {
    if (!d.columns || d.columns > file->size * 8 || d.offset % 4)
        return NULL;
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].number == d.format && d.columns % formats[i].block_elements == 0)
            return &formats[i];
    return NULL;
}

gguf_tensor gguf_find(const gguf_file *file, const char *name) {
    cursor c = {file, file->tensors};
    for (uint64_t i = 0; i < file->tensor_count; i++) {
        bool is_it = take_name(&c, name);
        description d = take_description(&c);
        const struct format *format = is_it ? format_of(file, d) : NULL;
        if (!format)
            continue;
        uint64_t row_bytes = d.columns / format->block_elements * format->block_bytes;
        c.at = file->data;
        take(&c, d.offset, 1);
        return (gguf_tensor){format->name, (int64_t)d.rows, (int64_t)row_bytes,
                             take(&c, d.rows, row_bytes)};
    }
    errx(1, "%s has no tensor '%s' in a known format", file->path, name);
}
