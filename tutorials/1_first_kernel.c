/* A first kernel: define it, compile it, call it. It computes what this C does:
 *
 *     for (int i = 0; i < M; i++) {
 *         float sum = 0;
 *         for (int j = 0; j < N; j++)
 *             sum += A[i][j] * x[j];
 *         y[i] = fmaxf(sum, 0);
 *     }
 */
#include <stdio.h>
#include <tenon/tenon.h>

/* Inputs, then outputs, then the sizes that were left open. */
typedef int layer_function(const float *A, const float *x, float *y, int64_t M, int64_t N);

int main(void) {
    tn_kernel *k = tn_kernel_new("layer");
    tn_expr M = tn_size(k, "M"), N = tn_size(k, "N");
    tn_tensor A = tn_input(k, "A", TN_F32, M, N), x = tn_input(k, "x", TN_F32, N);
    tn_axis i = tn_axis_new(k, "i", M), j = tn_axis_new(k, "j", N);
    tn_output(k, "y", TN_AXES(i), tn_max(tn_sum(tn_mul(tn_at(A, i, j), tn_at(x, j)), j), 0));

    /* The first error sticks to the kernel, so one check is enough. */
    tn_module *module = tn_jit(k, NULL);
    if (!module) {
        fprintf(stderr, "%s\n", tn_error(k));
        return 1;
    }
    printf("The kernel in the text form:\n\n%s\n", tn_kernel_text(k));
    printf("We gave no schedule, so Tenon chose one:\n\n%s\n", tn_show(k, TN_SHOW_SCHEDULE, NULL));
    tn_kernel_free(k);

    const float matrix[2 * 3] = {1, 2, 3, -4, -5, -6}, vector[3] = {1, 10, 100};
    float y[2] = {0};
    layer_function *layer = (layer_function *)tn_module_function(module);
    int result = layer(matrix, vector, y, 2, 3);
    tn_module_free(module);

    printf("y = %g %g\n", y[0], y[1]);
    return result == TN_OK && y[0] == 321 && y[1] == 0 ? 0 : 1;
}
