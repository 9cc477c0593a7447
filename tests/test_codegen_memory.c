/* Masked, gathered and streamed accesses on each target, up against pages that cannot
 * be touched. */
#include "tests/support/probe.h"

#include <string.h>

enum { UNTOUCHED = 0xee, MOST_BYTES = 1024 };

typedef enum masking {
    BY_COUNT,
    BY_CONSTANT,
    BY_SCALAR,
    BY_BOTH,
    BY_VECTOR,
    BY_LAST,
    MASKINGS
} masking;

typedef struct copy {
    tn_type type;
    int lanes;
    masking masking;
    int64_t n;
    const probe_call *call;
} copy;

static unsigned char pattern[MOST_BYTES];

static int constant_count(copy k) {
    return k.lanes - 1 - k.lanes / 8;
}

static bool is_on(copy k, int lane) {
    switch (k.masking) {
    case BY_COUNT: return lane < k.n;
    case BY_CONSTANT: return lane < constant_count(k);
    case BY_SCALAR: return k.n >= 2;
    case BY_BOTH: return k.n >= 2 && lane < k.n;
    case BY_VECTOR: return lane < k.n && lane % 3 != 1;
    default: return lane >= k.n;
    }
}

static const tn_node *first(const tn_index *count, int lanes) {
    return tn_node_make(
        test_context(),
        (tn_node){.op = TN_OP_FIRST, .type = TN_BOOL, .lanes = lanes, .index = count}, NULL);
}

static const tn_node *mask_of(const probe *p, copy k) {
    tn_context *c = test_context();
    const tn_node *scalar = tn_node_holds(c, tn_index_plus(c, p->n, -2));
    const tn_node *zero = tn_node_broadcast(c, tn_node_zero(c, k.type), k.lanes);
    switch (k.masking) {
    case BY_COUNT: return first(p->n, k.lanes);
    case BY_CONSTANT: return first(tn_index_constant(c, constant_count(k)), k.lanes);
    case BY_SCALAR: return scalar;
    case BY_BOTH:
        return tn_node_and(c, first(p->n, k.lanes), tn_node_broadcast(c, scalar, k.lanes));
    case BY_VECTOR:
        return probe_apply(TN_OP_NE, TN_BOOL, probe_load(p->b, tn_index_constant(c, 0), k.lanes),
                           zero);
    default: return tn_node_not(c, first(p->n, k.lanes));
    }
}

/* The lanes that are on, and those between them: only they get memory. */
static void span_of(copy k, int *begin, int *end) {
    *begin = 0, *end = k.lanes;
    while (k.masking == BY_LAST && *begin < *end && !is_on(k, *begin))
        ++*begin;
    while (*end > *begin && !is_on(k, *end - 1))
        --*end;
}

/* Stores the masked load twice: whole, and under the mask next to the guard page. */
static const probe *copier(batch *b, copy k) {
    tn_context *c = test_context();
    probe *p = probe_new(b, k.type, k.type);
    bool starts_early = k.masking == BY_LAST;
    const tn_index *start = tn_index_times(c, p->n, starts_early ? -1 : 0);
    const tn_index *second = tn_index_constant(c, k.lanes);
    const tn_node *mask = mask_of(p, k), *value = tn_node_load(c, p->a, start, k.lanes, mask);
    p->function.body = tn_statement_pair(
        c, probe_store(p->out, starts_early ? second : start, value),
        tn_statement_store(c, p->out, starts_early ? start : second, value, mask));
    return p;
}

static const probe_call *call_copier(batch *b, const probe *p, copy k) {
    size_t size = (size_t)tn_type_size(k.type), whole = size * (size_t)k.lanes;
    int begin = 0, end = 0;
    span_of(k, &begin, &end);
    size_t span = size * (size_t)(end - begin),
           out_bytes = whole + (k.masking == BY_LAST ? whole : span);
    char *tests = tn_allocate(test_context(), whole);
    for (int lane = 0; lane < k.lanes; lane++)
        tests[size * (size_t)lane] = (char)is_on(k, lane);
    void *out = memset(tn_allocate(test_context(), out_bytes), UNTOUCHED, out_bytes);
    return probe_call_later(b, (probe_call){p, pattern, tests, out, span, whole, out_bytes, k.n,
                                            .guards_start = k.masking == BY_LAST});
}

