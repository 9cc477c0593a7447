/* OpenBLAS: GEMM, GEMV and omatcopy. */
#include "peer.h"

#include <cblas.h>

static CBLAS_TRANSPOSE transposition(bool transposed) {
    return transposed ? CblasTrans : CblasNoTrans;
}

static void multiply(const bench_gemm *g, int64_t i) {
    void *a = g->a + i * g->a_step, *b = g->b + i * g->b_step, *c = g->c + i * g->c_step;
    CBLAS_TRANSPOSE ta = transposition(g->transpose_a), tb = transposition(g->transpose_b);
    int m = (int)g->m, n = (int)g->n, k = (int)g->k, lda = (int)g->lda, ldb = (int)g->ldb;
    if (g->is_double)
        cblas_dgemm(CblasRowMajor, ta, tb, m, n, k, 1, a, lda, b, ldb, 0, c, n);
    else
        cblas_sgemm(CblasRowMajor, ta, tb, m, n, k, 1, a, lda, b, ldb, 0, c, n);
}

/* A batch is spread over the threads; a single product uses OpenBLAS's own. */
static void run_gemm(void *state) {
    const bench_gemm *g = state;
    BENCH_SPREAD(g->threads, i, g->batch, multiply(g, i));
}

static void run_gemv(void *state) {
    const bench_gemm *g = state;
    bool is_row = g->m == 1;
    bool transposed = is_row ? !g->transpose_b : g->transpose_a;
    int outputs = (int)(g->m * g->n), k = (int)g->k;
    int rows = transposed ? k : outputs, columns = transposed ? outputs : k;
    const void *matrix = is_row ? g->b : g->a, *vector = is_row ? g->a : g->b;
    cblas_sgemv(CblasRowMajor, transposition(transposed), rows, columns, 1, matrix, columns, vector,
                1, 0, (void *)g->c, 1);
}

static void move_plane(const bench_planes *p, int64_t i) {
    void *from = bench_plane_source(p, i), *to = bench_plane_destination(p, i);
    int rows = (int)p->rows, columns = (int)p->columns;
    int from_stride = (int)p->from_stride, to_stride = (int)p->to_stride;
    CBLAS_TRANSPOSE how = transposition(p->transposed);
    if (p->bytes == 8)
        cblas_domatcopy(CblasRowMajor, how, rows, columns, 1, from, from_stride, to, to_stride);
    else
        cblas_somatcopy(CblasRowMajor, how, rows, columns, 1, from, from_stride, to, to_stride);
}

static void run_planes(void *state) {
    const bench_planes *p = state;
    BENCH_SPREAD(p->threads, i, p->count, move_plane(p, i));
}

bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    bench_gemm g;
    bench_planes planes;
    if (bench_read_gemm(problem, &g)) {
        bool has_gemv = (g.m == 1 || g.n == 1) && g.batch == 1 && !g.is_double;
        if (way > (has_gemv ? 1 : 0))
            return false;
        openblas_set_num_threads(g.batch > 1 ? 1 : g.threads);
        *contender =
            (bench_contender){.run = way ? run_gemv : run_gemm, .state = bench_keep(&g, sizeof g)};
        BENCH_DESCRIBE(contender, "%s %s", way ? "gemv" : "gemm", openblas_get_corename());
        return true;
    }
    if (way > 0 || !bench_read_planes(problem, &planes) || planes.bytes < 4)
        return false;
    *contender = (bench_contender){.run = run_planes, .state = bench_keep(&planes, sizeof planes)};
    BENCH_DESCRIBE(contender, "omatcopy %s", openblas_get_corename());
    return true;
}
