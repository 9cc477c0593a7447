/* Targets, and what objects export, import and share; their choice of variant on each CPU. */
#include "tests/support/probe.h"

static void find_target(void *name) {
    tn_target_find(test_context(), name);
}

static void emit_object(void *unit) {
    tn_emit(test_context(), unit, TN_EMIT_OBJECT);
}

static const char *failure_of(void (*job)(void *), const void *data) {
    assert_false(tn_try(test_context(), job, (void *)data));
    return test_context()->error;
}

TEST(targets_have_their_implied_features) {
    const tn_target *zen = probe_target("x86-64:znver4"), *plain = probe_target("x86-64");
    assert_true(tn_target_has(zen, "avx512bf16") && tn_target_has(zen, "ssse3") && zen->has_masks);
    assert_false(tn_target_has(zen, "avxvnni") || tn_target_has(plain, "sse3") || plain->has_fma);
    assert_int_equal(zen->vector_bytes, 64);
    assert_string_equal(zen->instructions.items[0]->name, "vpdpbusd_512");
    assert_true(probe_target("x86-64+avxvnni")->vector_bytes == 32);
    assert_true(tn_target_has(probe_target("aarch64:neoverse-n1"), "dotprod"));
    assert_false(tn_target_has(probe_target("aarch64:neoverse-n1"), "i8mm"));
    assert_true(tn_target_runs_here(probe_target("host")));
}

TEST(unknown_targets_are_refused) {
    expect_contains(failure_of(find_target, "x86-65"),
                    "unknown target 'x86-65'; did you mean 'x86-64'?");
    expect_contains(failure_of(find_target, "x86-64:i686"), "'i686' is not a known x86-64 CPU");
    expect_contains(failure_of(find_target, "znver4"), "did you mean 'x86-64:znver4'?");
    expect_contains(failure_of(find_target, "riscv:u74"), "unknown architecture 'riscv'");
    expect_contains(failure_of(find_target, "aarch64+avx2"), "unknown aarch64 feature 'avx2'");
    expect_contains(failure_of(find_target, "x86-64+"), "unknown x86-64 feature ''");
    expect_contains(failure_of(find_target, ""), "unknown target ''");
}

/* out[0] = number */
static batch numbered(int number, const probe **made) {
    tn_context *c = test_context();
    batch b = {0};
    probe *p = probe_new(&b, TN_I32, TN_I32);
    p->function.body =
        probe_store(p->out, tn_index_constant(c, 0), tn_node_integer(c, TN_I32, number));
    *made = p;
    return b;
}

/* Gives the position of the variant that runs, or minus the error. */
static int chosen_on(const char *cpu, tn_targets targets) {
    const probe *p = NULL;
    batch b = {0};
    tn_unit unit = {.name = "probes"};
    TN_EACH (target, targets) {
        b = numbered(target_at, &p);
        TN_PUSH(test_context(), unit.variants, (tn_variant){target, b.functions});
    }
    int32_t out[2] = {-1, -1};
    const probe_call *first = probe_call_later(&b, (probe_call){p, .out = &out[0], .out_bytes = 4});
    const probe_call *again = probe_call_later(&b, (probe_call){p, .out = &out[1], .out_bytes = 4});
    batch_run_object(&b, &unit, cpu);
    assert_int_equal(first->result, again->result);
    assert_int_equal(out[0], out[1]);
    assert_true(!first->result || out[0] == -1);
    return first->result ? -first->result : out[0];
}

static const char *variant_on(const char *cpu, const char *architecture) {
    tn_targets targets = tn_target_variants(test_context(), architecture);
    int chosen = chosen_on(cpu, targets);
    assert_in_range(chosen, 0, targets.count - 1);
    return targets.items[chosen]->name;
}

TEST(the_best_variant_is_chosen) {
    TN_EACH (target, tn_target_variants(test_context(), NULL))
        if (tn_target_runs_here(target)) {
            assert_string_equal(variant_on(NULL, NULL), target->name);
            break;
        }
    assert_string_equal(variant_on("Opteron_G1", "x86-64"), "x86-64");
    assert_string_equal(variant_on("Haswell", "x86-64"), "x86-64-v3");
    assert_string_equal(variant_on("Haswell,-xsave", "x86-64"), "x86-64");
    assert_string_equal(variant_on("cortex-a53", "aarch64"), "aarch64");
    assert_string_equal(variant_on("neoverse-n1", "aarch64"), "aarch64+dotprod");
    assert_string_equal(variant_on("max", "aarch64"), "aarch64+dotprod+i8mm+bf16");
}

static int only_variant_on(const char *cpu, const char *name) {
    const tn_target *target = probe_target(name);
    return chosen_on(cpu, (tn_targets){&target, 1, 1});
}

TEST(an_older_cpu_gets_an_error) {
    assert_int_equal(only_variant_on("Nehalem", "x86-64-v2"), 0);
    assert_int_equal(only_variant_on("Nehalem", "x86-64-v3"), -TN_ERROR_CPU);
    assert_int_equal(only_variant_on("max", "x86-64-v4"), -TN_ERROR_CPU);
    assert_int_equal(only_variant_on("neoverse-n1", "aarch64:neoverse-v2"), -TN_ERROR_CPU);
}

