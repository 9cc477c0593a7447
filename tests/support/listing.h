/* Lists of named values, as trials spell them: "M=17 ?N=5" or "A = 1 2 3; B = 4". */
#ifndef TESTS_SUPPORT_LISTING_H
#define TESTS_SUPPORT_LISTING_H

#include "ir/step.h"

typedef struct listed {
    const char *name;
    bool is_marked; /* with a question mark */
    tn_names values;
} listed;

typedef TN_LIST(listed) listing;

listing listing_parse(tn_context *c, const char *text);

/* Null if the name is not listed. */
const listed *listing_find(listing list, const char *name);

/* Stores the nth value, counting round and round. */
void listed_store(tn_context *c, const listed *item, int64_t n, tn_type type, void *address);

#endif
