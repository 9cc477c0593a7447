/* Instructions, built in or named by a user, and micro-kernels: what they compute on every target,
 * and which are refused. */
#include "ir/kernel.h"
#include "tests/support/kernels.h"
#include "tests/support/probe.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *product(tn_type a, tn_type b, tn_type c, const char *b_shape,
                           const char *b_index, bool is_relaxed) {
    const char *sum = tn_type_name(c);
    return test_format("kernel f(A: %s[M, K], B: %s[%s]) -> (C: %s[M, N]) %s {\n"
                       "  C[i, j] += sum(%s(A[i, k]) * %s(B[%s]) for k in K)\n}",
                       tn_type_name(a), tn_type_name(b), b_shape, sum, is_relaxed ? "relaxed" : "",
                       sum, sum, b_index);
}

/* The host if it has the instruction, else a CPU that qemu has; null if neither does. */
static const char *target_with(const tn_instruction *instruction) {
    static const char *const targets[] = {"host", "aarch64:neoverse-v2"};
    for (int i = 0; i < TN_COUNT(targets); i++) {
        const tn_target *target = tn_target_find(test_context(), targets[i]);
        TN_EACH (known, target->instructions)
            if (known == instruction)
                return targets[i];
    }
    return NULL;
}

/* An instruction that adds in 16 bits takes an unsigned factor of 7 bits, and is refused one of 8.
 */
static void expect_small_products(const tn_instruction *in, const char *target) {
    const char *kernel = "kernel f(A: %s[M, K], B: %s[N, K]) -> (C: i32[M, N]) {\n"
                         "  C[i, j] += sum(i32(A[i, k] >> %d) * i32(B[j, k] >> %d) for k in K)\n}";
    const char *a = tn_type_name(in->a), *b = tn_type_name(in->b);
    trial t = {.kernel = test_format(kernel, a, b, in->a == TN_U8, in->b == TN_U8),
               .schedule = test_format("jo, ji = C.split(j, %d); ko, ki = C.split(k, %d)\n"
                                       "C.reorder(ko, ji, ki); C.tensorize(ji, %s)",
                                       in->columns, in->depth, in->name),
               .sizes = "M=5 ?N=37 ?K=23",
               .inputs = in->a == TN_U8 ? "A = 255 255 255 9 255; B = -128 -128 127"
                                        : "B = 255 255 255 9 255; A = -128 -128 127",
               .target = target};
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t), in->llvm);
    expect_trial_at(TEST_PLACE, t);
    t.kernel = test_format(kernel, a, b, 0, 0);
    expect_refusal_at(TEST_PLACE, "are not known to be small enough", t);
}

static void expect_instruction(const tn_instruction *in, const char *target) {
    trial t = {.kernel = product(in->a, in->b, in->c, "N, K", "j, k", in->is_relaxed),
               .schedule = test_format("C.tensorize(i, %s)", in->name),
               .sizes = test_format("M=%d N=%d K=%d", in->rows, in->columns, in->depth),
               .target = target};
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t), in->llvm);
    expect_trial_at(TEST_PLACE, t);

    t.schedule = test_format("io, ii = C.split(i, %d); jo, ji = C.split(j, %d)\n"
                             "ko, ki = C.split(k, %d); C.reorder(jo, io, ko, ii, ji, ki)\n"
                             "P = C.pack(A, io); Q = C.pack(B, jo); L = C.cache_write(io)\n"
                             "C.tensorize(ii, %s)",
                             in->rows, in->columns, in->depth, in->name);
    t.sizes = "M=5 ?N=37 ?K=23";
    expect_contains(expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t), in->llvm);
    expect_trial_at(TEST_PLACE, t);
}

TEST(each_instruction_does_what_it_is_declared_to) {
    tn_instructions all = tn_target_find(test_context(), "host")->known_instructions;
    int tried = 0;
    TN_EACH (instruction, all) {
        const char *target = target_with(instruction);
        if (target && instruction->joiner)
            expect_small_products(instruction, target);
        else if (target)
            expect_instruction(instruction, target);
        else
            print_message("nothing here can run %s\n", instruction->name);
        tried += target != NULL;
    }
    assert_in_range(tried, 8, all.count);
}

