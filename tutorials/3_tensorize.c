/* Tensorize after reorder: hand the innermost loop to a function of your own, whichever loop that
 * has become. The kernel below runs as this C does:
 *
 *     for (int j = 0; j < 16; j++)
 *         for (int k = 0; k < 16; k++)
 *             add16(&X[0][j][k], &Y[0][j][k], &Z[0][j][k], 256);
 */
#include <stdio.h>
#include <tenon/tenon.h>

enum { N = 16 };

static int64_t calls, last_stride;

/* An intrinsic's function takes its inputs, its outputs, and then its size names. */
static void add16(const float *a, const float *b, float *c, int64_t stride) {
    for (int n = 0; n < N; n++)
        c[n * stride] = a[n * stride] + b[n * stride];
    calls++;
    last_stride = stride;
}

/* What add16 computes, as a kernel. A size name as a stride takes whatever is found there. */
static tn_kernel *declare_add16(bool takes_any_stride) {
    tn_kernel *add = tn_intrinsic_new("add16");
    tn_expr stride = takes_any_stride ? tn_size(add, "stride") : TN_EXPR(1);
    tn_tensor a = tn_strides(tn_input(add, "a", TN_F32, N), stride);
    tn_tensor b = tn_strides(tn_input(add, "b", TN_F32, N), stride);
    tn_axis n = tn_axis_new(add, "n", N);
    tn_strides(tn_output(add, "c", TN_AXES(n), tn_add(tn_at(a, n), tn_at(b, n))), stride);
    tn_extern(add, add16);
    return add;
}

static tn_kernel *define_sum(bool takes_any_stride) {
    tn_kernel *sum = tn_kernel_new("add_cubes");
    tn_tensor X = tn_input(sum, "X", TN_F32, N, N, N), Y = tn_input(sum, "Y", TN_F32, N, N, N);
    tn_axis i = tn_axis_new(sum, "i", N), j = tn_axis_new(sum, "j", N),
            k = tn_axis_new(sum, "k", N);
    tn_tensor Z =
        tn_output(sum, "Z", TN_AXES(i, j, k), tn_add(tn_at(X, i, j, k), tn_at(Y, i, j, k)));

    tn_kernel *intrinsic = declare_add16(takes_any_stride);
    tn_reorder(Z, j, k, i);
    tn_tensorize(Z, i, intrinsic);
    tn_kernel_free(intrinsic); /* the kernel keeps it alive */
    return sum;
}

static bool runs_with_a_free_stride(void) {
    tn_kernel *kernel = define_sum(true);
    tn_module *module = tn_jit(kernel, NULL);
    puts(module ? tn_show(kernel, TN_SHOW_LOOPS, NULL) : tn_error(kernel));
    tn_kernel_free(kernel);

    static float X[N * N * N], Y[N * N * N], Z[N * N * N];
    for (int n = 0; n < N * N * N; n++) {
        X[n] = (float)n;
        Y[n] = (float)(2 * n);
    }
    bool is_right = module && tn_module_call(module, (void *[]){X, Y, Z}) == TN_OK;
    for (int n = 0; n < N * N * N; n++)
        is_right &= Z[n] == (float)(3 * n);
    tn_module_free(module);
    printf("add16 was called %d times, with stride %d\n\n", (int)calls, (int)last_stride);
    return is_right && calls == 256 && last_stride == 256;
}

/* A literal stride must agree with the tensors, and the refusal says what would mend it. */
static bool is_refused_with_stride_1(void) {
    tn_kernel *kernel = define_sum(false);
    bool is_refused = !tn_show(kernel, TN_SHOW_LOOPS, NULL);
    if (is_refused)
        printf("Declared with stride 1, it is refused:\n%s\n", tn_error(kernel));
    tn_kernel_free(kernel);
    return is_refused;
}

int main(void) {
    return runs_with_a_free_stride() && is_refused_with_stride_1() ? 0 : 1;
}
