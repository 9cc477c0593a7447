/* The inner loops of register tiles: their results, and their speed in llvm-mca's models. */
#include "driver/toolchain.h"
#include "ir/interpreter/arithmetic.h"
#include "ir/kernel.h"
#include "tests/support/kernels.h"
#include "tests/support/probe.h"
#include "tests/support/text_file.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS = 5 };

typedef struct tile {
    const char *target;
    const char *instruction; /* null for multiplies and adds of f32 */
    int rows, columns;       /* in accumulators */
    bool is_strided;         /* the rows of a are n apart, rather than packed */
    int per_cycle;           /* at the CPU's peak */
} tile;

static tn_instruction instruction_of(tile t) {
    TN_EACH (instruction, tn_target_find(test_context(), "host")->known_instructions)
        if (t.instruction && !strcmp(instruction->name, t.instruction))
            return *instruction;
    return (tn_instruction){.operands = "abc",
                            .a = TN_F32,
                            .b = TN_F32,
                            .c = TN_F32,
                            .rows = 1,
                            .columns = probe_target(t.target)->vector_bytes / 4,
                            .depth = 1};
}

static const tn_node *multiply_add(tn_instruction in, const tn_node *const operands[3]) {
    tn_context *c = test_context();
    tn_node form = {.op = TN_OP_MUL_ADD, .type = in.c, .lanes = operands[2]->lanes, .count = 3};
    if (!in.llvm)
        return tn_node_make(c, form,
                            (const tn_node *[]){tn_node_broadcast(c, operands[0], form.lanes),
                                                operands[1], operands[2]});
    tn_implementation *how = TN_MAKE(c, tn_implementation, .instruction = in.llvm);
    const tn_node *ordered[3];
    for (form.count = 0; in.operands[form.count]; form.count++) {
        ordered[form.count] = operands[in.operands[form.count] - 'a'];
        TN_PUSH(c, how->operands, (tn_instruction_operand){.array = TN_NEW(c, tn_array, 1)});
    }
    form.op = TN_OP_INSTRUCTION;
    form.intrinsic = TN_MAKE(c, tn_kernel, .name = in.name, .implementation = how);
    const tn_node *result = tn_node_make(c, form, ordered);
    return form.count == 3 ? result : tn_node_binary(c, TN_OP_ADD, operands[2], result);
}

/* Loads block number `step * stride + block`, of `lanes` elements. */
static const tn_node *load_block(const tn_buffer *buffer, const tn_index *step, int stride,
                                 const tn_index *block, int lanes) {
    tn_context *c = test_context();
    return probe_load(buffer, tn_index_times(c, tn_index_add_scaled(c, block, stride, step), lanes),
                      lanes);
}

static const probe *tile_probe(batch *b, tile t) {
    tn_context *c = test_context();
    tn_instruction in = instruction_of(t);
    probe *p = probe_new(b, in.a, in.c);
    const tn_index *zero = tn_index_constant(c, 0);
    const tn_var *k = probe_counter(p->n, 1);
    int lanes = in.rows * in.columns;
    const tn_statement *update = NULL, *finish = NULL, *start = NULL;
    TN_LIST(const tn_buffer *) sums = {0};
    for (int i = 0; i < t.rows * t.columns; i++) {
        tn_buffer *sum = tn_buffer_new(c, "sum", in.c, TN_STORAGE_REGISTER, NULL);
        sum->lanes = lanes;
        TN_PUSH(c, sums, sum);
        const tn_index *row =
            tn_index_times(c, t.is_strided ? p->n : tn_index_constant(c, 1), i / t.columns);
        const tn_node *operands[] = {
            load_block(p->a, k->index, t.is_strided ? 1 : t.rows, row, in.rows * in.depth),
            load_block(p->b, k->index, t.columns, tn_index_constant(c, i % t.columns),
                       in.columns * in.depth),
            probe_load(sum, zero, lanes)};
        start = tn_statement_pair(
            c, start, probe_store(sum, zero, tn_node_broadcast(c, tn_node_zero(c, in.c), lanes)));
        update = tn_statement_pair(c, update, probe_store(sum, zero, multiply_add(in, operands)));
        finish = tn_statement_pair(
            c, finish, probe_store(p->out, tn_index_constant(c, (int64_t)i * lanes), operands[2]));
    }
    p->function.body =
        tn_statement_pair(c, tn_statement_pair(c, start, probe_loop(k, update)), finish);
    TN_EACH (sum, sums)
        p->function.body = tn_statement_allocate(c, sum, p->function.body);
    return p;
}

