/* A pipeline of several stages: sharpen an image by pushing each pixel away from its blurred self.
 * reference() has the same in plain C.
 *
 * With several stages, the question for a schedule is where each one is computed. A stage that is
 * computed whole does no work twice, but goes through memory. One that is inlined needs no memory,
 * but is computed again at each read. The good answers lie in between.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>

/* The temporaries declare no extents, so each is computed wherever it is read: `Across` from two
 * rows above the image to two below it. The border is then handled once, in `Edge`. */
static const char source[] = "TAPS: i32[5] = [1, 4, 6, 4, 1]\n"
                             "kernel sharpen(X: u8[H, W]) -> (Y: u8[H, W]) {\n"
                             "  Edge[y, x] = i32(X[reflect(y, H), reflect(x, W)])\n"
                             "  Across[y, x] = sum(TAPS[r + 2] * Edge[y, x + r] for r in -2..3)\n"
                             "  Blur[y, x] = sum(TAPS[r + 2] * Across[y + r, x] for r in -2..3)\n"
                             "  Y[y, x] = sat_u8(2 * Edge[y, x] - (Blur[y, x] + 128) / 256)\n"
                             "}\n";

/* Our schedules differ only in where `Across` goes. `Edge` is cheap, and each element of `Blur` is
 * read once, so both are inlined. A sum must be written out before it can be. */
#define SHARED_STEPS                                                                               \
    "Across.write_out(); Blur.write_out(); Edge.inline(); Blur.inline()\n"                         \
    "strip, row = Y.split(y, 32); Y.parallel(strip)\n"                                             \
    "xo, xi = Y.split(x, 16); Y.vectorize(xi)\n"
#define ACROSS_IN_VECTORS "ao, ai = Across.split(x, 16); Across.vectorize(ai)\n"

static const struct lesson {
    const char *title, *steps;
} lessons[] = {
    {"Whole: `Across` is computed once, into a buffer of four times the image's bytes",
     SHARED_STEPS ACROSS_IN_VECTORS "Across.compute_root()"},
    {"Inlined: there is no buffer, but each element of `Across` is computed five times",
     SHARED_STEPS "Across.inline()"},
    {"In strips: 32 rows of `Y` need 36 of `Across`, which are still in cache when they are read",
     SHARED_STEPS ACROSS_IN_VECTORS "Across.compute_at(Y, strip)"},
    {"Sliding: each further row of a strip adds one row of `Across` to a small ring",
     SHARED_STEPS ACROSS_IN_VECTORS "Across.compute_at(Y, row); Across.store_at(Y, strip)"},
    {"Automatic: with no steps, Tenon weighs these choices itself", ""},
};

/* No factor of the schedules divides these. */
enum { HEIGHT = 75, WIDTH = 150 };
static uint8_t image[HEIGHT][WIDTH], expected[HEIGHT][WIDTH], result[HEIGHT][WIDTH];

static int reflect(int i, int n) {
    return i < 0 ? -i : i >= n ? 2 * (n - 1) - i : i;
}

static uint8_t reference(int y, int x) {
    static const int taps[] = {1, 4, 6, 4, 1};
    int blur = 0;
    for (int r = -2; r <= 2; r++)
        for (int c = -2; c <= 2; c++)
            blur +=
                taps[r + 2] * taps[c + 2] * image[reflect(y + r, HEIGHT)][reflect(x + c, WIDTH)];
    int sharp = 2 * image[y][x] - (blur + 128) / 256;
    return (uint8_t)(sharp < 0 ? 0 : sharp > 255 ? 255 : sharp);
}

static bool run_lesson(struct lesson lesson) {
    const tn_define sizes[] = {{"H", HEIGHT}, {"W", WIDTH}};
    const tn_options options = {.defines = sizes, .define_count = 2};
    tn_kernel *kernel = tn_kernel_parse(source);
    tn_add_schedule(kernel, lesson.steps);
    tn_module *module = tn_jit(kernel, &options);
    if (!module) {
        fprintf(stderr, "%s\n", tn_error(kernel));
        tn_kernel_free(kernel);
        return false;
    }
    /* TN_SHOW_LOOPS would show the buffer of `Across`, and the loop that it stands in. */
    printf("\n--- %s\n\n%s\n", lesson.title, tn_show(kernel, TN_SHOW_SCHEDULE, &options));
    tn_kernel_free(kernel);

    memset(result, 0, sizeof result);
    bool is_right = tn_module_call(module, (void *[]){image, result}) == TN_OK &&
                    !memcmp(result, expected, sizeof result);
    tn_module_free(module);
    printf("The result is %s\n", is_right ? "right" : "wrong");
    return is_right;
}

int main(void) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            image[y][x] = (uint8_t)rand();
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            expected[y][x] = reference(y, x);

    printf("%s", source);
    for (size_t n = 0; n < sizeof lessons / sizeof *lessons; n++)
        if (!run_lesson(lessons[n]))
            return 1;
    return 0;
}
