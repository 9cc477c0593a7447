#include "tools/command/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char magic[] = TN_NPY_MAGIC;
enum { MAGIC_BYTES = sizeof magic - 1, VERSION_BYTES = 2, HEADER_ALIGNMENT = 64 };

static const char native_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct reader {
    tn_context *c;
    const char *path;
    const char *at, *end; /* what is left of the header */
    tn_npy array;
    bool is_swapped, is_fortran;
} reader;

static _Noreturn void refuse(const reader *r, const char *cause) {
    tn_fail(r->c, TN_NOWHERE, "%s: %s", r->path, cause);
}

static const char *code_of(tn_context *c, tn_type type) {
    const char *kind = type == TN_BF16           ? "u"
                       : tn_type_is_float(type)  ? "f"
                       : tn_type_is_signed(type) ? "i"
                                                 : "u";
    return tn_format(c, "%s%d", kind, tn_type_size(type));
}

static void skip_spaces(reader *r) {
    while (r->at < r->end && isspace((unsigned char)*r->at))
        r->at++;
}

static bool accept(reader *r, const char *token) {
    skip_spaces(r);
    size_t length = strlen(token);
    if ((size_t)(r->end - r->at) < length || memcmp(r->at, token, length) != 0)
        return false;
    r->at += length;
    return true;
}

static void expect(reader *r, const char *token) {
    if (!accept(r, token))
        refuse(r, tn_format(r->c, "the .npy header is damaged: expected '%s'", token));
}

static const char *read_string(reader *r) {
    const char *quote = accept(r, "\"") ? "\"" : "'";
    if (*quote == '\'')
        expect(r, quote);
    const char *start = r->at;
    while (r->at < r->end && r->at - start < 64 && *r->at != *quote &&
           isgraph((unsigned char)*r->at))
        r->at++;
    const char *text = tn_format(r->c, "%.*s", (int)(r->at - start), start);
    expect(r, quote);
    return text;
}

/* descr = "'" ("<" | ">" | "|" | "=")? letter digit "'" */
static void read_type(reader *r) {
    if (accept(r, "["))
        refuse(r, "arrays of records are not supported");
    const char *text = read_string(r);
    bool has_order = *text && strchr("<>|=", *text);
    r->is_swapped = (*text == '<' || *text == '>') && *text != native_order;
    for (tn_type type = TN_F16; type <= TN_U64; type++)
        if (type != TN_BF16 && !strcmp(text + has_order, code_of(r->c, type)))
            r->array.type = type;
    if (!strcmp(text + has_order, "b1"))
        r->array.type = TN_U8;
    if (!strcmp(text + has_order, "V2")) /* two raw bytes, as which ml_dtypes saves a bfloat16 */
        r->array.type = TN_BF16;
    if (!r->array.type)
        refuse(r, tn_format(r->c, "the element type '%s' is not supported", text));
}

static void read_order(reader *r) {
    r->is_fortran = accept(r, "True");
    if (!r->is_fortran)
        expect(r, "False");
}

static int64_t read_extent(reader *r) {
    skip_spaces(r);
    const char *start = r->at;
    int64_t extent = 0;
    for (; r->at < r->end && isdigit((unsigned char)*r->at); r->at++)
        if (__builtin_mul_overflow(extent, 10, &extent) ||
            __builtin_add_overflow(extent, *r->at - '0', &extent))
            refuse(r, "an extent is too large");
    if (r->at == start)
        refuse(r, "the .npy header is damaged: expected an extent");
    accept(r, "L"); /* Python 2 wrote this after a long */
    return extent;
}

/* shape = "(" (extent ",")* extent? ")" */
static void read_shape(reader *r) {
    expect(r, "(");
    while (!accept(r, ")")) {
        if (r->array.rank == TN_MAX_STORED_RANK)
            refuse(r, tn_format(r->c, "the rank is above the limit of %d", TN_MAX_STORED_RANK));
        r->array.shape[r->array.rank++] = read_extent(r);
        if (!accept(r, ",")) {
            expect(r, ")");
            break;
        }
    }
}

/* header = "{" key ":" value "," key ":" value "," key ":" value ","? "}" */
static void read_header(reader *r) {
    struct {
        const char *key;
        void (*read)(reader *);
    } fields[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};
    expect(r, "{");
    for (int left = TN_COUNT(fields); left; left--) {
        const char *key = read_string(r);
        int f = 0;
        while (f < left && strcmp(key, fields[f].key) != 0)
            f++;
        if (f == left)
            refuse(r, tn_format(r->c, "the .npy header is damaged: unexpected key '%s'", key));
        expect(r, ":");
        fields[f].read(r);
        fields[f] = fields[left - 1]; /* so that no key comes twice */
        if (!accept(r, ",") && left > 1)
            expect(r, ",");
    }
    expect(r, "}");
    skip_spaces(r);
    if (r->at != r->end)
        refuse(r, "the .npy header is damaged: text follows its '}'");
}

