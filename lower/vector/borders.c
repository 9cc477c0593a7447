/* Rows in which a clamp, a remainder or a test changes its case, at places that only a call knows.
 *
 * Where that happens near the ends, as for X[max(x - 1, 0)] + X[min(x + 1, W - 1)], the first tile
 * starts at 0 and the last one ends at W. Both then have constant offsets from that end, and no
 * tile needs a mask. Elsewhere, as for select(x < A, ...) or (x + k) % W, the row is cut there, and
 * each piece has tiles of its own. */
#include "lower/vector/row.h"

enum { MOST_PIECES = 32, SMALL_TILE = 400, GROWTH = 3, MOST_UNROLLED_TAPS = 16 };
/* In a short row the halo may go element by element, so a wider one becomes a piece of its own. */
enum { WIDEST_HALO = 12 };
/* The ends of a piece are sums of a few indices, which must not overflow. */
enum { HEADROOM = 8 };

/* What changes its case along the row. */
typedef struct row_cases {
    const tn_row *row;
    int count;
    tn_nodes tests; /* one for each case, except for divisions */
    /* One division, whose dividend grows with x and with nothing else in the tile. */
    const tn_atom *division;
} row_cases;

/* Whether the index changes along the row, and has no load or float that hides how. */
static bool moves(const row_cases *s, const tn_index *index) {
    if (index->uses.buffers || !tn_index_uses(s->row->c, index, s->row->x))
        return false;
    TN_EACH_OF (part, tn_node_parts(s->row->c, tn_node_index(s->row->c, index)))
        if (tn_type_is_float(part->type))
            return false;
    return true;
}

/* Whether a division by a constant turns over seldom, at places that only the call knows. A ring
 * buffer's (x + head) % 4096 does. */
static bool turns_anywhere(const tn_row *row, const tn_atom *atom) {
    const tn_index *shift = tn_index_sub(row->c, atom->left, row->x->index);
    return atom->right->constant >= 2 * row->width && !tn_index_uses(row->c, shift, row->x) &&
           !tn_is_known_multiple(row->c, tn_index_plus(row->c, shift, -shift->constant),
                                 row->width);
}

static const tn_index *note_atom(tn_rewriter *r, const tn_atom *atom) {
    row_cases *s = r->data;
    tn_context *c = r->c;
    if (atom->kind < TN_ATOM_DIV || !moves(s, tn_index_atom(c, atom)) ||
        (atom->kind < TN_ATOM_MIN && !atom->right->count && !turns_anywhere(s->row, atom)))
        return NULL;
    s->count++;
    if (atom->kind >= TN_ATOM_MIN)
        TN_PUSH(c, s->tests, tn_node_holds(c, tn_index_sub(c, atom->left, atom->right)));
    else if (tn_index_is(tn_index_stride(c, atom->left, s->row->x), 1) && !moves(s, atom->right) &&
             tn_row_is_uniform(s->row, tn_node_index(c, tn_index_atom(c, atom))))
        s->division = atom;
    return NULL;
}

static const tn_node *note_test(tn_rewriter *r, const tn_node *node) {
    row_cases *s = r->data;
    if (node->op == TN_OP_HOLDS && moves(s, node->index)) {
        s->count++;
        TN_PUSH(r->c, s->tests, node);
    }
    return NULL;
}

static row_cases find_cases(const tn_row *row) {
    row_cases s = {.row = row};
    tn_rewrite_statement(&(tn_rewriter){row->c, .atom = note_atom, .node = note_test, .data = &s},
                         row->tile);
    return s;
}

static const tn_index *length_of(const tn_row *row) {
    return tn_index_sub(row->c, row->end, row->begin);
}

/* A row that is known to be long, if one size decides that. Its code is right only under `test`,
 * and with `size` bound to `value`. */
typedef struct long_row {
    tn_row row;
    const tn_node *test;
    const tn_var *size, *value;
} long_row;

static long_row at_least(tn_row row, int64_t length) {
    tn_context *c = row.c;
    const tn_index *own = length_of(&row);
    tn_vars vars = tn_node_vars(c, tn_node_index(c, own));
    long_row wide = {row, tn_node_holds(c, tn_index_plus(c, own, -length)), NULL, NULL};
    const tn_var *value = vars.count == 1 ? vars.items[0] : NULL;
    if (!value || value->depth || !value->upper || value->upper->count ||
        tn_node_is_true(wide.test))
        return wide;
    /* Bisects for the least size that makes the row that long. */
    int64_t low = 0, high = tn_smaller(value->upper->constant, INT32_MAX);
    while (low < high) {
        int64_t middle = (low + high) / 2;
        const tn_index *at = tn_index_constant(c, middle);
        if (tn_index_substitute(c, own, TN_BIND(value, at))->constant >= length)
            high = middle;
        else
            low = middle + 1;
    }
    const tn_var *size = tn_var_new(c, value->name, tn_index_constant(c, low), value->upper, 0);
    tn_bindings binding = TN_BIND(value, size->index);
    if (tn_index_least(c, tn_index_substitute(c, own, binding)) < length)
        return wide;
    row.begin = tn_index_substitute(c, row.begin, binding);
    row.end = tn_index_substitute(c, row.end, binding);
    row.tile = tn_statement_substitute(c, row.tile, binding);
    return (long_row){row, tn_node_holds(c, tn_index_plus(c, value->index, -low)), size, value};
}

