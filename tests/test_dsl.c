/* The C DSL says what the text form says, and keeps its first error. */
#include "tests/support/parsing.h"

#include <pthread.h>

static int allocations_left = -1; /* before one fails; negative if none is to */

void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes) {
    if (allocations_left < 0)
        return __real_malloc(bytes);
    return allocations_left-- ? __real_malloc(bytes) : NULL;
}

static void my_tile(void) {}

static tn_kernel *make_tile(void) {
    tn_kernel *t = tn_intrinsic_new("tile");
    tn_expr K = tn_size(t, "K");
    tn_tensor a = tn_strides(tn_input(t, "a", TN_F32, 4, K), tn_size(t, "lda"), 1);
    tn_tensor c = tn_declare_output(t, "c", TN_F32, 4);
    tn_axis m = tn_axis_new(t, "m", 4), r = tn_axis_new(t, "r", K);
    tn_accumulate(c, TN_AXES(m), tn_sum(tn_at(a, m, r), r));
    tn_order(t, r, m);
    tn_extern(t, my_tile);
    tn_requires(t, "avx2");
    return t;
}

static tn_kernel *make_matmul(void) {
    enum { M = 60, N = 128, K = 32 };
    tn_kernel *tile = make_tile(), *k = tn_kernel_new("matmul");
    tn_tensor A = tn_input(k, "A", TN_F32, M, K), B = tn_input(k, "B", TN_F32, K, N);
    tn_axis i = tn_axis_new(k, "i", M), j = tn_axis_new(k, "j", N), r = tn_axis_new(k, "r", K);
    tn_tensor C =
        tn_output(k, "C", TN_AXES(i, j), tn_sum(tn_mul(tn_at(A, i, r), tn_at(B, r, j)), r));
    tn_loops I = tn_split(C, i, 6), J = tn_split(C, j, 64);
    tn_reorder(C, J.outer, I.outer, r, I.inner, J.inner);
    tn_pack(C, B, J.outer);
    tn_tensorize(C, r, tile);
    tn_kernel_free(tile);
    return k;
}

static const char matmul_text[] =
    "intrinsic tile(a: f32[4, K] strides(lda, 1)) -> (c: f32[4]) order(r, m) extern(my_tile)"
    "  requires(\"avx2\") { c[m] += sum(a[m, r] for r in K) }"
    "kernel matmul(A: f32[60, 32], B: f32[32, 128]) -> (C: f32[60, 128]) {"
    "  C[i, j] = sum(A[i, r] * B[r, j] for r in 32) }"
    "schedule matmul { io, ii = C.split(i, 6); jo, ji = C.split(j, 64); C.reorder(jo, io, r, ii, "
    "ji)"
    "  B_packed = C.pack(B, jo); C.tensorize(r, tile) }";

TEST(a_kernel_keeps_its_intrinsic_alive) {
    tn_kernel *k = make_matmul();
    assert_int_equal(tn_parameter_count(k), 3);
    assert_true(k->schedules.items[0].steps.items[4].intrinsic->implementation->address == my_tile);
    expect_same(k, matmul_text);
}

TEST(every_operator_has_a_call) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr x = tn_scalar(k, "x", TN_F32), n = tn_scalar(k, "n", TN_U64);
    tn_axis r = tn_axis_new(k, "r", 3);
    tn_output(k, "A", TN_AXES(), tn_neg(tn_abs(tn_sqrt(tn_rsqrt(tn_floor(tn_ceil(tn_round(x))))))));
    tn_output(k, "B", TN_AXES(), tn_pow(tn_exp(tn_log(tn_tanh(tn_erf(tn_sin(tn_cos(x)))))), 0.1));
    tn_output(k, "C", TN_AXES(),
              tn_add(1, tn_sub(2L, tn_mul(3U, tn_div(4ULL, tn_mod(n, UINT64_MAX))))));
    tn_output(k, "D", TN_AXES(),
              tn_bit_or(tn_bit_xor(tn_bit_and(tn_shl(tn_shr(n, 1), 2), 3), 4), 5));
    tn_expr test =
        tn_or(tn_and(tn_eq(x, 1), tn_ne(x, 2)), tn_not(tn_and(tn_lt(x, 3), tn_le(x, 4))));
    tn_output(k, "E", TN_AXES(),
              tn_select(test, tn_cast(TN_I8, tn_gt(x, 5)), tn_saturate(TN_I8, n)));
    tn_output(
        k, "F", TN_AXES(),
        tn_select(tn_ge(x, tn_literal(k, "1e2")), tn_clamp(x, 0, 1.5F), tn_min(x, tn_max(x, 1))));
    tn_output(k, "G", TN_AXES(),
              tn_add(tn_prod(tn_max_over(tn_min_over(r, r), r), r),
                     tn_sub(tn_argmax(x, r), tn_argmin(x, r))));
    expect_same(k,
                "kernel f(x: f32, n: u64) -> (A: f32[], B: f32[], C: u64[], D: u64[], E: i8[], F: "
                "f32[], G: i64[]) {"
                "A[] = -abs(sqrt(rsqrt(floor(ceil(round(x))))))"
                "B[] = pow(exp(log(tanh(erf(sin(cos(x)))))), 0.1)"
                "C[] = 1 + (2 - 3 * (4 / (n % 18446744073709551615)))"
                "D[] = n >> 1 << 2 & 3 ^ 4 | 5;"
                "E[] = select(x == 1 and x != 2 or not (x < 3 and x <= 4), i8(x > 5), sat_i8(n))"
                "F[] = select(x >= 100, clamp(x, 0, 1.5), min(x, max(x, 1)))"
                "G.min[] = min(r for r in 3) G.max[] = max(G.min[] for r in 3)"
                "G[] = prod(G.max[] for r in 3) + (argmax(x for r in 3) - argmin(x for r in 3)) }");
}

