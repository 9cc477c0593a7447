/* Scheduling a matrix multiply, from plain loops to library speed. The definition never changes;
 * each lesson gives it another schedule, prints the loops, checks the result and times it.
 *
 * Usage: tutorial_gemm [SIZE]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

typedef struct gemm {
    tn_kernel *kernel;
    tn_tensor A, B, C;
    tn_axis i, j, k;
} gemm;

/* C[i, j] = sum(A[i, k] * B[k, j] for k in size) */
static gemm define_gemm(int size) {
    tn_kernel *kernel = tn_kernel_new("gemm");
    tn_tensor A = tn_input(kernel, "A", TN_F32, size, size);
    tn_tensor B = tn_input(kernel, "B", TN_F32, size, size);
    tn_axis i = tn_axis_new(kernel, "i", size), j = tn_axis_new(kernel, "j", size);
    tn_axis k = tn_axis_new(kernel, "k", size);
    tn_tensor C =
        tn_output(kernel, "C", TN_AXES(i, j), tn_sum(tn_mul(tn_at(A, i, k), tn_at(B, k, j)), k));
    return (gemm){kernel, A, B, C, i, j, k};
}

/* A stage that no step mentions is scheduled automatically, so we ask for the order it has. */
static void plain_loops(gemm g) {
    tn_reorder(g.C, g.i, g.j, g.k);
}

/* With j innermost, B and C are read along their rows, a vector at a time. */
static void vectors(gemm g) {
    tn_loops j = tn_split(g.C, g.j, 16);
    tn_reorder(g.C, g.i, g.k, j.outer, j.inner);
    tn_vectorize(g.C, j.inner);
}

/* A tile of C stays in registers while k runs. No factor need divide the size. */
static void register_tile(gemm g) {
    tn_loops i = tn_split(g.C, g.i, 6), j = tn_split(g.C, g.j, 64);
    tn_reorder(g.C, j.outer, i.outer, g.k, i.inner, j.inner);
    tn_tensorize(g.C, g.k, "multiply_tile");
}

/* A panel of B is copied so that the tile reads it in order, and stays in L2 while a block of A's
 * rows passes through L3. This copy is the 1xW transposition. Meanwhile the next rows and the next
 * panel are fetched, a cache line at a time. Returns the loop over panels. */
static tn_axis pack_blocks(gemm g) {
    tn_loops i = tn_split(g.C, g.i, 6), rows = tn_split(g.C, i.outer, 192);
    tn_loops j = tn_split(g.C, g.j, 64);
    tn_loops k = tn_split(g.C, g.k, 1024), line = tn_split(g.C, k.inner, 16);
    tn_reorder(g.C, rows.outer, k.outer, j.outer, rows.inner, line.outer, line.inner, i.inner,
               j.inner);
    tn_tensor panel = tn_pack(g.C, g.B, j.outer);
    tn_prefetch(g.C, panel, j.outer, 1);
    tn_prefetch(g.C, g.A, rows.inner, 1);
    tn_tensorize(g.C, line.outer, "multiply_tile");
    return j.outer;
}

static void packing(gemm g) {
    pack_blocks(g);
}

static void threads(gemm g) {
    tn_parallel(g.C, pack_blocks(g));
}

static void no_schedule(gemm g) {
    (void)g;
}

static const struct lesson {
    const char *title;
    void (*schedule)(gemm);
} lessons[] = {
    {"Plain loops", plain_loops},
    {"Reordered and vectorized", vectors},
    {"A register tile", register_tile},
    {"Cache blocks and packing", packing},
    {"Threads", threads},
    {"The automatic schedule", no_schedule},
};
enum { LESSON_COUNT = sizeof lessons / sizeof *lessons };

/* The rest runs the lessons. */

typedef struct matrices {
    int size;
    size_t bytes;
    float *A, *B, *C, *expected;
} matrices;

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(1);
    }
}

/* Small whole numbers make each sum exact in any order, so results must be equal. */
static matrices make_matrices(int size) {
    size_t n = (size_t)size, count = n * n;
    float *all = calloc(4 * count, sizeof(float));
    require(all, "out of memory");
    matrices m = {size, count * sizeof(float), all, all + count, all + 2 * count, all + 3 * count};
    for (size_t at = 0; at < 2 * count; at++)
        all[at] = (float)(rand() % 9 - 4);
    for (size_t i = 0; i < n; i++)
        for (size_t k = 0; k < n; k++)
            for (size_t j = 0; j < n; j++)
                m.expected[i * n + j] += m.A[i * n + k] * m.B[k * n + j];
    return m;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The GFLOP/s of the best of up to 40 runs, stopping after half a second. */
static double measure(const tn_module *module, matrices m) {
    double best = 1e9, first = now();
    for (int run = 0; run < 40 && now() - first < 0.5; run++) {
        double start = now();
        int result = tn_module_call(module, (void *[]){m.A, m.B, m.C});
        double seconds = now() - start;
        require(result == TN_OK, tn_result_text(result));
        best = seconds < best ? seconds : best;
    }
    return 2e-9 * m.size * m.size * m.size / best;
}

static double run_lesson(struct lesson lesson, matrices m) {
    gemm g = define_gemm(m.size);
    lesson.schedule(g);
    tn_module *module = tn_jit(g.kernel, NULL);
    require(module, tn_error(g.kernel));
    printf("\n--- %s\n\n%s\n", lesson.title, tn_show(g.kernel, TN_SHOW_SCHEDULE, NULL));
    printf("%s\n", tn_show(g.kernel, TN_SHOW_LOOPS, NULL));
    fflush(stdout);

    memset(m.C, 0xff, m.bytes);
    double speed = measure(module, m);
    require(!memcmp(m.C, m.expected, m.bytes), "the result is wrong");
    printf("%.1f GFLOP/s, and the result is right\n", speed);
    tn_module_free(module);
    tn_kernel_free(g.kernel);
    return speed;
}

/* An object needs no LLVM, and any machine can write one for any target. */
static void write_object(int size, const char *target, const char *path) {
    gemm g = define_gemm(size);
    bool is_written = tn_build(g.kernel, path, &(tn_options){.target = target});
    require(is_written, tn_error(g.kernel));
    printf("Wrote %s and its header, for %s\n", path, target);
    tn_kernel_free(g.kernel);
}

int main(int argc, char **argv) {
    char *rest = "";
    long size = argc > 1 ? strtol(argv[1], &rest, 10) : 1024;
    require(argc <= 2 && !*rest && size >= 1 && size <= 8192, "usage: tutorial_gemm [1 to 8192]");
    matrices m = make_matrices((int)size);
    double speeds[LESSON_COUNT];
    for (int n = 0; n < LESSON_COUNT; n++)
        speeds[n] = run_lesson(lessons[n], m);
    free(m.A);

    printf("\n--- f32 matrices of %ld x %ld\n\n", size, size);
    for (int n = 0; n < LESSON_COUNT; n++)
        printf("%-26s %7.1f GFLOP/s\n", lessons[n].title, speeds[n]);
    printf("\n");
    write_object(m.size, "x86-64:portable", "gemm-x86-64.o");
    write_object(m.size, "aarch64:portable", "gemm-aarch64.o");
    return 0;
}
