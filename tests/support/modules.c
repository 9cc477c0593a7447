#include "tests/support/modules.h"

#include "driver/files.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <tenon/tenon.h>

tn_module *compile_text(const char *text, const tn_options *options) {
    tn_kernel *kernel = tn_kernel_parse(text);
    tn_module *module = tn_jit(kernel, options);
    if (!module)
        fail_msg("%s", tn_error(kernel));
    tn_kernel_free(kernel);
    return module;
}

void expect_jit_refusal(const char *text, const tn_options *options, const char *part) {
    tn_kernel *kernel = tn_kernel_parse(text);
    assert_null(tn_error(kernel));
    assert_null(tn_jit(kernel, options));
    expect_contains(tn_error(kernel), part);
    tn_kernel_free(kernel);
}

bool increments(const tn_module *module) {
    int32_t x[] = {5, -1, 40}, y[] = {0, 7, 0, 99};
    return !tn_module_call(module, (void *[]){x, y, &(int64_t){3}}) && y[0] == 6 && y[1] == 0 &&
           y[2] == 41 && y[3] == 99;
}

void add_one(const int32_t *x, int32_t *y, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        y[i] = x[i] + 1;
}

const char *show_after(const char *pass, const char *text, const char *steps) {
    tn_kernel *kernel =
        tn_kernel_parse(trial_text(test_context(), &(trial){.kernel = text, .schedule = steps}));
    const char *code = tn_show_after(kernel, pass, &(tn_options){.target = "x86-64-v4"});
    if (!code)
        fail_msg("%s", tn_error(kernel));
    code = test_format("%s", code);
    tn_kernel_free(kernel);
    return code;
}

void *reserve_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        skip();
    return memory;
}

static tn_compilation owner;

static void remove_folders(void) {
    tn_compilation_end(&owner);
}

const char *temporary_folder(void) {
    if (!owner.holdings)
        assert_int_equal(atexit(remove_folders), 0);
    return tn_file_begin(&owner, TENON_BUILD_DIR "/unused").folder;
}
