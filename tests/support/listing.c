#include "tests/support/listing.h"

#include "ir/interpreter.h"
#include "ir/interpreter/arithmetic.h"

#include <stdlib.h>
#include <string.h>

static const char SEPARATORS[] = "= \n;,";

listing listing_parse(tn_context *c, const char *text) {
    listing list = {0};
    while (text && *(text += strspn(text, SEPARATORS))) {
        int length = (int)strcspn(text, SEPARATORS);
        const char *word = tn_format(c, "%.*s", length, text);
        text += length;
        if (text[strspn(text, " ")] == '=')
            TN_PUSH(c, list, (listed){.name = word + (*word == '?'), .is_marked = *word == '?'});
        else if (list.count)
            TN_PUSH(c, list.items[list.count - 1].values, word);
        else
            tn_fail(c, TN_NOWHERE, "the test gives the value '%s' no name", word);
    }
    return list;
}

const listed *listing_find(listing list, const char *name) {
    TN_EACH (item, list)
        if (!strcmp(item.name, name) && item.values.count)
            return &list.items[item_at];
    return NULL;
}

void listed_store(tn_context *c, const listed *item, int64_t n, tn_type type, void *address) {
    const char *word = item->values.items[n % item->values.count];
    char *end;
    if (*word == '#')
        tn_word_store(type, address, strtoull(word + 1, &end, 16));
    else if (tn_type_is_float(type))
        tn_element_set(type, address, strtod(word, &end));
    else
        tn_word_store(type, address, strtoull(word, &end, 0));
    if (*end)
        tn_fail(c, TN_NOWHERE, "the test's '%s' is no %s", word, tn_type_name(type));
}
