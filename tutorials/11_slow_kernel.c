/* Finding why a kernel is slow. The report says what holds each stage back, and marks with a `!`
 * what is worth mending. Here it leads from a slow matrix product to a fast one.
 *
 * The command gives the same with `tenon show FILE --report`, and with drawings by `--html`. */
#include <stdio.h>
#include <string.h>
#include <tenon/tenon.h>

static const char product[] =
    "kernel product(A: f32[480, 480], B: f32[480, 480]) -> (C: f32[480, 480]) {\n"
    "  C[i, j] = sum(A[i, k] * B[k, j] for k in 480)\n"
    "}\n";

static const struct attempt {
    const char *thought, *steps;
    const char *finding; /* what the report must say */
} attempts[] = {
    {"Threads should help. But a stage that a step names is all ours, so it loses its vectors.",
     "C.parallel(i)", "no loop is vectorized"},

    {"So we vectorize. Along i, though, the elements of A and C lie a row apart.",
     "io, ii = C.split(i, 8)\n"
     "C.reorder(io, j, k, ii); C.vectorize(ii); C.parallel(io)",
     "the lanes of A lie"},

    {"Along j they lie side by side. Now each multiply-add waits for the one before.",
     "jo, ji = C.split(j, 8)\n"
     "C.reorder(i, jo, k, ji); C.vectorize(ji); C.parallel(i)",
     "! latency"},

    {"A tile has many totals, which do not wait for each other. This one has too many.",
     "io, ii = C.split(i, 8); jo, ji = C.split(j, 32)\n"
     "C.reorder(io, jo, k, ii, ji); C.unroll(ii); C.vectorize(ji); C.parallel(io)",
     "! spills"},

    {"Twelve totals fit in AVX2's sixteen registers, and a pack keeps the columns of B in cache.",
     "io, ii = C.split(i, 6); jo, ji = C.split(j, 16)\n"
     "C.reorder(jo, io, k, ii, ji); C.unroll(ii); C.vectorize(ji); C.parallel(jo)\n"
     "P = C.pack(B, jo)",
     "about as fast as the automatic schedule"},
};

static bool reports_finding(const struct attempt *attempt) {
    /* The report runs nothing, so it can be for any CPU. */
    const tn_options options = {.target = "x86-64-v3", .threads = 4};
    tn_kernel *k = tn_kernel_parse(product);
    tn_add_schedule(k, attempt->steps);
    const char *report = tn_show(k, TN_SHOW_REPORT, &options);
    printf("## %s\n\n%s\n\n%s\n", attempt->thought, attempt->steps, report ? report : tn_error(k));
    bool is_found = report && strstr(report, attempt->finding);
    tn_kernel_free(k);
    return is_found;
}

int main(void) {
    bool is_right = true;
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++)
        is_right &= reports_finding(&attempts[i]);
    puts("The report only estimates. `tenon bench` gives the real time of each stage.");
    return is_right ? 0 : 1;
}
