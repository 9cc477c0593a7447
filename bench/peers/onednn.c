/* oneDNN. Primitives are made, and constant weights reordered, outside the timing. A convolution
 * may also choose the layout of its activations, and is not charged for converting them. */
#include "peer.h"

#include <dnnl.h>
#include <math.h>

enum { MAX_STEPS = 4, MAX_OPERANDS = 6, MAX_OWNED = 64 };

/* Attention may run a head at a time. Its Q, K, V and Y then slide from each head to the next. */
enum { SLIDING = 4 };

typedef struct step {
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t operands[MAX_OPERANDS];
    int operand_count;
} step;

/* Steps to run in order, and all that was made for them. */
typedef struct plan {
    step steps[MAX_STEPS];
    int step_count;
    step finish;     /* brings the result to the layout that the harness checks */
    int64_t repeats; /* of all the steps, each time with the sliding operands further on */
    int64_t slide;   /* in bytes */
    dnnl_memory_t sliding[SLIDING];
    char *starts[SLIDING];
    void *temporary;
    dnnl_memory_desc_t descriptions[MAX_OWNED];
    dnnl_memory_t memories[MAX_OWNED];
    int description_count, memory_count;
    char kernel[128];
} plan;

/* A tensor of the problem, as an operand of a primitive. */
typedef struct operand {
    int role;
    const_dnnl_memory_desc_t description;
    void *data;
} operand;

static dnnl_engine_t engine;
static dnnl_stream_t stream;
static dnnl_primitive_attr_t attributes;

static void execute(const step *s) {
    dnnl_primitive_execute(s->primitive, stream, s->operand_count, s->operands);
}

static void run_plan(void *state) {
    const plan *p = state;
    for (int64_t i = 0; i < p->repeats; i++) {
        for (int j = 0; j < SLIDING && p->repeats > 1; j++)
            dnnl_memory_set_data_handle(p->sliding[j], p->starts[j] + i * p->slide);
        for (int j = 0; j < p->step_count; j++)
            execute(&p->steps[j]);
    }
}

static void finish_plan(void *state) {
    const plan *p = state;
    if (p->finish.primitive)
        execute(&p->finish);
}

static void release_plan(void *state) {
    plan *p = state;
    for (int i = 0; i < p->step_count; i++)
        dnnl_primitive_destroy(p->steps[i].primitive);
    dnnl_primitive_destroy(p->finish.primitive);
    for (int i = 0; i < p->memory_count; i++)
        dnnl_memory_destroy(p->memories[i]);
    for (int i = 0; i < p->description_count; i++)
        dnnl_memory_desc_destroy(p->descriptions[i]);
    free(p->temporary);
}

static dnnl_memory_desc_t tagged(plan *p, int rank, const dnnl_dims_t shape, dnnl_data_type_t type,
                                 dnnl_format_tag_t tag) {
    dnnl_memory_desc_t *result = &p->descriptions[p->description_count++];
    dnnl_memory_desc_create_with_tag(result, rank, shape, type, tag);
    return *result;
}

static dnnl_memory_desc_t strided(plan *p, int rank, const dnnl_dims_t shape, dnnl_data_type_t type,
                                  const dnnl_dims_t strides) {
    dnnl_memory_desc_t *result = &p->descriptions[p->description_count++];
    dnnl_memory_desc_create_with_strides(result, rank, shape, type, strides);
    return *result;
}

static dnnl_memory_t memory(plan *p, const_dnnl_memory_desc_t description, void *data) {
    dnnl_memory_t *result = &p->memories[p->memory_count++];
    dnnl_memory_create(result, description, engine, data);
    return *result;
}

static step reorder(dnnl_memory_t from, dnnl_memory_t to) {
    const_dnnl_memory_desc_t source, destination;
    dnnl_memory_get_memory_desc(from, &source);
    dnnl_memory_get_memory_desc(to, &destination);
    dnnl_primitive_desc_t choice = NULL;
    dnnl_reorder_primitive_desc_create(&choice, source, engine, destination, engine, NULL);
    step result = {.operands = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}, .operand_count = 2};
    dnnl_primitive_create(&result.primitive, choice);
    dnnl_primitive_desc_destroy(choice);
    return result;
}

