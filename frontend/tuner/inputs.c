#include "frontend/tuner/inputs.h"

#include "ir/interpreter/arithmetic.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* All ones is a NaN in each float type, so it shows wherever it leaks into a result. */
enum { JUNK = 0xff };

static uint64_t random_bits(tn_random *random) {
    random->draws++;
    return XXH3_64bits(random, sizeof *random);
}

int64_t tn_random_below(tn_random *random, int64_t bound) {
    return (int64_t)(random_bits(random) % (uint64_t)bound);
}

static double random_real(tn_flavour flavour, tn_random *random) {
    if (flavour == TN_INPUTS_COARSE)
        return (double)(tn_random_below(random, 17) - 8) / 8;
    double unit = (double)(random_bits(random) >> 11) * 0x1p-53;
    return flavour == TN_INPUTS_FINE ? 2 * unit - 1 : unit + 0.5;
}

static tn_word random_word(tn_type type, tn_flavour flavour, tn_random *random) {
    if (tn_type_is_float(type))
        return tn_word_from_real(type, random_real(flavour, random));
    if (flavour == TN_INPUTS_FINE)
        return random_bits(random);
    int64_t least = flavour == TN_INPUTS_COARSE && tn_type_is_signed(type) ? -4 : 0;
    return (tn_word)(least + tn_random_below(random, flavour == TN_INPUTS_COARSE ? 16 : 64));
}

void tn_workload_fill(tn_workload *w, tn_flavour flavour, tn_random *random) {
    TN_EACH (parameter, w->request.kernel->parameters) {
        const tn_operand *operand = &w->operands[parameter_at];
        const tn_array *array = parameter.array;
        if (w->scalars[parameter_at])
            continue;
        memset(operand->storage, JUNK, operand->bytes);
        if (!array && tn_type_is_integer(operand->type)) {
            tn_word_store(operand->type, operand->origin, 0);
            continue;
        }
        for (int64_t n = 0; n < operand->shape.count; n++)
            if (!array || !tn_shape_nth_is_padding(array, &operand->shape, n))
                tn_word_store(operand->type, tn_operand_element(operand, n),
                              random_word(operand->type, flavour, random));
    }
}
