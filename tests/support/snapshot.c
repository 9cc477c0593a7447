#include "tests/support/snapshot.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CANARY = 0xfd, GUARD_BYTES = 1 << 20, STACK_BYTES = 128 << 10 };

typedef struct region {
    unsigned char *start, *data, *end; /* a guard lies before `start`, and another at `end` */
} region;

typedef struct call {
    snapshot_function *function;
    void *data;
    void *arguments[SNAPSHOT_MAX_ARGUMENTS];
    int result;
} call;

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        abort();
    }
}

static size_t round_up(size_t n, size_t multiple) {
    return (n + multiple - 1) / multiple * multiple;
}

static region place(const snapshot *s, int index, placement where) {
    const snapshot_argument *a = &s->arguments[index];
    size_t skew = where == PLACED_ASKEW ? a->alignment * (size_t)(2 * index % 8 + 1) : 0;
    size_t lead = round_up(a->origin, a->alignment) - a->origin + skew;
    size_t used = round_up(lead + a->bytes, a->alignment);
    size_t size = round_up(used ? used : 1, (size_t)sysconf(_SC_PAGESIZE));
    unsigned char *guard =
        mmap(NULL, GUARD_BYTES + size + GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(guard != MAP_FAILED, "mmap");

    region r = {.start = guard + GUARD_BYTES, .end = guard + GUARD_BYTES + size};
    r.data = (where == PLACED_BEFORE_GUARD ? r.end - used : r.start) + lead;
    require(!mprotect(r.start, size, PROT_READ | PROT_WRITE), "mprotect");
    memset(r.start, CANARY, size);
    memcpy(r.data, (const char *)s + a->at, a->bytes);
    require(a->is_written || !mprotect(r.start, size, PROT_READ), "mprotect");
    return r;
}

static bool is_canary(const unsigned char *from, const unsigned char *to) {
    return from == to || (*from == CANARY && !memcmp(from, from + 1, (size_t)(to - from - 1)));
}

static void collect(snapshot *s, int index, region r) {
    const snapshot_argument *a = &s->arguments[index];
    memcpy((char *)s + a->at, r.data, a->bytes);
    s->has_strayed |= !is_canary(r.start, r.data) || !is_canary(r.data + a->bytes, r.end);
    munmap(r.start - GUARD_BYTES, GUARD_BYTES + (size_t)(r.end - r.start) + GUARD_BYTES);
}

static void *make_call(void *data) {
    call *c = data;
    c->result = c->function(c->data, c->arguments);
    return NULL;
}

static void call_on_small_stack(call *c) {
    pthread_attr_t attributes;
    pthread_t thread;
    require(!pthread_attr_init(&attributes) &&
                !pthread_attr_setstacksize(&attributes, STACK_BYTES) &&
                !pthread_attr_setguardsize(&attributes, GUARD_BYTES) &&
                !pthread_create(&thread, &attributes, make_call, c) && !pthread_join(thread, NULL),
            "pthread");
    pthread_attr_destroy(&attributes);
}

void snapshot_call(snapshot *s, placement where, snapshot_function *function, void *data) {
    call c = {.function = function, .data = data};
    region regions[SNAPSHOT_MAX_ARGUMENTS];
    int count = s->count;
    for (int i = 0; i < count; i++) {
        regions[i] = place(s, i, where);
        c.arguments[i] = regions[i].data + s->arguments[i].origin;
    }
    call_on_small_stack(&c);
    s->result = c.result;
    for (int i = 0; i < count; i++)
        collect(s, i, regions[i]);
}
