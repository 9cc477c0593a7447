#include "ir/print.h"

#include "ir/print_line.h"

#include <limits.h>
#include <string.h>

enum { SCREEN_COLUMNS = 120, FEWEST_COLUMNS = 40, CONTINUATION_INDENT = 4 };

typedef struct listing {
    tn_context *c;
    tn_glosser *gloss;
    void *data;
    tn_lines lines;
} listing;

/* How poor a place for a break the space at `at` is, inside `depth` brackets. The best are after a
 * comma, or before `and`, `or` or `if`. */
static int break_penalty(const char *at, int depth) {
    enum { BEFORE_SUM = 1, PER_BRACKET = 3, ELSEWHERE = 4 };
    bool parts_clauses = at[-1] == ',' || !strncmp(at, " and ", 5) || !strncmp(at, " or ", 4) ||
                         !strncmp(at, " if ", 4);
    return PER_BRACKET * depth + (parts_clauses          ? 0
                                  : strchr("+-|", at[1]) ? BEFORE_SUM
                                                         : ELSEWHERE);
}

/* The space at which to break a line that is longer than `room`: the last with the least penalty in
 * the second half of the room, or failing that any nearby. 0 if there is none. */
static int find_break(const char *text, int room) {
    int best = 0, least_penalty = INT_MAX, depth = 0;
    for (int i = 1; text[i] && (i <= room || !best); i++) {
        depth += !!strchr("([", text[i]) - !!strchr(")]", text[i]);
        if (text[i] != ' ')
            continue;
        int penalty = i < room / 2 ? INT_MAX : break_penalty(text + i, depth);
        if (penalty <= least_penalty) {
            best = i;
            least_penalty = penalty;
        }
    }
    return best;
}

static void add_line(listing *l, const tn_statement *s, int indent, const char *text) {
    for (int margin = indent; *text; margin = indent + CONTINUATION_INDENT) {
        int room =
            margin < SCREEN_COLUMNS - FEWEST_COLUMNS ? SCREEN_COLUMNS - margin : FEWEST_COLUMNS;
        int length = (int)strlen(text), end = length > room ? find_break(text, room) : 0;
        TN_PUSH(l->c, l->lines,
                (tn_line){s, tn_format(l->c, "%*s%.*s", margin, "", end ? end : length, text)});
        text += end ? end + 1 : length;
    }
}

static void add_statement_line(listing *l, const tn_statement *s, int indent) {
    const char *text = tn_statement_line(l->c, s);
    if (indent + (int)strlen(text) > SCREEN_COLUMNS) {
        tn_names definitions;
        text = tn_abbreviated_line(l->c, s, &definitions);
        TN_EACH (definition, definitions)
            add_line(l, s, indent, definition);
    }
    add_line(l, s, indent, text);
}

static void list(listing *l, const tn_statement *s, int indent) {
    if (s->kind == TN_BLOCK) {
        TN_EACH (inner, s->block)
            list(l, inner, indent);
        return;
    }
    tn_gloss gloss = l->gloss ? l->gloss(l->data, s) : (tn_gloss){0};
    if (gloss.comment)
        add_line(l, s, indent, tn_format(l->c, "# %s", gloss.comment));
    if (gloss.line)
        add_line(l, s, indent, gloss.line);
    else
        add_statement_line(l, s, indent);
    if (s->body && !gloss.is_whole)
        list(l, s->body, tn_indents_body(s) ? indent + 2 : indent);
    if (s->kind == TN_IF && s->branch.otherwise && !gloss.is_whole) {
        add_line(l, s, indent, "else:");
        list(l, s->branch.otherwise, indent + 2);
    }
}

tn_lines tn_statement_lines(tn_context *c, const tn_statement *s, int indent, tn_glosser *gloss,
                            void *data) {
    listing l = {c, gloss, .data = data};
    list(&l, s, indent);
    return l.lines;
}

void tn_statement_print(tn_context *c, tn_text *text, const tn_statement *s, int indent) {
    tn_append(c, text, "%s", "");
    TN_EACH_OF (line, tn_statement_lines(c, s, indent, NULL, NULL))
        tn_append(c, text, "%s\n", line.text);
}
