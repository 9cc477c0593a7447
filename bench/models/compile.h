/* Compiles the kernels of a network. Each function ends the program if it fails. */
#ifndef BENCH_COMPILE_H
#define BENCH_COMPILE_H

#include <tenon/tenon.h>

#include <err.h>

static inline tn_program *bench_parse(const char *text, size_t size, const char *file_name) {
    tn_program *program = tn_parse(text, size, file_name);
    if (tn_program_error(program))
        errx(1, "%s", tn_program_error(program));
    return program;
}

/* The defines end at one with no name. */
static inline tn_module *bench_jit(tn_program *program, const char *name, tn_options options,
                                   const tn_define *defines) {
    options.defines = defines;
    while (defines[options.define_count].name)
        options.define_count++;
    tn_kernel *kernel = tn_program_kernel(program, name);
    tn_module *module = tn_jit(kernel, &options);
    if (!module)
        errx(1, "%s", tn_error(kernel));
    return module;
}

#endif
