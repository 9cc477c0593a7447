#include "tests/support/text_file.h"

#include <stdio.h>
#include <stdlib.h>

const char *text_file_read(tn_context *c, const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return NULL;
    char *all = NULL;
    size_t capacity = 0;
    const char *text = getdelim(&all, &capacity, 0, file) < 0 ? "" : tn_format(c, "%s", all);
    free(all);
    fclose(file);
    return text;
}

bool text_file_write(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool is_written = fputs(text, file) >= 0;
    return !fclose(file) && is_written;
}
