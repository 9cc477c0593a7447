/* Random uses of tensorize. */
#include "frontend/printer/printer.h"
#include "tests/support/externs.h"
#include "tests/support/random/plan.h"

#include <inttypes.h>
#include <string.h>

/* The stand-ins of externs.h are few, and interpret each call, so their stage must not run often.
 */
enum { MOST_EXTERNS = 3, MOST_EXTERN_REPEATS = 30 };

/* An intrinsic that is made to measure for a stage's innermost loops. */
typedef struct tailoring {
    plan *p;
    nest *nest;
    loop_list tile;
    tn_names extents;
    tn_text inputs;
    const char *output; /* as it is indexed */
    bool has_fused;
    int words; /* its parameters and size names */
} tailoring;

static bool is_affine(const tn_term *index) {
    bool is_so = index->op == TN_OP_SYMBOL || index->op == TN_OP_CONSTANT ||
                 index->op == TN_OP_ADD || index->op == TN_OP_SUB || index->op == TN_OP_MUL;
    TN_EACH (operand, index->operands)
        is_so = is_so && is_affine(operand);
    return is_so;
}

/* Whether it is arithmetic on reads and constants. */
static bool is_plain(const tn_term *term) {
    bool is_so = term->op != TN_OP_SYMBOL;
    TN_EACH (operand, term->operands)
        is_so = is_so && (term->op == TN_OP_READ || is_plain(operand));
    return is_so;
}

static bool needs_pack(const tn_term *read) {
    bool is_so = read->fill || read->array->stored.count;
    TN_EACH (index, read->operands)
        is_so = is_so || !is_affine(index);
    return is_so;
}

static void pack_somewhere(plan *p, nest *n, const tn_term *read) {
    write_copy(p, n, "pack", read, dice_between(p->dice, 0, n->hosting));
}

/* Declares an operand over the loops that `axes` has, in any order, and gives its element. */
static const char *operand(tailoring *t, tn_text *declarations, tn_type type, uint64_t axes) {
    tn_context *c = t->p->c;
    const char *name = plan_name(t->p, 'o');
    const char *extents = "", *strides = "", *indices = "";
    int first = dice_between(t->p->dice, 0, t->tile.count - 1);
    for (int n = 0; n < t->tile.count; n++) {
        int at = (first + n) % t->tile.count;
        loop l = t->tile.items[at];
        if (!(l.axes & axes) || (l.is_reduction && declarations != &t->inputs))
            continue;
        const char *comma = *extents ? ", " : "";
        extents = tn_format(c, "%s%s%s", extents, comma, t->extents.items[at]);
        strides = tn_format(c, "%s%s%s", strides, comma, plan_name(t->p, 'S'));
        indices = tn_format(c, "%s%sa%d", indices, comma, at);
        t->words++;
    }
    t->words++;
    tn_append(c, declarations, "%s: %s[%s]", name, tn_type_name(type), extents);
    tn_append(c, declarations, *strides ? " strides(%s), " : "%s, ", strides);
    return tn_format(c, "%s[%s]", name, indices);
}

static const char *body_text(tailoring *t, const tn_term *term) {
    tn_context *c = t->p->c;
    if (term->op == TN_OP_READ && term->array == t->nest->definition->array)
        return t->output;
    if (term->op == TN_OP_READ) {
        if (needs_pack(term) || (t->has_fused && term->operands.count))
            pack_somewhere(t->p, t->nest, term);
        return operand(t, &t->inputs, term->type, axes_in(term));
    }
    tn_text text = {0};
    if (term->op == TN_OP_CONSTANT) {
        tn_term_print(c, &text, term);
        return tn_format(c, "%s(%s)", tn_type_name(term->type), text.items);
    }
    const tn_operator *op = &tn_operators[term->op];
    const char *parts[3] = {"", "", ""};
    for (int i = 0; i < term->operands.count && i < TN_COUNT(parts); i++)
        parts[i] = body_text(t, term->operands.items[i]);
    if (tn_conversion_prefix(term->op))
        return tn_format(c, "%s%s(%s)", tn_conversion_prefix(term->op), tn_type_name(term->type),
                         parts[0]);
    if (op->precedence && op->arity == 1)
        return tn_format(c, "(%s %s)", op->name, parts[0]);
    if (op->precedence && op->commutes && dice_chance(t->p->dice, 30))
        return tn_format(c, "(%s %s %s)", parts[1], op->name, parts[0]);
    if (op->precedence)
        return tn_format(c, "(%s %s %s)", parts[0], op->name, parts[1]);
    for (int i = 0; i < op->arity && i < TN_COUNT(parts); i++)
        tn_append(c, &text, "%s%s", i ? ", " : "", parts[i]);
    return tn_format(c, "%s(%s)", op->name, text.items);
}

