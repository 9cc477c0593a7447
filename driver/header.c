/* Arguments are named only in comments, since any name may be a macro where the header is used. */
#include "driver/header.h"

#include "driver/links.h"
#include "driver/result.h"
#include "driver/signature.h"
#include "ir/kernel_reads.h"

#include <gnu/lib-names.h>
#include <inttypes.h>
#include <string.h>

void tn_header_check_name(tn_compilation *compilation) {
    tn_context *c = &compilation->context;
    const tn_kernel *kernel = compilation->kernel;
    if (tn_library_find(c, LIBM_SO, kernel->name)) /* which also searches libc */
        tn_fail(c, kernel->where,
                "the C library has a symbol '%s', which a kernel of that name would replace",
                kernel->name);
}

/* f16 and bf16 have no portable C type: they are passed as their bits, or through void *. */
static const char *c_type(tn_context *c, tn_type type, bool is_pointer) {
    if (tn_type_is_storage(type))
        return is_pointer ? "void" : "uint16_t";
    if (tn_type_is_float(type))
        return type == TN_F32 ? "float" : "double";
    return tn_format(c, "%sint%d_t", tn_type_is_signed(type) ? "" : "u", 8 * tn_type_size(type));
}

static const char *parameter_text(tn_context *c, const tn_argument *argument) {
    bool is_pointer = argument->kind == TN_ARGUMENT_INPUT || argument->kind == TN_ARGUMENT_OUTPUT;
    const char *type = c_type(c, argument->type, is_pointer);
    if (!is_pointer)
        return tn_format(c, "%s /* %s%s%s */", type, argument->name,
                         tn_type_is_storage(argument->type) ? ": the bits of an " : "",
                         tn_type_is_storage(argument->type) ? argument->description : "");
    return tn_format(c, "%s%s * /* %s: %s */", argument->kind == TN_ARGUMENT_INPUT ? "const " : "",
                     type, argument->name, argument->description);
}

static bool takes(tn_entry entry, const tn_argument *argument) {
    switch (entry) {
    case TN_ENTRY_SCRATCH_SIZE: return argument->kind == TN_ARGUMENT_SIZE;
    case TN_ENTRY_PREPARE: return argument->is_prepared;
    case TN_ENTRY_RUN: return !argument->is_prepared;
    case TN_ENTRY_RELEASE: return false;
    default: return true;
    }
}

static const struct {
    const char *comment, *first;
} entries[TN_ENTRY_COUNT] = {
    [TN_ENTRY_SCRATCH_SIZE] = {"How much scratch memory the next function needs for these sizes.",
                               "int64_t * /* bytes */"},
    [TN_ENTRY_WITH_SCRATCH] = {"Allocates nothing. The scratch memory may have any alignment.",
                               "void * /* scratch */, int64_t /* its size in bytes */"},
    [TN_ENTRY_PREPARE] = {"Does the work that depends only on the const inputs, which may then go.",
                          "void ** /* state */"},
    [TN_ENTRY_RUN] = {"Does the rest. Threads may share a state.", "const void * /* state */"},
    [TN_ENTRY_RELEASE] = {"Frees a state, which may be null.", "void * /* state */"},
};

static void append_function(tn_context *c, tn_text *text, const tn_kernel *kernel,
                            const tn_call_signature *signature, tn_entry entry) {
    if (entries[entry].comment)
        tn_append(c, text, "\n/* %s */\n", entries[entry].comment);
    tn_append(c, text, "%s %s(", entry == TN_ENTRY_RELEASE ? "void" : "int",
              tn_entry_name(c, kernel->name, entry));
    tn_names parameters = {0};
    if (entries[entry].first)
        TN_PUSH(c, parameters, entries[entry].first);
    TN_EACH (slot, signature->slots)
        if (takes(entry, &slot.argument))
            TN_PUSH(c, parameters, parameter_text(c, &slot.argument));
    TN_EACH (parameter, parameters)
        tn_append(c, text, "%s\n    %s", parameter_at ? "," : "", parameter);
    tn_append(c, text, "%s);\n", parameters.count ? "" : "void");
}

static void append_old_values(tn_context *c, tn_text *text, const tn_kernel *kernel) {
    const tn_old_values *old = tn_find_old_values(c, kernel);
    TN_EACH (array, kernel->arrays) {
        if (old[array->id].may_be_read)
            tn_append(c, text, "\n * It may read the values that %s has on entry.", array->name);
        if (old[array->id].may_be_kept)
            tn_append(c, text, "\n * It may store to only a part of %s, and keeps the rest.",
                      array->name);
    }
}

static void append_kernel(tn_compilation *compilation, tn_text *text, const tn_target *target) {
    tn_context *c = &compilation->context;
    const tn_kernel *kernel = compilation->kernel;
    tn_request request = tn_request_for(compilation, target);
    tn_call_signature signature = tn_signature_make(c, &request);
    tn_append(c, text, "\n/* The kernel %s", kernel->name);
    for (int i = 0; i < request.define_count; i++)
        tn_append(c, text, ", %s%s = %" PRId64, i ? "" : "with ", request.defines[i].name,
                  request.defines[i].value);
    tn_append(c, text, ".");
    append_old_values(c, text, kernel);
    tn_append(c, text, " */\n");
    tn_entry last = tn_kernel_has_const_inputs(kernel) ? TN_ENTRY_RELEASE : TN_ENTRY_WITH_SCRATCH;
    for (tn_entry entry = TN_ENTRY_MAIN; entry <= last; entry++)
        append_function(c, text, kernel, &signature, entry);
}

/* The guard is that of tenon/base.h, so that any number of these headers go with it. */
static void append_results(tn_context *c, tn_text *text) {
    tn_append(c, text,
              "/* What the functions return. On an error they have touched no output. */\n"
              "#ifndef TN_RESULT_DEFINED\n#define TN_RESULT_DEFINED\ntypedef enum tn_result {\n");
    for (int result = 0; result < TN_RESULT_COUNT; result++)
        tn_append(c, text, "    %-24s /* %s */\n",
                  tn_format(c, "%s = %d%s", tn_result_name((tn_result)result), result,
                            result + 1 < TN_RESULT_COUNT ? "," : ""),
                  tn_result_text(result));
    tn_append(c, text, "} tn_result;\n#endif\n");
}

const char *tn_header_text(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                           const tn_unit *unit) {
    tn_context *c = &compilation->context;
    tn_text text = {0};
    tn_append(c, &text,
              "/* Generated by Tenon %s. Shapes are as stored, and row-major unless strides, in\n"
              " * elements, are given.\n * Code for:",
              TENON_VERSION);
    TN_EACH (variant, unit->variants)
        tn_append(c, &text, "%s %s", variant_at ? "," : "", variant.target->name);
    tn_append(c, &text, ".\n * An object or archive needs %s. */\n#include <stdint.h>\n\n",
              unit->uses_runtime ? "tenon-runtime" : "only libc");
    append_results(c, &text);
    tn_append(c, &text, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    for (int k = 0; k < count; k++) {
        compilation->kernel = kernels[k];
        append_kernel(compilation, &text, unit->variants.items[0].target);
    }
    compilation->kernel = kernels[0];
    tn_append(c, &text, "\n#ifdef __cplusplus\n}\n#endif\n");
    return text.items;
}
