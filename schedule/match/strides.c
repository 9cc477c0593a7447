/* Solves for an intrinsic's sizes, and checks its operands' extents, strides and alignment. */
#include "schedule/match/match.h"

#include <inttypes.h>

/* `wanted`, over the intrinsic's size names, must come to `found`. For an operand declared with
 * strides(lda, 1) whose rows lie 64 apart, the two are lda and 64. */
typedef struct equation {
    const tn_index *wanted, *found;
    const char *operand, *tensor; /* null for an extent */
    const char *axis, *loop;
    bool is_optional; /* it may fix a size that nothing else does, but need not hold */
} equation;

typedef TN_LIST(equation) equations;

/* The weights of faults. An operand that varies where it should not, or the reverse, is more likely
 * the other operand. INT32_MAX is for an expression that differs. */
enum { WRONG_STRIDE = 1, WRONG_OPERAND = 100, NOT_IN_MEMORY = INT32_MAX - 1 };

static bool is_built_in(const tn_match *match) {
    return match->pattern->intrinsic->implementation->is_built_in;
}

static const tn_tensor_desc *tensor_of(const tn_match *match, const tn_node *wanted) {
    return tn_pattern_operand(match->pattern, wanted)->tensor;
}

static void add_strides(const tn_match *match, equations *list, const tn_node *wanted,
                        tn_element element) {
    tn_context *c = match->c;
    TN_EACH (axis, match->pattern->axes) {
        tn_partner loop = match->subject->partners[axis_at];
        if (!loop.name)
            continue;
        const tn_index *stride =
            tn_index_stride(c, tn_pattern_offset(c, match->pattern, wanted), axis->var);
        const tn_index *found = tn_index_stride(c, element.offset, loop.counter);
        TN_EACH (counter, match->subject->counters)
            found = found && tn_index_uses(c, found, counter) ? NULL : found;
        TN_PUSH(c, *list,
                (equation){stride, found, wanted->version->name, element.buffer->name, axis->name,
                           loop.name, tn_index_is(loop.span, 1)});
    }
}

static equations gather_equations(const tn_match *match) {
    tn_context *c = match->c;
    const tn_subject *subject = match->subject;
    equations list = {0};
    TN_EACH (axis, match->pattern->axes) {
        tn_partner loop = subject->partners[axis_at];
        if (loop.name)
            TN_PUSH(c, list,
                    (equation){axis->extent, loop.extent, .axis = axis->name, .loop = loop.name});
    }
    /* A built-in instruction gathers its operands from any strides and expressions. */
    if (is_built_in(match))
        return list;
    TN_EACH (operand, match->operands) {
        if (operand.wanted->op != TN_OP_READ)
            continue;
        add_strides(match, &list, operand.wanted, tn_subject_load(subject, operand.found).element);
        TN_EACH_OF (index, tn_read_indices(c, operand.wanted)) {
            const tn_index *last = tn_index_interval(c, index, (tn_ranges){0}, 0).upper;
            TN_PUSH(c, list,
                    (equation){tensor_of(match, operand.wanted)->shape.items[index_at],
                               last ? tn_index_plus(c, last, 1) : NULL, .is_optional = true});
        }
    }
    /* Generated code and instructions work on registers, whatever the strides of the output. */
    if (subject->output.buffer)
        add_strides(match, &list, match->pattern->output, subject->output);
    return list;
}

/* Solves an equation that is linear in the one size name it leaves open. */
static bool solve(tn_match *match, equation e) {
    tn_context *c = match->c;
    if (!e.wanted || !e.found)
        return false;
    const tn_index *wanted = tn_index_substitute(c, e.wanted, match->sizes);
    const tn_var *open = NULL;
    TN_EACH (size, match->pattern->pipeline->open_sizes) {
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

static void solve_all(tn_match *match, equations list) {
    tn_context *c = match->c;
    for (bool has_solved = true; has_solved;) {
        has_solved = false;
        for (int is_optional = 0; is_optional < 2 && !has_solved; is_optional++)
            TN_EACH (e, list)
                has_solved = has_solved || (e.is_optional == is_optional && solve(match, e));
    }
    TN_EACH (size, match->pattern->pipeline->open_sizes)
        if (tn_index_substitute(c, size->index, match->sizes) == size->index)
            TN_PUSH(c, match->sizes, (tn_binding){size, tn_index_constant(c, 1)});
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
                      is_found ? e.loop : e.axis, text_of(c, is_found ? e.found : e.wanted));
            operand = e.operand;
        }
        tn_append(c, &text, "%s", operand ? ")" : "");
    }
    return text.items;
}

static tn_mismatch explain(tn_context *c, equation e, const tn_index *wanted, equations list) {
    if (!e.operand)
        return (tn_mismatch){
            .cause = tn_format(c, "needs extent %s along '%s', but loop '%s' has extent %s",
                               text_of(c, wanted), e.axis, e.loop, text_of(c, e.found))};
    bool takes_any = !e.found && e.wanted && e.wanted->count;
    const char *needs =
        takes_any ? "an even stride" : tn_format(c, "stride %s", text_of(c, wanted));
    const char *has = e.found ? tn_format(c, "stride %s", text_of(c, e.found)) : "no even stride";
    return (tn_mismatch){tn_format(c, "needs %s for '%s' along '%s', but '%s' has %s along '%s'%s",
                                   needs, e.operand, e.axis, e.tensor, has, e.loop,
                                   tabulate(c, list)),
                         .stride = takes_any ? NULL : wanted};
}