/* The operand in the layout that the primitive chose. */
static dnnl_memory_t bind(plan *p, const_dnnl_primitive_desc_t choice, operand given) {
    const_dnnl_memory_desc_t wanted =
        dnnl_primitive_desc_query_md(choice, dnnl_query_exec_arg_md, given.role);
    dnnl_memory_t original = memory(p, given.description, given.data);
    if (dnnl_memory_desc_equal(wanted, given.description))
        return original;
    dnnl_memory_t copy = memory(p, wanted, DNNL_MEMORY_ALLOCATE);
    if (given.role == DNNL_ARG_DST) {
        p->finish = reorder(copy, original);
    } else {
        step once = reorder(original, copy);
        execute(&once);
        dnnl_primitive_destroy(once.primitive);
    }
    return copy;
}

/* Takes over the choice, which is null if oneDNN refused. The operands end at one with no data. */
static bool add_step(plan *p, dnnl_primitive_desc_t choice, const operand *operands) {
    if (!choice)
        return false;
    step *s = &p->steps[p->step_count++];
    dnnl_primitive_create(&s->primitive, choice);
    for (; operands->data; operands++)
        s->operands[s->operand_count++] =
            (dnnl_exec_arg_t){operands->role, bind(p, choice, *operands)};
    const_dnnl_memory_desc_t scratch =
        dnnl_primitive_desc_query_md(choice, dnnl_query_scratchpad_md, 0);
    s->operands[s->operand_count++] =
        (dnnl_exec_arg_t){DNNL_ARG_SCRATCHPAD, memory(p, scratch, DNNL_MEMORY_ALLOCATE)};
    const char *name = "";
    dnnl_primitive_desc_query(choice, dnnl_query_impl_info_str, 0, (void *)&name);
    snprintf(p->kernel, sizeof p->kernel, "%s", name);
    dnnl_primitive_desc_destroy(choice);
    /* Reference kernels take seconds, and never win. */
    return s->primitive && strncmp(p->kernel, "ref", 3) != 0;
}

static const struct product_type {
    const char *name;
    dnnl_data_type_t a, b, c;
} product_types[] = {
    {"f32", dnnl_f32, dnnl_f32, dnnl_f32}, {"bf16", dnnl_bf16, dnnl_bf16, dnnl_f32},
    {"f16", dnnl_f16, dnnl_f16, dnnl_f32}, {"u8i8", dnnl_u8, dnnl_s8, dnnl_s32},
    {"i8i8", dnnl_s8, dnnl_s8, dnnl_s32},
};

/* A batch of matrices if `rank` is 3, and one matrix if it is 2. */
static dnnl_memory_desc_t matrices(plan *p, int rank, int64_t batch, int64_t rows, int64_t columns,
                                   dnnl_data_type_t type, dnnl_format_tag_t tag) {
    dnnl_dims_t several = {batch, rows, columns}, one = {rows, columns};
    return tagged(p, rank, rank == 3 ? several : one, type, tag);
}

static bool plan_product(plan *p, const bench_problem *q, const struct product_type *type,
                         bool as_inner_product) {
    int64_t batch = bench_size(q, "batch"), m = bench_size(q, "M"), n = bench_size(q, "N"),
            k = bench_size(q, "K");
    bool ta = bench_size(q, "transpose_a"), tb = bench_size(q, "transpose_b");
    bool is_const = bench_size(q, "const");
    if (as_inner_product && (!is_const || batch > 1))
        return false;
    int rank = batch > 1 ? 3 : 2;
    dnnl_format_tag_t by_rows = rank == 3 ? dnnl_abc : dnnl_ab;
    dnnl_format_tag_t by_columns = rank == 3 ? dnnl_acb : dnnl_ba;
    /* An inner product's weights are N by K. */
    int64_t b_rows = as_inner_product ? n : k, b_columns = as_inner_product ? k : n;
    dnnl_format_tag_t b_layout = tb != as_inner_product ? by_columns : by_rows;
    dnnl_memory_desc_t a = matrices(p, rank, batch, m, k, type->a, ta ? by_columns : by_rows);
    dnnl_memory_desc_t b = matrices(p, rank, batch, b_rows, b_columns, type->b, b_layout);
    dnnl_memory_desc_t c = matrices(p, rank, batch, m, n, type->c, by_rows);
    dnnl_memory_desc_t weights =
        is_const ? matrices(p, rank, batch, b_rows, b_columns, type->b, dnnl_format_tag_any) : b;
    dnnl_memory_desc_t bias = !q->tensors[2]     ? NULL
                              : as_inner_product ? strided(p, 1, (dnnl_dims_t){n}, type->c, NULL)
                                                 : matrices(p, rank, 1, 1, n, type->c, by_rows);
    dnnl_primitive_desc_t choice = NULL;
    if (as_inner_product)
        dnnl_inner_product_forward_primitive_desc_create(&choice, engine, dnnl_forward_inference, a,
                                                         weights, bias, c, attributes);
    else
        dnnl_matmul_primitive_desc_create(&choice, engine, a, weights, bias, c, attributes);
    return add_step(p, choice,
                    (operand[]){{DNNL_ARG_SRC, a, q->tensors[0]},
                                {DNNL_ARG_WEIGHTS, b, q->tensors[1]},
                                {DNNL_ARG_DST, c, q->tensors[3]},
                                {DNNL_ARG_BIAS, bias, q->tensors[2]},
                                {0}});
}