static int element(tn_type type, int i) {
    return type == TN_U8 ? i * 37 % 251 : i * 29 % 199 - 99;
}

static void *filled(tn_type type, int count, size_t *bytes) {
    size_t size = (size_t)tn_type_size(type);
    char *data = tn_allocate(test_context(), *bytes = size * (size_t)count);
    for (int i = 0; i < count; i++)
        tn_word_store(type, data + size * (size_t)i, tn_word_from_real(type, element(type, i)));
    return data;
}

static int expected_sum(tile t, tn_instruction in, int position) {
    int n = position % in.columns, m = position / in.columns % in.rows;
    int sum = position / in.columns / in.rows, row = sum / t.columns, total = 0;
    for (int k = 0; k < STEPS; k++)
        for (int d = 0; d < in.depth; d++) {
            int a = t.is_strided ? row * STEPS + k : k * t.rows + row;
            int b = k * t.columns + sum % t.columns;
            total += element(in.a, (a * in.rows + m) * in.depth + d) *
                     element(in.b, (b * in.columns + n) * in.depth + d);
        }
    return total;
}

static const tile tiles[] = {
    {"x86-64:skylake-avx512", NULL, 6, 4, true, 2},
    {"x86-64:haswell", NULL, 6, 2, true, 2},
    {"x86-64:cascadelake", "vpdpbusd_512", 6, 4, true, 2},
    {"aarch64:neoverse-n1", NULL, 8, 3, false, 2},
    {"aarch64:neoverse-n1", NULL, 6, 4, false, 2},
    {"aarch64:neoverse-n1", "sdot", 8, 3, false, 2},
    {"aarch64:neoverse-v2", NULL, 6, 4, true, 4},
    {"aarch64:neoverse-v2", "usdot", 8, 3, false, 4},
    {"aarch64:neoverse-v2", "smmla", 4, 6, false, 4},
    {"aarch64:neoverse-v2", "bfdot", 8, 3, false, 4},
    {"aarch64:neoverse-v2", "bfmmla", 4, 6, false, 4},
};

TEST(tiles_give_their_sums) {
    for (const tile *t = tiles; t < tiles + TN_COUNT(tiles); t++) {
        batch b = {0};
        tn_instruction in = instruction_of(*t);
        int count = t->rows * t->columns * in.rows * in.columns;
        probe_call call = {tile_probe(&b, *t), .n = STEPS};
        call.a = filled(in.a, STEPS * t->rows * in.rows * in.depth, &call.a_bytes);
        call.b = filled(in.b, STEPS * t->columns * in.columns * in.depth, &call.b_bytes);
        call.out = filled(in.c, count, &call.out_bytes);
        probe_call_later(&b, call);
        for (int i = 0, ran = batch_run(&b, t->target); ran && i < count; i++)
            assert_int_equal(tn_word_load(in.c, (int32_t *)call.out + i),
                             tn_word_from_real(in.c, expected_sum(*t, in, i)));
    }
}

static int multiplies_in(const char *loop) {
    static const char *const mnemonics[] = {"vfmadd", "vpdp", "fmla", "dot\t", "mmla"};
    int count = 0;
    for (int i = 0; i < TN_COUNT(mnemonics); i++)
        count += count_occurrences(loop, mnemonics[i]);
    return count;
}

/* Of the runs of instructions that end in a branch to their own start, the one with most work. */
static const char *inner_loop(const char *assembly) {
    const char *busiest = "";
    for (const char *at = assembly; (at = strstr(at, "\n.LBB")); at++) {
        const char *label = test_format("%.*s\n", (int)strcspn(at + 1, ":"), at + 1);
        const char *end = strstr(at, label), *next = strstr(at + 1, "\n.LBB");
        if (!end || (next && end > next))
            continue;
        const char *loop = test_format("%.*s%s", (int)(end - at), at, label);
        busiest = multiplies_in(loop) > multiplies_in(busiest) ? loop : busiest;
    }
    return busiest;
}

