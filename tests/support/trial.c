#include "tests/support/trial.h"

#include "tests/support/externs.h"
#include "tests/support/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/dsl.h>

const char *trial_text(tn_context *c, const trial *t) {
    if (!t->schedule || !*t->schedule)
        return t->kernel;
    const char *name = "";
    for (const char *at = t->kernel; (at = strstr(at, "kernel ")); at++)
        name = at + strlen("kernel ");
    return tn_format(c, "%s\nschedule %.*s {\n%s\n}\n", t->kernel, (int)strcspn(name, "("), name,
                     t->schedule);
}

void sample_refuse(sample *s, const char *error) {
    s->is_refused = error && !strstr(error, "internal error");
    tn_fail(&s->context, TN_NOWHERE, "%s", error ? error : "no reason: a call failed without one");
}

static void read_sizes(sample *s) {
    tn_context *c = &s->context;
    listing sizes = listing_parse(c, s->trial.sizes);
    TN_LIST(tn_define) defines = {0};
    s->sizes = tn_interpreter_new(c, s->kernel);
    TN_EACH (size, s->kernel->sizes) {
        const listed *given = listing_find(sizes, size->name);
        if (given)
            listed_store(c, given, 0, TN_I64, &s->sizes->values[size->id]);
        if (!given || given->is_marked || s->trial.at_run_time)
            TN_PUSH(c, s->open_sizes, size);
        else
            TN_PUSH(c, defines, (tn_define){size->name, s->sizes->values[size->id]});
    }
    s->options = (tn_options){.target = s->trial.target,
                              .threads = s->trial.threads,
                              .defines = defines.items,
                              .define_count = defines.count};
}

void sample_parse(sample *s) {
    const char *text = trial_text(&s->context, &s->trial);
    s->program = tn_parse(text, strlen(text), "test.tn");
    if (tn_program_error(s->program))
        sample_refuse(s, tn_program_error(s->program));
    if (!tn_program_kernel_count(s->program))
        sample_refuse(s, "there is no kernel");
    s->kernel = tn_program_kernel_at(s->program, tn_program_kernel_count(s->program) - 1);
    read_sizes(s);
}

outcome sample_attempt(sample *s, void (*job)(void *sample)) {
    outcome o = {.verdict = VERDICT_AGREES};
    if (!tn_try(&s->context, job, s)) {
        o.verdict = s->is_refused ? VERDICT_REFUSED : VERDICT_FAULTY;
        snprintf(o.message, sizeof o.message, "%s", s->context.error);
    }
    return o;
}

void sample_release(sample *s) {
    tn_program_free(s->program);
    tn_context_release(&s->context);
}

typedef struct compiled {
    sample sample;
    tn_module *module;
    bool *is_prepared; /* for each argument: whether it goes to prepare, rather than to run */
} compiled;

static int call_whole(void *data, void *const *arguments) {
    return tn_module_call(((compiled *)data)->module, arguments);
}

/* The const inputs are copies that are spoilt before the run, which must do without them. */
static int call_in_two_parts(void *data, void *const *arguments) {
    const compiled *k = data;
    const snapshot *before = k->sample.before;
    void *first[SNAPSHOT_MAX_ARGUMENTS], *second[SNAPSHOT_MAX_ARGUMENTS], *state = NULL;
    int first_count = 0, second_count = 0;
    snapshot *copy = malloc(before->bytes);
    if (!copy)
        return TN_ERROR_MEMORY;
    memcpy(copy, before, before->bytes);
    for (int i = 0; i < before->count; i++) {
        if (!k->is_prepared[i])
            second[second_count++] = arguments[i];
        else
            first[first_count++] =
                before->arguments[i].alignment > 8 ? arguments[i] : snapshot_pointer(copy, i);
    }
    int result = tn_module_prepare(k->module, &state, first);
    explicit_bzero(copy, before->bytes);
    if (result == TN_OK) {
        result = tn_module_run(k->module, state, second);
        tn_module_release(k->module, state);
    }
    free(copy);
    return result;
}

static bool any_mentions(tn_terms terms, const tn_symbol *size) {
    TN_EACH (term, terms)
        if (term->op == TN_OP_SYMBOL ? term->symbol == size : any_mentions(term->operands, size))
            return true;
    return false;
}

static bool find_prepared_arguments(compiled *k) {
    sample *s = &k->sample;
    bool has_const = false;
    k->is_prepared = TN_NEW(&s->context, bool, s->before->count);
    TN_EACH (parameter, s->kernel->parameters) {
        const tn_array *array = parameter.array;
        if (!array || !array->is_const)
            continue;
        has_const = k->is_prepared[parameter_at] = true;
        TN_EACH (size, s->open_sizes)
            k->is_prepared[s->kernel->parameters.count + size_at] |=
                any_mentions(array->extents, size) || any_mentions(array->strides, size);
    }
    return has_const;
}

static void call_and_judge(compiled *k, snapshot_function *function) {
    sample *s = &k->sample;
    snapshot *after[PLACEMENT_COUNT];
    for (placement where = 0; where < PLACEMENT_COUNT; where++) {
        after[where] = tn_duplicate(&s->context, s->before, s->before->bytes);
        snapshot_call(after[where], where, function, k);
    }
    sample_judge(s, after);
}

static void compile_and_run(void *data) {
    compiled *k = data;
    sample *s = &k->sample;
    sample_parse(s);
    externs_link(s);
    k->module = tn_jit(s->kernel, &s->options);
    if (!k->module)
        sample_refuse(s, tn_error(s->kernel));
    sample_fill(s);
    call_and_judge(k, call_whole);
    if (find_prepared_arguments(k))
        call_and_judge(k, call_in_two_parts);
}

outcome trial_run(const trial *t) {
    compiled k = {.sample.trial = *t};
    outcome o = sample_attempt(&k.sample, compile_and_run);
    tn_module_free(k.module);
    sample_release(&k.sample);
    return o;
}

typedef struct showing {
    sample sample;
    tn_view view;
    const char *text;
} showing;

static void show(void *data) {
    showing *job = data;
    sample *s = &job->sample;
    sample_parse(s);
    job->text = tn_show(s->kernel, job->view, &s->options);
    if (!job->text)
        sample_refuse(s, tn_error(s->kernel));
}

outcome trial_show(tn_context *c, const trial *t, tn_view view, const char **shown) {
    showing job = {.sample.trial = *t, .view = view};
    outcome o = sample_attempt(&job.sample, show);
    *shown = tn_format(c, "%s", job.text ? job.text : "");
    sample_release(&job.sample);
    return o;
}
