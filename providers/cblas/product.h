/* Matrix products of any size and with any strides: by BLAS wherever it can express them. */
#ifndef TN_PROVIDERS_CBLAS_PRODUCT_H
#define TN_PROVIDERS_CBLAS_PRODUCT_H

#include <stdbool.h>
#include <stdint.h>

/* Strides are in elements. */
typedef struct tn_matrix {
    const void *data;
    int64_t row_stride, column_stride;
} tn_matrix;

/* c[m, n] = sum(a[m, k] * b[k, n]), plus its old value if it accumulates. */
typedef struct tn_product {
    bool is_double, accumulates;
    tn_matrix a, b, c;
    int64_t m, n, k;
} tn_product;

void tn_product_compute(tn_product product);

#endif
