/* The items of a text. They are listed first and built when they are needed, so that they may come
 * in any order. */
#include "frontend/parser/parser.h"
#include "ir/integer.h"

#include <string.h>

/* Where the name is, or would go, among the sorted items. */
static int sorted_position(const tn_outline *outline, const char *name) {
    int low = 0, high = outline->sorted.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (strcmp(outline->sorted.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

tn_item *tn_find_item(const tn_outline *outline, const char *name) {
    int at = sorted_position(outline, name);
    tn_item *item = at < outline->sorted.count ? outline->sorted.items[at] : NULL;
    return item && !strcmp(item->name, name) ? item : NULL;
}

static void check_room(tn_parser *p, const tn_item *item) {
    static const char *const groups[] = {"kernels", "intrinsics", "functions and tables"};
    int64_t group = tn_smaller(item->kind, TN_ITEM_TENSOR_FUNCTION);
    int count = 0, limit = item->kind == TN_ITEM_INTRINSIC ? TN_MAX_INTRINSICS : TN_MAX_KERNELS;
    TN_EACH (other, p->outline->items)
        count += tn_smaller(other->kind, TN_ITEM_TENSOR_FUNCTION) == group;
    tn_check_limit(p->c, item->where, count + 1, limit, groups[group]);
}

/* Takes the name. */
static tn_item *add_item(tn_parser *p, tn_item_kind kind) {
    tn_outline *outline = p->outline;
    tn_item *item = TN_MAKE(p->c, tn_item, .kind = kind, .where = tn_here(p), .start = p->token);
    item->name = tn_take(p, TN_TOKEN_NAME, "a name");
    const tn_item *other = tn_find_item(outline, item->name);
    if (other)
        tn_fail(p->c, item->where, "'%s' is already declared, on line %d", item->name,
                other->where.line);
    check_room(p, item);
    int at = sorted_position(outline, item->name);
    TN_PUSH(p->c, outline->sorted, item);
    for (int i = outline->sorted.count - 1; i > at; i--)
        outline->sorted.items[i] = outline->sorted.items[i - 1];
    outline->sorted.items[at] = item;
    TN_PUSH(p->c, outline->items, item);
    item->kernel = tn_kernel_create();
    return item;
}

/* Takes all up to the end of a block in braces; or if `may_be_value`, of "=" and an expression. */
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

static void list_item(tn_parser *p, tn_item_kind kind) {
    tn_item *item = add_item(p, kind);
    if (skip_item(p, kind > TN_ITEM_INTRINSIC) && kind == TN_ITEM_TENSOR_FUNCTION)
        item->kind = TN_ITEM_TERM_FUNCTION;
    item->end = p->token;
}

/* text = {kernel | function | table | schedule | ";"} */
void tn_read_outline(tn_parser *p, bool only_schedules) {
    static const char *const words[] = {"schedule", "intrinsic", "kernel", "function"};
    while (p->token->kind != TN_TOKEN_END) {
        if (!only_schedules && p->token->kind == TN_TOKEN_NAME && tn_token_is(p->token + 1, ":")) {
            list_item(p, TN_ITEM_TABLE);
        } else if (tn_looking_at(p, "schedule")) {
            TN_PUSH(p->c, p->outline->schedules, p->token);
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
    tn_outline *outline;
    const tn_token *token;
    void (*parse)(tn_parser *p);
} block;

static void run_block(tn_builder *b, void *data) {
    const block *part = data;
    tn_outline *outline = part->outline;
    tn_keep_source(b, outline->source);
    b->terms_left = (int)tn_smaller(b->terms_left, outline->terms_left);
    b->steps_left = (int)tn_smaller(b->steps_left, outline->steps_left);
    part->parse(&(tn_parser){&b->context, outline, outline->source->file, part->token, .b = b});
    outline->terms_left = b->terms_left;
    outline->steps_left = b->steps_left;
}

void tn_parse_block(tn_outline *outline, const tn_token *token, tn_kernel *kernel, tn_change change,
                    void (*parse)(tn_parser *p)) {
    tn_kernel_edit(kernel, change, run_block, &(block){outline, token, parse});
}

static void parse_item(tn_parser *p) {
    const tn_token *name = p->token;
    tn_item *item = tn_find_item(p->outline, tn_format(p->c, "%.*s", name->length, name->start));
    if (item->kind == TN_ITEM_TABLE) {
        item->table = tn_parse_table(p);
        return;
    }
    p->token++;
    p->b->is_function = item->kind > TN_ITEM_INTRINSIC;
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
        p->outline->terms_left = p->b->terms_left;
    tn_parse_block(p->outline, item->start, item->kernel, TN_CHANGES_DEFINITION, parse_item);
    if (item->kind <= TN_ITEM_TENSOR_FUNCTION)
        tn_kernel_finish(item->kernel);
    if (tn_error(item->kernel))
        tn_fail(p->c, TN_NOWHERE, "%s%s", tn_error(item->kernel),
                p->b && item->kind != TN_ITEM_TABLE ? tn_call_note(p->c, where, item->name) : "");
    if (p->b)
        p->b->terms_left = p->outline->terms_left;
    item->state = TN_ITEM_BUILT;
}