static void judge_copy(copy k, const char *target) {
    int size = tn_type_size(k.type), begin = 0, end = 0;
    span_of(k, &begin, &end);
    const unsigned char *out = k.call->out, *second = out + (ptrdiff_t)k.lanes * size;
    const unsigned char *whole = k.masking == BY_LAST ? second : out;
    const unsigned char *masked = k.masking == BY_LAST ? out : second;
    for (int i = 0; i < k.lanes * size; i++) {
        int lane = i / size, at = i - begin * size;
        if (whole[i] != (is_on(k, lane) ? pattern[at] : 0) ||
            (lane >= begin && lane < end &&
             masked[at] != (is_on(k, lane) ? pattern[at] : UNTOUCHED)))
            fail_msg("%s: lane %d of %d %s is wrong under masking %d with n = %d", target, lane,
                     k.lanes, tn_type_name(k.type), k.masking, (int)k.n);
    }
}

TEST(masked_lanes_are_never_touched) {
    static const copy shapes[] = {{.type = TN_U8, .lanes = 128},
                                  {.type = TN_U16, .lanes = 8},
                                  {.type = TN_F32, .lanes = 16},
                                  {.type = TN_F64, .lanes = 2}};
    batch b = {0};
    TN_LIST(copy) copies = {0};
    for (int s = 0; s < TN_COUNT(shapes); s++)
        for (copy k = shapes[s]; k.masking < MASKINGS; k.masking++) {
            const probe *p = copier(&b, k);
            int beyond = k.masking == BY_LAST ? 0 : 2;
            for (k.n = -beyond; k.n <= k.lanes + beyond; k.n++) {
                k.call = call_copier(&b, p, k);
                TN_PUSH(test_context(), copies, k);
            }
        }
    for (int t = 0; t < TN_COUNT(probe_targets); t++)
        if (batch_run(&b, probe_targets[t]))
            TN_EACH (k, copies)
                judge_copy(k, probe_targets[t]);
}

/* Checks that `guard` is on the line before each call of `callee`, and counts the calls. */
static int count_guarded(const char *text, const char *callee, const char *guard) {
    int count = 0;
    const char *before = "";
    for (char *rest = test_format("%s", text), *line; (line = strsep(&rest, "\n")); before = line)
        if (strstr(line, " call ") && strstr(line, callee)) {
            expect_contains(before, guard);
            count++;
        }
    return count;
}

/* On a page that is not in memory, such an instruction costs hundreds of cycles, every time. */
TEST(an_empty_mask_reaches_no_untouched_page) {
    static const char *const targets[] = {"x86-64-v3", "x86-64-v4"};
    static const masking maskings[] = {BY_COUNT, BY_BOTH, BY_VECTOR, BY_LAST};
    for (int t = 0; t < TN_COUNT(targets); t++)
        for (int m = 0; m < TN_COUNT(maskings); m++) {
            batch b = {0};
            copier(&b, (copy){TN_F32, 32, .masking = maskings[m]});
            tn_unit unit = batch_unit(&b, targets[t]);
            const char *text = probe_emit(&unit, TN_EMIT_LLVM).data;
            int bytes = probe_target(targets[t])->vector_bytes, registers = 32 * 4 / bytes;
            const char *zeros = test_format("ptr @zeros.%d.data", bytes);
            expect_contains(text, test_format("load volatile i8, %s", zeros));
            assert_in_range(count_guarded(text, "@llvm.masked.load", zeros), registers, INT32_MAX);
            /* Without mask registers, leading lanes are stored in pieces. */
            bool has_pieces = t == 0 && (maskings[m] == BY_COUNT || maskings[m] == BY_BOTH);
            assert_int_equal(count_guarded(text, "@llvm.masked.store", "then"),
                             has_pieces ? 0 : registers);
        }
}

TEST(gathers_skip_masked_lanes) {
    enum { LANES = 16, ON = 11 };
    tn_context *c = test_context();
    int64_t offsets[LANES], out[LANES] = {0};
    for (int i = 0; i < LANES; i++)
        offsets[i] = i < ON ? i * 7 % 20 : INT64_MAX / 16;
    batch b = {0};
    probe *p = probe_new(&b, TN_I64, TN_I64);
    const tn_index *zero = tn_index_constant(c, 0);
    tn_node form = {.op = TN_OP_GATHER, .type = TN_I64, .lanes = LANES, .count = 2, .buffer = p->a};
    p->function.body = probe_store(
        p->out, zero,
        tn_node_make(c, form,
                     (const tn_node *[]){first(p->n, LANES), probe_load(p->b, zero, LANES)}));
    probe_call_later(
        &b, (probe_call){p, pattern, offsets, out, 160, sizeof offsets, sizeof out, .n = ON});
    for (int t = 0; t < TN_COUNT(probe_targets); t++)
        for (int i = 0, ran = batch_run(&b, probe_targets[t]); ran && i < LANES; i++)
            assert_memory_equal(&out[i], i < ON ? pattern + 8 * offsets[i] : (void *)&(int64_t){0},
                                8);
}

