/* The arena, the lists and text that grow in it, and the errors that leave by longjmp. */
#include "ir/context.h"

#include "ir/stack.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK_BYTES = 8 << 10, LARGEST_CHUNK_BYTES = 1 << 20, GRAIN = 16 };

struct tn_chunk {
    _Alignas(GRAIN) struct tn_chunk *next;
};

void tn_context_release(tn_context *c) {
    for (struct tn_chunk *chunk = c->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *c = (tn_context){0};
}

typedef struct attempt {
    tn_context *c;
    void (*job)(void *data);
    void *data;
    bool is_done;
} attempt;

static void run_attempt(void *data) {
    attempt *a = data;
    jmp_buf here;
    a->c->handler = &here;
    if (setjmp(here))
        return;
    a->job(a->data);
    a->is_done = true;
}

static const char OUT_OF_MEMORY[] = "out of memory";

bool tn_ran_out_of_memory(const tn_context *c) {
    return c->error == OUT_OF_MEMORY;
}

static void note_lack_of_memory(tn_context *c) {
    c->error = OUT_OF_MEMORY;
    c->error_place = TN_NOWHERE;
}

/* The handler is set on the large stack, so that no longjmp leaves it. */
bool tn_try(tn_context *c, void (*job)(void *data), void *data) {
    jmp_buf *outer = c->handler;
    attempt a = {c, job, data, false};
    if (!tn_on_large_stack(run_attempt, &a))
        note_lack_of_memory(c);
    c->handler = outer;
    return a.is_done;
}

void tn_rethrow(tn_context *c) {
    longjmp(*c->handler, 1);
}

static _Noreturn void fail_for_memory(tn_context *c) {
    note_lack_of_memory(c);
    tn_rethrow(c);
}

void *tn_allocate(tn_context *c, size_t bytes) {
    if (bytes > SIZE_MAX / 2)
        fail_for_memory(c);
    bytes = (bytes + GRAIN - 1) / GRAIN * GRAIN;
    if (!c->free || bytes > (size_t)(c->end - c->free)) {
        size_t size = c->allocated < FIRST_CHUNK_BYTES     ? FIRST_CHUNK_BYTES
                      : c->allocated > LARGEST_CHUNK_BYTES ? LARGEST_CHUNK_BYTES
                                                           : c->allocated;
        size = size < bytes ? bytes : size;
        struct tn_chunk *chunk = malloc(sizeof *chunk + size);
        if (!chunk)
            fail_for_memory(c);
        chunk->next = c->chunks;
        c->chunks = chunk;
        c->free = (char *)(chunk + 1);
        c->end = c->free + size;
        c->allocated += size;
    }
    c->free += bytes;
    return memset(c->free - bytes, 0, bytes);
}

void *tn_duplicate(tn_context *c, const void *data, size_t bytes) {
    void *copy = tn_allocate(c, bytes);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

void *tn_grow(tn_context *c, void *items, int count, int *capacity, size_t item_bytes) {
    if (count < *capacity)
        return items;
    if (count > INT_MAX / 4)
        fail_for_memory(c);
    int old_capacity = *capacity;
    void *larger = tn_allocate(c, (size_t)(2 * count + 4) * item_bytes);
    *capacity = 2 * count + 4;
    return items ? memcpy(larger, items, (size_t)old_capacity * item_bytes) : larger;
}

static void append_list(tn_context *c, tn_text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0 || length > INT_MAX / 4)
        fail_for_memory(c);
    text->items = tn_grow(c, text->items, text->count + length, &text->capacity, 1);
    text->count += vsnprintf(text->items + text->count, (size_t)length + 1, format, arguments);
}

void tn_append(tn_context *c, tn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(c, text, format, arguments);
    va_end(arguments);
}

char *tn_format(tn_context *c, const char *format, ...) {
    tn_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    append_list(c, &text, format, arguments);
    va_end(arguments);
    return text.items;
}

void tn_fail(tn_context *c, tn_place where, const char *format, ...) {
    tn_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    append_list(c, &text, format, arguments);
    va_end(arguments);
    c->error = text.items;
    c->error_place = where;
    tn_rethrow(c);
}

void tn_check_limit(tn_context *c, tn_place where, int count, int limit, const char *what) {
    if (count > limit)
        tn_fail(c, where, "too many %s; the limit is %d", what, limit);
}
