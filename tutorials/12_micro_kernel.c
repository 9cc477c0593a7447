/* A micro-kernel of your own, in AVX2 and in NEON, and the loops that take it to the speed of a
 * BLAS. The function never changes; each lesson puts another schedule around it.
 *
 * Usage: tutorial_micro_kernel [SIZE]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

/* The tile: c[6, 16] += a[6, depth] b[depth, 16]. Its totals stay in registers for the whole sum.
 * Each step loads one row of b, and multiplies it by one element from each row of a. Without
 * the pragmas, GCC would pass the totals through the stack. */
enum { ROWS = 6, COLUMNS = 16 };

#ifdef __x86_64__
#include <immintrin.h>

/* Tenon's own code is held to AVX2 too, so that the last lesson is a fair race. */
#define TARGET "x86-64-v3"

/* 12 totals, 2 vectors of b and one of a: 15 of the 16 registers. */
__attribute__((target("avx2,fma"))) static void tile(const float *a, const float *b, float *c,
                                                     int64_t depth, int64_t lda, int64_t ldb,
                                                     int64_t ldc) {
    __m256 totals[ROWS][2];
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++) {
        totals[m][0] = _mm256_loadu_ps(c + m * ldc);
        totals[m][1] = _mm256_loadu_ps(c + m * ldc + 8);
    }
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; k++) {
        __m256 left = _mm256_loadu_ps(b + k * ldb), right = _mm256_loadu_ps(b + k * ldb + 8);
#pragma GCC unroll 6
        for (int m = 0; m < ROWS; m++) {
            __m256 factor = _mm256_set1_ps(a[m * lda + k]);
            totals[m][0] = _mm256_fmadd_ps(factor, left, totals[m][0]);
            totals[m][1] = _mm256_fmadd_ps(factor, right, totals[m][1]);
        }
    }
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++) {
        _mm256_storeu_ps(c + m * ldc, totals[m][0]);
        _mm256_storeu_ps(c + m * ldc + 8, totals[m][1]);
    }
}
#else
#include <arm_neon.h>

#define TARGET "host"

/* 24 totals, 4 vectors of b and one of a: 29 of the 32 registers. */
static void tile(const float *a, const float *b, float *c, int64_t depth, int64_t lda, int64_t ldb,
                 int64_t ldc) {
    float32x4x4_t totals[ROWS];
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++)
        totals[m] = vld1q_f32_x4(c + m * ldc);
    for (int64_t k = 0; k < depth; k++) {
        float32x4x4_t row = vld1q_f32_x4(b + k * ldb);
#pragma GCC unroll 6
        for (int m = 0; m < ROWS; m++)
#pragma GCC unroll 4
            for (int v = 0; v < 4; v++)
                totals[m].val[v] = vfmaq_n_f32(totals[m].val[v], row.val[v], a[m * lda + k]);
    }
#pragma GCC unroll 6
    for (int m = 0; m < ROWS; m++)
        vst1q_f32_x4(c + m * ldc, totals[m]);
}
#endif

/* The intrinsic says what the function computes, and how its operands must lie. Its size names
 * are the function's last arguments, in the order in which they first appear. */
static const char SOURCE[] =
    "intrinsic tile(a: f32[6, K] strides(lda, 1), b: f32[K, 16] strides(ldb, 1))\n"
    "    -> (c: f32[6, 16] strides(ldc, 1)) order(k, m, n) extern(tile) {\n"
    "  c[m, n] += sum(a[m, k] * b[k, n] for k in K)\n"
    "}\n"
    "kernel gemm(A: f32[N, N], B: f32[N, N]) -> (C: f32[N, N]) {\n"
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in N)\n"
    "}\n";

#define TILED                                                                                      \
    "  io, ii = C.split(i, 6)\n"                                                                   \
    "  jo, ji = C.split(j, 16)\n"

