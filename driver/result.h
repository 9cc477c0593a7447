/* The names and meanings of a compiled kernel's results. */
#ifndef TN_DRIVER_RESULT_H
#define TN_DRIVER_RESULT_H

#include <tenon/compile.h>

enum { TN_RESULT_COUNT = TN_ERROR_ARGUMENT + 1 };

/* "TN_OK", ... */
const char *tn_result_name(tn_result result);

#endif
