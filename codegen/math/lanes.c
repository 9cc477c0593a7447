#include "codegen/math/lanes.h"

#include <math.h>

tn_math tn_math_for(tn_emitter *e, tn_type type, int lanes) {
    return type == TN_F64 ? (tn_math){e, type, TN_I64, lanes, true, 52, 1023}
                          : (tn_math){e, type, TN_I32, lanes, false, 23, 127};
}

value tn_math_constant(const tn_math *m, double x) {
    return tn_llvm_splat(m->e, LLVMConstReal(tn_llvm_type(m->e, m->type, 1), x), m->lanes);
}

/* The head keeps half of the bits, so that the product of two heads is exact. */
static tn_pair halves(const tn_math *m, value x) {
    int64_t kept = -((int64_t)1 << (m->fraction_bits / 2 + 1));
    value head = FROM_BITS(m, tn_llvm_apply_to(m->e, LLVMAnd, BITS(m, x), kept));
    return (tn_pair){head, SUB(m, x, head)};
}

value tn_math_exact_mul_add(const tn_math *m, value a, value b, value c) {
    if (m->e->target->has_fma)
        return MUL_ADD(m, a, b, c);
    tn_pair x = halves(m, a), y = halves(m, b);
    value small = MUL_ADD(m, x.head, y.tail, MUL(m, x.tail, b));
    return ADD(m, MUL_ADD(m, x.head, y.head, c), small);
}

/* Horner's rule on every `step`th coefficient, from `first` on. */
static value horner(const tn_math *m, value x, const tn_numbers *series, int first, int step) {
    double coefficient = series->items[first];
    if (first + step >= series->count)
        return VALUE(m, coefficient);
    value higher = horner(m, x, series, first + step, step);
    return MUL_ADD(m, higher, x, coefficient);
}

/* A long one has two chains, of even and of odd powers, which run side by side. They meet before
 * the lowest powers, where their rounding errors would count most. */
value tn_math_polynomial(const tn_math *m, value x, const tn_numbers table[2]) {
    enum { LONG = 10, LOWEST = 2 };
    const tn_numbers *series = &table[m->is_f64];
    if (series->count < LONG)
        return horner(m, x, series, 0, 1);
    value square = MUL(m, x, x), even = horner(m, square, series, LOWEST, 2);
    value sum = MUL_ADD(m, horner(m, square, series, LOWEST + 1, 2), x, even);
    for (int i = LOWEST - 1; i >= 0; i--)
        sum = MUL_ADD(m, sum, x, series->items[i]);
    return sum;
}

value tn_math_ratio(const tn_math *m, value x, const tn_numbers dividend[2],
                    const tn_numbers divisor[2]) {
    value result = tn_math_polynomial(m, x, dividend);
    return divisor[m->is_f64].count > 1 ? DIV(m, result, tn_math_polynomial(m, x, divisor))
                                        : result;
}

value tn_math_odd_polynomial(const tn_math *m, value x, value square, const tn_numbers table[2]) {
    value cube = MUL(m, x, square);
    return MUL_ADD(m, cube, tn_math_polynomial(m, square, table), x);
}

value tn_math_array(tn_emitter *e, const char *name, value *items, int count) {
    const char *symbol = tn_format(e->c, "table.%s", name);
    value array = LLVMGetNamedGlobal(e->module, symbol);
    return array ? array
                 : tn_llvm_define_constant(
                       e, symbol, LLVMConstArray2(LLVMTypeOf(items[0]), items, (uint64_t)count));
}

value tn_math_lookup(const tn_math *m, value index, const char *name, const tn_numbers table[2]) {
    tn_emitter *e = m->e;
    LLVMTypeRef type = tn_llvm_type(e, m->type, 1);
    value entries[TN_LOOKUP_ENTRIES];
    for (int i = 0; i < TN_LOOKUP_ENTRIES; i++)
        entries[i] = LLVMConstReal(type, table[m->is_f64].items[i]);
    const tn_backend *backend = e->target->backend;
    value found = backend->emit_lookup
                      ? backend->emit_lookup(e, LLVMConstVector(entries, TN_LOOKUP_ENTRIES), index)
                      : NULL;
    if (found)
        return found;
    value array = tn_math_array(e, tn_format(e->c, "%s.%s", name, tn_type_name(m->type)), entries,
                                TN_LOOKUP_ENTRIES);
    value *lanes = TN_NEW(e->c, value, m->lanes);
    index = tn_llvm_apply_to(e, LLVMAnd, index, TN_LOOKUP_ENTRIES - 1);
    for (int i = 0; i < m->lanes; i++) {
        value at = LLVMBuildZExtOrBitCast(e->b, tn_llvm_lane(e, index, i), e->i64, "");
        lanes[i] = tn_llvm_load(e, type, LLVMBuildGEP2(e->b, type, array, &at, 1, ""),
                                tn_type_size(m->type));
    }
    return tn_llvm_from_lanes(e, lanes, m->lanes);
}

