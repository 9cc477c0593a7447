/* The math functions as generated for each target, against libm in a wider type.
 *
 * `test_math --sweep STEP [FUNCTION...]` tries every STEPth f32 instead, with those functions of
 * one operand or with all, on all cores, and prints the worst errors. TENON_MATH_SAMPLES sets the
 * size of the usual sample, and has the worst errors printed too. */
#include "ir/interpreter/arithmetic.h"
#include "tests/support/dice.h"
#include "tests/support/emulation.h"
#include "tests/support/modules.h"
#include "tests/support/probe.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_ULPS = 4, LANES = 16 };

static long double rsqrtl(long double x) {
    return 1 / sqrtl(x);
}

/* For f64. The interpreter's f64 is the reference for f32. */
static long double (*const references[TN_OP_COUNT])(long double) = {
    [TN_OP_RSQRT] = rsqrtl, [TN_OP_CBRT] = cbrtl, [TN_OP_EXP] = expl,   [TN_OP_EXP2] = exp2l,
    [TN_OP_EXPM1] = expm1l, [TN_OP_LOG] = logl,   [TN_OP_LOG2] = log2l, [TN_OP_LOG10] = log10l,
    [TN_OP_LOG1P] = log1pl, [TN_OP_SIN] = sinl,   [TN_OP_COS] = cosl,   [TN_OP_TAN] = tanl,
    [TN_OP_ASIN] = asinl,   [TN_OP_ACOS] = acosl, [TN_OP_ATAN] = atanl, [TN_OP_SINH] = sinhl,
    [TN_OP_COSH] = coshl,   [TN_OP_TANH] = tanhl, [TN_OP_ERF] = erfl,   [TN_OP_ERFC] = erfcl,
};

static double interpreted(tn_op op, tn_type type, double x, double y) {
    return tn_word_to_real(
        type, tn_word_apply(op, type, tn_word_from_real(type, x), tn_word_from_real(type, y)));
}

static long double reference(tn_op op, tn_type type, double x, double y) {
    if (op == TN_OP_MOD)
        return interpreted(op, type, x, y);
    if (type == TN_F32)
        return interpreted(op, TN_F64, x, y);
    return op == TN_OP_POW ? powl(x, y) : op == TN_OP_ATAN2 ? atan2l(x, y) : references[op](x);
}

static bool is_special(double x) {
    return x == 0 || !isfinite(x);
}

/* In ULPs. It is infinite where one of C's special cases, such as cos(0) = 1, is not
 * met exactly. */
static double error_of(tn_op op, tn_type type, double x, double y, long double exact, double got) {
    if (isnan(exact) || isnan(got))
        return isnan(exact) && isnan(got) ? 0 : INFINITY;
    if (!signbit(exact) != !signbit(got) || ((op == TN_OP_SIN || op == TN_OP_COS) && fabs(got) > 1))
        return INFINITY;
    if (got == exact)
        return 0;
    bool has_special = is_special(x) || is_special(y) || (op == TN_OP_POW && x == 1);
    if (op == TN_OP_MOD || exact == 0 || (has_special && exact == floorl(exact)))
        return INFINITY;
    int digits = type == TN_F32 ? FLT_MANT_DIG : DBL_MANT_DIG;
    int most = type == TN_F32 ? FLT_MAX_EXP : DBL_MAX_EXP, exponent = ilogbl(exact);
    if (isinf(got) && exponent >= most)
        return 0;
    long double size = isinf(got) ? ldexpl(1, most) : fabs(got);
    long double unit = ldexpl(1, (exponent < 2 - most ? 2 - most : exponent) + 1 - digits);
    return isinf(exact) ? INFINITY : (double)(fabsl(size - fabsl(exact)) / unit);
}

/* Where some function has a special case, changes its method, overflows or underflows. Then come
 * the floats that are closest to a multiple of pi / 2. */
static const double landmarks[] = {0,
                                   1,
                                   INFINITY,
                                   NAN,
                                   0.5,
                                   2,
                                   3,
                                   0x1p-149,
                                   0x1p-1074,
                                   FLT_MAX,
                                   DBL_MAX,
                                   0x1p24,
                                   0x1p53 - 1,
                                   0x1p24 - 1,
                                   1.5,
                                   0.75,
                                   0.25,
                                   FLT_MIN,
                                   DBL_MIN,
                                   M_LN2 / 2,
                                   M_PI_4,
                                   M_PI_2,
                                   M_PI,
                                   4,
                                   6,
                                   10.05,
                                   27.2,
                                   88.7228,
                                   89.4159,
                                   103.972,
                                   128,
                                   150,
                                   709.7827,
                                   710.4758,
                                   745.133,
                                   1024,
                                   1075,
                                   6000,
                                   0x1p17,
                                   0x1p26,
                                   252.898209,
                                   0x1.f37c8ap+95,
                                   45.553093477052,
                                   321307.9594422229,
                                   0x1.6ac5b262ca1ffp+849};