/* Way 0 is a matmul, and way 1 an inner product. Way 2, dnnl_sgemm, needs no plan. */
static bool plan_gemm(plan *p, const bench_problem *q, int way) {
    for (size_t i = 0; i < sizeof product_types / sizeof *product_types; i++)
        if (way < 2 && bench_is(q->type, product_types[i].name))
            return plan_product(p, q, &product_types[i], way == 1);
    return false;
}

static bool plan_conv(plan *p, const bench_problem *q, int way) {
    static const dnnl_format_tag_t layouts[] = {dnnl_format_tag_any, dnnl_nhwc, dnnl_nChw16c,
                                                dnnl_nChw8c};
    if (way >= 4)
        return false;
    int64_t n = bench_size(q, "N"), c = bench_size(q, "C"), k = bench_size(q, "K");
    int64_t r = bench_size(q, "R"), groups = bench_size(q, "groups"), pad = bench_size(q, "pad");
    int64_t stride = bench_size(q, "stride"), gap = bench_size(q, "dilation") - 1;
    dnnl_dims_t x_shape = {n, c, bench_size(q, "H"), bench_size(q, "W")};
    dnnl_dims_t y_shape = {n, k, bench_size(q, "P"), bench_size(q, "Q")};
    dnnl_dims_t w_shape = {k, c, r, r}, grouped_shape = {groups, k / groups, c / groups, r, r};
    dnnl_format_tag_t given = bench_size(q, "is_blocked") ? dnnl_nChw16c
                              : bench_size(q, "is_nchw")  ? dnnl_nchw
                                                          : dnnl_nhwc;
    int w_rank = groups > 1 ? 5 : 4;
    const int64_t *w_dims = groups > 1 ? grouped_shape : w_shape;
    dnnl_memory_desc_t bias = strided(p, 1, (dnnl_dims_t){k}, dnnl_f32, NULL);
    /* Blocked first layers read an image with its few channels apart. */
    dnnl_format_tag_t x_layout = way >= 2 && c < 4 ? dnnl_nchw : layouts[way];
    dnnl_primitive_desc_t choice = NULL;
    dnnl_convolution_forward_primitive_desc_create(
        &choice, engine, dnnl_forward_inference, dnnl_convolution_direct,
        tagged(p, 4, x_shape, dnnl_f32, x_layout),
        tagged(p, w_rank, w_dims, dnnl_f32, dnnl_format_tag_any), bias,
        tagged(p, 4, y_shape, dnnl_f32, layouts[way]), (dnnl_dims_t){stride, stride},
        (dnnl_dims_t){gap, gap}, (dnnl_dims_t){pad, pad}, (dnnl_dims_t){pad, pad}, attributes);
    dnnl_memory_desc_t weights =
        tagged(p, w_rank, w_dims, dnnl_f32, groups > 1 ? dnnl_hwigo : dnnl_hwio);
    return add_step(
        p, choice,
        (operand[]){{DNNL_ARG_SRC, tagged(p, 4, x_shape, dnnl_f32, given), q->tensors[0]},
                    {DNNL_ARG_WEIGHTS, weights, q->tensors[1]},
                    {DNNL_ARG_BIAS, bias, q->tensors[2]},
                    {DNNL_ARG_DST, tagged(p, 4, y_shape, dnnl_f32, given), q->tensors[3]},
                    {0}});
}

static bool add_softmax(plan *p, int64_t rows, int64_t columns, void *from, void *to) {
    dnnl_memory_desc_t x = strided(p, 2, (dnnl_dims_t){rows, columns}, dnnl_f32, NULL);
    dnnl_primitive_desc_t choice = NULL;
    dnnl_softmax_forward_primitive_desc_create(&choice, engine, dnnl_forward_inference,
                                               dnnl_softmax_accurate, x, x, 1, attributes);
    return add_step(p, choice, (operand[]){{DNNL_ARG_SRC, x, from}, {DNNL_ARG_DST, x, to}, {0}});
}

