/* Finds the statements that a step names, and applies or refuses it. */
#include "schedule/plan.h"
#include "schedule/statements/edit.h"

#include <string.h>

static int find_statement(const tn_editor *e, const tn_step *step, const char *name) {
    TN_EACH (definition, e->kernel.definitions)
        if (!strcmp(tn_definition_name(definition), name))
            return definition_at;
    tn_names names = {0};
    TN_EACH (definition, e->kernel.definitions)
        TN_PUSH(e->c, names, tn_definition_name(definition));
    TN_REFUSE(e->c, step, "there is no statement '%s'%s", name,
              tn_suggest(e->c, name, names.items, names.count));
}

static tn_statement_run find_loop(const tn_editor *e, const tn_step *step, int at) {
    TN_EACH (variable, tn_editor_statement(e, at)->loops)
        if (!strcmp(variable->name, step->loops.items[0]))
            return tn_editor_for_at(e, at, variable_at);
    TN_REFUSE(e->c, step, "'%s' is in no `for` over '%s'", step->stage, step->loops.items[0]);
}

static void check(const tn_editor *e, const tn_step *step, const char *obstacle) {
    if (obstacle)
        TN_REFUSE(e->c, step, "%s", obstacle);
}

static void check_innermost(const tn_editor *e, const tn_step *step, int at) {
    if (find_loop(e, step, at).depth != tn_editor_statement(e, at)->loops.count - 1)
        TN_REFUSE(e->c, step, "'%s' is not the innermost `for` around '%s'", step->loops.items[0],
                  step->stage);
}

static void enclose(tn_editor *e, const tn_step *step, int first) {
    int last = find_statement(e, step, step->other);
    if (last < first)
        TN_REFUSE(e->c, step, "'%s' comes before '%s'", step->other, step->stage);
    tn_statement_run run = {tn_editor_for_at(e, first, 0).first, tn_editor_for_at(e, last, 0).end,
                            0};
    check(e, step, tn_enclose_obstacle(e, run, step->loops.items[0]));
    tn_enclose_run(e, run, step->loops.items[0], step->amount);
}

void tn_editor_apply(tn_editor *e, const tn_step *step) {
    enum { MOST_ITERATIONS = 1 << 30 };
    int at = find_statement(e, step, step->stage), other = 0;
    bool needs_block = strchr(tn_step_forms[step->kind].arguments, 'n');
    if (step->amount < needs_block || step->amount > MOST_ITERATIONS)
        TN_REFUSE(e->c, step, "a block must have from 1 to %d iterations", MOST_ITERATIONS);
    switch (step->kind) {
    case TN_STEP_DISTRIBUTE:
        check(e, step, tn_distribute_obstacle(e, find_loop(e, step, at), step->amount > 0));
        tn_distribute_loop(e, find_loop(e, step, at), step->amount);
        break;
    case TN_STEP_RENAME:
        check(e, step, tn_rename_obstacle(e, at, &other));
        tn_rename_version(e, at, other);
        break;
    case TN_STEP_WEAVE:
        check(e, step, tn_weave_obstacle(e, at, &other));
        tn_weave_fields(e, at, other);
        break;
    case TN_STEP_EXPAND:
        check(e, step, tn_expand_obstacle(e, at, at + 1));
        tn_expand_statement(e, at);
        break;
    case TN_STEP_ADVANCE:
        check_innermost(e, step, at);
        check(e, step, tn_advance_obstacle(e, at));
        tn_advance_terms(e, at, step->amount);
        break;
    case TN_STEP_DEFER:
        check_innermost(e, step, at);
        check(e, step, tn_defer_obstacle(e, at));
        tn_defer_update(e, at, step->amount);
        break;
    default: enclose(e, step, at);
    }
}