TEST(numbers_alone_mean_what_they_do_in_text) {
    tn_kernel *k = tn_kernel_new("f");
    tn_tensor X = tn_input(k, "X", TN_F64, tn_add(tn_div(tn_sub(7, 1), 2), 1));
    tn_output(k, "Y", TN_AXES(),
              tn_mul(tn_pad(tn_at(X, tn_clamp(5, 0, 3)), tn_neg(1)), tn_div(1, tn_sqrt(2))));
    tn_output(k, "Z", TN_AXES(), tn_cast(TN_F16, tn_saturate(TN_U8, INT64_MIN)));
    assert_int_equal(tn_parameter_at(k, 0)->shape[0], 4);
    expect_same(k, "kernel f(X: f64[(7 - 1) / 2 + 1]) -> (Y: f64[], Z: f16[]) {"
                   "Y[] = pad(X[clamp(5, 0, 3)], -1) * (1 / sqrt(2)) Z[] = "
                   "f16(sat_u8(-9223372036854775808)) }");
}

TEST(every_step_has_a_call) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr N = tn_size(k, "N");
    tn_tensor X = tn_input(k, "X", TN_F32, N);
    tn_axis i = tn_axis_new(k, "i", N), io = tn_axis_new(k, "io", N);
    tn_tensor Y = tn_output(k, "Y", TN_AXES(i), tn_neg(tn_sum(tn_at(X, io), io)));
    tn_tensor S = tn_tensor_named(k, "Y.sum");
    tn_relaxed(k);
    tn_stream(S);
    tn_clear_schedules(k);
    tn_when(k, tn_and(tn_has(k, "sse4.2"), tn_gt(N, 1)));
    tn_loops I = tn_split(Y, i, 4);
    tn_parallel(Y, tn_fuse(Y, I.outer, I.inner));
    tn_vectorize(tn_window(S, X), tn_loop_named(k, "d0"));
    tn_unroll(tn_pack(S, X), io);
    tn_inline(tn_pack(S, X, io));
    tn_compute_root(tn_rfactor(S, io));
    tn_stream(tn_cache_write(Y, i));
    tn_otherwise(k);
    tn_begin_when(k, tn_eq(N, 3));
    tn_compute_at(S, Y, i);
    tn_else_when(k, tn_lt(N, 9));
    tn_else(k);
    tn_store_at(S, Y, i);
    tn_end_when(k);
    tn_epilogue(S, Y);
    tn_prefetch(S, X, io, 8);
    tn_tensorize(S, io, "sdot");
    tn_tensorize(S, "udot");
    tn_partition(k, "cblas");
    tn_compute_with(Y, S, i);
    tn_write_out(tn_factor(S, io));
    tn_narrow(tn_hoist(S, io));
    tn_absorb(tn_reshape(S, io, 4), Y);
    tn_inline(tn_pair(S, Y));
    tn_inline(tn_share(S, Y));
    tn_embed(Y, S);
    tn_condense(S);
    tn_unbias(S, X);
    tn_squeeze(tn_sign(S, X), io);
    expect_same(k, "kernel f(X: f32[N]) -> (Y: f32[N]) relaxed { Y[i] = -sum(X[io] for io in N) }"
                   "schedule f when(has(\"sse4.2\") and N > 1) {"
                   "  io2, ii = Y.split(i, 4); io2_ii = Y.fuse(io2, ii); Y.parallel(io2_ii)"
                   "  X_window = Y.sum.window(X); X_window.vectorize(d0)"
                   "  X_packed = Y.sum.pack(X); X_packed.unroll(io)"
                   "  X_packed2 = Y.sum.pack(X, io); X_packed2.inline()"
                   "  Y_sum_partial = Y.sum.rfactor(io); Y_sum_partial.compute_root()"
                   "  Y_local = Y.cache_write(i); Y_local.stream() }"
                   "schedule f { when(N == 3) { Y.sum.compute_at(Y, i) } else when(N < 9) { }"
                   "  else { Y.sum.store_at(Y, i) } Y.sum.epilogue(Y)"
                   "  Y.sum.prefetch(X, io, 8); Y.sum.tensorize(io, sdot); Y.sum.tensorize(udot)"
                   "  partition(cblas); Y.compute_with(Y.sum, i)"
                   "  Y_sum_sum = Y.sum.factor(io); Y_sum_sum.write_out()"
                   "  Y_sum_part = Y.sum.hoist(io); Y_sum_part.narrow()"
                   "  Y_sum_reshaped = Y.sum.reshape(io, 4); Y_sum_reshaped.absorb(Y)"
                   "  Y_pair = Y.sum.pair(Y); Y_pair.inline()"
                   "  Y_shared = Y.sum.share(Y); Y_shared.inline()"
                   "  Y.embed(Y.sum); Y.sum.condense(); Y.sum.unbias(X)"
                   "  X_signed = Y.sum.sign(X); X_signed.squeeze(io) }");
}

