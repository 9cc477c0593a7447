/* The C header that goes with an object. */
#ifndef TN_DRIVER_HEADER_H
#define TN_DRIVER_HEADER_H

#include "driver/compilation.h"

/* Fails if a program could not declare and link a function with the name of the compilation's
 * kernel, because the compiler or the C library has taken it. */
void tn_header_check_name(tn_compilation *compilation);

const char *tn_header_text(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                           const tn_unit *unit);

#endif