static const struct lesson {
    const char *title, *steps;
} lessons[] = {
    /* Tenon computes the tiles at the edges itself, from the definition. */
    {"The tile alone: each of its steps reads B in another page",
     TILED "  C.reorder(io, jo, k, ii, ji)\n"
           "  C.tensorize(k, tile)\n"},

    /* The pack moves 1x16 pieces of B's rows, a whole vector at a time, so that those of one panel
     * follow one another: the 1xW transposition. The tile now gets ldb = 16. */
    {"Pack each panel of B once, for all the rows", TILED "  C.reorder(jo, io, k, ii, ji)\n"
                                                          "  P = C.pack(B, jo)\n"
                                                          "  C.tensorize(k, tile)\n"
                                                          "  P.tensorize(k, transpose_1xw)\n"},

    /* Before, each panel brought all of A through the caches again. */
    {"Keep a block of panels in L2, and six rows of A in L1",
     TILED "  jb, jp = C.split(jo, 8)\n"
           "  ko, ki = C.split(k, 512)\n"
           "  C.reorder(jb, ko, io, jp, ki, ii, ji)\n"
           "  P = C.pack(B, ko)\n"
           "  C.tensorize(ki, tile)\n"},

    /* It reads the sizes of the caches from the target, and adds threads if it may. */
    {"Name no loop, and the scheduler finds them", "  C.tensorize(tile)\n"},

    {"For comparison, Tenon's own tile", ""},
};

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Runs the lesson on `matrices`, which are A, B and C, and gives its best time of a few. */
static double run(struct lesson lesson, int64_t size, void **matrices) {
    char text[1024];
    snprintf(text, sizeof text, "%sschedule gemm {\n%s}\n", SOURCE, lesson.steps);
    tn_kernel *kernel = tn_kernel_parse(text);
    tn_options options = {.target = TARGET,
                          .threads = 1,
                          .defines = &(tn_define){"N", size},
                          .define_count = 1,
                          .links = &(tn_link){"tile", (tn_function_pointer)tile},
                          .link_count = 1};
    tn_module *module = tn_jit(kernel, &options);
    require(module, tn_error(kernel));
    printf("\n--- %s\n\n%s", lesson.title, tn_show(kernel, TN_SHOW_SCHEDULE, &options));
    double best = 1e9;
    for (int round = 0; round < 10; round++) {
        double start = now();
        require(tn_module_call(module, matrices) == TN_OK, "the call failed");
        double seconds = now() - start;
        best = seconds < best ? seconds : best;
    }
    tn_module_free(module);
    tn_kernel_free(kernel);
    return best;
}

int main(int argc, char **argv) {
    char *rest = "";
    long size = argc > 1 ? strtol(argv[1], &rest, 10) : 1024;
    require(argc <= 2 && !*rest && size >= 1 && size <= 4096,
            "usage: tutorial_micro_kernel [1 to 4096]");
    size_t n = (size_t)size, count = n * n;
    float *A = calloc(4 * count, sizeof(float));
    require(A, "out of memory");
    float *B = A + count, *C = B + count, *expected = C + count;

    /* Small whole numbers make each sum exact in any order. */
    for (size_t at = 0; at < 2 * count; at++)
        A[at] = (float)(rand() % 9 - 4);
    for (size_t i = 0; i < n; i++)
        for (size_t k = 0; k < n; k++)
            for (size_t j = 0; j < n; j++)
                expected[i * n + j] += A[i * n + k] * B[k * n + j];

    for (size_t at = 0; at < sizeof lessons / sizeof *lessons; at++) {
        memset(C, 0xff, count * sizeof *C);
        double seconds = run(lessons[at], size, (void *[]){A, B, C});
        require(!memcmp(C, expected, count * sizeof *C), "the result is wrong");
        printf("%.1f GFLOP/s, and the result is right\n", 2e-9 * (double)(count * n) / seconds);
    }
    free(A);
    return 0;
}
