#include "providers/cblas/product.h"

#include <cblas.h>
#include <limits.h>
#include <stdlib.h>

static void *element(const tn_product *p, tn_matrix x, int64_t row, int64_t column) {
    int64_t width = p->is_double ? sizeof(double) : sizeof(float);
    return (char *)x.data + (row * x.row_stride + column * x.column_stride) * width;
}

#define MULTIPLY_IN_LOOPS(real)                                                                    \
    for (int64_t i = 0; i < p->m; i++)                                                             \
        for (int64_t j = 0; j < p->n; j++) {                                                       \
            real *result = element(p, p->c, i, j), sum = p->accumulates ? *result : 0;             \
            for (int64_t r = 0; r < p->k; r++)                                                     \
                sum += *(real *)element(p, p->a, i, r) * *(real *)element(p, p->b, r, j);          \
            *result = sum;                                                                         \
        }

static void multiply_in_loops(const tn_product *p) {
    if (p->is_double) {
        MULTIPLY_IN_LOOPS(double)
    } else {
        MULTIPLY_IN_LOOPS(float)
    }
}

/* A matrix as BLAS sees it. The leading dimension is 0 if it cannot. */
typedef struct view {
    enum CBLAS_TRANSPOSE transposition;
    int leading;
} view;

/* The stride along an extent of 1 is never used, so any that suits BLAS will do. */
static int leading_dimension(int64_t stride, int64_t count, int64_t inner_stride, int64_t length) {
    if (inner_stride != 1 && length > 1)
        return 0;
    return count == 1 ? (int)length : stride >= length && stride <= INT_MAX ? (int)stride : 0;
}

static view view_of(tn_matrix x, int64_t rows, int64_t columns) {
    int leading = leading_dimension(x.row_stride, rows, x.column_stride, columns);
    if (leading)
        return (view){CblasNoTrans, leading};
    return (view){CblasTrans, leading_dimension(x.column_stride, columns, x.row_stride, rows)};
}

static bool try_gemm(const tn_product *p) {
    view a = view_of(p->a, p->m, p->k), b = view_of(p->b, p->k, p->n);
    view c = view_of(p->c, p->m, p->n);
    if (!a.leading || !b.leading || !c.leading || c.transposition != CblasNoTrans)
        return false;
    int m = (int)p->m, n = (int)p->n, k = (int)p->k;
    if (p->is_double)
        cblas_dgemm(CblasRowMajor, a.transposition, b.transposition, m, n, k, 1, p->a.data,
                    a.leading, p->b.data, b.leading, p->accumulates, (void *)p->c.data, c.leading);
    else
        cblas_sgemm(CblasRowMajor, a.transposition, b.transposition, m, n, k, 1, p->a.data,
                    a.leading, p->b.data, b.leading, p->accumulates, (void *)p->c.data, c.leading);
    return true;
}

/* 0 if BLAS cannot step so: some of them multiply the step by the length in an int. */
static int increment(int64_t stride, int64_t length) {
    return length == 1 ? 1 : llabs(stride) <= INT_MAX / length ? (int)stride : 0;
}

static bool try_gemv(const tn_product *p) {
    view a = view_of(p->a, p->m, p->k);
    int x_step = increment(p->b.row_stride, p->k), y_step = increment(p->c.row_stride, p->m);
    if (p->n != 1 || !a.leading || !x_step || !y_step)
        return false;
    if (!p->accumulates) { /* with a beta of 0, some BLAS would keep an old NaN */
        tn_product clearing = *p;
        clearing.k = 0;
        multiply_in_loops(&clearing);
    }
    /* BLAS takes a vector by its lowest address. */
    const void *x = element(p, p->b, x_step < 0 ? p->k - 1 : 0, 0);
    void *y = element(p, p->c, y_step < 0 ? p->m - 1 : 0, 0);
    bool is_plain = a.transposition == CblasNoTrans;
    int rows = (int)(is_plain ? p->m : p->k), columns = (int)(is_plain ? p->k : p->m);
    if (p->is_double)
        cblas_dgemv(CblasRowMajor, a.transposition, rows, columns, 1, p->a.data, a.leading, x,
                    x_step, 1, y, y_step);
    else
        cblas_sgemv(CblasRowMajor, a.transposition, rows, columns, 1, p->a.data, a.leading, x,
                    x_step, 1, y, y_step);
    return true;
}

/* BLAS takes extents as ints, so a larger one is halved. False if none is. */
static bool try_halves(const tn_product *p) {
    tn_product first = *p, second = *p;
    int64_t m = 0, n = 0, k = 0; /* where the second half starts */
    if (p->m > INT_MAX)
        m = first.m = p->m / 2;
    else if (p->n > INT_MAX)
        n = first.n = p->n / 2;
    else if (p->k > INT_MAX)
        k = first.k = p->k / 2;
    else
        return false;
    second.m -= m;
    second.n -= n;
    second.k -= k;
    second.a.data = element(p, p->a, m, k);
    second.b.data = element(p, p->b, k, n);
    second.c.data = element(p, p->c, m, n);
    second.accumulates |= k > 0;
    tn_product_compute(first);
    tn_product_compute(second);
    return true;
}

void tn_product_compute(tn_product product) {
    const tn_product *p = &product;
    if (!p->m || !p->n)
        return;
    if (!p->k || !(try_halves(p) || try_gemv(p) || try_gemm(p)))
        multiply_in_loops(p);
}
