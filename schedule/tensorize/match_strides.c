/* Solves for an intrinsic's sizes, and checks its operands' extents, strides and alignment. */
#include "schedule/tensorize/match.h"

#include <inttypes.h>

/* `wanted`, over the intrinsic's size names, must come to `found`. */
typedef struct equation {
    const tn_index *wanted, *found;
    const char *operand, *tensor; /* null for an extent */
    const tn_loop *axis, *loop;
    bool is_optional;
} equation;

typedef TN_LIST(equation) equations;

static const tn_index *wanted_offset(tn_context *c, const tn_node *wanted) {
    return tn_memory_offset(c, &wanted->stage->memory, tn_read_indices(c, wanted));
}

static void add_strides(const tn_nest *n, equations *list, const tn_node *wanted,
                        const char *tensor, const tn_index *offset) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    TN_EACH (axis, match->axes) {
        const tn_loop *loop = match->loops.items[axis_at];
        if (!loop)
            continue;
        const tn_index *stride = tn_index_stride(c, wanted_offset(c, wanted), axis->var);
        const tn_index *found = tn_index_stride(c, offset, loop->counter);
        for (int p = n->stage->sealed; found && p < n->stage->nest.count; p++)
            found = tn_index_uses(c, found, n->stage->nest.items[p]->counter) ? NULL : found;
        TN_PUSH(c, *list,
                (equation){stride, found, wanted->stage->name, tensor, axis, loop,
                           tn_index_is(loop->span, 1)});
    }
}

static bool is_bound(tn_bindings sizes, const tn_var *size) {
    TN_EACH (binding, sizes)
        if (binding.var == size)
            return true;
    return false;
}

/* Solves an equation that is linear in the one size name it leaves open. */
static bool solve(tn_context *c, tn_match *match, equation e) {
    if (!e.wanted || !e.found)
        return false;
    const tn_index *wanted = tn_index_substitute(c, e.wanted, match->sizes);
    const tn_var *open = NULL;
    TN_EACH (size, match->plan->signature->open_sizes) {
        if (!tn_index_uses(c, wanted, size))
            continue;
        if (open)
            return false;
        open = size;
    }
    const tn_index *factor = open ? tn_index_stride(c, wanted, open) : NULL;
    if (!factor || factor->count)
        return false;
    const tn_index *rest = tn_index_substitute(c, wanted, TN_BIND(open, tn_index_constant(c, 0)));
    const tn_index *found = tn_index_substitute(c, e.found, match->sizes);
    TN_PUSH(c, match->sizes,
            (tn_binding){open, tn_index_div(c, tn_index_sub(c, found, rest), factor)});
    return true;
}

static void solve_all(tn_context *c, tn_match *match, equations list) {
    match->sizes = (tn_bindings){0};
    for (bool has_solved = true; has_solved;) {
        has_solved = false;
        for (int is_optional = 0; is_optional < 2 && !has_solved; is_optional++)
            TN_EACH (e, list)
                has_solved = has_solved || (e.is_optional == is_optional && solve(c, match, e));
    }
    TN_EACH (size, match->plan->signature->open_sizes)
        if (!is_bound(match->sizes, size))
            TN_PUSH(c, match->sizes, (tn_binding){size, tn_index_constant(c, 1)});
}

tn_element tn_match_home(const tn_nest *n) {
    if (!tn_stage_calls(n->stage))
        return (tn_element){0};
    return n->cache.buffer ? n->cache : n->partial;
}

static equations gather_equations(const tn_nest *n, const tn_index *const *extents) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    const tn_match *match = stage->match;
    equations list = {0};
    TN_EACH (axis, match->axes) {
        const tn_loop *loop = match->loops.items[axis_at];
        if (loop)
            TN_PUSH(c, list,
                    (equation){axis->extent, extents ? extents[axis_at] : loop->span, .axis = axis,
                               .loop = loop});
    }
    if (tn_stage_is_lenient(stage))
        return list;
    TN_EACH (operand, match->operands) {
        if (operand.wanted->op != TN_OP_READ)
            continue;
        add_strides(n, &list, operand.wanted, operand.found->stage->name,
                    tn_bound_offset(c, stage, operand.found));
        tn_indices indices = tn_read_indices(c, operand.wanted);
        TN_EACH (index, indices) {
            const tn_index *last = tn_index_interval(c, index, (tn_ranges){0}, 0).upper;
            TN_PUSH(c, list,
                    (equation){operand.wanted->stage->shape.items[index_at],
                               last ? tn_index_plus(c, last, 1) : NULL, .is_optional = true});
        }
    }
    /* Generated code and instructions work on registers, whatever the strides of the output. */
    tn_element home = tn_match_home(n);
    if (home.buffer)
        add_strides(n, &list, tn_match_output(c, match), home.buffer->name, home.offset);
    return list;
}

static const char *text_of(tn_context *c, const tn_index *stride) {
    return stride ? tn_index_text(c, stride) : "uneven";
}

static const char *tabulate(tn_context *c, equations list) {
    tn_text text = {0};
    const char *operand = NULL;
    for (int is_found = 0; is_found < 2; is_found++, operand = NULL) {
        tn_append(c, &text, "\n  %s", is_found ? "found: " : "wanted:");
        TN_EACH (e, list) {
            if (!e.operand)
                continue;
            if (e.operand != operand)
                tn_append(c, &text, "%s %s(", operand ? ")" : "", is_found ? e.tensor : e.operand);
            tn_append(c, &text, "%s%s: %s", e.operand == operand ? ", " : "",
                      (is_found ? e.loop : e.axis)->name,
                      text_of(c, is_found ? e.found : e.wanted));
            operand = e.operand;
        }
        tn_append(c, &text, "%s", operand ? ")" : "");
    }
    return text.items;
}

