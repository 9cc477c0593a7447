/* Programs that define kernels in C and write them out during a build. */
#ifndef TENON_GENERATOR_H
#define TENON_GENERATOR_H

#include <tenon/base.h>

/* Builds the kernels as main's arguments say, which are those that tenon_add_kernels passes:
 *
 *     PROGRAM OUTPUT [-D NAME=N]... [--target T] [--threads N] [--link FILE.so]...
 *                    [--ignore-unknown-sizes]
 *
 * False on an error, which tn_error() gives for the first kernel. It prints warnings to
 * standard error, and uses getopt's globals. */
TN_API bool tn_generate(tn_kernel *const *kernels, int count, int argc, char **argv);

#endif
