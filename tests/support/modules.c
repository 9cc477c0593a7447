#include "tests/support/modules.h"

#include "driver/files.h"

#include <stdlib.h>
#include <tenon/dsl.h>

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

static tn_compilation owner;

static void remove_folders(void) {
    tn_compilation_end(&owner);
}

const char *temporary_folder(void) {
    if (!owner.holdings)
        assert_int_equal(atexit(remove_folders), 0);
    return tn_file_begin(&owner, TENON_BUILD_DIR "/unused").folder;
}
