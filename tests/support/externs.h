/* Stand-ins for extern intrinsics, which interpret their definitions and keep count. */
#ifndef TESTS_SUPPORT_EXTERNS_H
#define TESTS_SUPPORT_EXTERNS_H

#include "tests/support/trial.h"

/* The most parameters and size names that such an intrinsic may have. */
enum { EXTERN_MAX_WORDS = 16 };

/* Adds a link to the sample's options for each extern symbol that has none. Such an intrinsic takes
 * only tensors and sizes. The stand-ins serve one sample at a time. */
void externs_link(sample *s);

/* Since then: how often they were called, and the last value passed for a size name. */
int externs_call_count(void);
int64_t externs_last_size(int position);

#endif