TEST(an_instruction_takes_tensors_and_integers) {
    tn_kernel *t = tn_intrinsic_new("t");
    tn_tensor a = tn_input(t, "a", TN_F32, 4);
    tn_axis i = tn_axis_new(t, "i", tn_extent(a, 0));
    tn_output(t, "c", TN_AXES(i), tn_floor(tn_at(a, i)));
    tn_llvm(t, "llvm.x86.sse41.round.ps", a, 9);
    expect_same(t, "intrinsic t(a: f32[4]) -> (c: f32[4]) llvm(\"llvm.x86.sse41.round.ps\", a, 9) "
                   "{ c[i] = floor(a[i]) }");
}

static tn_kernel *make_mixed_signature(void) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr unused = tn_size(k, "unused"), P = tn_size(k, "P"), Q = tn_size(k, "Q");
    (void)unused;
    tn_tensor Y = tn_declare_output(k, "Y", TN_I8, P);
    tn_tensor W = tn_const(tn_align(tn_input(k, "W", TN_U8, tn_add(Q, 1), 8), 64));
    tn_strides(tn_stored_as(W, "KN", "NK4n"), tn_size(k, "ld"), 4, 1);
    tn_scalar(k, "alpha", TN_F64);
    tn_assign(Y, TN_AXES(tn_axis_new(k, "i", P)), -3);
    return k;
}

TEST(the_signature_can_be_listed) {
    tn_kernel *k = make_mixed_signature();
    assert_int_equal(tn_parameter_count(k), 3);
    const tn_parameter_info *W = tn_parameter_at(k, 0), *alpha = tn_parameter_at(k, 1),
                            *Y = tn_parameter_at(k, 2);
    assert_string_equal(test_format("%s %s %s", W->name, alpha->name, Y->name), "W alpha Y");
    assert_true(W->role == TN_PARAMETER_INPUT && W->type == TN_U8 && W->is_const && W->rank == 2);
    assert_true(W->shape[0] == -1 && W->shape[1] == 8);
    assert_string_equal(W->extents[0], "Q + 1");
    assert_true(alpha->role == TN_PARAMETER_SCALAR && alpha->type == TN_F64 && !alpha->rank);
    assert_true(Y->role == TN_PARAMETER_OUTPUT && !Y->is_const);
    assert_null(tn_parameter_at(k, 3));
    assert_int_equal(tn_size_count(k), 3);
    assert_string_equal(
        test_format("%s %s %s", tn_size_name(k, 0), tn_size_name(k, 1), tn_size_name(k, 2)),
        "Q ld P");
    expect_same(k, "kernel f(W: const u8[Q + 1, 8] layout(KN -> NK4n) strides(ld, 4, 1) align(64), "
                   "alpha: f64) -> (Y: i8[P]) { Y[i] = -3 }");
}