enum { PAIRED = 14 }; /* of the first, every pair is tried */

static double fraction(dice *d) {
    return ldexp((double)(dice_bits(d) >> 11), -53);
}

static double rounded_to(tn_type type, double x) {
    return tn_word_to_real(type, tn_word_from_real(type, x));
}

static double random_operand(dice *d, tn_type type) {
    double landmark = landmarks[dice_between(d, 0, TN_COUNT(landmarks) - 1)], x = 0;
    switch (dice_between(d, 0, 5)) {
    case 0: return tn_word_to_real(type, dice_bits(d) >> (type == TN_F32 ? 32 : 0));
    case 1: x = landmark * (1 + ldexp(fraction(d) - 0.5, -dice_between(d, 0, 52))); break;
    case 2: x = (double)(floorl(ldexpl(fraction(d), dice_between(d, 1, 28))) * M_PI_2l); break;
    case 3: x = ldexp(fraction(d), dice_between(d, -30, 30)); break;
    default: x = fraction(d) * DICE_PICK(d, double, 1, 1, 2, 4, 30, 110, 750); break;
    }
    return dice_chance(d, 35) ? -x : x;
}

/* pow is hardest where its result is large or small, but in range. */
static double second_operand(dice *d, tn_op op, tn_type type, double x) {
    if (dice_chance(d, 30))
        return random_operand(d, type);
    if (op == TN_OP_POW) {
        double y = (2 * fraction(d) - 1) * (type == TN_F32 ? 105 : 750) / log(fabs(x));
        return x < 0 ? round(y) : y;
    }
    return op == TN_OP_MOD ? x / round(ldexp(fraction(d), dice_between(d, 1, 60)))
                           : x * (4 * fraction(d) - 2);
}

/* One function with its operands, and its results in vectors of each width. */
typedef struct sample_run {
    tn_op op;
    tn_type type;
    bool has_constant; /* the second operand, which the generated code knows */
    double constant;
    int count;
    void *x, *y;
    long double *exact;
    const probe_call *calls[3];
} sample_run;

typedef TN_LIST(sample_run) sample_runs;