static const tn_statement *if_long(long_row wide, const tn_statement *body,
                                   const tn_statement *otherwise) {
    tn_context *c = wide.row.c;
    if (wide.size)
        body = tn_statement_let(c, wide.size, tn_node_index(c, wide.value->index), body);
    return tn_statement_if(c, wide.test, body, otherwise);
}

/* How many elements at each end are not like those between. */
typedef struct halo {
    int64_t sides[2];
} halo;

static tn_row interior_of(tn_row row, halo h) {
    tn_context *c = row.c;
    row.begin = tn_index_plus(c, row.begin, h.sides[0]);
    row.end = tn_index_plus(c, row.end, -h.sides[1]);
    return tn_row_within(row, row.begin, tn_index_plus(c, row.end, -1));
}

static int count_cases(const tn_row *row, halo h) {
    tn_row interior = interior_of(*row, h);
    return find_cases(&interior).count;
}

/* The narrowest halo that leaves as few cases in the interior as a halo of a whole tile does. */
static halo find_halo(const tn_row *row) {
    halo h = {{row->width, row->width}};
    int fewest = count_cases(row, h);
    for (int side = 0; side < 2; side++)
        for (int64_t low = 0, high = row->width / row->period; low < high;) {
            int64_t middle = (low + high) / 2;
            h.sides[side] = middle * row->period;
            if (count_cases(row, h) <= fewest)
                high = middle;
            else
                low = middle + 1;
            h.sides[side] = high * row->period;
        }
    return h;
}

/* Each tap of an end tile has its own offsets, which should be constants. */
static const tn_statement *unroll_taps(void *data, const tn_statement *s) {
    const row_cases *cases = data;
    tn_context *c = cases->row->c;
    tn_statement unrolled = *s;
    if (s->kind == TN_FOR && s->loop.kind == TN_LOOP_SERIAL && tn_index_is(s->loop.begin, 0) &&
        !s->loop.end->count && s->loop.end->constant <= MOST_UNROLLED_TAPS)
        TN_EACH (test, cases->tests)
            unrolled.loop.kind =
                tn_node_uses(c, test, s->loop.var) ? TN_LOOP_UNROLLED : unrolled.loop.kind;
    return tn_statement_map(c, &unrolled, unroll_taps, data);
}

/* Whole tiles, which overlap where they must. The row is as long as a tile and its halo. */
static const tn_statement *overlap_tiles(tn_row row, halo h) {
    tn_context *c = row.c;
    tn_row interior = interior_of(row, h);
    row_cases cases = find_cases(&row);
    row.tile = unroll_taps(&cases, row.tile);
    const tn_index *first = tn_index_constant(c, h.sides[0] > 0);
    const tn_index *end =
        tn_index_plus(c, tn_index_ceil_div(c, length_of(&row), row.width), -(h.sides[1] > 0));
    const tn_var *counter =
        tn_var_new(c, row.x->name, first, tn_index_plus(c, end, -1), row.x->depth);
    const tn_index *last = tn_index_floor_div(
        c, tn_index_plus(c, length_of(&row), -h.sides[1] - row.width), row.period);
    const tn_index *start = tn_index_add_scaled(
        c, row.begin, row.period,
        tn_index_min(c, tn_index_times(c, counter->index, row.width / row.period), last));
    const tn_statement *all[] = {
        h.sides[0] ? tn_statement_rare(c, tn_row_tile(&row, row.begin)) : NULL,
        tn_statement_for(c, counter, first, end, tn_row_tile(&interior, start)),
        h.sides[1] ? tn_statement_rare(c, tn_row_tile(&row, tn_index_plus(c, row.end, -row.width)))
                   : NULL};
    return tn_statement_block(c, (tn_statements){all, TN_COUNT(all), 0});
}

