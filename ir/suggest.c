/* Finding the name that a misspelt one was meant to be. */
#include "ir/context.h"

#include <string.h>
#include <strings.h>

/* Whether at most `edits` insertions, deletions, changes or swaps turn one word into the other. */
static bool is_within(const char *a, const char *b, int edits) {
    for (; *a && !strncasecmp(a, b, 1); a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= (size_t)edits;
    if (!edits)
        return false;
    return is_within(a + 1, b, edits - 1) || is_within(a, b + 1, edits - 1) ||
           is_within(a + 1, b + 1, edits - 1) ||
           (a[0] == b[1] && a[1] == b[0] && is_within(a + 2, b + 2, edits - 1));
}

const char *tn_suggest(tn_context *c, const char *name, const char *const *candidates, int count) {
    int most_edits = strlen(name) > 4 ? 2 : strlen(name) > 1;
    for (int edits = 0; edits <= most_edits; edits++)
        for (int i = 0; i < count; i++)
            if (is_within(name, candidates[i], edits))
                return tn_format(c, "; did you mean '%s'?", candidates[i]);
    return "";
}
