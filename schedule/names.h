/* Sets of names, and new names that differ from all in a set. */
#ifndef TN_SCHEDULE_NAMES_H
#define TN_SCHEDULE_NAMES_H

#include "ir/context.h"

#include <string.h>

/* The set's own copy of the name, so that equal names are one pointer. `is_new` may be null. */
static inline const char *tn_name_intern(tn_context *c, tn_pool *names, const char *name,
                                         bool *is_new) {
    size_t bytes = strlen(name) + 1;
    return tn_intern(c, names, name, bytes, bytes, is_new);
}

/* Adds `owner.suffix`, or the first of `owner.suffix2`, `owner.suffix3`, ... that is free. */
static inline const char *tn_name_fresh(tn_context *c, tn_pool *names, const char *owner,
                                        const char *suffix) {
    bool is_new;
    const char *name = tn_name_intern(c, names, tn_format(c, "%s.%s", owner, suffix), &is_new);
    for (int number = 2; !is_new; number++)
        name = tn_name_intern(c, names, tn_format(c, "%s.%s%d", owner, suffix, number), &is_new);
    return name;
}

#endif