double tn_math_rounder(const tn_math *m) {
    return ldexp(1.5, m->fraction_bits);
}

tn_whole tn_math_nearest(const tn_math *m, value x, double factor) {
    double rounder = tn_math_rounder(m) + 2 * m->bias;
    value shifted = MUL_ADD(m, x, factor, rounder);
    return (tn_whole){SUB(m, shifted, rounder), BITS(m, shifted)};
}

value tn_math_from_exponent(const tn_math *m, value bits) {
    return FROM_BITS(m, tn_llvm_apply_to(m->e, LLVMShl, bits, m->fraction_bits));
}

value tn_math_power_of_two(const tn_math *m, value n) {
    return tn_math_from_exponent(m, BITS(m, ADD(m, n, tn_math_rounder(m) + m->bias)));
}

value tn_math_scale(const tn_math *m, value x, tn_whole n) {
    const tn_backend *backend = m->e->target->backend;
    value scaled = backend->emit_scale ? backend->emit_scale(m->e, x, n.n) : NULL;
    if (scaled)
        return scaled;
    /* 2^n may be out of range where the result is not, so it comes as two factors. */
    value half = tn_llvm_apply_to(m->e, LLVMLShr, n.bits, 1);
    scaled = MUL(m, x, tn_math_from_exponent(m, half));
    return MUL(m, scaled, tn_math_from_exponent(m, tn_llvm_apply(m->e, LLVMSub, n.bits, half)));
}

static value in_any_lane(const tn_math *m, value test) {
    LLVMTypeRef all = LLVMIntTypeInContext(m->e->llvm, (unsigned)m->lanes);
    return tn_llvm_compare_to(m->e, LLVMIntNE, LLVMBuildBitCast(m->e->b, test, all, ""), 0);
}

/* Adding half of the fraction's range carries into the exponent from a mantissa of 3/2 on. */
static tn_split split_normal(const tn_math *m, value x) {
    tn_emitter *e = m->e;
    int64_t range = (int64_t)1 << m->fraction_bits;
    value bits = tn_llvm_apply_to(e, LLVMAdd, BITS(m, x), range / 2);
    value fraction = tn_llvm_apply_to(e, LLVMAnd, bits, range - 1);
    value field = tn_llvm_apply_to(e, LLVMLShr, bits, m->fraction_bits);
    value shifted = FROM_BITS(m, tn_llvm_apply(e, LLVMOr, field, BITS(m, (double)range)));
    return (tn_split){FROM_BITS(m, tn_llvm_apply(e, LLVMAdd, fraction, BITS(m, 0.75))),
                      SUB(m, shifted, (double)(range + m->bias))};
}

tn_split tn_math_split(const tn_math *m, value x) {
    tn_emitter *e = m->e;
    const tn_backend *backend = e->target->backend;
    tn_split usual = backend->emit_split ? backend->emit_split(e, x) : (tn_split){0};
    if (usual.mantissa)
        return usual;
    usual = split_normal(m, x);
    double least = ldexp(1, 1 - m->bias);
    value is_rare = EITHER(m, IS(m, x, ULT, least), IS(m, x, OEQ, INFINITY));
    tn_fork fork = tn_llvm_if_rarely(e, in_any_lane(m, is_rare));
    value is_small = IS(m, x, OLT, least);
    tn_split rare = split_normal(m, MUL(m, x, SELECT(m, is_small, 0x1p64, 1)));
    value exponent = SUB(m, rare.exponent, SELECT(m, is_small, 64, 0));
    exponent = SELECT(m, IS(m, x, OLT, INFINITY), exponent, x);
    exponent = SELECT(m, IS(m, x, OGT, 0), exponent, SELECT(m, IS(m, x, OEQ, 0), -INFINITY, NAN));
    LLVMBasicBlockRef sources[] = {LLVMGetInsertBlock(e->b), fork.other};
    exponent = tn_llvm_end_if_with(e, fork, exponent, usual.exponent);
    value mantissa = LLVMBuildPhi(e->b, LLVMTypeOf(x), "");
    LLVMAddIncoming(mantissa, (value[]){rare.mantissa, usual.mantissa}, sources, 2);
    return (tn_split){mantissa, exponent};
}

