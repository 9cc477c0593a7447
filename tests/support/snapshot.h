/* A call's arguments as one block of bytes, and the call made with guard pages around each of them.
 * This needs only libc, as it also runs under emulation. */
#ifndef TESTS_SUPPORT_SNAPSHOT_H
#define TESTS_SUPPORT_SNAPSHOT_H

#include <stdbool.h>
#include <stddef.h>

enum { SNAPSHOT_MAX_ARGUMENTS = 64 };

typedef struct snapshot_argument {
    size_t at, bytes; /* where it lies in the snapshot */
    size_t origin;    /* how far into those bytes its pointer points */
    size_t alignment;
    bool is_written;
} snapshot_argument;

typedef struct snapshot {
    size_t bytes; /* of this header and the data after it */
    int result;
    bool has_strayed; /* the call wrote beside an argument */
    int count;
    snapshot_argument arguments[SNAPSHOT_MAX_ARGUMENTS];
} snapshot;

static inline void *snapshot_pointer(const snapshot *s, int argument) {
    return (char *)s + s->arguments[argument].at + s->arguments[argument].origin;
}

typedef enum placement {
    PLACED_BEFORE_GUARD,
    PLACED_AFTER_GUARD,
    PLACED_ASKEW, /* aligned no better than it has to be */
    PLACEMENT_COUNT,
} placement;

typedef int snapshot_function(void *data, void *const *arguments);

/* Calls `function` on a 128 KiB stack, with read-only inputs, and updates the snapshot. */
void snapshot_call(snapshot *s, placement where, snapshot_function *function, void *data);

#endif
