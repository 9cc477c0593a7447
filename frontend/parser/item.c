/* The items of a text. They are listed first and built when they are needed, so that they may come
 * in any order. */
#include "frontend/parser/parser.h"
#include "ir/integer.h"

#include <string.h>

/* Where the name is, or would go, among the sorted items. */
static int sorted_position(const tn_contents *contents, const char *name) {
    int low = 0, high = contents->sorted.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (strcmp(contents->sorted.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

tn_item *tn_find_item(const tn_contents *contents, const char *name) {
    int at = sorted_position(contents, name);
    tn_item *item = at < contents->sorted.count ? contents->sorted.items[at] : NULL;
    return item && !strcmp(item->name, name) ? item : NULL;
}

/* Kernels and intrinsics each have a limit of their own, and all other items share a third. */
static void check_room(tn_parser *p, const tn_item *item) {
    int count = 1;
    TN_EACH (other, p->contents->items)
        count +=
            tn_item_is_exported(item) ? other->kind == item->kind : !tn_item_is_exported(other);
    if (item->kind == TN_ITEM_INTRINSIC)
        tn_check_limit(p->c, item->where, count, TN_MAX_INTRINSICS, "intrinsics");
    else
        tn_check_limit(p->c, item->where, count, TN_MAX_KERNELS,
                       item->kind == TN_ITEM_KERNEL ? "kernels" : "functions and tables");
}

/* Takes the name. */
static tn_item *add_item(tn_parser *p, tn_item_kind kind) {
    tn_contents *contents = p->contents;
    tn_item *item = TN_MAKE(p->c, tn_item, .kind = kind, .where = tn_here(p), .start = p->token);
    item->name = tn_take(p, TN_TOKEN_NAME, "a name");
    const tn_item *other = tn_find_item(contents, item->name);
    if (other)
        tn_fail(p->c, item->where, "'%s' is already declared, on line %d", item->name,
                other->where.line);
    check_room(p, item);
    int at = sorted_position(contents, item->name);
    TN_PUSH(p->c, contents->sorted, item);
    for (int i = contents->sorted.count - 1; i > at; i--)
        contents->sorted.items[i] = contents->sorted.items[i - 1];
    contents->sorted.items[at] = item;
    TN_PUSH(p->c, contents->items, item);
    item->kernel = tn_kernel_create();
    return item;
}

/* Takes all up to the end of a block in braces; or if `may_be_value`, of "=" and an expression.
 * True for the latter. */
static bool skip_item(tn_parser *p, bool may_be_value) {
    while (p->token->kind != TN_TOKEN_END) {
        if (may_be_value && tn_accept(p, "=")) {
            tn_skip_expression(p);
            return true;
        }
        bool is_block = tn_looking_at(p, "{");
        tn_skip_brackets(p);
        if (is_block)
            break;
    }
    return false;
}

/* Each function is listed as one of tensors, until an "=" shows that it is one of terms. */
static void list_item(tn_parser *p, tn_item_kind kind) {
    tn_item *item = add_item(p, kind);
    if (skip_item(p, !tn_item_is_exported(item)) && kind == TN_ITEM_TENSOR_FUNCTION)
        item->kind = TN_ITEM_TERM_FUNCTION;
    item->end = p->token;
}

/* text = {kernel | function | table | schedule | ";"} */
void tn_list_contents(tn_parser *p, bool only_schedules) {
    static const char *const words[] = {"schedule", "intrinsic", "kernel", "function"};
    while (p->token->kind != TN_TOKEN_END) {
        if (!only_schedules && p->token->kind == TN_TOKEN_NAME && tn_token_is(p->token + 1, ":")) {
            list_item(p, TN_ITEM_TABLE);
        } else if (tn_looking_at(p, "schedule")) {
            TN_PUSH(p->c, p->contents->schedules, p->token);
            skip_item(p, false);
        } else if (tn_accept(p, "intrinsic")) {
            list_item(p, TN_ITEM_INTRINSIC);
        } else if (!only_schedules && tn_accept(p, "kernel")) {
            list_item(p, TN_ITEM_KERNEL);
        } else if (!only_schedules && tn_accept(p, "function")) {
            list_item(p, TN_ITEM_TENSOR_FUNCTION);
        } else if (!tn_accept(p, ";")) {
            tn_expected(p,
                        only_schedules ? "'schedule' or 'intrinsic'"
                                       : "'kernel', 'function', 'intrinsic', 'schedule' or a table",
                        words, only_schedules ? 2 : TN_COUNT(words));
        }
    }
}

typedef struct block {
    tn_contents *contents;
    const tn_token *token;
    void (*parse)(tn_parser *p);
} block;

static void run_block(tn_builder *b, void *data) {
    const block *part = data;
    tn_contents *contents = part->contents;
    tn_keep_source(b, contents->source);
    b->terms_left = (int)tn_smaller(b->terms_left, contents->terms_left);
    b->steps_left = (int)tn_smaller(b->steps_left, contents->steps_left);
    part->parse(&(tn_parser){&b->context, contents, contents->source->file, part->token, .b = b});
    contents->terms_left = b->terms_left;
    contents->steps_left = b->steps_left;
}

void tn_parse_block(tn_contents *contents, const tn_token *token, tn_kernel *kernel,
                    tn_change change, void (*parse)(tn_parser *p)) {
    tn_kernel_edit(kernel, change, run_block, &(block){contents, token, parse});
}

static void parse_item(tn_parser *p) {
    const tn_token *name = p->token;
    tn_item *item = tn_find_item(p->contents, tn_format(p->c, "%.*s", name->length, name->start));
    if (item->kind == TN_ITEM_TABLE) {
        item->table = tn_parse_table(p);
        return;
    }
    p->token++;
    p->b->is_function = !tn_item_is_exported(item);
    tn_name_kernel(p->b, item->where, item->name, item->kind == TN_ITEM_INTRINSIC);
    if (item->kind == TN_ITEM_TERM_FUNCTION)
        tn_check_function(p, item);
    else
        tn_parse_kernel(p);
}

void tn_build_item(tn_parser *p, tn_place where, tn_item *item) {
    if (item->state == TN_ITEM_BUILT)
        return;
    if (item->state == TN_ITEM_BUILDING)
        tn_refuse_recursion(p, where, item);
    item->state = TN_ITEM_BUILDING;
    if (p->b)
        p->contents->terms_left = p->b->terms_left;
    tn_parse_block(p->contents, item->start, item->kernel, TN_CHANGES_DEFINITION, parse_item);
    if (tn_item_has_statements(item))
        tn_kernel_finish(item->kernel);
    if (tn_error(item->kernel))
        tn_fail(p->c, TN_NOWHERE, "%s%s", tn_error(item->kernel),
                p->b && item->kind != TN_ITEM_TABLE ? tn_call_note(p->c, where, item->name) : "");
    if (p->b)
        p->b->terms_left = p->contents->terms_left;
    item->state = TN_ITEM_BUILT;
}