static bool plan_softmax(plan *p, const bench_problem *q, int way) {
    return way == 0 && add_softmax(p, bench_size(q, "rows"), bench_size(q, "columns"),
                                   q->tensors[0], q->tensors[1]);
}

static bool plan_layernorm(plan *p, const bench_problem *q, int way) {
    if (way > 0)
        return false;
    int64_t columns = bench_size(q, "columns");
    dnnl_memory_desc_t x =
        strided(p, 2, (dnnl_dims_t){bench_size(q, "rows"), columns}, dnnl_f32, NULL);
    dnnl_memory_desc_t row = strided(p, 1, (dnnl_dims_t){columns}, dnnl_f32, NULL);
    dnnl_primitive_desc_t choice = NULL;
    dnnl_layer_normalization_forward_primitive_desc_create(
        &choice, engine, dnnl_forward_inference, x, x, NULL, 1e-5F, dnnl_use_scale | dnnl_use_shift,
        attributes);
    return add_step(p, choice,
                    (operand[]){{DNNL_ARG_SRC, x, q->tensors[0]},
                                {DNNL_ARG_SCALE, row, q->tensors[1]},
                                {DNNL_ARG_SHIFT, row, q->tensors[2]},
                                {DNNL_ARG_DST, x, q->tensors[3]},
                                {0}});
}

static bool add_matmul(plan *p, const operand operands[4], float scale) {
    dnnl_primitive_attr_t scaled;
    dnnl_post_ops_t after;
    dnnl_primitive_attr_clone(&scaled, attributes);
    dnnl_post_ops_create(&after);
    if (scale != 1)
        dnnl_post_ops_append_eltwise(after, dnnl_eltwise_linear, scale, 0);
    dnnl_primitive_attr_set_post_ops(scaled, after);
    dnnl_primitive_desc_t choice = NULL;
    dnnl_matmul_primitive_desc_create(&choice, engine, operands[0].description,
                                      operands[1].description, NULL, operands[2].description,
                                      scaled);
    dnnl_post_ops_destroy(after);
    dnnl_primitive_attr_destroy(scaled);
    return add_step(p, choice, operands);
}

/* All the heads at once, or one at a time, which keeps the scores in cache. */
static bool plan_attention(plan *p, const bench_problem *q, int way) {
    if (way > 1)
        return false;
    int64_t heads = bench_size(q, "heads"), s = bench_size(q, "length"), d = bench_size(q, "depth");
    int64_t group = way == 0 ? heads : 1;
    dnnl_memory_desc_t rows = tagged(p, 3, (dnnl_dims_t){group, s, d}, dnnl_f32, dnnl_abc);
    dnnl_memory_desc_t keys = tagged(p, 3, (dnnl_dims_t){group, d, s}, dnnl_f32, dnnl_acb);
    dnnl_memory_desc_t square = tagged(p, 3, (dnnl_dims_t){group, s, s}, dnnl_f32, dnnl_abc);
    void *scores = p->temporary = bench_allocate_zeroed((size_t)(group * s * s) * sizeof(float));
    operand first[] = {{DNNL_ARG_SRC, rows, q->tensors[0]},
                       {DNNL_ARG_WEIGHTS, keys, q->tensors[1]},
                       {DNNL_ARG_DST, square, scores},
                       {0}};
    operand last[] = {{DNNL_ARG_SRC, square, scores},
                      {DNNL_ARG_WEIGHTS, rows, q->tensors[2]},
                      {DNNL_ARG_DST, rows, q->tensors[3]},
                      {0}};
    if (!add_matmul(p, first, 1 / sqrtf((float)d)) ||
        !add_softmax(p, group * s, s, scores, scores) || !add_matmul(p, last, 1))
        return false;
    p->repeats = heads / group;
    p->slide = s * d * (int64_t)sizeof(float);
    for (int i = 0; i < SLIDING; i++) {
        p->sliding[i] = (i < 2 ? p->steps[0].operands[i] : p->steps[2].operands[i - 1]).memory;
        p->starts[i] = q->tensors[i];
    }
    return true;
}

/* Elements of two bytes have two ways to move: as bf16 and as f16. */
static dnnl_data_type_t type_of_size(int64_t bytes, int way) {
    return bytes == 1 ? dnnl_u8 : bytes > 2 ? dnnl_f32 : way == 0 ? dnnl_bf16 : dnnl_f16;
}