TEST(statements_ranges_and_tables) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr N = tn_size(k, "N");
    tn_tensor X = tn_input(k, "X", TN_F32, N), Y = tn_declare_output(k, "Y", TN_F32, N, 2);
    tn_tensor G = tn_table(k, "G", TN_F32, ((const float[]){1, -2, 0.1F, 4, 5, 6}), 2, 3);
    tn_axis x = tn_axis_unbounded(k, "x"), r = tn_axis_range(k, "r", -1, 2);
    tn_tensor E = tn_temporary(k, "E", TN_AXES(x), tn_at(X, tn_reflect(x, N)));
    tn_axis i = tn_axis_new(k, "i", N), c = tn_axis_new(k, "c", 2);
    tn_expr tap = tn_mul(tn_at(G, c, tn_add(r, 1)), tn_at(E, tn_add(i, r)));
    tn_assign(Y, TN_AXES(i, c), tn_sum(tap, r));
    tn_axis t = tn_axis_range(k, "t", 1, N), j = tn_axis_new(k, "j", t);
    tn_for(t);
    tn_accumulate(Y, TN_EXPRS(t, 0), tn_sum(tn_at(Y, j, 1), j));
    tn_end_for(k);
    expect_same(k, "kernel f(X: f32[N]) -> (Y: f32[N, 2]) {"
                   "  G: f32[2, 3] = [[1, -2, 0.1], [4, 5, 6]]"
                   "  E[x] = X[reflect(x, N)]"
                   "  Y[i, c] = sum(G[c, r + 1] * E[i + r] for r in -1..2)"
                   "  for t in 1..N { Y[t, 0] += sum(Y[j, 1] for j in t) } }");
}

TEST(a_reduction_is_computed_again_after_a_store) {
    tn_kernel *k = tn_kernel_new("f");
    tn_tensor Y = tn_declare_output(k, "Y", TN_F32, 4);
    tn_axis i = tn_axis_new(k, "i", 4), r = tn_axis_new(k, "r", 4);
    tn_expr share = tn_div(tn_at(Y, i), tn_sum(tn_at(Y, r), r));
    tn_assign(Y, TN_AXES(i), share);
    tn_assign(Y, TN_AXES(i), share);
    tn_for(tn_axis_new(k, "t", 2));
    tn_assign(Y, TN_AXES(i), share);
    tn_end_for(k);
#define SHARE " Y[i] = Y[i] / sum(Y[r] for r in 4) "
    expect_same(k, "kernel f() -> (Y: f32[4]) {" SHARE SHARE "for t in 2 {" SHARE "} }");
}

TEST(a_kernel_is_called_and_may_then_be_freed) {
#define PAIR                                                                                       \
    "kernel pair(X: f32[M], a: f32) -> (P: f32[M], Q: f32[K]) {"                                   \
    "  G: u8[1] = [3]  V[i in M] = a * X[i]  P[i] = V[i]  Q[i] = f32(G[0]) }"
    tn_kernel *k = tn_kernel_new("f"), *pair = tn_kernel_parse(PAIR);
    tn_tensor X = tn_input(k, "X", TN_F32, 8), Y = tn_declare_output(k, "Y", TN_F32, 8);
    tn_tensor B = tn_new_result(k, "B");
    tn_invoke(pair, TN_EXPRS(Y, B), X, 0.5, tn_named_size(k, "K", 3));
    tn_kernel_free(pair);
    tn_assign(Y, TN_EXPRS(0), tn_at(B, 2));
    expect_same(k, "kernel f(X: f32[8]) -> (Y: f32[8]) {"
                   "  G: u8[1] = [3]  Y.V[i in 8] = 0.5 * X[i]  Y[i] = Y.V[i]"
                   "  B[i in 3] = f32(G[0])  Y[0] = B[2] }");
}

typedef struct fixture {
    tn_kernel *k;
    tn_tensor X, Y;
    tn_axis i, r;
} fixture;

static fixture start(void) {
    tn_kernel *k = tn_kernel_new("f");
    tn_expr rows = tn_size(k, "rows");
    tn_tensor X = tn_input(k, "X", TN_F32, rows);
    tn_axis i = tn_axis_new(k, "i", rows);
    return (fixture){k, X, tn_output(k, "Y", TN_AXES(i), tn_at(X, i)), i, tn_axis_new(k, "r", 3)};
}

