/* The intrinsics that BLAS covers, and the functions that stand behind them. */
#include "providers/cblas/product.h"

#include <string.h>
#include <tenon/cblas.h>

/* A matrix as given (n) or transposed (t): its strides in the text form, and in C. */
#define TEXT_n(leading) "strides(" #leading ", 1)"
#define TEXT_t(leading) "strides(1, " #leading ")"
#define STRIDES_n(leading) leading, 1
#define STRIDES_t(leading) 1, leading

/* Each takes a name, a type, how A and B lie, and `=` or `+=`. Those with `=` come first, as they
 * spare the kernel a pass of zeros. A transposed C needs none: it matches with A and B swapped. */
#define EACH_FORM(GEMM, GEMV, prefix, type, suffix, assign)                                        \
    GEMM(prefix##gemm_nn##suffix, type, n, n, assign)                                              \
    GEMM(prefix##gemm_nt##suffix, type, n, t, assign)                                              \
    GEMM(prefix##gemm_tn##suffix, type, t, n, assign)                                              \
    GEMM(prefix##gemm_tt##suffix, type, t, t, assign)                                              \
    GEMV(prefix##gemv_n##suffix, type, n, assign)                                                  \
    GEMV(prefix##gemv_t##suffix, type, t, assign)
#define EACH(GEMM, GEMV)                                                                           \
    EACH_FORM(GEMM, GEMV, tn_cblas_s, "f32", , "=")                                                \
    EACH_FORM(GEMM, GEMV, tn_cblas_s, "f32", _add, "+=")                                           \
    EACH_FORM(GEMM, GEMV, tn_cblas_d, "f64", , "=")                                                \
    EACH_FORM(GEMM, GEMV, tn_cblas_d, "f64", _add, "+=")

// clang-format off
#define GEMM_TEXT(name, type, a, b, assign)                                                        \
    "intrinsic " #name "(a: " type "[M, K] " TEXT_##a(lda) ", b: " type "[K, N] " TEXT_##b(ldb) ")" \
    " -> (c: " type "[M, N] strides(ldc, 1)) extern(" #name ") {\n"                                \
    "  c[m, n] " assign " sum(a[m, k] * b[k, n] for k in K)\n}\n"
#define GEMV_TEXT(name, type, a, assign)                                                           \
    "intrinsic " #name "(a: " type "[M, K] " TEXT_##a(lda) ", x: " type "[K] strides(incx))"       \
    " -> (y: " type "[M] strides(incy)) extern(" #name ") {\n"                                     \
    "  y[m] " assign " sum(a[m, k] * x[k] for k in K)\n}\n"
// clang-format on

static void multiply(const char *type, const char *assign, tn_matrix a, tn_matrix b, tn_matrix c,
                     int64_t m, int64_t n, int64_t k) {
    tn_product_compute((tn_product){!strcmp(type, "f64"), !strcmp(assign, "+="), a, b, c, m, n, k});
}

/* They are exported, for objects that were built ahead of time. */
#define GEMM_FUNCTION(name, type, a_form, b_form, assign)                                          \
    TN_API void name(const void *a, const void *b, void *c, int64_t m, int64_t k, int64_t lda,     \
                     int64_t n, int64_t ldb, int64_t ldc) {                                        \
        multiply(type, assign, (tn_matrix){a, STRIDES_##a_form(lda)},                              \
                 (tn_matrix){b, STRIDES_##b_form(ldb)}, (tn_matrix){c, ldc, 1}, m, n, k);          \
    }
#define GEMV_FUNCTION(name, type, a_form, assign)                                                  \
    TN_API void name(const void *a, const void *x, void *y, int64_t m, int64_t k, int64_t lda,     \
                     int64_t incx, int64_t incy) {                                                 \
        multiply(type, assign, (tn_matrix){a, STRIDES_##a_form(lda)}, (tn_matrix){x, incx, 1},     \
                 (tn_matrix){y, incy, 1}, m, 1, k);                                                \
    }
EACH(GEMM_FUNCTION, GEMV_FUNCTION)

static const char *intrinsics(void) {
    return EACH(GEMM_TEXT, GEMV_TEXT);
}

static tn_function_pointer find(const char *symbol) {
#define LINK(name, ...) {#name, (tn_function_pointer)name},
    static const tn_link links[] = {EACH(LINK, LINK)};
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        if (!strcmp(links[i].symbol, symbol))
            return links[i].address;
    return NULL;
}

static const tn_provider provider = {"cblas", intrinsics, find};

const tn_provider *tn_cblas_provider(void) {
    return &provider;
}

const tn_provider *tn_library_provider(void) {
    return &provider;
}
