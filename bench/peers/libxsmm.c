/* LIBXSMM 2: small GEMM, transposition and copying. It is column-major, so operands swap. */
#include "peer.h"

#include <libxsmm.h>

/* Its kernels do no cache blocking, and past this many multiplications lose by far. */
static const int64_t LARGEST_PRODUCT = INT64_C(1) << 29;

typedef struct products {
    bench_gemm g;
    libxsmm_gemmfunction kernel;
} products;

static void multiply(const products *p, int64_t i) {
    libxsmm_gemm_param operands;
    operands.a.primary = p->g.b + i * p->g.b_step;
    operands.b.primary = p->g.a + i * p->g.a_step;
    operands.c.primary = p->g.c + i * p->g.c_step;
    p->kernel(&operands);
}

static void run_products(void *state) {
    const products *p = state;
    BENCH_SPREAD(p->g.threads, i, p->g.batch, multiply(p, i));
}

/* Makes one product a batch with a band of rows for each thread. */
static bool share_rows(bench_gemm *g) {
    if (g->threads == 1 || g->batch > 1 || g->m % g->threads != 0)
        return false;
    g->batch = g->threads;
    g->m /= g->threads;
    g->a_step = g->a_step / g->threads / (g->transpose_a ? g->k : 1);
    g->b_step = 0;
    g->c_step /= g->threads;
    return true;
}

static bool create_gemm(bench_gemm g, int way, bench_contender *contender) {
    if (way > 1 || g.m * g.n * g.k > LARGEST_PRODUCT || (way == 1 && !share_rows(&g)))
        return false;
    libxsmm_datatype type = g.is_double ? LIBXSMM_DATATYPE_F64 : LIBXSMM_DATATYPE_F32;
    libxsmm_gemm_shape shape = libxsmm_create_gemm_shape(
        (int)g.n, (int)g.m, (int)g.k, (int)g.ldb, (int)g.lda, (int)g.n, type, type, type, type);
    libxsmm_bitfield flags = LIBXSMM_GEMM_FLAG_BETA_0 |
                             (g.transpose_b ? LIBXSMM_GEMM_FLAG_TRANS_A : 0) |
                             (g.transpose_a ? LIBXSMM_GEMM_FLAG_TRANS_B : 0);
    products p = {g, libxsmm_dispatch_gemm(shape, flags, LIBXSMM_GEMM_PREFETCH_NONE)};
    if (!p.kernel)
        return false;
    *contender = (bench_contender){.run = run_products, .state = bench_keep(&p, sizeof p)};
    BENCH_DESCRIBE(contender, "gemm%s %s", way ? " by bands" : "", libxsmm_get_target_arch());
    return true;
}

/* Planes are moved in tiles, with a kernel for each kind of edge. */
typedef struct moves {
    bench_planes planes;
    int64_t tile_rows, tile_columns;
    libxsmm_meltwfunction_unary kernels[2][2]; /* by whether rows, and columns, are cut short */
} moves;

static void move_plane(const moves *m, int64_t i) {
    const bench_planes *p = &m->planes;
    char *from = bench_plane_source(p, i), *to = bench_plane_destination(p, i);
    for (int64_t y = 0; y < p->rows; y += m->tile_rows) {
        for (int64_t x = 0; x < p->columns; x += m->tile_columns) {
            int64_t place = p->transposed ? x * p->to_stride + y : y * p->to_stride + x;
            libxsmm_meltw_unary_param operands;
            operands.in.primary = from + (y * p->from_stride + x) * p->bytes;
            operands.out.primary = to + place * p->bytes;
            m->kernels[y + m->tile_rows > p->rows][x + m->tile_columns > p->columns](&operands);
        }
    }
}

static void run_moves(void *state) {
    const moves *m = state;
    BENCH_SPREAD(m->planes.threads, i, m->planes.count, move_plane(m, i));
}

static libxsmm_meltwfunction_unary dispatch_move(const bench_planes *p, int64_t rows,
                                                 int64_t columns) {
    static const libxsmm_datatype types[] = {[1] = LIBXSMM_DATATYPE_I8,
                                             [2] = LIBXSMM_DATATYPE_BF16,
                                             [4] = LIBXSMM_DATATYPE_F32,
                                             [8] = LIBXSMM_DATATYPE_F64};
    /* Its copy of single bytes is wrong, so they go in pairs. */
    int64_t group = p->bytes == 1 && !p->transposed ? 2 : 1;
    if (columns % group || p->from_stride % group || p->to_stride % group)
        return NULL;
    libxsmm_datatype type = types[p->bytes * group];
    libxsmm_meltw_unary_shape shape = libxsmm_create_meltw_unary_shape(
        (int)(columns / group), (int)rows, (int)(p->from_stride / group),
        (int)(p->to_stride / group), type, type, type);
    return libxsmm_dispatch_meltw_unary(p->transposed
                                            ? LIBXSMM_MELTW_TYPE_UNARY_TRANSFORM_NORM_TO_NORMT
                                            : LIBXSMM_MELTW_TYPE_UNARY_IDENTITY,
                                        shape, LIBXSMM_MELTW_FLAG_UNARY_NONE);
}

static int64_t tile_extent(int64_t extent, int64_t tile, bool is_edge) {
    return is_edge && extent % tile ? extent % tile : tile;
}

/* The whole plane at once, or else in squares. */
static bool create_moves(bench_planes p, int way, bench_contender *contender) {
    int64_t side = way == 1 ? 64 : 256;
    if (way > 2 || (way > 0 && (!p.transposed || p.rows <= side || p.columns <= side)))
        return false;
    moves m = {
        .planes = p, .tile_rows = way ? side : p.rows, .tile_columns = way ? side : p.columns};
    for (int y = 0; y < 2; y++)
        for (int x = 0; x < 2; x++)
            if (!(m.kernels[y][x] = dispatch_move(&p, tile_extent(p.rows, m.tile_rows, y),
                                                  tile_extent(p.columns, m.tile_columns, x))))
                return false;
    *contender = (bench_contender){.run = run_moves, .state = bench_keep(&m, sizeof m)};
    BENCH_DESCRIBE(contender, "unary %dx%d %s", (int)m.tile_rows, (int)m.tile_columns,
                   libxsmm_get_target_arch());
    return true;
}

bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    libxsmm_init();
    bench_gemm g;
    bench_planes planes;
    if (bench_read_gemm(problem, &g))
        return create_gemm(g, way, contender);
    return bench_read_planes(problem, &planes) && create_moves(planes, way, contender);
}
