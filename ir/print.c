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

/* The space at which to break a line that is longer than `room`: inside the fewest brackets, after
 * a comma or before an operator if it can be, and late. 0 if there is none. */
static int find_break(const char *text, int room) {
    int best = 0, best_rank = INT_MAX, depth = 0;
    for (int i = 1; text[i] && (i <= room || !best); i++) {
        depth += !!strchr("([", text[i]) - !!strchr(")]", text[i]);
        if (text[i] != ' ')
            continue;
        bool is_joint = text[i - 1] == ',' || !strncmp(text + i, " and ", 5) ||
                        !strncmp(text + i, " or ", 4) || !strncmp(text + i, " if ", 4);
        int rank = 3 * depth + (is_joint ? 0 : strchr("+-|", text[i + 1]) ? 1 : 4);
        if (i < room / 2 || rank <= best_rank) {
            best = i;
            best_rank = i < room / 2 ? INT_MAX : rank;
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
