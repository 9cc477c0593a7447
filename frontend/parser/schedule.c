/* Parsing schedules. The table of step forms says what each step takes and gives. */
#include "frontend/parser/parser.h"

#include <string.h>

static const char *describe_argument(char letter) {
    switch (letter) {
    case 't': return "a tensor";
    case 'i': return "an intrinsic";
    case 'p': return "a provider";
    case 'n': return "an integer";
    case '#': return "an optional integer";
    case '?': return "an optional loop";
    case '*': return "loops";
    default: return "a loop";
    }
}

static _Noreturn void refuse_arguments(tn_parser *p, const tn_step_form *form) {
    tn_text wanted = {0};
    for (const char *letter = form->arguments; *letter; letter++)
        tn_append(p->c, &wanted, "%s%s",
                  !wanted.count ? ""
                  : letter[1]   ? ", "
                                : " and ",
                  describe_argument(*letter));
    tn_fail(p->c, tn_here(p), "%s takes %s", form->name,
            wanted.count ? wanted.items : "no arguments");
}

/* arguments = "(" [(dotted | integer) {"," (dotted | integer)}] ")" */
static void parse_arguments(tn_parser *p, tn_step *step) {
    const tn_step_form *form = &tn_step_forms[step->kind];
    const char *letter = form->arguments;
    tn_expect(p, "(");
    TN_EACH_ITEM (p, ")") {
        if (!*letter)
            refuse_arguments(p, form);
        if (strchr("n#", *letter))
            step->amount = tn_take_integer(p);
        else if (strchr("tip", *letter))
            step->other = tn_take_dotted(p, describe_argument(*letter));
        else
            TN_PUSH(p->c, step->loops, tn_take_dotted(p, "a loop"));
        letter += *letter != '*';
    }
    /* In tensorize(name), what was taken for the optional loop is the intrinsic. */
    if (*letter == 'i' && step->loops.count) {
        step->other = step->loops.items[--step->loops.count];
        letter++;
    }
    if (*letter && !strchr("?*#", *letter)) {
        p->token--;
        refuse_arguments(p, form);
    }
}

/* Splits "Y.sum.split", whose last token has just been taken, into the stage and the step. */
static void name_step(tn_parser *p, tn_step *step, const char *path) {
    const char *dot = strrchr(path, '.');
    tn_place where = {p->file, p->token[-1].line, p->token[-1].column};
    step->kind = tn_find_step(p->c, where, dot ? dot + 1 : path);
    if (dot && step->kind == TN_STEP_PARTITION)
        tn_fail(p->c, where, "partition applies to the whole kernel, not to a stage");
    if (!dot && step->kind != TN_STEP_PARTITION)
        tn_fail(p->c, where, "%s needs a stage, as in S.%s(...)", path, path);
    step->stage = dot ? tn_format(p->c, "%.*s", (int)(dot - path), path) : NULL;
}

/* step = [NAME ["," NAME] "="] [STAGE "."] NAME arguments */
static void parse_step(tn_parser *p) {
    static const char *const amounts[] = {"no result", "one result", "two results"};
    tn_step step = {.where = tn_here(p)};
    const char *path = tn_take_dotted(p, "a step");
    int result_count = 0;
    if (tn_looking_at(p, ",") || tn_looking_at(p, "=")) {
        step.results[result_count++] = path;
        for (; tn_list_continues(p, false, "="); result_count++)
            step.results[1] = tn_take_dotted(p, "a name");
        path = tn_take_dotted(p, "a step");
    }
    name_step(p, &step, path);
    const tn_step_form *form = &tn_step_forms[step.kind];
    if (result_count && result_count != form->result_count)
        tn_fail(p->c, step.where, "%s gives %s, not %d", form->name, amounts[form->result_count],
                result_count);
    parse_arguments(p, &step);
    tn_record_step(p->b, step);
}

static bool is_at_when(const tn_parser *p) {
    tn_parser next = *p;
    return tn_accept(&next, "when") && tn_looking_at(&next, "(");
}

static bool is_at_else(const tn_parser *p) {
    tn_parser next = *p;
    return tn_accept(&next, "else") && (tn_looking_at(&next, "{") || is_at_when(&next));
}

/* arms = "when" "(" expression ")" "{" steps "}" ["else" (arms | "{" steps "}")] */
static void parse_arms(tn_parser *p) {
    do {
        tn_place where = tn_here(p);
        bool is_else = tn_accept(p, "else");
        if (is_at_when(p)) {
            p->token += 2;
            tn_start_arm(p->b, where, tn_parse_expression(p), is_else);
            tn_close_clause(p);
        } else {
            tn_start_arm(p->b, where, NULL, is_else);
        }
        tn_expect(p, "{");
        tn_parse_steps(p);
        tn_expect(p, "}");
    } while (is_at_else(p));
    tn_end_arms(p->b, tn_here(p));
}

/* steps = {step | arms | ";"} */
void tn_parse_steps(tn_parser *p) {
    while (p->token->kind != TN_TOKEN_END && !tn_looking_at(p, "}")) {
        if (is_at_else(p))
            tn_fail(p->c, tn_here(p), "this 'else' follows no 'when'");
        if (is_at_when(p))
            parse_arms(p);
        else if (!tn_accept(p, ";"))
            parse_step(p);
    }
}

/* schedule = "schedule" NAME ["when" "(" expression ")"] "{" steps "}"
 * The name has been checked. */
void tn_parse_schedule(tn_parser *p) {
    static const char *const words[] = {"when"};
    tn_place where = tn_here(p);
    p->token += 2;
    if (tn_accept(p, "when")) {
        tn_expect(p, "(");
        tn_start_schedule(p->b, where, tn_parse_expression(p));
        tn_close_clause(p);
    } else {
        tn_start_schedule(p->b, where, NULL);
    }
    if (!tn_accept(p, "{"))
        tn_expected(p, "'{'", words, TN_COUNT(words));
    tn_parse_steps(p);
    tn_expect(p, "}");
}
