/* The report in words. */
#include "driver/report/report.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The estimate is rough, so smaller ratios are not worth a warning. */
static const double notable_ratio = 1.5;
/* A stage that computes its elements this many times over is said to repeat them. */
static const double least_repeats = 1.05;

#define REMARK(c, list, label, is_warning, ...)                                                    \
    TN_PUSH(c, list, (tn_remark){label, tn_format(c, __VA_ARGS__), is_warning})

/* The digits to print after the point: 9.9, but 10. */
static int decimals_of(double n) {
    return n < 9.95;
}

/* "1.5k": `n` in the first of the units in which it rounds to less than 1000. */
static const char *scaled(tn_context *c, double n, double base, const char *const units[4]) {
    int unit = 0;
    for (; n >= 999.5 && unit < 3; unit++)
        n /= base;
    return tn_format(c, "%.*f%s", unit ? decimals_of(n) : 0, n, units[unit]);
}

static const char *count_text(tn_context *c, double n) {
    return scaled(c, n, 1000, (const char *const[]){"", "k", "M", "G"});
}

static const char *bytes_text(tn_context *c, double n) {
    return scaled(c, n, 1024, (const char *const[]){" bytes", " KiB", " MiB", " GiB"});
}

const char *tn_report_title(const tn_report *report) {
    return tn_format(report->c, "%s on %s, with up to %d thread%s", report->general->kernel->name,
                     report->general->target->name, report->threads,
                     report->threads == 1 ? "" : "s");
}

const char *tn_case_title(const tn_report *report, const tn_case_cost *cost) {
    tn_context *c = report->c;
    tn_text text = {0};
    if (cost->when) {
        tn_append(c, &text, "when ");
        tn_expression_print(c, &text, cost->when, TN_NO_TYPE);
    } else if (report->cases.count > 1) {
        tn_append(c, &text, tn_node_is_true(cost->lowered->form.when) ? "always" : "otherwise");
    }
    const char *joint = text.count ? "; estimated at " : "estimated at ";
    TN_EACH (size, report->general->kernel->sizes) {
        if (!report->general->symbols[size->id]->uses.vars)
            continue;
        tn_append(c, &text, "%s%s=%" PRId64, joint, size->name, cost->sizes[size->id]);
        joint = " ";
    }
    return text.count ? text.items : "";
}

const char *tn_stage_place(tn_context *c, const tn_stage_cost *stage) {
    const tn_bounded_stage *b = stage->b;
    tn_text text = {0};
    if (tn_stage_only_copies(b->stage)) {
        tn_append(c, &text, "%s", b->stage->kind == TN_STAGE_PACK ? "a pack" : "a copy");
        tn_nodes reads = tn_reads_in(c, b->stage->body);
        if (reads.count == 1)
            tn_append(c, &text, " of %s", reads.items[0]->version->name);
        tn_append(c, &text, ", ");
    }
    if (b->computed)
        tn_append(c, &text, "in loop %s of %s", b->computed->name, b->computed->owner->stage->name);
    else
        tn_append(c, &text, "at the root");
    if (b->requested.count)
        tn_append(c, &text, ", sliding within loop %s", b->stored->name);
    if (b->result != b)
        tn_append(c, &text, ", with %s as its epilogue", b->result->stage->name);
    return text.items;
}

static bool has_taken_stage(const tn_report *report, const tn_step *partition) {
    TN_EACH (cost, report->cases)
        TN_EACH (stage, cost.stages) {
            const tn_step *step = stage->b->schedule->tensorized.step;
            if (step && step->kind == TN_STEP_PARTITION && !strcmp(step->other, partition->other) &&
                step->where.line == partition->where.line &&
                step->where.column == partition->where.column)
                return true;
        }
    return false;
}

tn_remarks tn_kernel_remarks(const tn_report *report) {
    tn_remarks all = {0};
    TN_EACH (schedule, report->schedules)
        TN_EACH (step, schedule.steps) {
            if (step.kind != TN_STEP_PARTITION || has_taken_stage(report, &step))
                continue;
            REMARK(report->c, all, "partition", true, "partition(%s) on line %d takes no stage",
                   step.other, step.where.line);
            REMARK(report->c, all, "", false,
                   "a provider takes a stage that no other step names, if an intrinsic matches all "
                   "of it");
        }
    return all;
}

