#ifndef TN_LOWER_CODE_SIZE_H
#define TN_LOWER_CODE_SIZE_H

#include "ir/statement.h"

/* About how many LLVM instructions the statement becomes, once it is vectorized. */
int64_t tn_code_size(tn_context *c, const tn_statement *s);

#endif