static batch streamer(tn_streaming streaming, const probe **made) {
    tn_context *c = test_context();
    batch b = {0};
    probe *p = probe_new(&b, TN_F32, TN_F32);
    tn_statement store = *probe_store(p->out, p->n, probe_load(p->a, tn_index_constant(c, 0), 16));
    store.store.streaming = streaming;
    const tn_statement *inner =
        tn_statement_outline(c, "inner", tn_duplicate(c, &store, sizeof store));
    p->function.body = tn_statement_pair(c, inner, inner);
    *made = p;
    return b;
}

TEST(streamed_stores_suit_any_alignment) {
    const probe *p = NULL;
    batch b = streamer(TN_STREAMED, &p);
    for (int64_t n = 0; n < 16; n++)
        probe_call_later(&b, (probe_call){p, pattern, NULL, tn_allocate(test_context(), 128), 64, 0,
                                          128, .n = n});
    for (int t = 0; t < TN_COUNT(probe_targets); t++)
        if (batch_run(&b, probe_targets[t]))
            TN_EACH (call, b.calls)
                assert_memory_equal((float *)call->out + call->n, pattern, 64);
}

TEST(streamed_stores_are_fenced_once) {
    const probe *p = NULL;
    batch b = streamer(TN_STREAMED_ALIGNED, &p);
    tn_unit unit = batch_unit(&b, "x86-64-v4");
    const char *text = probe_emit(&unit, TN_EMIT_ASSEMBLY).data;
    expect_contains(text, "vmovntps\t%zmm");
    assert_int_equal(count_occurrences(text, "sfence"), 1);
}

/* for i < n: out[i + 1] = sqrt(a[0]); out[0] += out[i + 1]; if i >= 9: out[0] = b[0] */
static const probe *accumulator(batch *b) {
    tn_context *c = test_context();
    probe *p = probe_new(b, TN_F32, TN_F32);
    const tn_var *i = probe_counter(p->n, 1);
    const tn_index *zero = tn_index_constant(c, 0), *next = tn_index_plus(c, i->index, 1);
    const tn_statement *steps[] = {
        probe_store(p->out, next, probe_apply(TN_OP_SQRT, TN_F32, probe_load(p->a, zero, 1), NULL)),
        probe_store(
            p->out, zero,
            tn_node_binary(c, TN_OP_ADD, probe_load(p->out, zero, 1), probe_load(p->out, next, 1))),
        tn_statement_if(c, tn_node_holds(c, tn_index_plus(c, i->index, -9)),
                        probe_store(p->out, zero, probe_load(p->b, zero, 1)), NULL)};
    p->function.body = probe_loop(i, tn_statement_block(c, (tn_statements){steps, 3, 3}));
    return p;
}

TEST(only_safe_and_unchanging_loads_leave_a_loop) {
    batch b = {0};
    const probe *p = accumulator(&b);
    float nine = 9, out[5] = {1};
    probe_call_later(&b, (probe_call){p, .n = 0});
    probe_call_later(&b, (probe_call){p, &nine, NULL, out, sizeof nine, 0, sizeof out, .n = 4});
    assert_true(batch_run(&b, "host"));
    assert_memory_equal(out, ((float[]){13, 3, 3, 3, 3}), sizeof out);
    tn_unit unit = batch_unit(&b, "x86-64");
    const char *text = probe_emit(&unit, TN_EMIT_LLVM).data;
    expect_in_order(text, "@llvm.sqrt", "\nfor.i:");
}

int main(void) {
    for (int i = 0; i < MOST_BYTES; i++)
        pattern[i] = (unsigned char)(1 + i % 211);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masked_lanes_are_never_touched),
        cmocka_unit_test(an_empty_mask_reaches_no_untouched_page),
        cmocka_unit_test(gathers_skip_masked_lanes),
        cmocka_unit_test(streamed_stores_suit_any_alignment),
        cmocka_unit_test(streamed_stores_are_fenced_once),
        cmocka_unit_test(only_safe_and_unchanging_loads_leave_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
