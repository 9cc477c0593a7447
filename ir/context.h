/* An arena and the first error: what a kernel owns, and what each compilation owns. */
#ifndef TN_IR_CONTEXT_H
#define TN_IR_CONTEXT_H

#include <setjmp.h>
#include <tenon/base.h>

#define TN_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define TN_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define TN_NOWHERE ((tn_place){0})

/* A set of values that are stored once each, so that equal values have equal addresses. */
typedef struct tn_pool {
    struct tn_pool_slot *slots;
    size_t count, capacity;
} tn_pool;

/* All zero is an empty context. */
typedef struct tn_context {
    struct tn_chunk *chunks;
    char *free, *end;
    size_t allocated;
    jmp_buf *handler;
    const char *error; /* the cause, perhaps with further lines such as "  hint: ..." */
    tn_place error_place;
    tn_pool indices, atoms, nodes, arrays;
    int last_id;     /* numbers variables, atoms, nodes and buffers in order of creation */
    int last_visit;  /* numbers traversals, which mark the atoms and nodes that they reach */
    bool overflowed; /* some index arithmetic has left the range of i64 */
} tn_context;

void tn_context_release(tn_context *c);

/* These bracket index arithmetic whose overflow is no error, but only leaves an answer unknown.
 * The second says whether that arithmetic overflowed, and gives the flag its `outer` value back. */
static inline bool tn_overflow_begin(tn_context *c) {
    bool outer = c->overflowed;
    c->overflowed = false;
    return outer;
}
static inline bool tn_overflow_end(tn_context *c, bool outer) {
    bool has_overflowed = c->overflowed;
    c->overflowed = outer;
    return has_overflowed;
}

/* Runs `job` on a large stack (stack.h). False if it failed; the error stays in the context. */
bool tn_try(tn_context *c, void (*job)(void *data), void *data);

/* Records an error and leaves for the innermost tn_try. Whoever holds anything outside the arena
 * releases it after a tn_try of their own, and then passes the error on with tn_rethrow. */
_Noreturn void tn_fail(tn_context *c, tn_place where, const char *format, ...) TN_PRINTF(3);
_Noreturn void tn_rethrow(tn_context *c);
/* Whether the latest error was a failed allocation. */
bool tn_ran_out_of_memory(const tn_context *c);

/* Fails with "too many WHAT; the limit is LIMIT" if `count` is above it. */
void tn_check_limit(tn_context *c, tn_place where, int count, int limit, const char *what);

/* Fails for a fault of Tenon's own. */
#define TN_ASSERT(c, condition)                                                                    \
    ((condition) ? (void)0 : tn_fail(c, TN_NOWHERE, "internal error: %s: %s", __func__, #condition))

/* Zeroed memory that lasts as long as the context. Fails rather than return null. */
void *tn_allocate(tn_context *c, size_t bytes) __attribute__((returns_nonnull));
void *tn_duplicate(tn_context *c, const void *data, size_t bytes) __attribute__((returns_nonnull));
#define TN_NEW(c, type, count) ((type *)tn_allocate(c, sizeof(type) * (size_t)(count)))
#define TN_MAKE(c, type, ...) ((type *)tn_duplicate(c, &(type){__VA_ARGS__}, sizeof(type)))

/* Finds the value whose first `key_bytes` equal those of `value`, or stores a copy of all
 * `bytes`, and says so in `is_new` unless that is null. */
void *tn_intern(tn_context *c, tn_pool *pool, const void *value, size_t key_bytes, size_t bytes,
                bool *is_new);

/* A pool as a map from pairs of addresses. The slot starts out null. */
const void **tn_map_slot(tn_context *c, tn_pool *pool, const void *a, const void *b);
/* A pool as a set of addresses. Adding says whether the member is new. */
bool tn_set_add(tn_context *c, tn_pool *pool, const void *member);
bool tn_set_has(tn_context *c, tn_pool *pool, const void *member);

/* A growing array in the arena. All zero is empty. A slice of another list, {items, count, 0}, is
 * only for reading: growing keeps no more than `capacity` items. */
#define TN_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        int count, capacity;                                                                       \
    }
void *tn_grow(tn_context *c, void *items, int count, int *capacity, size_t item_bytes)
    __attribute__((returns_nonnull));
#define TN_PUSH(c, list, ...)                                                                      \
    do {                                                                                           \
        __typeof__(*(list).items) pushed = (__VA_ARGS__);                                          \
        (list).items = (__typeof__((list).items))tn_grow(c, (void *)(list).items, (list).count,    \
                                                         &(list).capacity, sizeof pushed);         \
        (list).items[(list).count++] = pushed;                                                     \
    } while (0)
/* For a copy of a list: the next push moves its items, and so leaves the original's alone. */
#define TN_UNSHARE(list) ((list).capacity = (list).count)
/* Declares `item` as a copy of each element in turn, and `item_at` as its position. The outer loop
 * runs once, and only serves to declare that. */
#define TN_EACH(item, list)                                                                        \
    for (int item##_at = 0, item##_more = 1; item##_more; item##_more = 0)                         \
        for (__typeof__(*(list).items) item;                                                       \
             item##_at < (list).count && ((item) = (list).items[item##_at], true); item##_at++)
/* Likewise for a list that a call builds, which TN_EACH would build anew in each iteration. */
#define TN_EACH_OF(item, call)                                                                     \
    for (__typeof__(call) item##_all = (call), *item##_once = &item##_all; item##_once;            \
         item##_once = NULL)                                                                       \
        TN_EACH (item, item##_all)

/* Growing text in the arena; `items` is null until something is appended, then terminated. */
typedef TN_LIST(char) tn_text;
void tn_append(tn_context *c, tn_text *text, const char *format, ...) TN_PRINTF(3);
char *tn_format(tn_context *c, const char *format, ...) TN_PRINTF(2);

/* The candidate that `name` is most likely a misspelling of, as "; did you mean 'x'?", or "". */
const char *tn_suggest(tn_context *c, const char *name, const char *const *candidates, int count);

#endif
