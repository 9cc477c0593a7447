/* A generator: it runs during the build, and writes scale.o and scale.h. */
#include <stdio.h>
#include <tenon/tenon.h>

int main(int argc, char **argv) {
    tn_kernel *k = tn_kernel_new("scale");
    tn_expr height = tn_size(k, "HEIGHT"), width = tn_size(k, "WIDTH");
    tn_tensor image = tn_input(k, "image", TN_F32, height, width);
    tn_expr factor = tn_scalar(k, "factor", TN_F32);
    tn_axis y = tn_axis_new(k, "y", height), x = tn_axis_new(k, "x", width);
    tn_output(k, "scaled", TN_AXES(y, x), tn_mul(factor, tn_at(image, y, x)));

    bool is_written = tn_generate(&k, 1, argc, argv);
    if (!is_written)
        fprintf(stderr, "%s\n", tn_error(k));
    tn_kernel_free(k);
    return is_written ? 0 : 1;
}
