/* Archives and shared libraries, made from an object by the system's own tools. */
#ifndef TN_DRIVER_TOOLCHAIN_H
#define TN_DRIVER_TOOLCHAIN_H

#include "driver/files.h"

/* Each writes the pending file itself. */
void tn_make_archive(tn_compilation *compilation, const tn_pending_file *pending,
                     const tn_unit *unit, tn_bytes object);
void tn_make_shared_library(tn_compilation *compilation, const tn_pending_file *pending,
                            const tn_unit *unit, tn_bytes object);

/* The runtime's sources and headers, by their paths in the source tree, up to one with no path. */
typedef struct tn_embedded_file {
    const char *path;
    const unsigned char *text;
} tn_embedded_file;

extern const tn_embedded_file tn_runtime_files[];

#endif
