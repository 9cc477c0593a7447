/* Kernels as files, for other programs to link. The calls are in tenon/compile.h. */
#ifndef TN_DRIVER_BUILD_H
#define TN_DRIVER_BUILD_H

#include <tenon/compile.h>

/* Whether the path's ending names a kind of file that can be built. */
bool tn_is_build_path(const char *path);

#endif
