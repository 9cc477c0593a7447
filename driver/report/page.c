/* The report as one page, with no script and nothing to fetch. */
#include "driver/report/page.h"

#include "frontend/builder/builder.h"
#include "frontend/printer/printer.h"
#include "lower/owners.h"
#include "lower/print.h"

#include <math.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark}\n"
    "body{font:15px/1.45 system-ui,sans-serif;max-width:1500px;margin:auto;padding:0 20px 40px}\n"
    "h2{border-bottom:1px solid #8886;margin-top:1.6em;font-size:19px}h3{margin:.7em 0 "
    ".3em;font-size:16px}\n"
    "td,th{padding:1px 14px 1px 0;text-align:left;vertical-align:top}\n"
    ".dim,th,small{font-weight:400;opacity:.7}.warning{color:#d9480f;font-weight:600}\n"
    ".bar{display:inline-block;height:10px;background:var(--c)}\n"
    "section{border-left:4px solid var(--c);padding:1px 12px;margin:14px 0}\n"
    ".sides{display:flex;flex-wrap:wrap;gap:0 32px}.sides>*{min-width:0}.sides>:first-child{flex:1 "
    "1 520px}\n"
    "pre{font:13px/1.4 ui-monospace,monospace;overflow-x:auto;margin:0}\n"
    "pre>*{display:block;padding-left:8px;border-left:4px solid "
    "var(--c,transparent);min-height:1.4em}\n"
    "pre a{color:inherit;text-decoration:none}pre a:hover{background:#8883}\n"
    ":target{background:#fc03;scroll-margin:30vh}\n"
    "svg{max-width:100%}text{font-size:12px;fill:currentColor}\n"
    ".all{fill:#8882;stroke:#888;stroke-width:10}.cell{fill:var(--c)}\n"
    ".grid{stroke:#8888;stroke-width:6}.order{fill:none;stroke:currentColor;stroke-width:10}\n"
    "</style>\n";

const char *tn_html_text(tn_context *c, const char *text) {
    tn_text safe = {0};
    tn_append(c, &safe, "%s", "");
    for (int length; *text; text += length) {
        length = tn_character_length(text);
        unsigned char first = (unsigned char)*text;
        if (strchr("<>&\"'", first))
            tn_append(c, &safe, "&#%d;", first);
        else if (length == 1 && first != '\t' && (first < ' ' || first > '~'))
            tn_append(c, &safe, "&#xfffd;");
        else
            tn_append(c, &safe, "%.*s", length, text);
    }
    return safe.items;
}

typedef struct writer {
    tn_context *c;
    const tn_report *report;
    const tn_source *source; /* null for a kernel that was written in C */
    tn_text page;
    const tn_case_cost *cost; /* the case in hand */
    int number;               /* of that case */
} writer;

#define PUT(w, ...) tn_append((w)->c, &(w)->page, __VA_ARGS__)

/* Steps of 137 degrees, the golden angle, keep the hues of neighbouring stages far apart. */
static const char *colour_of(const writer *w, const tn_stage *stage) {
    return tn_format(w->c, "style='--c:hsl(%d 65%% 52%%)'", stage->id * 137 % 360);
}

static void write_remarks(writer *w, tn_remarks remarks) {
    PUT(w, "<table>");
    TN_EACH (remark, remarks)
        PUT(w, "<tr><th>%s<td%s>%s\n", remark.label, remark.is_warning ? " class='warning'" : "",
            tn_html_text(w->c, remark.text));
    PUT(w, "</table>\n");
}

static bool is_in_source(const writer *w, tn_place where) {
    return w->source && where.file && !strcmp(where.file, w->source->file);
}

static void write_place(writer *w, tn_place where) {
    if (is_in_source(w, where))
        PUT(w, "<a href='#line%d'>line %d</a>", where.line, where.line);
    else if (where.file)
        PUT(w, "%s:%d", tn_html_text(w->c, where.file), where.line);
}

/* Those that the case has applied to the stage, or to a stage that it has absorbed. */
static tn_steps steps_of(const writer *w, const tn_bounded_stage *b) {
    tn_steps steps = {0};
    TN_EACH (step, w->cost->steps)
        if (step.stage
                ? !strcmp(step.stage, b->stage->name) || !strcmp(step.stage, b->result->stage->name)
                : b->schedule->tensorized.step && b->schedule->tensorized.step->kind == step.kind)
            TN_PUSH(w->c, steps, step);
    return steps;
}

static void write_stage(writer *w, const tn_stage_cost *stage) {
    tn_context *c = w->c;
    const tn_stage *own = stage->b->stage;
    PUT(w, "<section id='stage%d-%d' %s><h3>%s <small>%s; ", w->number, own->id, colour_of(w, own),
        tn_html_text(c, own->name), tn_html_text(c, tn_stage_place(c, stage)));
    write_place(w, own->where);
    PUT(w, " <a href='#loops%d-%d'>loops</a></small></h3>\n<div class='sides'><div>", w->number,
        own->id);
    write_remarks(w, tn_stage_remarks(w->report, w->cost, stage));
    tn_draw_stage(&w->page, w->cost, stage);
    PUT(w, "</div><pre style='--c:transparent;flex:0 1 440px'>");
    TN_EACH_OF (step, steps_of(w, stage->b)) {
        tn_text text = {0};
        tn_step_print(c, &text, &step);
        PUT(w, "<span id='step%d-%d-%d'>%s", w->number, own->id, step_at,
            tn_html_text(c, text.items));
        if (tn_is_written(w->report->general->kernel, &step)) {
            PUT(w, "  <small># by hand, ");
            write_place(w, step.where);
            PUT(w, "</small>");
        }
        PUT(w, "</span>");
    }
    PUT(w, "</pre></div></section>\n");
}

