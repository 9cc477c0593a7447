/* A kernel at one stage of compilation, as text. */
#include "driver/report/report.h"
#include "driver/unit.h"

typedef struct showing {
    tn_view view;
    const char *pass, *text;
} showing;

static tn_report report_on(tn_request request) {
    tn_lowered own = tn_translate(&request), automatic = {0};
    bool has_steps = false;
    TN_EACH (schedule, request.schedules)
        has_steps |= schedule.steps.count > 0;
    request.schedules = (tn_schedules){0};
    if (has_steps)
        automatic = tn_translate(&request);
    return tn_report_new((tn_program_cases){own.general, own.cases},
                         (tn_program_cases){automatic.general, automatic.cases}, own.schedules,
                         request.threads);
}

static const char *text_of(tn_compilation *compilation, tn_view view, const char *pass) {
    tn_context *c = &compilation->context;
    const char *name = compilation->options.target;
    tn_targets targets = tn_targets_named(c, name ? name : "host");
    tn_kernel *kernel = compilation->kernel;
    if (view == TN_SHOW_LLVM || view == TN_SHOW_ASM) {
        tn_unit unit = tn_linkable_make(compilation, &kernel, 1, targets, false).unit;
        return tn_emit(c, &unit, view == TN_SHOW_LLVM ? TN_EMIT_LLVM : TN_EMIT_ASSEMBLY).data;
    }
    if ((unsigned)view > TN_SHOW_HTML)
        tn_fail(c, TN_NOWHERE, "show: %d is not a view", (int)view);
    if (targets.count > 1)
        tn_fail(c, TN_NOWHERE,
                "show: each variant of '%s' has its own schedule; name one target, such as '%s'",
                name, targets.items[0]->name);

    tn_request request = tn_request_for(compilation, targets.items[0]);
    if (view == TN_SHOW_REPORT || view == TN_SHOW_HTML) {
        tn_report report = report_on(request);
        return view == TN_SHOW_HTML ? tn_report_page(&report) : tn_report_text(&report);
    }
    return view == TN_SHOW_SCHEDULE ? tn_schedules_text(c, kernel, tn_translate(&request).schedules)
                                    : tn_translate_until(&request, pass);
}

static void show(tn_compilation *compilation, void *data) {
    showing *s = data;
    s->text = tn_give_to_kernel(compilation, text_of(compilation, s->view, s->pass));
}

const char *tn_show(tn_kernel *kernel, tn_view view, const tn_options *options) {
    showing s = {view, .pass = "loops"};
    tn_compile(&kernel, 1, options, show, &s);
    return s.text;
}

const char *tn_show_after(tn_kernel *kernel, const char *pass, const tn_options *options) {
    showing s = {TN_SHOW_LOOPS, .pass = pass ? pass : ""};
    tn_compile(&kernel, 1, options, show, &s);
    return s.text;
}
