/* A kernel's symbol table, and new names that clash with nothing in it. */
#include "frontend/builder/builder.h"

#include <string.h>

tn_meaning *tn_meaning_of(tn_builder *b, const char *name) {
    tn_context *c = &b->context;
    const char *kept = tn_intern(c, &b->names, name, strlen(name), strlen(name) + 1, NULL);
    const void **meaning = tn_map_slot(c, &b->meanings, kept, NULL);
    if (!*meaning)
        *meaning = TN_MAKE(c, tn_meaning, .name = kept);
    return (tn_meaning *)*meaning;
}

const char *tn_fresh_name(tn_builder *b, const char *stem) {
    tn_meaning *first = tn_meaning_of(b, stem);
    for (;;) {
        int number = ++first->last_number;
        tn_meaning *meaning =
            number > 1 ? tn_meaning_of(b, tn_format(&b->context, "%s%d", stem, number)) : first;
        if (!meaning->is_tensor_name && !meaning->value && !meaning->is_in_schedule)
            return meaning->name;
    }
}

const char *tn_free_axis_name(tn_builder *b, const char *name, tn_names taken) {
    const tn_meaning *meaning = tn_meaning_of(b, name);
    for (int number = 2;; number++) {
        bool is_free = !meaning->value || tn_is_axis(meaning->value);
        TN_EACH (other, taken)
            is_free &= strcmp(other, meaning->name) != 0;
        if (is_free)
            return meaning->name;
        meaning = tn_meaning_of(b, tn_format(&b->context, "%.*s%d", TN_MAX_NAME / 2, name, number));
    }
}