static const char *assignment_text(tailoring *t) {
    tn_context *c = t->p->c;
    const tn_definition *stage = t->nest->definition;
    const char *body = body_text(t, stage->body);
    tn_text reduced = {0};
    bool is_whole = !stage->accumulates;
    TN_EACH (l, t->nest->loops) {
        int at = l_at - t->nest->hosting;
        is_whole &= !l.is_reduction || at >= 0;
        if (l.is_reduction && at >= 0)
            tn_append(c, &reduced, "%sa%d in %s", reduced.count ? ", " : "", at,
                      t->extents.items[at]);
    }
    if (!reduced.count)
        return tn_format(c, "%s %s", stage->reduction ? "+=" : "=", body);
    return tn_format(c, "%s sum(%s for %s)",
                     is_whole && dice_chance(t->p->dice, 50) ? "=" : "+=", body, reduced.items);
}

static void write_intrinsic(tailoring *t, const char *name) {
    plan *p = t->p;
    tn_text order = {0}, output = {0};
    uint64_t own_axes = 0;
    TN_EACH (l, t->tile) {
        bool is_read = l.axes & axes_in(t->nest->definition->body);
        bool is_open = is_read && (!l.is_constant || (l.is_reduction && dice_chance(p->dice, 50)));
        TN_PUSH(p->c, t->extents,
                is_open ? plan_name(p, 'K') : tn_format(p->c, "%" PRId64, l.extent));
        tn_append(p->c, &order, "%sa%d", l_at ? ", " : "", l_at);
        own_axes |= l.is_reduction ? 0 : l.axes;
        t->words += is_open;
        t->has_fused |= (l.axes & (l.axes - 1)) != 0;
    }
    t->output = operand(t, &output, t->nest->definition->array->type, own_axes);
    const char *assignment = assignment_text(t);
    bool is_extern = t->words <= EXTERN_MAX_WORDS && p->extern_count < MOST_EXTERNS &&
                     t->nest->repeats <= MOST_EXTERN_REPEATS && dice_chance(p->dice, 60);
    p->extern_count += is_extern;
    tn_append(p->c, &p->intrinsics, "intrinsic %s(%s)\n    -> (%s) order(%s) %s{\n  %s %s\n}\n",
              name, t->inputs.count ? t->inputs.items : "", output.items, order.items,
              is_extern ? tn_format(p->c, "extern(own_%s) ", name) : "", t->output, assignment);
}

static void write_tensorize(plan *p, nest *n, const char *intrinsic) {
    STEP(p, "%s.tensorize(%s, %s)", n->name, n->loops.items[n->hosting].name, intrinsic);
}

bool tensorize_with_own_intrinsic(plan *p, nest *n) {
    tn_op reduction = n->definition->reduction;
    if (!n->loops.count || !is_plain(n->definition->body) || (reduction && reduction != TN_OP_ADD))
        return false;
    shape_loops(p, n, DICE_INT(p->dice, 0, 0, 0, 1, 2));
    tailoring t = {p, n, .tile.count = shape_tile(p, n)};
    if (!t.tile.count)
        return false;
    n->hosting = n->loops.count - t.tile.count;
    t.tile.items = &n->loops.items[n->hosting];
    const char *name = plan_name(p, 'I');
    write_intrinsic(&t, name);
    write_tensorize(p, n, name);
    return true;
}

/* The two reads that a sum of products multiplies. */
static bool find_factors(const nest *n, const tn_term *factors[2]) {
    const tn_term *body = n->definition->body;
    if (n->definition->reduction != TN_OP_ADD || body->op != TN_OP_MUL)
        return false;
    for (int side = 0; side < 2; side++) {
        const tn_term *factor = body->operands.items[side];
        factors[side] = factor->op == TN_OP_CAST ? factor->operands.items[0] : factor;
        if (factors[side]->op != TN_OP_READ)
            return false;
    }
    return true;
}

/* From then on, the plan takes the stage for a product of the new tensor and the other factor. */
void unsign_factor(plan *p, nest *n) {
    const tn_term *factors[2];
    int side = dice_between(p->dice, 0, 1);
    if (!find_factors(n, factors) || n->definition->body->type != TN_I32 ||
        factors[side]->type != TN_I8 || factors[side]->fill)
        return;
    tn_term *read = tn_duplicate(p->c, factors[side], sizeof *read);
    read->type = TN_U8;
    read->array = TN_MAKE(p->c, tn_array, plan_name(p, 'U'), .type = TN_U8);
    STEP(p, "%s = %s.unsign(%s)", read->array->name, n->name, factors[side]->array->name);

    tn_term *cast = TN_MAKE(p->c, tn_term, TN_OP_CAST, .type = TN_I32);
    tn_term *product = TN_MAKE(p->c, tn_term, TN_OP_MUL, .type = TN_I32);
    TN_PUSH(p->c, cast->operands, read);
    TN_PUSH(p->c, product->operands, cast);
    TN_PUSH(p->c, product->operands, n->definition->body->operands.items[!side]);
    tn_definition *definition = tn_duplicate(p->c, n->definition, sizeof *definition);
    definition->body = product;
    definition->accumulates = true;
    n->definition = definition;
    TN_EACH (each, n->reads)
        if (each == factors[side])
            n->reads.items[each_at] = read;
}

