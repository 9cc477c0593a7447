/* Kernels as files, for other programs to link: each part under the name of its file. The public
 * calls are in tenon/compile.h. */
#ifndef TN_DRIVER_BUILD_H
#define TN_DRIVER_BUILD_H

#include "driver/files.h"
#include "driver/unit.h"

#include <stdio.h>

/* build.c: whether the path's ending names a kind of file that can be built. */
bool tn_is_build_path(const char *path);

/* build.c: tn_build_all, which also prints any warnings unless the stream is null. */
bool tn_build_and_warn(tn_kernel *const *kernels, int count, const char *path,
                       const tn_options *options, FILE *warnings);

/* header.c: the C type of a scalar, or of the elements behind a pointer. */
const char *tn_c_type(tn_context *c, tn_type type, bool is_pointer);

/* header.c */
const char *tn_header_text(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                           const tn_linkable *linkable);

/* result.c: the declaration of tn_result, for such a header. */
void tn_append_results(tn_context *c, tn_text *text);

#endif