TEST(int8_does_not_saturate) {
    const char *kernel = product(TN_U8, TN_I8, TN_I32, "K, N", "k, j", false);
    expect_everywhere(.kernel = kernel, .sizes = "M=8 N=32 K=2",
                      .inputs = "A = 255; B = 127; C = 0", .outputs = "C = 64770");
    expect_everywhere(.kernel = product(TN_I8, TN_I8, TN_I32, "K, N", "k, j", false),
                      .sizes = "M=8 N=32 K=64", .inputs = "A = -128; B = -128; C = 1",
                      .outputs = "C = 1048577");
}

TEST(narrow_matrix_products) {
    static const tn_type types[][3] = {{TN_U8, TN_I8, TN_I32},
                                       {TN_I8, TN_I8, TN_I32},
                                       {TN_BF16, TN_BF16, TN_F32},
                                       {TN_F16, TN_F16, TN_F32}};
    for (int i = 0; i < TN_COUNT(types); i++)
        expect_everywhere(.kernel =
                              product(types[i][0], types[i][1], types[i][2], "K, N", "k, j", true),
                          .sizes = "M=19 N=70 K=45", .at_run_time = i % 2);
}

TEST(only_a_relaxed_kernel_flushes_subnormals) {
    expect_everywhere(.kernel = product(TN_BF16, TN_BF16, TN_F32, "K, N", "k, j", false),
                      .sizes = "M=16 N=32 K=8", .inputs = "A = #0001; B = 1; C = 0",
                      .outputs = "C = #00080000");
}

static const char *one_by_w(const char *type, int width) {
    return test_format("kernel f(A: %s[K, N]) -> (B: %s[K, N] layout(KN -> NK%dn)) {"
                       "  B[y, x] = A[y, x] }",
                       type, type, width);
}

TEST(one_by_w_pads_with_zero_bytes) {
    expect_everywhere(.kernel = one_by_w("f32", 4), .sizes = "K=2 N=5",
                      .inputs = "A = 1 2 3 4 5 6 7 8 9 10",
                      .outputs = "B = 1 2 3 4 6 7 8 9 5 0 0 0 10 0 0 0");
    static const char *const types[] = {"u8", "f16", "f32", "f64"};
    for (int i = 0; i < TN_COUNT(types); i++)
        expect_both_ways(.kernel = one_by_w(types[i], (i % 2 ? 48 : 16) >> i), .sizes = "K=7 N=53",
                         .only_copies = true);
}

/* The first line that calls a function with `part` in its name. */
static const char *call_of(const char *code, const char *part) {
    for (const char *call = code; (call = strstr(call, "call ")); call++) {
        const char *line = test_format("%.*s", (int)strcspn(call, "(\n"), call);
        if (strstr(line, part))
            return line;
    }
    return NULL;
}

TEST(panels_are_packed_by_a_called_one_by_w) {
    trial t = {.kernel = MATMUL,
               .schedule = "io, ii = C.split(i, 4); jo, ji = C.split(j, 16)\n"
                           "C.reorder(jo, io, k, ii, ji); P = C.pack(B, jo)\n"
                           "C.tensorize(k, multiply_tile)",
               .sizes = "M=9 N=37 K=11"};
    const char *code = expect_shown_at(TEST_PLACE, TN_SHOW_LLVM, t);
    assert_non_null(call_of(code, "1xw"));
    assert_non_null(call_of(code, "multiply_tile"));
    expect_contains(code, " x float>");
    expect_everywhere_at(TEST_PLACE, t);
}

/* out = NAME(a, ...), with an operand of `lanes` f32 for each 'v' in `operands`, and `immediate`
 * for each 'i'. */
typedef struct use {
    const char *target, *name, *operands;
    int lanes;
    int64_t immediate;
    const char *refusal;
} use;

