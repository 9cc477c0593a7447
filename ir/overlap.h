/* The table in which a kernel describes its tensors to the overlap search of codegen/overlap.c. */
#ifndef TN_IR_OVERLAP_H
#define TN_IR_OVERLAP_H

#include <stdbool.h>
#include <stdint.h>

/* A tensor is a row of i64 words: these three, and then two for each of its `RANK` dimensions. */
enum {
    TN_ROW_BEGIN, /* the address of its lowest byte */
    TN_ROW_END,   /* the address after its highest byte, or 0 if it is empty */
    TN_ROW_RANK,  /* 0 for a dense tensor, which counts as one large element */
    TN_ROW_WORDS,
};
enum {
    TN_DIMENSION_STEP, /* the magnitude of its stride, in bytes */
    TN_DIMENSION_LAST, /* its extent less 1 */
    TN_DIMENSION_WORDS,
};

/* A TN_CALL of this built-in takes an i64 for the answer, and pointers to the table's first row,
 * its first output and its end. It answers 1 if it finds an output to share a byte with a row
 * before it, and otherwise 0. */
#define TN_FIND_OVERLAP ".find_overlap"

/* The search for one pair of rows whose ranges meet. JIT code exports it if it could have to
 * search. */
#define TN_ROWS_OVERLAP ".rows_overlap"
typedef bool tn_rows_overlap(const int64_t *a, const int64_t *b);

#endif
