/* The C header that goes with an object. Arguments are named only in comments, since any name may
 * be a macro where the header is used. */
#include "driver/build.h"
#include "driver/demands.h"
#include "driver/links.h"
#include "ir/kernel_reads.h"

#include <inttypes.h>
#include <string.h>

/* f16 and bf16 have no portable C type: they are passed as their bits, or through void *. */
const char *tn_c_type(tn_context *c, tn_type type, bool is_pointer) {
    if (tn_type_is_storage(type))
        return is_pointer ? "void" : "uint16_t";
    if (tn_type_is_float(type))
        return type == TN_F32 ? "float" : "double";
    return tn_format(c, "%sint%d_t", tn_type_is_signed(type) ? "" : "u", 8 * tn_type_size(type));
}

static const char *parameter_type(tn_context *c, const tn_argument *argument) {
    return tn_format(c, "%s%s%s", argument->kind == TN_ARGUMENT_INPUT ? "const " : "",
                     tn_c_type(c, argument->type, tn_argument_is_tensor(argument)),
                     tn_argument_is_tensor(argument) ? " *" : "");
}

static const char *parameter_text(tn_context *c, const tn_argument *argument) {
    const char *type = parameter_type(c, argument);
    if (!tn_argument_is_tensor(argument))
        return tn_format(c, "%s /* %s%s%s */", type, argument->name,
                         tn_type_is_storage(argument->type) ? ": the bits of an " : "",
                         tn_type_is_storage(argument->type) ? argument->description : "");
    return tn_format(c, "%s /* %s: %s */", type, argument->name, argument->description);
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

static void append_parameters(tn_context *c, tn_text *text, const tn_call_signature *signature,
                              tn_entry entry) {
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

static void append_function(tn_context *c, tn_text *text, const tn_call_signature *signature,
                            tn_entry entry) {
    if (entries[entry].comment)
        tn_append(c, text, "\n/* %s */\n", entries[entry].comment);
    tn_append(c, text, "%s %s(", entry == TN_ENTRY_RELEASE ? "void" : "int",
              tn_entry_name(c, signature->name, entry));
    append_parameters(c, text, signature, entry);
}

/* A struct of the sizes, and a function that takes it. Their prefixes keep the names clear of the
 * program's own, and of its macros. */
static void append_call_by_name(tn_context *c, tn_text *text, const tn_call_signature *s) {
    tn_text fields = {0}, parameters = {0}, arguments = {0};
    TN_EACH (slot, s->slots) {
        const char *name = slot.argument.name;
        tn_append(c, &arguments, "%s", slot_at ? ", " : "");
        if (slot.argument.kind == TN_ARGUMENT_SIZE) {
            tn_append(c, &fields, "    int64_t size_%s;\n", name);
            tn_append(c, &arguments, "tn_sizes.size_%s", name);
        } else {
            tn_append(c, &parameters, "    %s%stn_%d /* %s */,\n",
                      parameter_type(c, &slot.argument),
                      tn_argument_is_tensor(&slot.argument) ? "" : " ", slot_at, name);
            tn_append(c, &arguments, "tn_%d", slot_at);
        }
    }
    tn_append(c, text,
              "\n/* The same with the sizes by name, for a designated initializer. */\n"
              "#ifndef TN_SIZES_OF_%s\n#define TN_SIZES_OF_%s\n"
              "typedef struct tn_sizes_of_%s {\n%s} tn_sizes_of_%s;\n",
              s->name, s->name, s->name, fields.items, s->name);
    tn_append(c, text,
              "static __inline__ int tn_by_name_%s(\n%s    tn_sizes_of_%s tn_sizes) {\n"
              "    return %s(%s);\n}\n#endif\n",
              s->name, parameters.items, s->name, s->name, arguments.items);
}

/* Adds a sentence to a comment, on lines of its own. */
static void append_sentence(tn_context *c, tn_text *text, const char *sentence) {
    enum { WIDTH = 96 };
    size_t column = WIDTH;
    char *words = tn_format(c, "%s", sentence);
    for (const char *word; (word = strsep(&words, " "));) {
        bool is_full = column + strlen(word) >= WIDTH;
        tn_append(c, text, "%s %s", is_full ? "\n *" : "", word);
        column = (is_full ? 0 : column) + 1 + strlen(word);
    }
}

static void append_cpus(tn_context *c, tn_text *text, tn_targets targets) {
    const char *needed = tn_cpus_needed(c, targets);
    tn_text sentence = {0};
    if (needed)
        tn_append(c, &sentence, "It runs only on %s, and returns TN_ERROR_CPU on other CPUs.",
                  needed);
    else
        tn_append(c, &sentence, "It runs on every %s CPU.",
                  tn_target_architecture(targets.items[0]));
    for (int t = 0; targets.count > 1 && t < targets.count; t++)
        tn_append(c, &sentence, "%s %s%s", t ? "," : " It has variants for", targets.items[t]->name,
                  t + 1 < targets.count ? "" : ".");
    append_sentence(c, text, sentence.items);
}

static void append_size_order(tn_context *c, tn_text *text, const tn_call_signature *s) {
    tn_text names = {0};
    for (int p = s->parameter_count; p < s->slots.count; p++)
        tn_append(c, &names, "%s%s", names.count ? ", " : "", s->slots.items[p].argument.name);
    append_sentence(
        c, text,
        tn_format(c, "Its sizes come last, in order of first appearance: %s.", names.items));
}

static void append_demands(tn_context *c, tn_text *text, const tn_request *request) {
    tn_demands demands = tn_demands_find(c, request);
    TN_EACH (demand, demands.stated)
        append_sentence(c, text, tn_format(c, "It requires %s.", demand));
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

static void append_kernel(tn_compilation *compilation, tn_text *text, const tn_unit *unit) {
    tn_context *c = &compilation->context;
    const tn_kernel *kernel = compilation->kernel;
    tn_targets targets = tn_unit_targets(c, unit, kernel);
    tn_request request = tn_request_for(compilation, targets.items[0]);
    tn_call_signature signature = tn_signature_make(c, &request);
    tn_append(c, text, "\n/* The kernel %s", kernel->name);
    for (int i = 0; i < request.define_count; i++)
        tn_append(c, text, ", %s%s = %" PRId64, i ? "" : "with ", request.defines[i].name,
                  request.defines[i].value);
    tn_append(c, text, ".");
    append_cpus(c, text, targets);
    bool has_size_order = signature.formulas.size_count > 1;
    if (has_size_order)
        append_size_order(c, text, &signature);
    append_demands(c, text, &request);
    append_old_values(c, text, kernel);
    tn_append(c, text, " */\n");
    tn_entry last = signature.prepared_count ? TN_ENTRY_RELEASE : TN_ENTRY_WITH_SCRATCH;
    for (tn_entry entry = TN_ENTRY_MAIN; entry <= last; entry++) {
        append_function(c, text, &signature, entry);
        if (entry == TN_ENTRY_MAIN && has_size_order)
            append_call_by_name(c, text, &signature);
    }
}

/* An intrinsic's function takes what a kernel with no fixed size would. */
static tn_call_signature extern_signature(tn_context *c, const tn_linkable *linkable,
                                          const tn_kernel *intrinsic) {
    return tn_signature_make(
        c, &(tn_request){.kernel = intrinsic, .target = linkable->unit.variants.items[0].target});
}

static bool have_same_types(tn_context *c, const tn_call_signature *a, const tn_call_signature *b) {
    bool are_same = a->slots.count == b->slots.count;
    for (int p = 0; are_same && p < a->slots.count; p++)
        are_same = !strcmp(parameter_type(c, &a->slots.items[p].argument),
                           parameter_type(c, &b->slots.items[p].argument));
    return are_same;
}

/* Leaves out a declaration that would clash with another. */
static void append_extern(tn_context *c, tn_text *text, const tn_linkable *linkable,
                          const tn_kernel *intrinsic) {
    const char *symbol = intrinsic->implementation->symbol, *obstacle = NULL;
    tn_call_signature signature = extern_signature(c, linkable, intrinsic);
    TN_EACH (other, linkable->externs) {
        if (strcmp(other->implementation->symbol, symbol) != 0)
            continue;
        tn_call_signature others = extern_signature(c, linkable, other);
        if (!have_same_types(c, &signature, &others))
            obstacle = "another intrinsic gives other types";
    }
    if (tn_is_in_c_library(c, symbol))
        obstacle = "the C library declares";
    if (obstacle) {
        tn_append(c, text, "\n/* The intrinsic %s calls %s, which %s. */\n", intrinsic->name,
                  symbol, obstacle);
        return;
    }
    tn_append(c, text, "\n/* For the intrinsic %s. */\nvoid %s(", intrinsic->name, symbol);
    append_parameters(c, text, &signature, TN_ENTRY_MAIN);
}

static void append_externs(tn_context *c, tn_text *text, const tn_linkable *linkable) {
    tn_append(
        c, text,
        "\n/* The kernels call these functions, which the program or a library must define. */\n"
        "#ifndef TN_NO_EXTERN_DECLARATIONS\n");
    tn_pool declared = {0};
    TN_EACH (intrinsic, linkable->externs) {
        const char *symbol = intrinsic->implementation->symbol;
        bool is_new;
        tn_intern(c, &declared, symbol, strlen(symbol) + 1, strlen(symbol) + 1, &is_new);
        if (is_new)
            append_extern(c, text, linkable, intrinsic);
    }
    tn_append(c, text, "#endif\n");
}

const char *tn_header_text(tn_compilation *compilation, tn_kernel *const *kernels, int count,
                           const tn_linkable *linkable) {
    tn_context *c = &compilation->context;
    const tn_unit *unit = &linkable->unit;
    tn_text text = {0};
    tn_append(c, &text,
              "/* Generated by Tenon %s. Shapes are as stored, and row-major unless strides, in\n"
              " * elements, are given.\n * Code for:",
              TENON_VERSION);
    TN_EACH (variant, unit->variants)
        tn_append(c, &text, "%s %s", variant_at ? "," : "", variant.target->name);
    tn_append(c, &text, ".\n * An object or archive needs %s%s. */\n#include <stdint.h>\n\n",
              unit->uses_runtime ? "tenon-runtime" : "only libc",
              linkable->externs.count ? ", and the functions at the end" : "");
    tn_append_results(c, &text);
    tn_append(c, &text, "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    for (int k = 0; k < count; k++) {
        compilation->kernel = kernels[k];
        append_kernel(compilation, &text, unit);
    }
    compilation->kernel = kernels[0];
    if (linkable->externs.count)
        append_externs(c, &text, linkable);
    tn_append(c, &text, "\n#ifdef __cplusplus\n}\n#endif\n");
    return text.items;
}