const tn_index *tn_match_pointer(const tn_match *match, const tn_node *wanted,
                                 const tn_index *offset) {
    tn_context *c = match->c;
    const tn_index *zero = tn_index_constant(c, 0);
    tn_bindings origin = {0};
    TN_EACH (axis, match->pattern->axes)
        TN_PUSH(c, origin, (tn_binding){axis->var, zero});
    TN_EACH (counter, match->subject->counters)
        TN_PUSH(c, origin, (tn_binding){counter, zero});
    const tn_index *first =
        tn_index_substitute(c, tn_pattern_offset(c, match->pattern, wanted), origin);
    return tn_index_sub(c, tn_index_substitute(c, offset, origin),
                        tn_index_substitute(c, first, match->sizes));
}

static const char *check_alignment(const tn_match *match, const tn_node *wanted, tn_element found) {
    int64_t promised = tensor_of(match, wanted)->array->alignment;
    const tn_index *pointer = tn_match_pointer(match, wanted, found.offset);
    if (tn_index_is(tn_buffer_misalignment(match->c, found.buffer, pointer, promised), 0))
        return NULL;
    return tn_format(match->c, "needs '%s' aligned to %" PRId64 " bytes, which '%s' may not be",
                     wanted->version->name, promised, found.buffer->name);
}

/* What stands in the way of passing an operand as one pointer, or null. */
static const char *check_pointer(const tn_match *match, tn_operand_pair operand) {
    tn_element found = tn_subject_load(match->subject, operand.found).element;
    TN_EACH (other, match->operands) {
        if (!tn_reads(other.wanted, tn_pattern_operand(match->pattern, operand.wanted)))
            continue;
        const tn_index *offset = tn_subject_load(match->subject, other.found).element.offset;
        if (other.found->version != operand.found->version ||
            tn_match_pointer(match, other.wanted, offset) !=
                tn_match_pointer(match, operand.wanted, found.offset))
            return tn_format(match->c,
                             "reads '%s' in several places, which do not lie alike in '%s'",
                             operand.wanted->version->name, match->subject->stage->name);
    }
    return tn_pattern_is_extern(match->pattern) ? check_alignment(match, operand.wanted, found)
                                                : NULL;
}

/* An operand of an instruction can vary only along the axes that index it. */
static const char *check_lanes(const tn_match *match, tn_operand_pair operand) {
    tn_context *c = match->c;
    TN_EACH (axis, match->pattern->axes) {
        tn_partner loop = match->subject->partners[axis_at];
        if (loop.name && !tn_index_is(loop.span, 1) &&
            !tn_node_uses(c, operand.wanted, axis->var) &&
            tn_subject_varies(c, match->subject, operand.found, loop.counter))
            return tn_format(c, "needs '%s' to stay the same along '%s', but it varies along '%s'",
                             operand.wanted->version->name, axis->name, loop.name);
    }
    return NULL;
}

static const char *check_operands(const tn_match *match) {
    const char *cause = NULL;
    TN_EACH (operand, match->operands) {
        if (!cause && operand.wanted->op == TN_OP_READ && tn_pattern_is_instruction(match->pattern))
            cause = check_lanes(match, operand);
        if (!cause && operand.wanted->op == TN_OP_READ && !is_built_in(match))
            cause = check_pointer(match, operand);
    }
    tn_element output = match->subject->output;
    return cause || !output.buffer ? cause : check_alignment(match, match->pattern->output, output);
}

int tn_match_strides(tn_match *match) {
    tn_context *c = match->c;
    TN_EACH (operand, match->operands) {
        bool is_in_memory =
            operand.found->op == TN_OP_READ && tn_node_is_true(tn_read_predicate(operand.found));
        if (operand.wanted->op != TN_OP_READ || is_in_memory || is_built_in(match))
            continue;
        match->mismatch.cause =
            tn_format(c, "needs '%s' in memory, but '%s' computes or pads it",
                      operand.wanted->version->name, match->subject->stage->name);
        return NOT_IN_MEMORY;
    }
    equations list = gather_equations(match);
    solve_all(match, list);
    int faults = 0;
    TN_EACH (e, list) {
        const tn_index *wanted = tn_index_substitute(c, e.wanted, match->sizes);
        if (e.is_optional || (wanted && wanted == e.found))
            continue;
        match->mismatch = faults ? match->mismatch : explain(c, e, wanted, list);
        faults +=
            tn_index_is(e.wanted, 0) || tn_index_is(e.found, 0) ? WRONG_OPERAND : WRONG_STRIDE;
    }
    if (!faults)
        match->mismatch.cause = check_operands(match);
    return faults ? faults : match->mismatch.cause != NULL;
}
