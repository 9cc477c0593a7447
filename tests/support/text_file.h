/* Whole text files. */
#ifndef TESTS_SUPPORT_TEXT_FILE_H
#define TESTS_SUPPORT_TEXT_FILE_H

#include "ir/context.h"

/* Null if it cannot be read. */
const char *text_file_read(tn_context *c, const char *path);
bool text_file_write(const char *path, const char *text);

#endif