/* The row, if it is long enough for its interior to be plain; `shortest` becomes that length. */
static long_row with_interior(tn_row row, halo h, int64_t *shortest) {
    *shortest = h.sides[0] + h.sides[1] + 1;
    long_row wide = at_least(row, *shortest), longer = at_least(row, 2 * *shortest);
    /* A reflection is plain only in a row that is well longer than its halo. */
    if (count_cases(&longer.row, h) >= count_cases(&wide.row, h))
        return wide;
    *shortest *= 2;
    return longer;
}

/* The interior has at most `most` elements. */
static const tn_statement *interior_tiles(tn_row row, halo h, int64_t most) {
    tn_context *c = row.c;
    tn_row interior = interior_of(row, h);
    const tn_index *end = tn_index_min(c, interior.end, tn_index_plus(c, interior.begin, most));
    if (most < row.width)
        interior.tile = tn_statement_rare(c, interior.tile);
    return tn_row_tiles(&interior, interior.begin, end);
}

/* Each side of the halo is one tile under a constant mask. */
static const tn_statement *mask_sides(tn_row row, halo h, int64_t most) {
    tn_context *c = row.c;
    int64_t shortest;
    long_row wide = with_interior(row, h, &shortest);
    tn_row side = wide.row;
    side.tile = tn_statement_rare(c, side.tile);
    const tn_statement *all[] = {
        tn_row_tiles(&side, side.begin, tn_index_plus(c, side.begin, h.sides[0])),
        interior_tiles(wide.row, h, most),
        tn_row_tiles(&side, tn_index_plus(c, side.end, -h.sides[1]), side.end)};
    return if_long(wide, tn_statement_block(c, (tn_statements){all, TN_COUNT(all), 0}),
                   tn_row_elements(&row, row.begin, row.end));
}

/* A small tile is repeated for each side. Otherwise the halo goes element by element, in two passes
 * with the interior's tiles between. */
static const tn_statement *mask_interior(tn_row row, halo h, int64_t most) {
    tn_context *c = row.c;
    const tn_index *zero = tn_index_constant(c, 0);
    int64_t both = h.sides[0] + h.sides[1], shortest;
    if (row.period == 1 && tn_unrolled_size(c, row.tile) <= SMALL_TILE)
        return mask_sides(row, h, most);
    long_row wide = with_interior(row, h, &shortest);
    const tn_statement *tiles = if_long(wide, interior_tiles(wide.row, h, most), NULL);
    const tn_var *side = tn_var_new(c, tn_format(c, "%s.side", row.x->name), zero,
                                    tn_index_constant(c, 1), row.x->depth);
    const tn_index *left = tn_index_plus(c, row.begin, h.sides[0]);
    if (shortest > both + 1) {
        /* In a shorter row, the first pass takes all. */
        const tn_index *lack = tn_index_sub(c, tn_index_constant(c, shortest), length_of(&row));
        left = tn_index_add_scaled(c, left, shortest, tn_index_max(c, lack, zero));
    }
    left = tn_index_min(c, left, row.end);
    const tn_index *right = tn_index_max(c, tn_index_plus(c, row.end, -h.sides[1]), left);
    const tn_statement *elements = tn_row_elements(
        &row,
        tn_index_add(c, row.begin, tn_index_mul(c, side->index, tn_index_sub(c, right, row.begin))),
        tn_index_add(c, left, tn_index_mul(c, side->index, tn_index_sub(c, row.end, left))));
    return tn_statement_for(
        c, side, zero, tn_index_constant(c, 2),
        tn_statement_pair(c, tn_statement_if(c, tn_node_less(c, zero, side->index), tiles, NULL),
                          elements));
}

static const tn_statement *cover_borders(tn_row row, halo h) {
    int64_t length = row.width + h.sides[0] + h.sides[1];
    long_row wide = at_least(row, length);
    if (!row.can_repeat || !tn_is_known_multiple(row.c, row.end, row.period) ||
        !(wide.size || tn_node_is_true(wide.test)))
        return mask_interior(row, h, INT64_MAX / 4);
    return if_long(wide, overlap_tiles(wide.row, h), mask_interior(row, h, row.width - 1));
}

typedef struct budget {
    int pieces;
    int64_t operations;
} budget;

static const tn_statement *cover(tn_row row, budget *left);

static const tn_statement *cut_at(tn_row row, const tn_node *test, int64_t slope, budget *left) {
    tn_context *c = row.c;
    const tn_index *at = tn_turning_point(c, test->index, row.x, slope);
    tn_row low = tn_row_within(row, row.x->lower, tn_index_plus(c, at, -1)),
           high = tn_row_within(row, at, row.x->upper);
    low.end = tn_index_min(c, row.end, at);
    high.begin = tn_index_max(c, row.begin, at);
    const tn_statement *first = cover(low, left);
    return tn_statement_pair(c, first, cover(high, left));
}

typedef struct fixed_quotient {
    const tn_atom *atom;
    const tn_index *quotient;
} fixed_quotient;