static void emit_use(void *data) {
    const use *u = data;
    tn_context *c = test_context();
    batch b = {0};
    probe *p = probe_new(&b, TN_F32, TN_F32);
    tn_implementation *how = TN_MAKE(c, tn_implementation, .instruction = u->name);
    tn_nodes operands = {0};
    for (const char *kind = u->operands; *kind; kind++) {
        TN_PUSH(
            c, how->operands,
            (tn_instruction_operand){*kind == 'v' ? TN_NEW(c, tn_array, 1) : NULL, u->immediate});
        TN_PUSH(c, operands,
                *kind == 'v' ? probe_load(p->a, tn_index_constant(c, operands.count), u->lanes)
                             : tn_node_integer(c, TN_I64, u->immediate));
    }
    tn_node form = {.op = TN_OP_INSTRUCTION,
                    .type = TN_F32,
                    .lanes = u->lanes,
                    .count = operands.count,
                    .intrinsic = TN_MAKE(c, tn_kernel, .name = "mine", .implementation = how)};
    p->function.body = probe_store(p->out, p->n, tn_node_make(c, form, operands.items));
    tn_unit unit = batch_unit(&b, u->target);
    tn_emit(c, &unit, TN_EMIT_OBJECT);
}

TEST(a_wrong_instruction_is_an_error) {
    static const use uses[] = {
        {"x86-64-v3", "llvm.x86.avx.round.ps.256", "vi", 8, 9, NULL},
        {"aarch64", "llvm.aarch64.neon.frecps.v4f32", "vv", 4, 0, NULL},
        {"x86-64", "llvm.x86.nothing", "v", 4, 0, "'mine': 'llvm.x86.nothing' is not an intrinsic"},
        {"x86-64", "puts", "v", 4, 0, "is not an intrinsic of LLVM"},
        {"aarch64", "llvm.x86.sse.rcp.ps", "v", 4, 0, "is for x86-64, but the target is 'aarch64'"},
        {"x86-64", "llvm.x86.sse.rcp.ps", "vv", 4, 0, "takes 1 operands, not 2"},
        {"x86-64", "llvm.x86.sse.rcp.ps", "v", 8, 0, "128 bits of numbers as operand 1"},
        {"x86-64", "llvm.x86.sse.rcp.ps", "v", 2, 0,
         "gives 128 bits of numbers, but the output has 64"},
        {"x86-64", "llvm.x86.sse.cmp.ps", "vvi", 4, 300, "300 does not fit"},
        {"x86-64-v2", "llvm.x86.sse41.round.ps", "vv", 1, 0, "gives 128 bits"},
        {"x86-64", "llvm.sqrt", "v", 4, 0, "is overloaded"},
        {"x86-64", "llvm.sqrt.v4i32", "v", 4, 0, "cannot be compiled for the target 'x86-64'"},
        {"aarch64", "llvm.aarch64.neon.addhn.f32", "vv", 1, 0, "intrinsic 'mine'"},
        {"x86-64", "llvm.vector.reduce.fmax.f32", "v", 1, 0, "cannot be compiled for the target"},
        {"x86-64", "llvm.x86.avx.rcp.ps.256", "v", 8, 0, "cannot be compiled for the target"},
        {"x86-64-v4", "llvm.x86.avx512.add.ps.512", "vvi", 16, 77,
         "cannot be compiled for the target"},
        {"aarch64", "llvm.aarch64.neon.sdot.v4i32.v16i8", "vvv", 4, 0,
         "cannot be compiled for the target"},
    };
    for (const use *u = uses; u < uses + TN_COUNT(uses); u++)
        if (!tn_try(test_context(), emit_use, (void *)u))
            expect_contains(test_context()->error, u->refusal ? u->refusal : "no error");
        else if (u->refusal)
            fail_msg("%s was accepted", u->name);
}

