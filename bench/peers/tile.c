/* A register tile as a user would write it, for the suite `tile`. */
#include <stdint.h>

#if defined __AVX512F__
enum { ROWS = 6, LANES = 16, VECTORS = 4 };
#elif defined __AVX2__
enum { ROWS = 6, LANES = 8, VECTORS = 2 };
#else
enum { ROWS = 6, LANES = 4, VECTORS = 4 };
#endif

const int user_tile_columns = LANES * VECTORS;

typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

void user_tile(const float *a, const float *b, float *c, int64_t depth, int64_t lda, int64_t ldb,
               int64_t ldc) {
    vector totals[ROWS][VECTORS];
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++)
#pragma GCC unroll 6
        for (int v = 0; v < VECTORS; v++)
            totals[m][v] = ((const vector *)(c + m * ldc))[v];
    for (int64_t k = 0; k < depth; k++)
#pragma GCC unroll 6
        for (int m = 0; m < ROWS; m++)
#pragma GCC unroll 6
            for (int v = 0; v < VECTORS; v++)
                totals[m][v] += a[m * lda + k] * ((const vector *)(b + k * ldb))[v];
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++)
#pragma GCC unroll 6
        for (int v = 0; v < VECTORS; v++)
            ((vector *)(c + m * ldc))[v] = totals[m][v];
}