static const char *explain(tn_context *c, equation e, const tn_index *wanted, equations list) {
    if (!e.operand)
        return tn_format(c, "needs extent %s along '%s', but loop '%s' has extent %s",
                         text_of(c, wanted), e.axis->name, e.loop->name, text_of(c, e.found));
    const char *needs = e.found || !e.wanted || !e.wanted->count
                            ? tn_format(c, "stride %s", text_of(c, wanted))
                            : "an even stride";
    return tn_format(c, "needs %s for '%s' along '%s', but '%s' has %s along '%s'%s", needs,
                     e.operand, e.axis->name, e.tensor,
                     e.found ? tn_format(c, "stride %s", text_of(c, e.found)) : "no even stride",
                     e.loop->name, tabulate(c, list));
}

const tn_index *tn_match_pointer(const tn_nest *n, const tn_node *wanted, const tn_index *offset) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    const tn_index *zero = tn_index_constant(c, 0);
    tn_bindings origin = {0};
    TN_EACH (axis, match->axes)
        TN_PUSH(c, origin, (tn_binding){axis->var, zero});
    for (int p = n->stage->sealed; p < n->stage->nest.count; p++)
        TN_PUSH(c, origin, (tn_binding){n->stage->nest.items[p]->counter, zero});
    const tn_index *first = tn_index_substitute(c, wanted_offset(c, wanted), origin);
    return tn_index_sub(c, tn_index_substitute(c, offset, origin),
                        tn_index_substitute(c, first, match->sizes));
}

static const char *check_alignment(const tn_nest *n, const tn_node *wanted, tn_element found) {
    tn_context *c = n->c;
    int64_t promised = wanted->stage->array->alignment;
    const tn_index *pointer = tn_match_pointer(n, wanted, found.offset);
    if (tn_index_is(tn_buffer_misalignment(c, found.buffer, pointer, promised), 0))
        return NULL;
    return tn_format(c, "needs '%s' aligned to %" PRId64 " bytes, which '%s' may not be",
                     wanted->stage->name, promised, found.buffer->name);
}

/* What stands in the way of passing the operands as pointers, or null. */
static const char *check_pointers(const tn_nest *n) {
    tn_context *c = n->c;
    const tn_stage *stage = n->stage;
    TN_EACH (operand, stage->match->operands) {
        if (operand.wanted->op != TN_OP_READ || tn_stage_is_lenient(stage))
            continue;
        const tn_memory *memory = &operand.found->stage->memory;
        tn_element found = {memory->buffer, tn_bound_offset(c, stage, operand.found)};
        TN_EACH (other, stage->match->operands) {
            if (other.wanted->op != TN_OP_READ || other.wanted->stage != operand.wanted->stage)
                continue;
            if (other.found->stage != operand.found->stage ||
                tn_match_pointer(n, other.wanted, tn_bound_offset(c, stage, other.found)) !=
                    tn_match_pointer(n, operand.wanted, found.offset))
                return tn_format(c, "reads '%s' in several places, which do not lie alike in '%s'",
                                 operand.wanted->stage->name, stage->name);
        }
        const char *cause = check_alignment(n, operand.wanted, found);
        if (cause && tn_stage_calls(stage))
            return cause;
    }
    tn_element home = tn_match_home(n);
    return home.buffer ? check_alignment(n, tn_match_output(c, stage->match), home) : NULL;
}

/* An operand of an instruction can vary only along the axes that index it. */
static const char *check_lanes(const tn_nest *n, tn_operand_pair operand) {
    tn_context *c = n->c;
    const tn_match *match = n->stage->match;
    const tn_node *lowered = tn_nest_lower(n, operand.found);
    TN_EACH (axis, match->axes) {
        const tn_loop *loop = match->loops.items[axis_at];
        if (loop && !tn_index_is(loop->span, 1) && !tn_node_uses(c, operand.wanted, axis->var) &&
            tn_node_uses(c, lowered, loop->counter))
            return tn_format(c, "needs '%s' to stay the same along '%s', but it varies along '%s'",
                             operand.wanted->stage->name, axis->name, loop->name);
    }
    return NULL;
}

static const char *check_form(const tn_nest *n, tn_operand_pair operand) {
    if (operand.wanted->op != TN_OP_READ)
        return NULL;
    if (!tn_stage_is_lenient(n->stage) &&
        (operand.found->op != TN_OP_READ || !tn_node_is_true(operand.found->operands[0])))
        return tn_format(n->c, "needs '%s' in memory, but '%s' computes or pads it",
                         operand.wanted->stage->name, n->stage->name);
    return NULL;
}

int tn_match_count_faults(const tn_nest *n, const tn_index *const *extents, const char **cause) {
    tn_context *c = n->c;
    tn_match *match = n->stage->match;
    TN_EACH (operand, match->operands)
        if ((*cause = check_form(n, operand)))
            return INT32_MAX - 1;
    equations list = gather_equations(n, extents);
    solve_all(c, match, list);
    int faults = 0;
    TN_EACH (e, list) {
        const tn_index *wanted = tn_index_substitute(c, e.wanted, match->sizes);
        if (e.is_optional || (wanted && wanted == e.found))
            continue;
        *cause = *cause ? *cause : explain(c, e, wanted, list);
        /* An operand that varies where it should not is more likely the other operand. */
        faults += tn_index_is(e.wanted, 0) || tn_index_is(e.found, 0) ? 100 : 1;
    }
    TN_EACH (operand, match->operands)
        if (!*cause && operand.wanted->op == TN_OP_READ && tn_stage_uses_instruction(n->stage))
            *cause = check_lanes(n, operand);
    *cause = *cause ? *cause : check_pointers(n);
    return faults ? faults : *cause != NULL;
}