static bool is_by_hand(const tn_report *report, const tn_stage_cost *stage) {
    return tn_is_written(report->general->kernel, stage->b->schedule->first_step);
}

static void compare(const tn_report *report, const tn_case_cost *cost, tn_remarks *all) {
    tn_context *c = report->c;
    double ratio = cost->by_hand / cost->automatic;
    const char *automatic = count_text(c, cost->automatic);
    if (ratio < notable_ratio && ratio > 1 / notable_ratio) {
        REMARK(c, *all, "by hand", false,
               "about as fast as the automatic schedule (%s cycles against %s)",
               count_text(c, cost->by_hand), automatic);
        return;
    }
    double times = fmax(ratio, 1 / ratio);
    REMARK(c, *all, "by hand", ratio > 1,
           "about %.*f times %s than the automatic schedule (%s cycles against %s)",
           decimals_of(times), times, ratio > 1 ? "slower" : "faster", count_text(c, cost->by_hand),
           automatic);
    const tn_stage_cost *worst = NULL;
    TN_EACH (stage, cost->stages)
        if (is_by_hand(report, stage) && (!worst || stage->elapsed > worst->elapsed))
            worst = stage;
    if (ratio < 1 || !worst)
        return;
    const char *name = worst->b->stage->name;
    REMARK(c, *all, "", false,
           "a stage that a step names, such as %s, gets no automatic tiles, vectors or threads",
           name);
    REMARK(c, *all, "", false,
           "remove its steps, or start from those that --schedule prints without them");
}

tn_remarks tn_case_remarks(const tn_report *report, const tn_case_cost *cost) {
    tn_context *c = report->c;
    tn_remarks all = {0};
    REMARK(c, all, "estimate", false, "%s cycles", count_text(c, cost->elapsed));
    if (cost->assumes_ranges)
        REMARK(c, all, "", false,
               "a loop whose length depends on data or scalars is taken to run %d times",
               TN_ASSUMED_RANGE);
    if (cost->by_hand > 0 && cost->automatic > 0)
        compare(report, cost, &all);
    TN_EACH (schedule, cost->lowered->plan->schedules) {
        double times = cost->evaluations[schedule->stage->id];
        if (schedule->inlining && times >= notable_ratio)
            REMARK(c, all, "inlined", false, "%s, whose elements are each computed up to %s times",
                   schedule->stage->name, count_text(c, times));
        else if (schedule->inlining)
            REMARK(c, all, "inlined", false, "%s", schedule->stage->name);
    }
    return all;
}

static const char *tile_text(tn_context *c, const tn_bounded_stage *b) {
    tn_text text = {0};
    TN_EACH (loop, b->nest)
        if (loop->counter && tn_loop_is_tiled(loop))
            tn_append(c, &text, "%s%s %s %s", text.count ? " x " : "; the tile is ",
                      tn_index_text(c, loop->span),
                      loop->kind == TN_LOOP_VECTOR ? "vector" : "unrolled", loop->name);
    return text.count ? text.items : "";
}