static void expect_near_peak(const char *assembly, tile t) {
    const char *loop = inner_loop(assembly), *path = probe_path("loop.s");
    const tn_target *target = probe_target(t.target);
    assert_true(text_file_write(path, loop));
    const char *report = probe_shell(test_format(
        "llvm-mca-22 -mtriple=%s -mcpu=%s -iterations=200 %s | grep 'Total Cycles' | tr -dc 0-9",
        tn_machine_name(test_context(), target), target->cpu, path));
    long percent = 100L * 200 * multiplies_in(loop) / t.per_cycle / strtol(report, NULL, 10);
    if (percent < 90 || percent > 100 || strstr(loop, "[sp") || strstr(loop, "(%rsp"))
        fail_msg("%s runs this at %ld%% of its peak, and must not spill:%s", t.target, percent,
                 loop);
}

static void require_llvm_mca(void) {
    if (!*probe_shell("command -v llvm-mca-22 || true"))
        skip();
}

TEST(tiles_keep_the_multipliers_busy) {
    require_llvm_mca();
    for (const tile *t = tiles; t < tiles + TN_COUNT(tiles); t++) {
        batch b = {0};
        tile_probe(&b, *t);
        tn_unit unit = batch_unit(&b, t->target);
        expect_near_peak(probe_emit(&unit, TN_EMIT_ASSEMBLY).data, *t);
    }
}

TEST(a_scheduled_product_keeps_them_busy_too) {
    require_llvm_mca();
    for (const tile *t = tiles; t < tiles + TN_COUNT(tiles); t++) {
        if (t->instruction)
            continue;
        const char *steps = test_format(
            "io, ii = C.split(i, %d); jo, ji = C.split(j, %d); C.reorder(jo, io, k, ii, ji)\n"
            "C.pack(W, jo); %s C.unroll(ii); C.vectorize(ji); C.parallel(jo); C.epilogue(Y)",
            t->rows, t->columns * instruction_of(*t).columns,
            t->is_strided ? "" : "C.pack(X, io);");
        expect_near_peak(expect_shown(TN_SHOW_ASM, .kernel = LINEAR, .schedule = steps,
                                      .sizes = "M=240 N=192 ?K=256", .target = t->target),
                         *t);
    }
}

/* One vector by 13 rows, and six rows of a vector and a half. */
TEST(tall_and_ragged_tiles_fit_in_16_registers) {
    static const char *const sizes[] = {"M=13 N=208 K=38", "M=396 N=12 K=844"};
    for (int i = 0; i < TN_COUNT(sizes); i++) {
        const char *loop = inner_loop(
            expect_shown(TN_SHOW_ASM, .sizes = sizes[i], .target = "x86-64-v3", .threads = 1,
                         .kernel = "kernel f(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {"
                                   "  C[i, j] = sum(A[i, k] * B[k, j] for k in K) }"));
        assert_in_range(multiplies_in(loop), 24, 26);
        expect_lacks(loop, "(%rsp");
    }
}

static const char integers[] = "kernel b(A: i8[M, K], B: i8[K, N]) -> (C: i32[M, N]) {\n"
                               "  C[i, j] = sum(i32(A[i, k]) * i32(B[k, j]) for k in K)\n"
                               "}\n";

TEST(automatic_products_load_their_rows_whole) {
    require_llvm_mca();
    static const tile cpus[] = {{"aarch64:neoverse-n1", .per_cycle = 2},
                                {"aarch64:neoverse-v2", .per_cycle = 4}};
    for (int i = 0; i < 2 * TN_COUNT(cpus); i++) {
        trial t = {i % 2 ? integers : MATMUL, .sizes = "M=48 N=64 K=128",
                   .target = cpus[i / 2].target};
        expect_near_peak(expect_shown_at(TEST_PLACE, TN_SHOW_ASM, t), cpus[i / 2]);
        expect_trial_at(TEST_PLACE, t);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_give_their_sums),
        cmocka_unit_test(tiles_keep_the_multipliers_busy),
        cmocka_unit_test(a_scheduled_product_keeps_them_busy_too),
        cmocka_unit_test(tall_and_ragged_tiles_fit_in_16_registers),
        cmocka_unit_test(automatic_products_load_their_rows_whole),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
