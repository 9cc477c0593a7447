#include "frontend/driver/intrinsics.h"

#include <string.h>
#include <tenon/text.h>

const tn_micro_kernel tn_micro_kernels[TN_MICRO_KERNEL_COUNT] = {
    {"multiply_tile", "a sum of products, accumulated in registers"},
    {"transpose_1xw", "copies rows into panels, a vector at a time"},
    {"interleave", "weaves several rows into one"},
    {"transpose_tile", "transposes a tile in registers"},
};

const char *tn_instruction_text(tn_context *c, const tn_instruction *instruction) {
    const tn_instruction *i = instruction;
    const char *sum = tn_type_name(i->c);
    const char *rows = i->rows > 1 ? tn_format(c, "%d, ", i->rows) : "";
    const char *m = i->rows > 1 ? "m, " : "";
    tn_text text = {0};
    tn_append(c, &text, "intrinsic %s(a: %s[%s%d], b: %s[%d, %d]) -> (c: %s[%s%d])\n", i->name,
              tn_type_name(i->a), rows, i->depth, tn_type_name(i->b), i->columns, i->depth, sum,
              rows, i->columns);
    tn_append(c, &text, "    order(%sn, k) llvm(\"%s\"", m, i->llvm);
    for (const char *operand = i->operands; *operand; operand++)
        tn_append(c, &text, ", %c", *operand);
    tn_append(c, &text, ") requires(\"%s\") {\n", i->feature);
    tn_append(c, &text, "  c[%sn] += sum(%s(a[%sk]) * %s(b[n, k]) for k in %d)\n}\n", m, sum, m,
              sum, i->depth);
    return text.items;
}

static const tn_intrinsics *already_parsed(const tn_compilation *compilation, const void *owner) {
    for (int i = 0; i < compilation->parsed.count; i++)
        if (compilation->parsed.items[i].owner == owner)
            return &compilation->parsed.items[i].intrinsics;
    return NULL;
}

static void free_program(void *program) {
    tn_program_free(program);
}

static tn_intrinsics parse_intrinsics(tn_compilation *compilation, const char *name,
                                      const char *text, tn_place where) {
    tn_context *c = &compilation->context;
    void **held = tn_hold(compilation, free_program);
    tn_program *program = *held = tn_parse(text, strlen(text), name);
    const char *error = tn_program_error(program);
    if (error)
        tn_fail(c, where, "cannot read the intrinsics of '%s': %.*s", name,
                (int)strcspn(error, "\n"), error);
    tn_intrinsics intrinsics = {0};
    for (int i = 0; i < tn_program_intrinsic_count(program); i++)
        TN_PUSH(c, intrinsics, tn_program_intrinsic_at(program, i));
    return intrinsics;
}

static const tn_instruction *instruction_named(tn_context *c, const char *name) {
    tn_instructions all = tn_instruction_list(c);
    TN_EACH (instruction, all)
        if (!strcmp(instruction->name, name))
            return instruction;
    return NULL;
}

static _Noreturn void refuse_intrinsic(tn_context *c, const char *name, tn_place where) {
    tn_names names = {0};
    tn_instructions all = tn_instruction_list(c);
    TN_EACH (instruction, all)
        TN_PUSH(c, names, instruction->name);
    for (int i = 0; i < TN_MICRO_KERNEL_COUNT; i++)
        TN_PUSH(c, names, tn_micro_kernels[i].name);
    tn_fail(c, where,
            "tensorize: unknown intrinsic '%s'%s\n  hint: `tenon targets` lists the built-in ones",
            name, tn_suggest(c, name, names.items, names.count));
}

const tn_kernel *tn_find_instruction(void *data, const char *name, tn_place where) {
    tn_compilation *compilation = data;
    tn_context *c = &compilation->context;
    const tn_instruction *instruction = instruction_named(c, name);
    if (!instruction)
        refuse_intrinsic(c, name, where);
    const tn_intrinsics *known = already_parsed(compilation, instruction);
    if (known)
        return known->items[0];

    tn_intrinsics parsed =
        parse_intrinsics(compilation, name, tn_instruction_text(c, instruction), where);
    TN_ASSERT(c, parsed.count == 1);
    /* The text form cannot say these two. The intrinsic is this compilation's own to change. */
    tn_implementation *implementation = (tn_implementation *)parsed.items[0]->implementation;
    implementation->is_added = !strchr(instruction->operands, 'c');
    implementation->is_relaxed = instruction->is_relaxed;
    TN_PUSH(c, compilation->parsed, (struct tn_named_intrinsics){instruction, parsed});
    return parsed.items[0];
}

tn_intrinsics tn_find_provider_intrinsics(void *data, const char *name, tn_place where) {
    tn_compilation *compilation = data;
    tn_context *c = &compilation->context;
    const tn_provider *provider = tn_find_provider(compilation, name, where);
    const tn_intrinsics *known = already_parsed(compilation, provider);
    if (known)
        return *known;

    const char *text = provider->intrinsics();
    tn_intrinsics parsed = parse_intrinsics(compilation, name, text ? text : "", where);
    TN_EACH (intrinsic, parsed)
        if (!intrinsic->implementation->symbol)
            tn_fail(c, where, "partition: intrinsic '%s' of provider '%s' is not extern",
                    intrinsic->name, name);
    TN_PUSH(c, compilation->parsed, (struct tn_named_intrinsics){provider, parsed});
    return parsed;
}

const char *tn_step_missing_feature(tn_context *c, const tn_step *step, const tn_target *target) {
    if (step->kind != TN_STEP_TENSORIZE)
        return NULL;
    if (step->intrinsic) {
        TN_EACH (feature, step->intrinsic->implementation->features)
            if (!tn_target_has(target, feature))
                return feature;
        return NULL;
    }
    const tn_instruction *instruction = instruction_named(c, step->other);
    return instruction && !tn_target_has(target, instruction->feature) ? instruction->feature
                                                                       : NULL;
}
