/* `tenon targets` */
#include "driver/unit.h"
#include "frontend/printer/printer.h"
#include "schedule/steps/steps.h"
#include "tools/command/command.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_target(const tn_target *target) {
    printf("  %-28s %2d vectors of %3d bits%s\n", target->name, target->vector_registers,
           8 * target->vector_bytes, tn_target_runs_here(target) ? ", runs here" : "");
}

static void print_variants(tn_context *c, const char *architecture) {
    const char *name = tn_format(c, "%s:portable", architecture);
    printf("  %s\n", name);
    tn_targets variants = tn_targets_named(c, name);
    TN_EACH (variant, variants)
        printf("      %s\n", variant->name);
}

static void print_targets(tn_context *c) {
    const tn_target *host = tn_target_find(c, "host");
    printf("targets (features may follow, as in x86-64-v3+avxvnni):\n");
    print_target(host);
    tn_targets targets = tn_target_list(c);
    TN_EACH (target, targets)
        print_target(target);
    printf("\nsets of variants, of which the first that a CPU runs is used (`portable` is the "
           "host's):\n");
    TN_EACH (target, targets)
        if (!target_at || target->backend != targets.items[target_at - 1]->backend)
            print_variants(c, tn_target_architecture(target));
    printf("\nhost: %s, with caches of %" PRId64 ", %" PRId64 " and %" PRId64 " KiB\n", host->cpu,
           host->l1_bytes >> 10, host->l2_bytes >> 10, host->l3_bytes >> 10);
}

static void print_instruction(const tn_instruction *i, const tn_target *host) {
    printf("  %-21s %4s x %-4s -> %s  m=%d n=%-2d k=%d  needs %s%s%s\n", i->name,
           tn_type_name(i->a), tn_type_name(i->b), tn_type_name(i->c), i->rows, i->columns,
           i->depth, i->feature,
           i->is_relaxed ? " and a relaxed kernel"
           : i->joiner   ? " and small products"
                         : "",
           tn_target_has(host, i->feature) ? ", runs here" : "");
}

/* With --target, it gives that target's features and the declarations of its instructions. */
static void describe(tn_context *c, const tn_target *target) {
    print_target(target);
    printf("  features: %s\n", target->features);
    TN_EACH (instruction, target->instructions) {
        if (instruction->joiner) /* it is two instructions, which no declaration can say */
            continue;
        tn_text text = {0};
        tn_declaration_print(c, &text, tn_instruction_intrinsic(c, instruction));
        printf("\n%s", text.items);
    }
}

void tn_command_targets(tn_command *command) {
    tn_context *c = &command->root.context;
    if (command->root.options.target) {
        describe(c, tn_targets_named(c, command->root.options.target).items[0]);
        return;
    }
    print_targets(c);
    printf("\nintrinsics that are generated for every target:\n");
    for (int i = 0; i < TN_MICRO_KERNEL_COUNT; i++)
        printf("  %-16s %s\n", tn_micro_kernels[i].name, tn_micro_kernels[i].summary);
    printf("\ninstructions, each c[m, n] += sum(a[m, k] * b[n, k]) in order(m, n, k):\n");
    const tn_target *host = tn_target_find(c, "host");
    TN_EACH (instruction, host->known_instructions)
        print_instruction(instruction, host);
}