static const tn_index *fix_quotient(tn_rewriter *r, const tn_atom *atom) {
    const fixed_quotient *t = r->data;
    if (atom->left != t->atom->left || atom->right != t->atom->right)
        return NULL;
    return atom->kind == TN_ATOM_DIV ? t->quotient
           : atom->kind == TN_ATOM_MOD
               ? tn_index_sub(r->c, atom->left, tn_index_mul(r->c, t->quotient, atom->right))
               : NULL;
}

/* A piece for each quotient of (x + k) / N, in which the remainder grows with x. */
static const tn_statement *cut_by_quotient(tn_row row, const tn_atom *atom, budget *left) {
    tn_context *c = row.c;
    const tn_index *size = atom->right, *shift = tn_index_sub(c, atom->left, row.x->index);
    const tn_index *first = tn_index_div(c, tn_index_add(c, row.begin, shift), size);
    const tn_index *last =
        tn_index_div(c, tn_index_plus(c, tn_index_add(c, row.end, shift), -1), size);
    const tn_var *quotient =
        tn_var_new(c, tn_format(c, "%s.turn", row.x->name), first, last, row.x->depth);
    const tn_index *start = tn_index_sub(c, tn_index_mul(c, quotient->index, size), shift);
    tn_row piece = row;
    piece.begin = tn_index_max(c, row.begin, start);
    piece.end = tn_index_min(c, row.end, tn_index_add(c, start, size));
    piece.tile = tn_rewrite_statement(
        &(tn_rewriter){c, .atom = fix_quotient, .data = &(fixed_quotient){atom, quotient->index}},
        row.tile);
    return tn_statement_if(
        c, tn_node_less(c, tn_index_constant(c, 0), size),
        tn_statement_for(c, quotient, first, tn_index_plus(c, last, 1), cover(piece, left)),
        tn_row_elements(&row, row.begin, row.end));
}

/* Cuts the row at a case that no narrow halo holds, and covers each piece in turn. With no such
 * case left, gives the row its tiles. */
static const tn_statement *cover(tn_row row, budget *left) {
    tn_context *c = row.c;
    halo h = {{0}};
    int far_cases = 0;
    if (find_cases(&row).count) {
        long_row wide = at_least(row, 3 * row.width);
        h = find_halo(&wide.row);
        far_cases = count_cases(&wide.row, h);
    }
    bool is_wide = tn_larger(h.sides[0], h.sides[1]) > WIDEST_HALO;
    if (row.period == 1 && (far_cases || is_wide) && --left->pieces > 0) {
        row_cases cases = find_cases(&row);
        TN_EACH (test, cases.tests) {
            int64_t slope;
            if (tn_test_slope(c, test, row.x, &slope) && slope &&
                tn_has_headroom(c, test->index, HEADROOM) && tn_row_is_uniform(&row, test))
                return cut_at(row, test, slope, left);
        }
        if (cases.division && tn_has_headroom(c, cases.division->left, HEADROOM) &&
            tn_has_headroom(c, cases.division->right, HEADROOM))
            return cut_by_quotient(row, cases.division, left);
    }
    left->operations -= tn_unrolled_size(c, row.tile);
    return h.sides[0] + h.sides[1] ? cover_borders(row, h) : tn_row_tiles(&row, row.begin, row.end);
}

static const tn_statement *separate(void *data, const tn_statement *s) {
    tn_context *c = data;
    bool had_overflowed = c->overflowed;
    const tn_statement *pieces = NULL;
    tn_row row;
    if (tn_find_row(c, s, &row) && tn_is_known_multiple(c, row.begin, row.period)) {
        row = tn_row_within(row, row.begin, tn_index_plus(c, row.end, -1));
        int64_t size = tn_unrolled_size(c, row.tile);
        budget left = {MOST_PIECES, tn_larger(GROWTH * size, SMALL_TILE)};
        row_cases cases = find_cases(&row);
        /* In a row of fixed length, `cut` has dealt with all other cases. */
        if (cases.division || (cases.count && s->loop.end->count))
            pieces = cover(row, &left);
        /* One piece that is the whole row gains nothing. */
        bool is_same = left.pieces >= MOST_PIECES - 1 && pieces && pieces->kind == TN_FOR &&
                       tn_index_is(row.begin, 0) && pieces->loop.end == s->loop.end;
        pieces =
            c->overflowed || left.pieces <= 0 || left.operations < 0 || is_same ? NULL : pieces;
    }
    c->overflowed = had_overflowed;
    return pieces ? pieces : tn_statement_map(c, s, separate, c);
}

const tn_statement *tn_separate_borders(tn_context *c, const tn_statement *s) {
    return separate(c, s);
}