static uint64_t axes_only_in(const nest *n, const tn_term *read, const tn_term *other) {
    uint64_t own = 0;
    TN_EACH (axis, n->definition->axes)
        own |= axis_bit(axis);
    return own & axes_in(read) & ~axes_in(other);
}

static bool use_instruction(plan *p, nest *n, const tn_instruction *instruction, const tn_term *a,
                            const tn_term *b) {
    uint64_t rows = axes_only_in(n, a, b), columns = axes_only_in(n, b, a);
    if (a->type != instruction->a || b->type != instruction->b ||
        n->definition->array->type != instruction->c || !columns ||
        (instruction->rows > 1 && !rows) || !(axes_in(a) & axes_in(b)) ||
        (instruction->is_relaxed && !p->sample->kernel->is_relaxed))
        return false;
    loop_list tile = {0};
    if (instruction->rows > 1)
        split_for_tile(p, n, false, rows, instruction->rows, &tile);
    split_for_tile(p, n, false, columns, instruction->columns, &tile);
    split_for_tile(p, n, true, UINT64_MAX, instruction->depth, &tile);
    put_inside_shaped_loops(p, n, tile);
    if (dice_chance(p->dice, 60))
        pack_somewhere(p, n, a);
    if (dice_chance(p->dice, 60))
        pack_somewhere(p, n, b);
    write_tensorize(p, n, instruction->name);
    return true;
}

bool tensorize_with_instruction(plan *p, nest *n) {
    const tn_term *factors[2];
    /* Drawn bytes may have any value, so their products are not small. */
    tn_instructions usable = {0};
    TN_EACH (instruction, p->target->instructions)
        if (!instruction->joiner)
            TN_PUSH(p->c, usable, instruction);
    int count = usable.count;
    if (!count || !find_factors(n, factors))
        return false;
    int first = dice_between(p->dice, 0, 2 * count - 1);
    for (int i = first; i < first + 2 * count; i++)
        if (use_instruction(p, n, usable.items[i / 2 % count], factors[i % 2], factors[!(i % 2)]))
            return true;
    return false;
}

static bool use_multiply_tile(plan *p, nest *n, const tn_term *a, const tn_term *b) {
    uint64_t rows = axes_only_in(n, a, b), columns = axes_only_in(n, b, a);
    if (!rows || !columns)
        return false;
    loop_list tile = {0};
    split_for_tile(p, n, true, UINT64_MAX, DICE_INT(p->dice, 0, 0, 5, 8), &tile);
    split_for_tile(p, n, false, rows, DICE_INT(p->dice, 1, 2, 3, 4, 6), &tile);
    split_for_tile(p, n, false, columns, DICE_INT(p->dice, 4, 8, 12, 16, 32), &tile);
    put_inside_shaped_loops(p, n, tile);
    pack_somewhere(p, n, b);
    write_tensorize(p, n, "multiply_tile");
    return true;
}

static bool use_transpose_tile(plan *p, nest *n) {
    const tn_term *read = n->definition->body;
    tn_symbols axes = n->definition->axes;
    if (read->op != TN_OP_READ || n->definition->reduction || !read->operands.count || !axes.count)
        return false;
    uint64_t along = axis_bit(axes.items[axes.count - 1]);
    uint64_t across = axes_in(read->operands.items[read->operands.count - 1]) & ~along;
    loop_list tile = {0};
    if (!split_for_tile(p, n, false, across, DICE_INT(p->dice, 2, 3, 4, 8, 16), &tile))
        return false;
    split_for_tile(p, n, false, along, DICE_INT(p->dice, 4, 4, 8, 16), &tile);
    put_inside_shaped_loops(p, n, tile);
    write_tensorize(p, n, DICE_WORD(p->dice, "transpose_tile", "interleave", "transpose_1xw"));
    return true;
}

bool tensorize_with_micro_kernel(plan *p, nest *n) {
    const tn_term *factors[2];
    int side = dice_chance(p->dice, 25);
    return find_factors(n, factors) ? use_multiply_tile(p, n, factors[side], factors[!side])
                                    : use_transpose_tile(p, n);
}