/* A later mistake must not replace the first. */
static void expect_error_at(tn_place where, fixture *f, const char *cause) {
    tn_parameter_count(f->k);
    tn_at(f->X);
    assert_string_equal(outcome_of(f->k), test_format("%s:%d: %s", where.file, where.line, cause));
    *f = start();
}
#define expect_error(mistake, cause) expect_error_at(((void)(mistake), TN_HERE), &f, cause)

TEST(an_error_names_the_callers_line) {
    fixture f = start(), other = start();
    expect_error(tn_at(f.X, other.i), "a handle belongs to another kernel");
    expect_error(tn_pack(f.Y, other.X), "a handle belongs to another kernel");
    expect_error(tn_at(f.X, (tn_expr){0}), "a handle is null");
    expect_error(tn_add(f.i, tn_neg((tn_expr){0})), "a handle is null");
    expect_error(tn_unroll((tn_tensor){0}, f.i), "a handle is null");
    expect_error(tn_add(f.X, 1), "'X' is a tensor; read an element with tn_at()");
    expect_error(tn_at(f.X, tn_split(f.Y, f.i, 2).inner),
                 "'ii' is a loop of a schedule, which has no value");
    expect_error(tn_at(tn_pack(f.Y, f.X), 0),
                 "'X_packed' is no input or stage of the kernel, and cannot be read");
    expect_error(tn_unroll(f.Y, tn_neg(f.i)), "expected an axis or a loop");
    expect_error(tn_sum(f.i, 3), "item 1 in the list of axes is not an axis");
    expect_error(tn_output(f.k, "Z", TN_AXES(f.i), f.r),
                 "axis 'r' is not in scope: it is no axis of 'Z', and no reduction runs over it");
    expect_error(tn_output(f.k, "Z", TN_AXES(f.i, f.i), 1), "axis 'i' is named twice");
    expect_error(tn_output(f.k, "Z", TN_AXES(f.i), tn_sum(1, f.i)),
                 "axis 'i' is both an axis of the stage and of its reduction");
    expect_error(tn_temporary(f.k, "Y", TN_AXES(f.i), 1), "'Y' already names a tensor");
    expect_error(tn_for(f.i), "the 'for' over 'i' is never ended");
    expect_error(tn_end_for(f.k), "there is no 'for' to end");
    expect_error(tn_for(tn_axis_unbounded(f.k, "u")), "a 'for' needs an axis that has a range");
    expect_error(tn_sum(1, tn_axis_unbounded(f.k, "u")), "'sum' needs a range for axis 'u'");
    expect_error(tn_assign(f.Y, TN_AXES(tn_axis_unbounded(f.k, "u")), 1),
                 "axis 'u' needs a range, to store to 'Y'");
    expect_error(tn_for(tn_axis_new(f.k, "j", f.i)),
                 "the range of 'j' uses axis 'i', which does not come before it");
    expect_error(tn_output(f.k, "Z", TN_AXES(tn_axis_range(f.k, "j", 1, 3)), 1),
                 "axis 'j' has no extent to give output 'Z'\n  "
                 "hint: declare the output with tn_declare_output()");
    tn_tensor ranged = tn_temporary(f.k, "T", TN_AXES(tn_axis_range(f.k, "j", 1, 3)), 1);
    expect_error(tn_extent(ranged, 0), "dimension 0 of 'T' has no extent");
    expect_error(tn_table(f.k, "G", TN_U8, NULL, 2), "the values of table 'G' are null");
    expect_error(tn_invoke(f.k, TN_EXPRS(f.Y), f.X), "'f' calls itself, and there is no recursion");
    expect_error(tn_invoke(other.k, TN_EXPRS(f.i), f.X), "result 1 is not a tensor");
    expect_error(tn_invoke(other.k, TN_EXPRS(f.Y), other.X), "a handle belongs to another kernel");
    expect_error(tn_assign(f.X, TN_AXES(f.i), 1), "'X' is an input, and cannot be written");
    expect_error(tn_declare_output(f.k, "Z", TN_U8), "output 'Z' is never defined");
    expect_error(tn_temporary(f.k, "T", TN_AXES(), tn_size(f.k, "row")),
                 "size 'row' is in no parameter's extents or strides; did you mean 'rows'?");
    expect_error(tn_size(f.k, "i"), "'i' already names an axis");
    expect_error(tn_input(f.k, NULL, TN_U8), "the name of a tensor is null");
    expect_error(tn_input(f.k, "a*/\n", TN_U8), "'a*/?' cannot name a tensor: a name is letters, "
                                                "digits and '_', and does not start with a digit");
    expect_error(tn_loop_named(f.k, "for"), "'for' cannot name a loop: it is a reserved word");
    expect_error(tn_input(f.k, "Z", TN_BOOL), "13 is not an element type");
    expect_error(tn_extent(f.X, 1), "'X' has no dimension 1");
    expect_error(tn_tensorize(f.Y, f.i, other.k), "'f' is a kernel, not an intrinsic");
    expect_error(tn_tensorize(f.Y, f.i, (tn_kernel *)NULL), "the intrinsic is null");
    tn_expr four = tn_add(tn_add(1, 1), tn_add(1, 1));
    expect_error(tn_add(f.i, tn_add(tn_add(four, four), tn_add(four, four))),
                 "an expression of numbers alone is too long\n  "
                 "hint: make its first number with tn_literal()");
    tn_kernel_free(f.k);
    tn_kernel_free(other.k);
}

