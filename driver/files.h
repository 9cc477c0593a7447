/* Reading files, and writing several so that either all appear or none does. */
#ifndef TN_DRIVER_FILES_H
#define TN_DRIVER_FILES_H

#include "driver/compilation.h"

/* files.c */

/* As `mkdir -p` does. False, with errno set, if the folder is still missing. */
bool tn_make_folders(tn_context *c, const char *folder);

/* False, with errno set, unless every byte was written. */
bool tn_write_all(int descriptor, tn_bytes bytes);

/* The content of a file or pipe. Stops after `limit` bytes, or soon if it does not begin with
 * `magic`. */
tn_bytes tn_read_file(tn_compilation *compilation, const char *path, size_t limit,
                      const char *magic);

/* pending_files.c */

/* Fails if the output `path` names the kernel's source, or a library of the compilation. */
void tn_protect_inputs(tn_compilation *compilation, const tn_kernel *kernel, const char *path);

/* A file that will replace `path`. Until then it lies in a private folder, which goes when the
 * compilation ends, with everything in it. */
typedef struct tn_pending_file {
    const char *path;   /* as it was given */
    const char *target; /* absolute, and past any symbolic links */
    const char *folder, *file;
    bool is_stream; /* the target is a FIFO, a device or an open descriptor, such as /dev/stdout */
    int descriptor; /* that descriptor, or -1 */
} tn_pending_file;

tn_pending_file tn_file_begin(tn_compilation *compilation, const char *path);

/* One that has no target, and is never committed. Errors name it by `description`. */
tn_pending_file tn_file_temporary(tn_compilation *compilation, const char *description);

/* Writes a file in the pending file's folder, and gives its path. A null name is the pending file
 * itself. */
const char *tn_file_write(tn_context *c, const tn_pending_file *pending, const char *name,
                          tn_bytes bytes);

/* Gives each target its pending file's content. An old file keeps its mode, owner and other names.
 * If one cannot be written, or two files have one target, all but the streams are left as they
 * were. */
void tn_files_commit(tn_compilation *compilation, const tn_pending_file *files, int count);

#endif