static void find_header(reader *r, const char *bytes, size_t size) {
    size_t at = MAGIC_BYTES + VERSION_BYTES;
    if (size >= 4 && (!memcmp(bytes, "PK\3\4", 4) || !memcmp(bytes, "PK\5\6", 4)))
        refuse(r, "this is a zip archive, such as an .npz, and not a .npy file\n"
                  "  hint: `unzip` takes an .npz apart into one .npy file for each array");
    if (size < at || memcmp(bytes, magic, MAGIC_BYTES) != 0)
        refuse(r, "not a .npy file");
    int major = (uint8_t)bytes[MAGIC_BYTES], minor = (uint8_t)bytes[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor)
        refuse(r, tn_format(r->c, ".npy version %d.%d is not supported", major, minor));
    size_t length = 0;
    for (int shift = 0; shift < (major == 1 ? 16 : 32); shift += 8, at++)
        length |= at < size ? (size_t)(uint8_t)bytes[at] << shift : 0;
    if (at > size || length > size - at)
        refuse(r, "the file ends inside its header");
    r->at = bytes + at;
    r->end = r->at + length;
}

/* Sets the count of elements, and gives their size in bytes. As in NumPy, the other extents of an
 * empty array must fit too. */
static int64_t measure_data(reader *r) {
    tn_npy *array = &r->array;
    int64_t bytes = tn_type_size(array->type);
    array->count = 1;
    for (int d = 0; d < array->rank; d++) {
        if (array->shape[d] && __builtin_mul_overflow(bytes, array->shape[d], &bytes))
            refuse(r, "the array is too large");
        array->count *= array->shape[d];
    }
    return array->count ? bytes : 0;
}

/* Where the nth element of a column-major file lies in row-major order. */
static int64_t row_major_position(const tn_npy *array, int64_t n) {
    int64_t position = 0;
    for (int d = 0; d < array->rank; n /= array->shape[d++])
        position = position * array->shape[d] + n % array->shape[d];
    return position;
}

static void rearrange(const reader *r, const char *from) {
    int width = tn_type_size(r->array.type);
    for (int64_t n = 0; n < r->array.count; n++, from += width) {
        char *to = r->array.data + width * (r->is_fortran ? row_major_position(&r->array, n) : n);
        for (int b = 0; b < width; b++)
            to[b] = from[r->is_swapped ? width - 1 - b : b];
    }
}

tn_npy tn_npy_decode(tn_context *c, const char *path, const char *bytes, size_t size) {
    reader r = {.c = c, .path = path};
    find_header(&r, bytes, size);
    read_header(&r);
    int64_t wanted = measure_data(&r), found = bytes + size - r.end;
    if (wanted != found)
        refuse(&r, tn_format(c, "its shape needs %" PRId64 " bytes of data, but it has %" PRId64,
                             wanted, found));
    r.array.data = tn_duplicate(c, r.end, (size_t)found);
    if (r.is_swapped || r.is_fortran)
        rearrange(&r, r.end);
    return r.array;
}

char *tn_npy_encode(tn_context *c, const tn_npy *array, size_t *size) {
    int width = tn_type_size(array->type);
    tn_text header = {0};
    tn_append(c, &header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              width == 1 ? '|' : native_order, code_of(c, array->type));
    for (int d = 0; d < array->rank; d++)
        tn_append(c, &header, "%s%" PRId64, d ? ", " : "", array->shape[d]);
    tn_append(c, &header, "%s), }", array->rank == 1 ? "," : "");

    enum { PREFIX_BYTES = MAGIC_BYTES + VERSION_BYTES + 2 };
    int spaces = HEADER_ALIGNMENT - 1 - (PREFIX_BYTES + header.count) % HEADER_ALIGNMENT;
    tn_append(c, &header, "%*s\n", spaces, "");

    size_t header_bytes = (size_t)header.count, data_bytes = (size_t)(array->count * width);
    *size = PREFIX_BYTES + header_bytes + data_bytes;
    char *bytes = tn_allocate(c, *size);
    char *at = mempcpy(bytes, magic, MAGIC_BYTES);
    at = mempcpy(at, (uint8_t[]){1, 0, (uint8_t)header_bytes, (uint8_t)(header_bytes >> 8)}, 4);
    memcpy(mempcpy(at, header.items, header_bytes), array->data, data_bytes);
    return bytes;
}
