/* The addresses of the C functions that JIT code calls. */
#ifndef TN_DRIVER_LINKS_H
#define TN_DRIVER_LINKS_H

#include "driver/compilation.h"

typedef TN_LIST(tn_link) tn_links;

/* Each address that the schedules could need, found without lowering: from their intrinsics and
 * providers, the options' links, and then the libraries. Fails if a symbol has two. */
tn_links tn_links_gather(tn_compilation *compilation, tn_schedules schedules);

/* The address of a symbol among `links`, or else in this process; null if it is in neither. */
tn_function_pointer tn_links_find(tn_links links, const char *symbol);

/* A symbol of the shared library at `path`, or null. The library stays loaded. */
tn_function_pointer tn_library_find(tn_context *c, const char *path, const char *symbol);

/* Whether libc or libm defines it. */
bool tn_is_in_c_library(tn_context *c, const char *symbol);

#endif