TEST(an_error_in_an_intrinsic_reaches_its_user) {
    fixture f = start();
    tn_kernel *tile = make_tile();
    tn_tensorize(f.Y, f.i, tile);
    tn_dsl_requires((tn_place){"tile.c", 7, 0}, tile, NULL);
    tn_kernel_free(tile);
    assert_string_equal(outcome_of(f.k), "tile.c:7: the name of a feature is null");
}

static tn_kernel *parse_matmul(void) {
    tn_kernel *kernel = tn_kernel_parse(matmul_text);
    tn_add_schedule(kernel,
                    "intrinsic t() -> (c: u8[]) { c[] = 1 } schedule matmul { C.tensorize(i, t) }");
    return kernel;
}

static tn_kernel *parse_calls(void) {
    return tn_kernel_parse("kernel f(X: f32[2]) -> (Y: f32[2]) { Y = g(X) }"
                           "function g(X: f32[N]) -> (Y: f32[N]) { for i in N { Y[i] = h(X[i]) } }"
                           "function h(x) = x * G[0]  G: f32[1] = [2]");
}

/* Fails each allocation in turn. The sanitizers look for leaks. */
static void expect_failures_reported(tn_kernel *(*make)(void)) {
    for (int before = 0;; before++) {
        allocations_left = before;
        tn_kernel *kernel = make();
        tn_kernel_text(kernel);
        bool has_failed = allocations_left < 0;
        allocations_left = -1;
        const char *error = tn_error(kernel);
        assert_int_equal(error != NULL, has_failed);
        if (error && !strstr(error, "the intrinsic is null"))
            assert_string_equal(test_format("%.*s", (int)strcspn(error, "\n"), error),
                                "out of memory");
        tn_kernel_free(kernel);
        if (!has_failed) {
            assert_true(before > 3);
            return;
        }
    }
}

TEST(a_failed_allocation_is_an_error) {
    expect_failures_reported(make_matmul);
    expect_failures_reported(parse_matmul);
    expect_failures_reported(parse_calls);
}

static void *print_often(void *kernel) {
    for (int i = 0; i < 50; i++)
        if (!tn_parameter_at(kernel, 2) || !tn_kernel_text(kernel))
            return NULL;
    return (void *)tn_kernel_text(kernel);
}

TEST(threads_may_share_a_complete_kernel) {
    tn_kernel *k = make_matmul();
    pthread_t threads[4];
    for (int i = 0; i < TN_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, print_often, k), 0);
    for (int i = 0; i < TN_COUNT(threads); i++) {
        void *text;
        pthread_join(threads[i], &text);
        assert_string_equal(text, outcome_of(tn_kernel_parse(matmul_text)));
    }
    tn_kernel_free(k);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_keeps_its_intrinsic_alive),
        cmocka_unit_test(every_operator_has_a_call),
        cmocka_unit_test(numbers_alone_mean_what_they_do_in_text),
        cmocka_unit_test(every_step_has_a_call),
        cmocka_unit_test(an_instruction_takes_tensors_and_integers),
        cmocka_unit_test(the_signature_can_be_listed),
        cmocka_unit_test(statements_ranges_and_tables),
        cmocka_unit_test(a_reduction_is_computed_again_after_a_store),
        cmocka_unit_test(a_kernel_is_called_and_may_then_be_freed),
        cmocka_unit_test(an_error_names_the_callers_line),
        cmocka_unit_test(an_error_in_an_intrinsic_reaches_its_user),
        cmocka_unit_test(a_failed_allocation_is_an_error),
        cmocka_unit_test(threads_may_share_a_complete_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
