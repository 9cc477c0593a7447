/* Layouts, and the 1xW transposition as one of them. Three ways to do what this C does:
 *
 *     for (int y = 0; y < 2; y++)
 *         for (int x = 0; x < 8; x++)
 *             panels[x / 4][y * 4 + x % 4] = x < 5 ? matrix[y][x] : 0;
 */
#include <stdio.h>
#include <tenon/tenon.h>

static float matrix[2][5] = {{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}};

static bool show(const char *title, const float panels[16]) {
    static const float expected[16] = {1, 2, 3, 4, 6, 7, 8, 9, 5, 0, 0, 0, 10, 0, 0, 0};
    bool is_right = true;
    printf("%-14s", title);
    for (int n = 0; n < 16; n++) {
        printf(n == 8 ? " | %g" : " %g", panels[n]);
        is_right &= panels[n] == expected[n];
    }
    printf("\n");
    return is_right;
}

static bool run(const char *title, tn_module *module) {
    float panels[16];
    int result = tn_module_call(module, (void *[]){matrix, panels});
    tn_module_free(module);
    return result == TN_OK && show(title, panels);
}

static bool complain(const char *error) {
    fprintf(stderr, "%s\n", error);
    return false;
}

/* Capitals are dimensions, and 4n is a block of four along N. */
static bool describe(void) {
    tn_layout plain = tn_layout_parse("KN"), turned = tn_layout_reverse(&plain);
    tn_layout packed = tn_layout_split(&turned, 'N', 2, 4);
    int64_t shape[3];
    const char *error = tn_layout_map_shape(&plain, &packed, (const int64_t[]){2, 5}, shape);
    if (error)
        return complain(error);
    printf("KN of 2 x 5 is %s of %d x %d x %d\n", tn_layout_name(&packed), (int)shape[0],
           (int)shape[1], (int)shape[2]);
    return true;
}

/* Any parameter may have a layout. The definition indexes it as declared. */
static bool with_a_kernel(void) {
    tn_kernel *kernel = tn_kernel_parse(
        "kernel pack(X: f32[2, 5]) -> (P: f32[2, 5] layout(KN -> NK4n)) { P[k, n] = X[k, n] }");
    tn_module *module = tn_jit(kernel, NULL);
    bool is_right = module ? run("a kernel", module) : complain(tn_error(kernel));
    tn_kernel_free(kernel);
    return is_right;
}

/* One call makes and compiles that kernel, for any two layouts. */
static bool with_a_conversion(void) {
    char error[TN_MESSAGE_BYTES];
    tn_module *module =
        tn_convert_compile(TN_F32, 2, (const int64_t[]){2, 5}, "KN", "NK4n", NULL, error);
    return module ? run("a conversion", module) : complain(error);
}

/* Transpose1xW also runs on windows, which you can hand to threads of your own. */
static bool with_transpose1xw(void) {
    char error[TN_MESSAGE_BYTES];
    tn_tensor_info source = {TN_F32, 2, {2, 5}}, destination = {0};
    tn_packer *packer = tn_transpose1xw_new(&source, &destination, 0, NULL, error);
    if (!packer)
        return complain(error);
    float panels[16];
    bool has_run = true;
    for (int part = 0; part < 2; part++) {
        tn_subwindow window = tn_packer_window(packer);
        window.ranges[1] = tn_subrange_part(window.ranges[1], part, 2);
        has_run &= tn_packer_run(packer, matrix, panels, &window) == TN_OK;
    }
    tn_packer_free(packer);
    return has_run && show("Transpose1xW", panels);
}

int main(void) {
    return describe() && with_a_kernel() && with_a_conversion() && with_transpose1xw() ? 0 : 1;
}