static void remark_on_code(const tn_report *report, const tn_stage_cost *stage, tn_remarks *all) {
    tn_context *c = report->c;
    const tn_bounded_stage *b = stage->b;
    const tn_pattern *pattern = b->schedule->pattern;
    if (tn_pattern_is_extern(pattern)) {
        REMARK(c, *all, "calls", false,
               "%s, which is taken to run at the core's peak; Tenon's own code does partial tiles",
               pattern->intrinsic->implementation->symbol);
        return;
    }
    if (tn_pattern_is_instruction(pattern))
        REMARK(c, *all, "lanes", false, "those of %s%s", pattern->intrinsic->name, tile_text(c, b));
    else if (stage->used_lanes == 1)
        REMARK(c, *all, "lanes", true, "1 of %d: no loop is vectorized%s", stage->lanes,
               tile_text(c, b));
    else
        REMARK(c, *all, "lanes", 2 * stage->used_lanes <= stage->lanes, "%.3g of %d%s",
               stage->used_lanes, stage->lanes, tile_text(c, b));
    TN_EACH (access, stage->scattered)
        REMARK(c, *all, access.is_store ? "stores" : "reads", !tn_stage_only_copies(b->stage),
               "the lanes of %s lie %s along %s%s", access.tensor,
               access.step ? tn_format(c, "%" PRId64 " elements apart", access.step) : "unevenly",
               access.loop, is_by_hand(report, stage) ? "; vectorize a loop along its rows" : "");
    if (is_by_hand(report, stage) && stage->better.gain >= notable_ratio &&
        stage->moving > stage->computing)
        REMARK(c, *all, "order", true,
               "with %s inside %s, the memory traffic would be about %.1f times less",
               stage->better.loop, stage->better.other, stage->better.gain);
    int registers = report->general->target->vector_registers;
    if (stage->registers > registers)
        REMARK(c, *all, "spills", true,
               "about %d vectors are live in %d registers; a smaller tile needs fewer",
               stage->registers, registers);
    if (stage->waiting > stage->computing / 3)
        REMARK(c, *all, "latency", true,
               "each step waits for the last one's total; unroll a loop over the results inside "
               "the reduction");
}

tn_remarks tn_stage_remarks(const tn_report *report, const tn_case_cost *cost,
                            const tn_stage_cost *stage) {
    tn_context *c = report->c;
    tn_remarks all = {0};
    bool is_threaded = stage->threads >= 1.5; /* it prints as 2 or more */
    const char *share = stage->is_prepared
                            ? "once, in prepare"
                            : tn_format(c, "%.0f%%", 100 * stage->elapsed / fmax(cost->elapsed, 1));
    REMARK(c, all, "cycles", false, "%s (%s): %s of instructions and %s of memory traffic, on %s",
           count_text(c, stage->elapsed), share, count_text(c, stage->computing),
           count_text(c, stage->moving),
           is_threaded ? tn_format(c, "%.0f threads", stage->threads) : "one thread");
    remark_on_code(report, stage, &all);
    double times = stage->elements > 0 ? stage->points / stage->elements : 0;
    bool copies = tn_stage_only_copies(stage->b->stage);
    if (times >= least_repeats)
        REMARK(c, all, "repeats", !copies && times >= notable_ratio,
               "each element is %s %.*f times%s", copies ? "copied" : "computed",
               decimals_of(times), times,
               copies || times < notable_ratio
                   ? ""
                   : "; compute it further out, or let it slide with store_at");
    if (stage->scratch_bytes > 0)
        REMARK(c, all, "scratch", false, "%s%s", bytes_text(c, stage->scratch_bytes),
               stage->b->computed && is_threaded ? " for each thread" : "");
    /* What holds back a stage that takes no time does not matter. */
    bool matters = !stage->is_prepared && stage->elapsed >= cost->elapsed / 20;
    TN_EACH (remark, all)
        all.items[remark_at].is_warning = remark.is_warning && matters;
    return all;
}

static void print_remarks(tn_context *c, tn_text *text, tn_remarks remarks) {
    TN_EACH (remark, remarks)
        tn_append(c, text, "%c %-10s%s\n", remark.is_warning ? '!' : ' ', remark.label,
                  remark.text);
}

const char *tn_report_text(const tn_report *report) {
    tn_context *c = report->c;
    tn_text text = {0};
    tn_append(c, &text, "%s\n", tn_report_title(report));
    print_remarks(c, &text, tn_kernel_remarks(report));
    TN_EACH (cost, report->cases) {
        const char *title = tn_case_title(report, &cost);
        if (*title)
            tn_append(c, &text, "\n== %s\n", title);
        print_remarks(c, &text, tn_case_remarks(report, &cost));
        TN_EACH (stage, cost.stages) {
            tn_append(c, &text, "\n%s: %s\n", stage->b->stage->name, tn_stage_place(c, stage));
            print_remarks(c, &text, tn_stage_remarks(report, &cost, stage));
        }
    }
    return text.items;
}