static value routine_function(const tn_math *m, const char *name, tn_math_routine *routine,
                              int count) {
    tn_emitter *e = m->e;
    struct known {
        tn_math_routine *routine;
        const tn_target *target;
        LLVMTypeRef type;
        value function;
    } blank = {routine, e->target, tn_llvm_type(e, m->type, m->lanes), NULL};
    bool is_new = false;
    struct known *known = tn_intern(e->c, &e->math_routines, &blank,
                                    offsetof(struct known, function), sizeof blank, &is_new);
    if (!is_new)
        return known->function;
    LLVMBasicBlockRef call_site = LLVMGetInsertBlock(e->b);
    LLVMTypeRef types[TN_MATH_MOST_VALUES] = {blank.type, blank.type, blank.type};
    known->function =
        tn_llvm_define(e, name, LLVMFunctionType(blank.type, types, (unsigned)count, false));
    value parameters[TN_MATH_MOST_VALUES];
    LLVMGetParams(known->function, parameters);
    LLVMBuildRet(e->b, routine(m, parameters));
    LLVMPositionBuilderAtEnd(e->b, call_site);
    return known->function;
}

value tn_math_rarely(const tn_math *m, value is_rare, value usual, const char *name,
                     tn_math_routine *routine, const value *operands, int count) {
    value arguments[TN_MATH_MOST_VALUES];
    for (int i = 0; i <= count; i++)
        arguments[i] = i < count ? operands[i] : usual;
    value function = routine_function(m, name, routine, count + 1);
    tn_fork fork = tn_llvm_if_rarely(m->e, in_any_lane(m, is_rare));
    return tn_llvm_end_if_with(m->e, fork, tn_llvm_call(m->e, function, arguments, count + 1),
                               usual);
}

void tn_math_each_lane(const tn_math *m, tn_math_step *step, const void *data,
                       const value *operands, int count, value *results, int result_count) {
    tn_emitter *e = m->e;
    TN_ASSERT(e->c, count <= TN_MATH_MOST_VALUES && result_count <= TN_MATH_MOST_VALUES);
    tn_math scalar = tn_math_for(e, TN_F64, 1);
    LLVMTypeRef one = tn_llvm_type(e, TN_F64, 1), all = tn_llvm_type(e, TN_F64, m->lanes);
    value rooms[TN_MATH_MOST_VALUES], places[TN_MATH_MOST_VALUES], given[TN_MATH_MOST_VALUES];
    for (int i = 0; i < TN_MATH_MOST_VALUES; i++) {
        rooms[i] = tn_llvm_local(e, all, "lanes");
        if (i < count)
            LLVMBuildStore(e->b, tn_emit_cast(e, operands[i], m->type, TN_F64), rooms[i]);
    }

    value lane = tn_llvm_i64(e, 0);
    tn_llvm_loop(e, &lane, 1);
    for (int i = 0; i < TN_MATH_MOST_VALUES; i++) {
        places[i] = LLVMBuildGEP2(e->b, one, rooms[i], &lane, 1, "");
        given[i] = i < count ? LLVMBuildLoad2(e->b, one, places[i], "") : NULL;
    }
    step(&scalar, data, given, results);
    for (int i = 0; i < result_count; i++)
        LLVMBuildStore(e->b, results[i], places[i]);
    value next = tn_llvm_apply_to(e, LLVMAdd, lane, 1);
    tn_llvm_repeat_if(e, tn_llvm_compare_to(e, LLVMIntULT, next, m->lanes), &lane, &next, 1);

    for (int i = 0; i < result_count; i++)
        results[i] = LLVMBuildLoad2(e->b, all, rooms[i], "");
}
