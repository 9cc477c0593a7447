/* A libFuzzer target: any text is refused with a place, or gives kernels that print and parse to
 * themselves. parser.sh builds and runs it. */
#include "tests/fuzz/round_trip.h"

static void require(bool condition) {
    if (!condition)
        abort();
}

static void check_error(const char *error, const char *file) {
    require(!strncmp(error, file, strlen(file)) && strstr(error, ": error: ") &&
            strchr(error, '^'));
}

static void check_kernel(tn_kernel *kernel) {
    require(survives_round_trip(kernel) && tn_parameter_at(kernel, 0));
}

static void try_as_program(const char *text, size_t size) {
    tn_program *program = tn_parse(text, size, "fuzz.tn");
    if (tn_program_error(program))
        check_error(tn_program_error(program), "fuzz.tn:");
    for (int i = 0; i < tn_program_kernel_count(program); i++)
        check_kernel(tn_program_kernel_at(program, i));
    for (int i = 0; i < tn_program_intrinsic_count(program); i++)
        check_kernel(tn_program_intrinsic_at(program, i));
    tn_program_free(program);
}

static void try_as_schedule(const char *text, size_t size) {
    char *terminated = strndup(text, size);
    tn_kernel *kernel = tn_kernel_parse("kernel linear(X: f32[M]) -> (Y: f32[M]) { Y[i] = X[i] }");
    if (tn_add_schedule(kernel, terminated))
        check_kernel(kernel);
    else
        check_error(tn_error(kernel), "<schedule>:");
    tn_kernel_free(kernel);
    free(terminated);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_as_program((const char *)data, size);
    try_as_schedule((const char *)data, size);
    return 0;
}
