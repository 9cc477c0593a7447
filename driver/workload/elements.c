#include "driver/workload/elements.h"

#include <inttypes.h>
#include <math.h>

double tn_distance(tn_type type, tn_word a, tn_word b) {
    if (!tn_type_is_float(type))
        return (double)(tn_word_apply(TN_OP_LT, type, a, b) ? b - a : a - b);
    double x = tn_word_to_real(type, a), y = tn_word_to_real(type, b);
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

const char *tn_word_text(tn_context *c, tn_type type, tn_word value) {
    if (tn_type_is_float(type))
        return tn_format(c, "%.*g", type == TN_F64 ? 17 : 9, tn_word_to_real(type, value));
    return tn_type_is_signed(type) ? tn_format(c, "%" PRId64, (int64_t)value)
                                   : tn_format(c, "%" PRIu64, value);
}

const char *tn_indices_text(tn_context *c, const int64_t *extents, int rank, int64_t n) {
    const char *text = "";
    for (int d = rank - 1; d >= 0; n /= extents[d--])
        text = tn_format(c, "%" PRId64 "%s%s", n % extents[d], *text ? ", " : "", text);
    return text;
}
