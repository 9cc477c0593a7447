/* Kernels as files, for other programs to link: each part under the name of its file. The public
 * calls are in tenon/compile.h. */
#ifndef TN_DRIVER_BUILD_H
#define TN_DRIVER_BUILD_H

#include "driver/files.h"

/* build.c: whether the path's ending names a kind of file that can be built. */
bool tn_is_build_path(const char *path);

/* header.c */
const char *tn_header_text(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                           const tn_unit *unit);

/* result.c: the declaration of tn_result, for such a header. */
void tn_append_results(tn_context *c, tn_text *text);

/* toolchain.c: each writes the pending file itself. */
void tn_make_archive(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_unit *unit, tn_bytes object);
void tn_make_shared_library(tn_compilation *compilation, const tn_pending_file *pending,
                            const tn_unit *unit, tn_bytes object);

/* embed_runtime.cmake: the runtime's sources and headers, up to one with no path. */
typedef struct tn_embedded_file {
    const char *path; /* in the source tree */
    const unsigned char *text;
} tn_embedded_file;

extern const tn_embedded_file tn_runtime_files[];

#endif
