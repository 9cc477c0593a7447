/* Calls that name no kernel, such as tn_div(1, tn_sqrt(2)). They have no arena for their terms, and
 * nothing would free one, so the handle itself records them: here as the numbers 1 and 2, and the
 * codes SIGNED SIGNED sqrt /. Nothing evaluates the record. It is replayed into the builder. */
#include "frontend/dsl/call.h"

#include <string.h>

/* The codes, in postfix order. Each of SIGNED, UNSIGNED and REAL stands for the next of the
 * handle's numbers. An operator's code is FIRST_OPERATOR + op, and a cast's is followed by its
 * type. */
enum { END, SIGNED, UNSIGNED, REAL, TOO_LONG, INVALID, FIRST_OPERATOR };

static tn_expr number(uint8_t code, uint64_t bits) {
    return (tn_expr){.codes = {code}, .numbers = {bits}};
}

tn_expr tn_dsl_signed(int64_t value) {
    return number(SIGNED, (uint64_t)value);
}

tn_expr tn_dsl_unsigned(uint64_t value) {
    return number(UNSIGNED, value);
}

tn_expr tn_dsl_real(double value) {
    tn_constant constant = {.real = value};
    return number(REAL, (uint64_t)constant.integer);
}

static bool is_cast(int code) {
    return code >= FIRST_OPERATOR && tn_conversion_prefix((tn_op)(code - FIRST_OPERATOR));
}

static size_t count_codes(const tn_expr *e) {
    return strlen((const char *)e->codes);
}

static size_t count_numbers(const tn_expr *e) {
    size_t count = 0;
    for (const uint8_t *code = e->codes; *code; code += 1 + is_cast(*code))
        count += *code <= REAL;
    return count;
}

static bool append(tn_expr *to, const tn_expr *from) {
    size_t codes = count_codes(to), numbers = count_numbers(to);
    if (codes + count_codes(from) >= sizeof to->codes ||
        numbers + count_numbers(from) > TN_COUNT(to->numbers))
        return false;
    memcpy(to->codes + codes, from->codes, count_codes(from));
    memcpy(to->numbers + numbers, from->numbers, count_numbers(from) * sizeof *from->numbers);
    return true;
}

tn_expr tn_record(tn_op op, tn_type type, tn_exprs operands) {
    tn_expr result = {0}, last = {.codes = {(uint8_t)(FIRST_OPERATOR + op), (uint8_t)type}};
    if (!op || !operands.items || (is_cast(last.codes[0]) && (type < TN_F16 || type > TN_U64)))
        return number(INVALID, 0);
    for (int i = 0; i < operands.count; i++) {
        if (!operands.items[i].codes[0])
            return (tn_expr){0};
        if (!append(&result, &operands.items[i]))
            return number(TOO_LONG, 0);
    }
    return append(&result, &last) ? result : number(TOO_LONG, 0);
}

static tn_literal literal_of(int code, uint64_t bits) {
    tn_constant constant = {.integer = (int64_t)bits};
    if (code == REAL)
        return tn_literal_real(constant.real);
    return code == SIGNED ? tn_literal_signed(constant.integer) : tn_literal_integer(bits, false);
}

const tn_term *tn_replay(tn_builder *b, tn_place where, const tn_expr *deferred) {
    const tn_term *stack[TN_COUNT(deferred->numbers)] = {0};
    int height = 0;
    const uint64_t *bits = deferred->numbers;
    for (const uint8_t *code = deferred->codes; *code; code += 1 + is_cast(*code)) {
        if (*code == TOO_LONG)
            TN_BUILDER_FAIL(
                b, where,
                "an expression of numbers alone is too long\n  hint: make its first number "
                "with tn_literal()");
        if (*code == INVALID)
            TN_BUILDER_FAIL(
                b, where,
                "an expression of numbers alone has a wrong function, type or number of operands");
        if (*code <= REAL) {
            stack[height++] = tn_term_literal(b, where, literal_of(*code, *bits++));
            continue;
        }
        tn_op op = (tn_op)(*code - FIRST_OPERATOR);
        int arity = tn_operators[op].arity;
        height -= arity - 1;
        const tn_term **top = &stack[height - 1];
        *top = is_cast(*code) ? tn_term_cast(b, where, op, (tn_type)code[1], *top)
                              : tn_term_operation(b, where, op, (tn_terms){top, arity, 0});
    }
    return stack[0];
}
