/* Providers, which are found in the process's registry or in a compilation's libraries. */
#ifndef TN_DRIVER_PROVIDER_H
#define TN_DRIVER_PROVIDER_H

#include "driver/compilation.h"

/* Both fail, at `where`, if no provider has the name. */
const tn_provider *tn_find_provider(tn_compilation *compilation, const char *name, tn_place where);
tn_intrinsics tn_provider_intrinsics(tn_compilation *compilation, const char *name, tn_place where);

#endif