static double element(tn_type type, const void *data, int i) {
    return type == TN_F32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

static double signed_landmark(int number) {
    return number % 2 ? -landmarks[number / 2] : landmarks[number / 2];
}

static void choose_operands(sample_run *r) {
    size_t size = (size_t)tn_type_size(r->type);
    bool is_binary = tn_operators[r->op].arity == 2 && !r->has_constant;
    int listed = is_binary ? 4 * PAIRED * PAIRED : 2 * TN_COUNT(landmarks);
    dice d = {.seed = r->op};
    r->x = tn_allocate(test_context(), size * (size_t)r->count);
    r->y = tn_allocate(test_context(), size * (size_t)r->count);
    r->exact = TN_NEW(test_context(), long double, r->count);
    for (int i = 0; i < r->count; i++) {
        double x = i >= listed ? random_operand(&d, r->type)
                               : signed_landmark(is_binary ? i % (2 * PAIRED) : i);
        double y = r->has_constant ? r->constant
                   : !is_binary    ? 1
                   : i < listed    ? signed_landmark(i / (2 * PAIRED))
                                   : second_operand(&d, r->op, r->type, rounded_to(r->type, x));
        tn_word_store(r->type, (char *)r->x + (size_t)i * size, tn_word_from_real(r->type, x));
        tn_word_store(r->type, (char *)r->y + (size_t)i * size, tn_word_from_real(r->type, y));
        r->exact[i] = reference(r->op, r->type, rounded_to(r->type, x), rounded_to(r->type, y));
    }
}

static const probe_call *call_later(batch *b, const sample_run *r, int lanes) {
    tn_context *c = test_context();
    probe *p = probe_new(b, r->type, r->type);
    const tn_var *i = probe_counter(p->n, 1);
    const tn_index *at = tn_index_times(c, i->index, lanes);
    const tn_node *y = r->has_constant
                           ? tn_node_broadcast(c, tn_node_real(c, r->type, r->constant), lanes)
                           : probe_load(p->b, at, lanes);
    const tn_node *result = probe_apply(r->op, r->type, probe_load(p->a, at, lanes),
                                        tn_operators[r->op].arity == 2 ? y : NULL);
    p->function.body = probe_loop(i, probe_store(p->out, at, result));
    size_t bytes = (size_t)r->count * (size_t)tn_type_size(r->type);
    return probe_call_later(b, (probe_call){p, r->x, r->y, tn_allocate(c, bytes), bytes, bytes,
                                            bytes, .n = r->count / lanes});
}

/* Also fails if the width of the vector changes a result. */
static bool is_accurate(const sample_run *r, const char *target) {
    double worst = 0;
    int at = 0;
    for (int i = 0; i < r->count; i++) {
        double got = element(r->type, r->calls[0]->out, i);
        double error = error_of(r->op, r->type, element(r->type, r->x, i),
                                element(r->type, r->y, i), r->exact[i], got);
        for (int width = 1; width < TN_COUNT(r->calls) && r->calls[width]; width++) {
            double other = element(r->type, r->calls[width]->out, i);
            if (isnan(got) ? !isnan(other) : other != got || !signbit(other) != !signbit(got))
                error = INFINITY;
        }
        at = error > worst ? i : at;
        worst = fmax(error, worst);
    }
    if (worst > MOST_ULPS || getenv("TENON_MATH_SAMPLES"))
        print_message("%s %s %s: %.2f ULP at %a, %a: %a for %La\n", tn_operators[r->op].name,
                      tn_type_name(r->type), target, worst, element(r->type, r->x, at),
                      element(r->type, r->y, at), element(r->type, r->calls[0]->out, at),
                      r->exact[at]);
    return worst <= MOST_ULPS;
}

static void add_both_types(sample_runs *all, sample_run r) {
    r.count = number_from_environment("TENON_MATH_SAMPLES", 8192) / LANES * LANES;
    for (r.type = TN_F32; r.type <= TN_F64; r.type++) {
        choose_operands(&r);
        TN_PUSH(test_context(), *all, r);
    }
}

/* A width of 0 is left out. */
static void expect_accuracy(sample_runs all, const int widths[3]) {
    batch b = {0};
    for (sample_run *r = all.items; r < all.items + all.count; r++)
        for (int i = 0; i < TN_COUNT(r->calls) && widths[i]; i++)
            r->calls[i] = call_later(&b, r, widths[i]);
    int failures = 0;
    for (int i = 0; i < TN_COUNT(probe_targets); i++)
        if (batch_run(&b, probe_targets[i]))
            TN_EACH (r, all)
                failures += !is_accurate(&r, probe_targets[i]);
    assert_int_equal(failures, 0);
}

TEST(functions_are_within_four_ulp_and_remainders_exact) {
    sample_runs all = {0};
    for (tn_op op = TN_OP_NONE; op < TN_OP_COUNT; op++)
        if (tn_operators[op].is_approximate || op == TN_OP_MOD)
            add_both_types(&all, (sample_run){.op = op});
    expect_accuracy(all, (int[]){LANES, 2, 1});
}

TEST(constant_exponents_are_as_accurate) {
    static const double exponents[] = {0,    1,     2,    3,     5,    6,    31,   64,  65,  -1,
                                       -2,   -3,    -64,  0.5,   -0.5, 1.5,  -1.5, 3.5, 4.5, -2.5,
                                       0.25, -0.25, 0.75, -0.75, 1.25, 1.75, 2.25, 0.1, NAN};
    sample_runs all = {0};
    for (int i = 0; i < TN_COUNT(exponents); i++)
        add_both_types(&all,
                       (sample_run){TN_OP_POW, .has_constant = true, .constant = exponents[i]});
    expect_accuracy(all, (int[]){4, 0, 0});
}

TEST(a_square_is_one_multiplication) {
    const char *code = expect_shown(
        TN_SHOW_LLVM, .kernel = "kernel f(X: f64[]) -> (Y: f64[]) { Y[] = pow(X[], 2) }");
    assert_int_equal(count_occurrences(code, "fmul"), 1);
}

TEST(no_function_needs_a_library) {
    batch b = {0};
    for (tn_op op = TN_OP_NONE; op < TN_OP_COUNT; op++)
        for (tn_type type = TN_F32; type <= TN_F64; type++)
            if (op == TN_OP_MOD || (op >= TN_OP_COPYSIGN && op <= TN_OP_POW))
                call_later(&b, &(sample_run){op, type, .count = 2}, type == TN_F32 ? 2 : 1);
    for (int i = 0; i < TN_COUNT(probe_targets); i++) {
        tn_unit unit = batch_unit(&b, probe_targets[i]);
        assert_string_equal(
            probe_shell(test_format("nm -u %s", probe_write(&unit, TN_EMIT_OBJECT))), "");
    }
}

enum { CHUNK = 4096, TARGETS = TN_COUNT(probe_targets) };

/* One thread's share of a sweep: every `threads`th chunk. */
typedef struct sweep {
    tn_op op;
    tn_module *modules[TARGETS];
    uint64_t step, first, threads;
    double worst[TARGETS];
    float worst_at[TARGETS];
    pthread_t thread;
} sweep;

typedef union single {
    float real;
    uint32_t bits;
} single;

/* Targets mostly agree, and then share the work of judging. */
static void sweep_chunk(sweep *s, single *x) {
    single results[TARGETS][CHUNK];
    for (int t = 0; t < TARGETS; t++)
        if (s->modules[t] && tn_module_call(s->modules[t], (void *[]){x, results[t]}) != TN_OK)
            s->worst[t] = INFINITY;
    for (int i = 0; i < CHUNK; i++) {
        double exact = interpreted(s->op, TN_F64, x[i].real, 1), error = 0;
        single judged = {(float)exact};
        for (int t = 0; t < TARGETS; t++) {
            if (!s->modules[t])
                continue;
            if (results[t][i].bits != judged.bits)
                error = error_of(s->op, TN_F32, x[i].real, 1, exact, results[t][i].real);
            judged = results[t][i];
            if (error > s->worst[t]) {
                s->worst[t] = error;
                s->worst_at[t] = x[i].real;
            }
        }
    }
}

static void *sweep_share(void *data) {
    sweep *s = data;
    for (uint64_t start = s->first * CHUNK; start * s->step <= UINT32_MAX;
         start += s->threads * CHUNK) {
        single x[CHUNK];
        for (uint64_t i = 0; i < CHUNK; i++)
            x[i].bits = (uint32_t)((start + i) * s->step);
        sweep_chunk(s, x);
    }
    return NULL;
}

static bool sweep_function(tn_op op, uint64_t step) {
    const char *name = tn_operators[op].name;
    const char *text =
        test_format("kernel f(X: f32[%d]) -> (Y: f32[%d]) { Y[i] = %s(X[i]) }", CHUNK, CHUNK, name);
    sweep all = {op, .step = step, .threads = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN)};
    for (int t = 0; t < TARGETS; t++)
        if (target_runs_here(probe_targets[t]))
            all.modules[t] = compile_text(text, &(tn_options){probe_targets[t], .threads = 1});
    sweep *shares = TN_NEW(test_context(), sweep, (int)all.threads);
    for (all.first = 0; all.first < all.threads; all.first++) {
        sweep *share = &shares[all.first];
        *share = all;
        assert_int_equal(pthread_create(&share->thread, NULL, sweep_share, share), 0);
    }
    for (uint64_t i = 0; i < all.threads; i++)
        pthread_join(shares[i].thread, NULL);
    bool passes = true;
    printf("%-6s", name);
    for (int t = 0; t < TARGETS; t++) {
        const sweep *worst = shares;
        for (uint64_t i = 1; i < all.threads; i++)
            worst = shares[i].worst[t] > worst->worst[t] ? &shares[i] : worst;
        if (all.modules[t])
            printf("  %s %.2f at %-15a", probe_targets[t], worst->worst[t], worst->worst_at[t]);
        passes &= worst->worst[t] <= MOST_ULPS;
        tn_module_free(all.modules[t]);
    }
    puts(passes ? "" : "  FAILED");
    fflush(stdout);
    return passes;
}

static int sweep_main(int argc, char **argv) {
    uint64_t step = argc >= 3 && !strcmp(argv[1], "--sweep") ? strtoull(argv[2], NULL, 10) : 0;
    bool is_named[TN_OP_COUNT] = {0}, passes = true;
    int known = 0;
    for (tn_op op = TN_OP_NONE; op < TN_OP_COUNT; op++)
        for (int i = 3; references[op] && i < argc; i++)
            if (!strcmp(argv[i], tn_operators[op].name)) {
                is_named[op] = true;
                known++;
            }
    if (!step || step > UINT32_MAX || known != argc - 3) {
        fprintf(stderr, "usage: %s [--sweep STEP [FUNCTION...]]\n", argv[0]);
        return 2;
    }
    for (tn_op op = TN_OP_NONE; op < TN_OP_COUNT; op++)
        if (references[op] && (!known || is_named[op]))
            passes &= sweep_function(op, step);
    return !passes;
}

int main(int argc, char **argv) {
    if (argc > 1)
        return sweep_main(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_within_four_ulp_and_remainders_exact),
        cmocka_unit_test(constant_exponents_are_as_accurate),
        cmocka_unit_test(a_square_is_one_multiplication),
        cmocka_unit_test(no_function_needs_a_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
