/* Estimates of how large code is, for the passes and the scheduler that must limit its growth. */
#ifndef TN_LOWER_CODE_SIZE_H
#define TN_LOWER_CODE_SIZE_H

#include "ir/statement.h"

/* Before `vectorize`: about how many operations that would leave. */
int64_t tn_unrolled_size(tn_context *c, const tn_statement *s);

/* After it: about how many LLVM instructions the statement becomes. */
int64_t tn_code_size(tn_context *c, const tn_statement *s);

#endif
