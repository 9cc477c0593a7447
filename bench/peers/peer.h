/* What a library implements to enter the race. Each is a module that harness/native.py loads.
 *
 * operation   sizes                                       tensors (the output is last)
 * gemm        batch M N K transpose_a transpose_b const   A B bias-or-null C
 * conv        N H W C K P Q R stride dilation pad groups  X weights bias Y; NHWC and HWIO
 *             is_nchw is_blocked                          ... or X and Y as these say
 * softmax     rows columns                                X Y
 * layernorm   rows columns                                X scale shift Y
 * attention   heads length depth                          Q K V Y
 * permute     rank bytes                                  X shape from_strides to_strides Y
 * planes      count rows columns from_stride to_stride    X from_offsets to_offsets Y
 *             transposed bytes
 * panels      across along across_stride along_stride     X Y
 *             width bytes
 * peak        avx2_only                                   (none)
 * copy        bytes avx2_only                             X Y
 *
 * A plane is a matrix with contiguous rows that is copied or transposed. Panels are blocks of
 * `width` along one dimension, with the last one padded. Strides and offsets count elements. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include "allocate.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct bench_problem {
    const char *operation;
    const char *type; /* of the inputs: "f32", "bf16", "u8i8", ... */
    int threads;
    int size_count;
    const char *const *size_names;
    const int64_t *sizes;
    void *const *tensors;
} bench_problem;

typedef struct bench_contender {
    void (*run)(void *state);
    void (*finish)(void *state);  /* untimed, and may be null: puts the result in the output */
    void (*release)(void *state); /* may be null; the state itself goes to free() */
    void *state;
    double operations; /* of one run, if the problem does not say */
    char kernel[160];  /* what the library chose */
} bench_contender;

/* Sets up one of a library's ways to solve the problem, counted from 0. False if it has no such
 * way. The problem outlives the contender. */
__attribute__((visibility("default"))) bool bench_create(const bench_problem *problem, int way,
                                                         bench_contender *contender);

static inline bool bench_is(const char *word, const char *other) {
    return strcmp(word, other) == 0;
}

/* 0 for a name that the problem does not have. */
static inline int64_t bench_size(const bench_problem *problem, const char *name) {
    for (int i = 0; i < problem->size_count; i++)
        if (bench_is(problem->size_names[i], name))
            return problem->sizes[i];
    return 0;
}

/* A copy on the heap. */
static inline void *bench_keep(const void *value, size_t bytes) {
    return memcpy(bench_allocate(bytes), value, bytes);
}

#define BENCH_DESCRIBE(contender, ...)                                                             \
    snprintf((contender)->kernel, sizeof(contender)->kernel, __VA_ARGS__)

/* Runs a statement for each i below count. One thread does not pay for entering OpenMP. */
#define BENCH_SPREAD(threads, i, count, ...)                                                       \
    do {                                                                                           \
        if ((threads) > 1 && (count) > 1) {                                                        \
            _Pragma("omp parallel for") for (int64_t i = 0; i < (count); i++) __VA_ARGS__;         \
        } else {                                                                                   \
            for (int64_t i = 0; i < (count); i++)                                                  \
                __VA_ARGS__;                                                                       \
        }                                                                                          \
    } while (0)

/* A batch of row-major products, with steps in bytes from one to the next. */
typedef struct bench_gemm {
    int64_t batch, m, n, k, lda, ldb, a_step, b_step, c_step;
    bool transpose_a, transpose_b, is_double;
    int threads;
    char *a, *b, *c;
} bench_gemm;

/* False unless the problem is a product that a BLAS can do. */
static inline bool bench_read_gemm(const bench_problem *p, bench_gemm *g) {
    bool is_double = bench_is(p->type, "f64");
    if (!bench_is(p->operation, "gemm") || p->tensors[2] ||
        !(is_double || bench_is(p->type, "f32")))
        return false;
    int64_t m = bench_size(p, "M"), n = bench_size(p, "N"), k = bench_size(p, "K");
    int64_t bytes = is_double ? 8 : 4;
    bool transpose_a = bench_size(p, "transpose_a"), transpose_b = bench_size(p, "transpose_b");
    *g = (bench_gemm){.batch = bench_size(p, "batch"),
                      .m = m,
                      .n = n,
                      .k = k,
                      .lda = transpose_a ? m : k,
                      .ldb = transpose_b ? k : n,
                      .a_step = m * k * bytes,
                      .b_step = k * n * bytes,
                      .c_step = m * n * bytes,
                      .transpose_a = transpose_a,
                      .transpose_b = transpose_b,
                      .is_double = is_double,
                      .threads = p->threads,
                      .a = p->tensors[0],
                      .b = p->tensors[1],
                      .c = p->tensors[3]};
    return true;
}

typedef struct bench_planes {
    int64_t count, rows, columns, from_stride, to_stride, bytes;
    bool transposed;
    int threads;
    char *from, *to;
    const int64_t *from_offsets, *to_offsets;
} bench_planes;

static inline bool bench_read_planes(const bench_problem *p, bench_planes *planes) {
    if (!bench_is(p->operation, "planes"))
        return false;
    *planes = (bench_planes){.count = bench_size(p, "count"),
                             .rows = bench_size(p, "rows"),
                             .columns = bench_size(p, "columns"),
                             .from_stride = bench_size(p, "from_stride"),
                             .to_stride = bench_size(p, "to_stride"),
                             .bytes = bench_size(p, "bytes"),
                             .transposed = bench_size(p, "transposed"),
                             .threads = p->threads,
                             .from = p->tensors[0],
                             .from_offsets = p->tensors[1],
                             .to_offsets = p->tensors[2],
                             .to = p->tensors[3]};
    return true;
}

static inline void *bench_plane_source(const bench_planes *p, int64_t i) {
    return p->from + p->from_offsets[i] * p->bytes;
}

static inline void *bench_plane_destination(const bench_planes *p, int64_t i) {
    return p->to + p->to_offsets[i] * p->bytes;
}

#endif
