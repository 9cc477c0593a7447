/* BLIS: GEMM. The harness names its kernel set in BLIS_ARCH_TYPE. */
#include "peer.h"

#include <blis.h>

static void multiply(const bench_gemm *g, int64_t i) {
    void *a = g->a + i * g->a_step, *b = g->b + i * g->b_step, *c = g->c + i * g->c_step;
    trans_t ta = g->transpose_a ? BLIS_TRANSPOSE : BLIS_NO_TRANSPOSE;
    trans_t tb = g->transpose_b ? BLIS_TRANSPOSE : BLIS_NO_TRANSPOSE;
    if (g->is_double)
        bli_dgemm(ta, tb, g->m, g->n, g->k, &(double){1}, a, g->lda, 1, b, g->ldb, 1, &(double){0},
                  c, g->n, 1);
    else
        bli_sgemm(ta, tb, g->m, g->n, g->k, &(float){1}, a, g->lda, 1, b, g->ldb, 1, &(float){0}, c,
                  g->n, 1);
}

static void run_gemm(void *state) {
    const bench_gemm *g = state;
    BENCH_SPREAD(g->threads, i, g->batch, multiply(g, i));
}

bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    bench_gemm g;
    if (way > 0 || !bench_read_gemm(problem, &g))
        return false;
    bli_init();
    bli_thread_set_num_threads(g.batch > 1 ? 1 : g.threads);
    *contender = (bench_contender){.run = run_gemm, .state = bench_keep(&g, sizeof g)};
    BENCH_DESCRIBE(contender, "gemm %s", bli_arch_string(bli_arch_query_id()));
    return true;
}