/* None of these takes the old value as an operand, so Tenon must add it. */
TEST(the_sum_of_any_instruction_is_added_to_its_output) {
    static const char *const cases[][3] = {
        {"aarch64", "i",
         "intrinsic own(a: i16[4, 2]) -> (c: i32[4]) "
         "llvm(\"llvm.aarch64.neon.saddlp.v4i32.v8i16\", a) {"
         "  c[n] += sum(i32(a[n, k]) for k in 2) }\n"
         "kernel f(A: i16[4, 2]) -> (C: i32[4]) { C[i] += sum(i32(A[i, k]) for k in 2) }"},
        {"x86-64-v3", "i",
         "intrinsic own(a: f32[4], b: f32[4]) -> (c: f32[4]) "
         "llvm(\"llvm.x86.sse41.dpps\", a, b, 255) { c[n] += sum(a[k] * b[k] for k in 4) }\n"
         "kernel f(A: f32[4], B: f32[4]) -> (C: f32[4]) { C[i] += sum(A[k] * B[k] for k in 4) }"},
        {"host", "k",
         "intrinsic own(a: i16[8]) -> (c: i16[1]) llvm(\"llvm.vector.reduce.add.v8i16\", a) {"
         "  c[n] += sum(a[k] for k in 8) }\n"
         "kernel f(A: i16[8]) -> (C: i16[1]) { C[i] += sum(A[k] for k in 8) }"},
    };
    for (int i = 0; i < TN_COUNT(cases); i++)
        expect_trial(.kernel = cases[i][2], .target = cases[i][0],
                     .schedule = test_format("C.tensorize(%s, own)", cases[i][1]));
}

static int forks;

static void count_fork(void) {
    forks++;
}

TEST(trying_an_instruction_runs_no_fork_handler) {
    assert_int_equal(pthread_atfork(count_fork, NULL, NULL), 0);
    use u = {"x86-64", "llvm.sqrt.v4f32", "v", .lanes = 4};
    assert_true(tn_try(test_context(), emit_use, &u));
    assert_int_equal(forks, 0);
}

TEST(a_daemon_can_try_instructions) {
    use good = {"x86-64", "llvm.x86.sse.rsqrt.ps", "v", .lanes = 4};
    use bad = {"x86-64", "llvm.x86.sse3.hadd.ps", "vv", .lanes = 4};
    pid_t child = fork();
    if (!child) {
        signal(SIGCHLD, SIG_IGN);
        for (int stream = 0; stream <= STDERR_FILENO; stream++)
            close(stream);
        _exit(!tn_try(test_context(), emit_use, &good) || tn_try(test_context(), emit_use, &bad) ||
              !strstr(test_context()->error, "Cannot select"));
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

TEST(each_built_in_instruction_is_selected) {
    TN_EACH (instruction, tn_target_find(test_context(), "host")->known_instructions) {
        bool is_arm = strstr(instruction->llvm, "aarch64");
        use u = {test_format("%s+%s", is_arm ? "aarch64" : "x86-64", instruction->feature),
                 instruction->llvm, strlen(instruction->operands) == 3 ? "vvv" : "vv",
                 .lanes = instruction->rows * instruction->columns};
        if (!tn_try(test_context(), emit_use, &u))
            fail_msg("%s", test_context()->error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_does_what_it_is_declared_to),
        cmocka_unit_test(int8_does_not_saturate),
        cmocka_unit_test(narrow_matrix_products),
        cmocka_unit_test(only_a_relaxed_kernel_flushes_subnormals),
        cmocka_unit_test(one_by_w_pads_with_zero_bytes),
        cmocka_unit_test(panels_are_packed_by_a_called_one_by_w),
        cmocka_unit_test(a_wrong_instruction_is_an_error),
        cmocka_unit_test(the_sum_of_any_instruction_is_added_to_its_output),
        cmocka_unit_test(trying_an_instruction_runs_no_fork_handler),
        cmocka_unit_test(a_daemon_can_try_instructions),
        cmocka_unit_test(each_built_in_instruction_is_selected),
        cmocka_unit_test(test_under_emulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
