/* What a clamped, reflected or wrapped index comes to away from the borders. */
#include "ir/index.h"
#include "ir/integer.h"

/* Whether it grows with all the parts of it that depend on a loop. A remainder that the outer loops
 * fix, such as the misalignment of a streamed row, is only an offset. */
static bool rises(const tn_index *index) {
    for (int i = 0; i < index->count; i++) {
        const tn_atom *atom = index->summands[i].atom;
        bool is_offset = atom->kind == TN_ATOM_MOD && atom->uses.depth < index->uses.depth;
        if (atom->uses.depth && !is_offset && index->summands[i].factor < 0)
            return false;
    }
    return true;
}

/* x % m within the period that holds the middle of x's range: x for a range from -1 to m, and x - m
 * for one from m - 1 to 2 * m. Null if the range covers about a period and a half, or more. */
static const tn_index *in_middle_period(tn_context *c, const tn_atom *atom) {
    if (atom->right->count)
        return atom->left;
    int64_t period = atom->right->constant;
    int64_t least = tn_larger(tn_index_least(c, atom->left), -period);
    int64_t greatest = tn_index_greatest(c, atom->left);
    if (greatest > INT32_MAX || period > INT32_MAX || least > greatest ||
        (greatest - least) / 3 * 2 >= period)
        return NULL;
    return tn_index_plus(c, atom->left, -period * tn_floor_div((least + greatest) / 2, period));
}

const tn_index *tn_unclamped_operand(tn_context *c, const tn_atom *atom, bool left_moves,
                                     bool right_moves) {
    if (atom->kind == TN_ATOM_MOD)
        return left_moves && !right_moves ? in_middle_period(c, atom) : NULL;
    if (atom->kind != TN_ATOM_MIN && atom->kind != TN_ATOM_MAX)
        return NULL;
    if (left_moves != right_moves)
        return left_moves ? atom->left : atom->right;
    if (!left_moves || rises(atom->left) == rises(atom->right))
        return NULL;
    /* One operand rises and one falls, as in min(i, M - i) or max(min(i, M - i), -i). */
    const tn_index *rising = rises(atom->left) ? atom->left : atom->right;
    const tn_atom *inner = tn_index_as_atom(rising);
    bool is_mirrored = !tn_index_add(c, atom->left, atom->right)->uses.depth ||
                       (inner && inner->kind == TN_ATOM_MIN);
    return is_mirrored ? rising : NULL;
}
