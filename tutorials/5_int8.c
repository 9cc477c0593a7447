/* A quantized linear layer: u8 activations and i8 weights, each with a zero point, summed in i32
 * and requantised to u8. reference() has the same in plain C.
 *
 * Dot-product instructions multiply the raw bytes. So the automatic schedule takes the zero points
 * out of the sum, with the step `unbias`, and sums the rows and the columns in stages of their own:
 *
 *     sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x) + K * zx * zw
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

static const char source[] =
    "kernel quantized_linear(X: u8[M, K], W: const i8[K, N], bias: i32[N], scale: f32[N],\n"
    "                        zx: i32, zw: i32, zy: i32) -> (Y: u8[M, N]) {\n"
    "  dot[i in M, j in N] = sum((i32(X[i, k]) - zx) * (i32(W[k, j]) - zw) for k in K)\n"
    "  Y[i, j] = sat_u8(f32(zy) + round(scale[j] * f32(dot[i, j] + bias[j])))\n"
    "}\n";

enum { M = 19, K = 130, N = 70 };

static uint8_t X[M][K], Y[M][N];
static int8_t W[K][N];
static int32_t bias[N], zx = 128, zw = -3, zy = 100;
static float scale[N];

static int reference(int i, int j) {
    int32_t sum = bias[j];
    for (int k = 0; k < K; k++)
        sum += (X[i][k] - zx) * (W[k][j] - zw);
    return (int)fminf(fmaxf((float)zy + rintf(scale[j] * (float)sum), 0), 255);
}

static void fill_inputs(void) {
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            X[i][k] = (uint8_t)(rand() % 256);
        for (int j = 0; j < N; j++)
            W[k][j] = (int8_t)(rand() % 256 - 128);
    }
    for (int j = 0; j < N; j++) {
        bias[j] = rand() % 2001 - 1000;
        scale[j] = 1.0F / (float)(500 + 10 * j);
    }
}

int main(void) {
    const tn_define sizes[] = {{"M", M}, {"K", K}, {"N", N}};
    const tn_options options = {.defines = sizes, .define_count = 3};
    tn_kernel *kernel = tn_kernel_parse(source);
    tn_module *module = tn_jit(kernel, &options);
    if (!module) {
        fprintf(stderr, "%s\n", tn_error(kernel));
        return 1;
    }
    /* Y is the epilogue of dot: each tile is requantised as its sum completes. */
    puts(tn_show(kernel, TN_SHOW_SCHEDULE, &options));
    tn_kernel_free(kernel);

    /* W is const, so its packing and its column sums are done once, for any number of runs. */
    fill_inputs();
    void *state = NULL;
    int result = tn_module_prepare(module, &state, (void *[]){W});
    if (result == TN_OK) {
        result = tn_module_run(module, state, (void *[]){X, bias, scale, &zx, &zw, &zy, Y});
        tn_module_release(module, state);
    }
    tn_module_free(module);

    int right = 0;
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++)
            right += Y[i][j] == reference(i, j);
    printf("%d of %d outputs are right\n", right, M * N);
    return result == TN_OK && right == M * N ? 0 : 1;
}