static bool add_reorder(plan *p, dnnl_memory_desc_t x, void *from, dnnl_memory_desc_t y, void *to) {
    dnnl_primitive_desc_t choice = NULL;
    dnnl_reorder_primitive_desc_create(&choice, x, engine, y, engine, attributes);
    return add_step(p, choice, (operand[]){{DNNL_ARG_FROM, x, from}, {DNNL_ARG_TO, y, to}, {0}});
}

/* An 8-byte element moves as two of 4 bytes. */
static bool plan_permute(plan *p, const bench_problem *q, int way) {
    int64_t bytes = bench_size(q, "bytes"), parts = bytes == 8 ? 2 : 1;
    if (way > (bytes == 2 ? 1 : 0))
        return false;
    int rank = (int)bench_size(q, "rank");
    dnnl_dims_t shape, from, to;
    for (int i = 0; i < rank; i++) {
        shape[i] = ((const int64_t *)q->tensors[1])[i];
        from[i] = ((const int64_t *)q->tensors[2])[i] * parts;
        to[i] = ((const int64_t *)q->tensors[3])[i] * parts;
    }
    if (parts > 1) {
        shape[rank] = parts;
        from[rank] = to[rank] = 1;
        rank++;
    }
    dnnl_data_type_t type = type_of_size(bytes, way);
    return add_reorder(p, strided(p, rank, shape, type, from), q->tensors[0],
                       strided(p, rank, shape, type, to), q->tensors[4]);
}

static bool plan_panels(plan *p, const bench_problem *q, int way) {
    static const dnnl_format_tag_t tags[] = {
        [4] = dnnl_aBc4b, [8] = dnnl_aBc8b, [16] = dnnl_aBc16b, [32] = dnnl_aBc32b};
    int64_t bytes = bench_size(q, "bytes"), width = bench_size(q, "width");
    if (way > (bytes == 2 ? 1 : 0) || bytes > 4 || width > 32 || !tags[width])
        return false;
    dnnl_dims_t shape = {1, bench_size(q, "across"), bench_size(q, "along")};
    dnnl_dims_t strides = {shape[1] * shape[2], bench_size(q, "across_stride"),
                           bench_size(q, "along_stride")};
    dnnl_data_type_t type = type_of_size(bytes, way);
    return add_reorder(p, strided(p, 3, shape, type, strides), q->tensors[0],
                       tagged(p, 3, shape, type, tags[width]), q->tensors[1]);
}

static void multiply(const bench_gemm *g, int64_t i) {
    dnnl_sgemm(g->transpose_a ? 'T' : 'N', g->transpose_b ? 'T' : 'N', g->m, g->n, g->k, 1,
               (void *)(g->a + i * g->a_step), g->lda, (void *)(g->b + i * g->b_step), g->ldb, 0,
               (void *)(g->c + i * g->c_step), g->n);
}

static void run_sgemm(void *state) {
    const bench_gemm *g = state;
    BENCH_SPREAD(g->threads, i, g->batch, multiply(g, i));
}

static void start_library(void) {
    dnnl_engine_create(&engine, dnnl_cpu, 0);
    dnnl_stream_create(&stream, engine, dnnl_stream_default_flags);
    dnnl_primitive_attr_create(&attributes);
    dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user);
}

bool bench_create(const bench_problem *problem, int way, bench_contender *contender) {
    static const struct {
        const char *operation;
        bool (*make)(plan *, const bench_problem *, int way);
    } planners[] = {{"gemm", plan_gemm},           {"conv", plan_conv},
                    {"softmax", plan_softmax},     {"layernorm", plan_layernorm},
                    {"attention", plan_attention}, {"permute", plan_permute},
                    {"panels", plan_panels}};
    if (!engine)
        start_library();
    bench_gemm g;
    if (way == 2 && bench_read_gemm(problem, &g) && !g.is_double) {
        *contender = (bench_contender){.run = run_sgemm, .state = bench_keep(&g, sizeof g)};
        BENCH_DESCRIBE(contender, "dnnl_sgemm");
        return true;
    }
    plan p = {.repeats = 1};
    for (size_t i = 0; i < sizeof planners / sizeof *planners; i++) {
        if (bench_is(problem->operation, planners[i].operation) &&
            planners[i].make(&p, problem, way)) {
            *contender = (bench_contender){.run = run_plan,
                                           .finish = finish_plan,
                                           .release = release_plan,
                                           .state = bench_keep(&p, sizeof p)};
            BENCH_DESCRIBE(contender, "%s%s%s", p.kernel, p.repeats > 1 ? " by heads" : "",
                           p.finish.primitive ? " in its own layout" : "");
            return true;
        }
    }
    release_plan(&p);
    return false;
}
