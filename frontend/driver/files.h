/* Reading files, and writing several so that either all appear or none does. */
#ifndef TN_FRONTEND_DRIVER_FILES_H
#define TN_FRONTEND_DRIVER_FILES_H

#include "frontend/driver/compilation.h"

bool tn_is_folder(const char *path);

/* False, with errno set, unless every byte was written. */
bool tn_write_all(int descriptor, tn_bytes bytes);

/* The content of a file or pipe. Stops after `limit` bytes, or soon if it does not begin with
 * `magic`. */
tn_bytes tn_read_file(tn_compilation *compilation, const char *path, size_t limit,
                      const char *magic);

/* A file that will replace `path`. Until then it lies in a private folder beside it, which goes
 * when the compilation ends, with everything in it. */
typedef struct tn_file_draft {
    const char *path, *folder, *file;
} tn_file_draft;

tn_file_draft tn_draft_begin(tn_compilation *compilation, const char *path);

/* Writes a file in the draft's folder, and gives its path. A null name is the draft's own file. */
const char *tn_draft_write(tn_context *c, const tn_file_draft *draft, const char *name,
                           tn_bytes bytes);

/* Moves each draft's file to its path. If one cannot be moved, the old files are put back. */
void tn_drafts_commit(tn_context *c, const tn_file_draft *drafts, int count);

#endif
