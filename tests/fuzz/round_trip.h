/* The property that a printed kernel parses to the same kernel, compared field by field. */
#ifndef TESTS_FUZZ_ROUND_TRIP_H
#define TESTS_FUZZ_ROUND_TRIP_H

#include "ir/kernel.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/dsl.h>
#include <tenon/text.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Hashes all that a kernel means: no places, and no ids. It does not use the printer. */
typedef struct digest {
    uint64_t hash;
    uint64_t *terms; /* by id; 0 if not yet known */
} digest;

static inline void digest_number(digest *d, int64_t number) {
    d->hash = XXH64(&number, sizeof number, d->hash);
}

static inline void digest_name(digest *d, const char *name) {
    d->hash = name ? XXH64(name, strlen(name), d->hash) : ~d->hash;
}

static inline void digest_term(digest *d, const tn_term *term) {
    if (term && !d->terms[term->id]) {
        digest own = {(uint64_t)term->op << 8 | term->type, d->terms};
        TN_EACH (operand, term->operands)
            digest_term(&own, operand);
        digest_number(&own, term->op == TN_OP_CONSTANT ? term->constant.integer : 0);
        digest_name(&own, term->op == TN_OP_SYMBOL ? term->symbol->name : NULL);
        digest_name(&own, term->op == TN_OP_HAS ? term->feature : NULL);
        digest_name(&own, term->op == TN_OP_READ ? term->array->name : NULL);
        digest_term(&own, term->op == TN_OP_READ ? term->fill : NULL);
        d->terms[term->id] = own.hash;
    }
    digest_number(d, term ? (int64_t)d->terms[term->id] : 0);
}

static inline void digest_symbols(digest *d, tn_symbols symbols) {
    digest_number(d, symbols.count);
    TN_EACH (symbol, symbols) {
        digest_name(d, symbol->name);
        digest_number(d, symbol->kind << 8 | symbol->type);
        digest_term(d, symbol->extent);
        digest_term(d, symbol->start);
        digest_term(d, symbol->end);
    }
}

static inline void digest_array(digest *d, const tn_array *array) {
    digest_name(d, array->name);
    digest_number(d, array->role << 16 | array->type << 8 | array->is_const);
    TN_EACH (extent, array->extents)
        digest_term(d, extent);
    digest_number(d, array->alignment);
    TN_EACH (stride, array->strides)
        digest_term(d, stride);
    TN_EACH (part, array->stored) {
        digest_number(d, part.dimension);
        digest_number(d, part.divisor);
        digest_number(d, part.block);
    }
}

static inline void digest_table(digest *d, const tn_array *table) {
    size_t count = 1;
    TN_EACH (extent, table->extents)
        count *= (size_t)extent->constant.integer;
    digest_array(d, table);
    d->hash = XXH64(table->values, count * sizeof *table->values, d->hash);
}

/* `before` has the loops of the statement before, so that where each `for` ends counts too. */
static inline void digest_definition(digest *d, const tn_definition *definition,
                                     tn_symbols before) {
    digest_array(d, definition->array);
    digest_name(d, definition->name);
    digest_symbols(d, definition->loops);
    TN_EACH (loop, definition->loops)
        digest_number(d, loop_at < before.count && before.items[loop_at] == loop);
    digest_symbols(d, definition->axes);
    TN_EACH (index, definition->indices)
        digest_term(d, index);
    digest_symbols(d, definition->reduction_axes);
    digest_number(d, definition->reduction << 1 | definition->accumulates);
    digest_term(d, definition->body);
}

static inline void digest_implementation(digest *d, const tn_implementation *implementation) {
    digest_symbols(d, implementation->order);
    digest_name(d, implementation->symbol);
    digest_name(d, implementation->instruction);
    TN_EACH (operand, implementation->operands) {
        digest_name(d, operand.array ? operand.array->name : NULL);
        digest_number(d, operand.immediate);
    }
    TN_EACH (feature, implementation->features)
        digest_name(d, feature);
    digest_number(d, implementation->is_added);
}

static inline uint64_t digest_of(const tn_kernel *kernel);

static inline void digest_step(digest *d, const tn_step *step) {
    digest_number(d, step->kind);
    digest_name(d, step->stage);
    digest_name(d, step->other);
    TN_EACH (loop, step->loops)
        digest_name(d, loop);
    digest_number(d, step->amount);
    digest_name(d, step->results[0]);
    digest_name(d, step->results[1]);
    digest_number(d, step->intrinsic ? (int64_t)digest_of(step->intrinsic) : 0);
}

static inline uint64_t digest_of(const tn_kernel *kernel) {
    digest d = {kernel->is_relaxed, calloc((size_t)kernel->term_count + 1, sizeof *d.terms)};
    digest_name(&d, kernel->name);
    TN_EACH (parameter, kernel->parameters) {
        if (parameter.array)
            digest_array(&d, parameter.array);
        else
            digest_symbols(&d, (tn_symbols){&parameter.scalar, 1, 1});
    }
    digest_symbols(&d, kernel->sizes);
    TN_EACH (array, kernel->arrays)
        if (array->role == TN_ROLE_TABLE)
            digest_table(&d, array);
    tn_symbols loops = {0};
    TN_EACH (definition, kernel->definitions) {
        digest_definition(&d, definition, loops);
        loops = definition->loops;
    }
    TN_EACH (schedule, kernel->schedules) {
        digest_term(&d, schedule.when);
        TN_EACH (step, schedule.steps)
            digest_step(&d, &step);
    }
    if (kernel->implementation)
        digest_implementation(&d, kernel->implementation);
    free(d.terms);
    return d.hash;
}

/* Whether the kernel's text parses to the same kernel, which prints the same text. */
static inline bool survives_round_trip(tn_kernel *kernel) {
    const char *text = tn_kernel_text(kernel);
    tn_kernel *copy = tn_kernel_parse(text);
    const char *again = tn_kernel_text(copy);
    bool is_same = text && again && !strcmp(text, again) && digest_of(kernel) == digest_of(copy);
    tn_kernel_free(copy);
    return is_same;
}

#endif