/* Takes a temporary from the heap, and uses operations that LLVM would make into library calls. */
static batch demanding(const char *name) {
    tn_context *c = test_context();
    batch b = {0};
    probe *p = probe_new(&b, TN_F32, TN_BF16);
    const tn_index *zero = tn_index_constant(c, 0);
    const tn_node *x = probe_load(p->a, zero, 4);
    static const tn_op steps[] = {TN_OP_FLOOR, TN_OP_ERF, TN_OP_SIN, TN_OP_ROUND};
    for (int i = 0; i < TN_COUNT(steps); i++)
        x = probe_apply(steps[i], TN_F32, x, NULL);
    const tn_buffer *halves = tn_buffer_new(c, "halves", TN_F16, TN_STORAGE_HEAP, p->n);
    p->function.name = name;
    p->function.body = tn_statement_allocate(
        c, halves,
        tn_statement_pair(
            c, probe_store(halves, zero, tn_node_cast(c, TN_F16, x)),
            probe_store(p->out, zero, tn_node_cast(c, TN_BF16, probe_load(halves, zero, 4)))));
    return b;
}

TEST(objects_need_only_libc) {
    batch b = demanding("kernel");
    for (int t = 0; t < TN_COUNT(probe_targets); t++) {
        tn_unit unit = batch_unit(&b, probe_targets[t]);
        const char *path = probe_write(&unit, TN_EMIT_OBJECT);
        assert_string_equal(probe_shell(test_format("nm -gj %s | xargs", path)),
                            "aligned_alloc free kernel\n");
        expect_contains(probe_shell(test_format("readelf -SW %s", path)), ".note.GNU-stack");
    }
}

TEST(a_temporary_that_is_too_large_is_an_error) {
    batch b = demanding("probe0");
    const probe *p = (const probe *)b.functions.items[0];
    float in[4] = {0};
    uint16_t out[4] = {7, 7, 7, 7};
    const probe_call *call =
        probe_call_later(&b, (probe_call){p, in, NULL, out, 16, 0, 8, .n = INT64_MAX});
    assert_true(batch_run(&b, "host"));
    assert_int_equal(call->result, TN_ERROR_MEMORY);
    assert_int_equal(out[0], 7);
}

TEST(names_that_collide_are_refused) {
    batch b = demanding("free");
    tn_unit unit = batch_unit(&b, "x86-64");
    expect_contains(failure_of(emit_object, &unit),
                    "'free' is the name of both a library function");
}

/* to[i] = from[i / 3] for first <= i < first + n, where `first` is at least `least`. */
static const tn_statement *layer(const probe *p, const char *name, const tn_buffer *from,
                                 int64_t least) {
    tn_context *c = test_context();
    const tn_var *i = tn_var_new(c, "i", tn_index_constant(c, least), NULL, 1);
    const tn_node *value = probe_load(from, tn_index_floor_div(c, i->index, 3), 1);
    return tn_statement_outline(c, name,
                                tn_statement_for(c, i, p->n, tn_index_plus(c, p->n, 9),
                                                 probe_store(p->out, i->index, value)));
}

static tn_unit layered(const char *architecture) {
    tn_context *c = test_context();
    tn_unit unit = {.name = "model"};
    TN_EACH (target, tn_target_variants(c, architecture)) {
        batch b = {0};
        probe *p = probe_new(&b, TN_F32, TN_F32);
        p->function.body = tn_statement_pair(
            c, tn_statement_pair(c, layer(p, "one", p->a, 0), layer(p, "two", p->b, 0)),
            layer(p, "signed", p->a, -5));
        TN_PUSH(c, unit.variants, (tn_variant){target, b.functions});
    }
    return unit;
}

TEST(equal_bodies_are_compiled_once) {
    tn_unit unit = layered("aarch64");
    const char *text = probe_emit(&unit, TN_EMIT_LLVM).data;
    assert_int_equal(count_occurrences(text, "\ndefine "), 3);
    assert_int_equal(count_occurrences(text, "call void @probe0.one.two("), 2);
    assert_int_equal(count_occurrences(text, "call void @probe0.signed("), 1);
    unit = layered("x86-64");
    assert_int_equal(count_occurrences(probe_emit(&unit, TN_EMIT_LLVM).data,
                                       "define internal void @probe0.signed"),
                     3);
}

TEST(objects_are_reproducible) {
    tn_unit unit = layered("x86-64"), again = layered("x86-64");
    tn_bytes first = probe_emit(&unit, TN_EMIT_OBJECT), second = probe_emit(&again, TN_EMIT_OBJECT);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_have_their_implied_features),
        cmocka_unit_test(unknown_targets_are_refused),
        cmocka_unit_test(the_best_variant_is_chosen),
        cmocka_unit_test(an_older_cpu_gets_an_error),
        cmocka_unit_test(objects_need_only_libc),
        cmocka_unit_test(a_temporary_that_is_too_large_is_an_error),
        cmocka_unit_test(names_that_collide_are_refused),
        cmocka_unit_test(equal_bodies_are_compiled_once),
        cmocka_unit_test(objects_are_reproducible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