/* The last of the stage's steps that made or marked the loop which `s` runs, or -1. */
static int step_of_loop(const writer *w, const tn_bounded_stage *b, const tn_statement *s) {
    int found = -1;
    TN_EACH (loop, b->nest) {
        if (s->kind != TN_FOR || loop->counter != s->loop.var)
            continue;
        TN_EACH_OF (step, steps_of(w, b)) {
            bool marks = step.kind >= TN_STEP_UNROLL && step.kind <= TN_STEP_PARALLEL;
            const char *names[] = {step.results[0], step.results[1],
                                   marks ? step.loops.items[0] : NULL};
            for (int i = 0; i < TN_COUNT(names); i++)
                found = names[i] && !strcmp(names[i], loop->loop->name) ? step_at : found;
        }
    }
    return found;
}

/* A loop leads to its step, a store to its definition, and any other line to its stage. */
static void write_loops(writer *w, tn_root root) {
    tn_context *c = w->c;
    tn_pool owners = tn_find_owners(c, root.stage, root.loops), seen = {0};
    TN_EACH_OF (line, tn_root_lines(w->cost->lowered->bounds, root.stage, root.loops, true, 0)) {
        const tn_statement *s = line.statement;
        const tn_bounded_stage *b =
            tn_owner_of(c, &owners, s->kind == TN_ALLOCATE ? (const void *)s->memory.buffer : s);
        b = b ? b : root.stage;
        const tn_stage *stage = b->stage;
        int step = step_of_loop(w, b, s);
        PUT(w, "<a %s title='%s'", colour_of(w, stage), tn_html_text(c, stage->name));
        if (tn_set_add(c, &seen, b))
            PUT(w, " id='loops%d-%d'", w->number, stage->id);
        if ((s->kind == TN_STORE || stage->kind == TN_STAGE_LOOP) && is_in_source(w, stage->where))
            PUT(w, " href='#line%d'", stage->where.line);
        else if (stage->kind != TN_STAGE_LOOP && step >= 0)
            PUT(w, " href='#step%d-%d-%d'", w->number, stage->id, step);
        else if (stage->kind != TN_STAGE_LOOP)
            PUT(w, " href='#stage%d-%d'", w->number, stage->id);
        PUT(w, ">%s</a>", tn_html_text(c, line.text));
    }
}

static void write_case(writer *w) {
    enum { BAR_PIXELS = 200 };
    tn_context *c = w->c;
    const char *title = tn_case_title(w->report, w->cost);
    PUT(w, "<h2 id='case%d'>%s</h2>\n", w->number, *title ? tn_html_text(c, title) : "Stages");
    write_remarks(w, tn_case_remarks(w->report, w->cost));
    PUT(w, "<p></p><table>");
    TN_EACH (stage, w->cost->stages) {
        const tn_stage *own = stage->b->stage;
        double share = stage->is_prepared ? 0 : stage->elapsed / fmax(w->cost->elapsed, 1);
        PUT(w,
            "<tr %s><td><a href='#stage%d-%d'>%s</a><td>%s<td>%.0f%%<td><span class='bar' "
            "style='width:%.0fpx'></span>\n",
            colour_of(w, own), w->number, own->id, tn_html_text(c, own->name),
            tn_html_text(c, tn_stage_place(c, stage)), 100 * share, BAR_PIXELS * share);
    }
    PUT(w, "</table>\n");
    TN_EACH (stage, w->cost->stages)
        write_stage(w, stage);
    PUT(w, "<h3>Loops <small>A loop leads to its step, and a store to its "
           "definition.</small></h3>\n<pre>");
    TN_EACH (root, w->cost->lowered->roots)
        write_loops(w, root);
    PUT(w, "</pre>\n");
}

static void write_source(writer *w) {
    tn_text printed = {0};
    const char *at = w->source ? w->source->text : NULL;
    if (!at) {
        tn_kernel_print(w->c, &printed, w->report->general->kernel);
        at = printed.items;
    }
    PUT(w, "<h2 id='source'>%s</h2>\n<pre>",
        w->source ? tn_html_text(w->c, w->source->file) : "Source");
    for (int line = 1; *at; line++) {
        int length = (int)strcspn(at, "\r\n");
        PUT(w, "<span id='line%d'><span class='dim'>%4d</span>  %s</span>", line, line,
            tn_html_text(w->c, tn_format(w->c, "%.*s", length, at)));
        at += length + tn_line_break(at + length);
    }
    PUT(w, "</pre>\n");
}

const char *tn_report_page(const tn_report *report) {
    tn_context *c = report->c;
    const tn_kernel *kernel = report->general->kernel;
    writer w = {c, .report = report};
    TN_EACH (source, tn_builder_of((tn_kernel *)kernel)->sources)
        w.source = source->file == kernel->where.file ? source : w.source;
    const char *title = tn_html_text(c, tn_report_title(report));
    PUT(&w, "%s<title>%s</title>\n<h1>%s</h1>\n", head, title, title);
    write_remarks(&w, tn_kernel_remarks(report));
    for (int i = 0; report->cases.count > 1 && i < report->cases.count; i++)
        PUT(&w, "<div><a href='#case%d'>%s</a></div>\n", i,
            tn_html_text(c, tn_case_title(report, &report->cases.items[i])));
    for (; w.number < report->cases.count; w.number++) {
        w.cost = &report->cases.items[w.number];
        write_case(&w);
    }
    write_source(&w);
    PUT(&w, "</html>\n");
    return w.page.items;
}
