#include "ir/step.h"

#include <inttypes.h>
#include <string.h>

const tn_step_form tn_step_forms[TN_STEP_COUNT] = {
    [TN_STEP_SPLIT] = {"split", "ln", .result_count = 2},
    [TN_STEP_REORDER] = {"reorder", "*", .result_count = 0},
    [TN_STEP_FUSE] = {"fuse", "*", .result_count = 1},
    [TN_STEP_UNROLL] = {"unroll", "l", .result_count = 0},
    [TN_STEP_VECTORIZE] = {"vectorize", "l", .result_count = 0},
    [TN_STEP_PARALLEL] = {"parallel", "l#", .result_count = 0},
    [TN_STEP_INLINE] = {"inline", "", .result_count = 0},
    [TN_STEP_COMPUTE_ROOT] = {"compute_root", "", .result_count = 0},
    [TN_STEP_COMPUTE_AT] = {"compute_at", "tl", .joins = true},
    [TN_STEP_STORE_AT] = {"store_at", "tl", .joins = true},
    [TN_STEP_EPILOGUE] = {"epilogue", "t", .joins = true},
    [TN_STEP_PACK] = {"pack", "t?", .result_count = 1},
    [TN_STEP_WINDOW] = {"window", "t?", .result_count = 1},
    [TN_STEP_CACHE_WRITE] = {"cache_write", "l", .result_count = 1},
    [TN_STEP_RFACTOR] = {"rfactor", "l", .result_count = 1},
    [TN_STEP_SUBTOTAL] = {"subtotal", "l", .result_count = 0},
    [TN_STEP_UNSIGN] = {"unsign", "t", .result_count = 1},
    [TN_STEP_SIGN] = {"sign", "t", .result_count = 1},
    [TN_STEP_UNBIAS] = {"unbias", "t", .result_count = 0},
    [TN_STEP_PREFETCH] = {"prefetch", "tln", .result_count = 0},
    [TN_STEP_STREAM] = {"stream", "#", .result_count = 0},
    [TN_STEP_TENSORIZE] = {"tensorize", "?i", .result_count = 0},
    [TN_STEP_PARTITION] = {"partition", "p", .result_count = 0},
    [TN_STEP_COMPUTE_WITH] = {"compute_with", "tl", .joins = true},
    [TN_STEP_FACTOR] = {"factor", "*", .result_count = 1, .only_rewrites = true},
    [TN_STEP_HOIST] = {"hoist", "l", .result_count = 1, .only_rewrites = true},
    [TN_STEP_RESHAPE] = {"reshape", "ln", .result_count = 1, .only_rewrites = true},
    [TN_STEP_WRITE_OUT] = {"write_out", "", .only_rewrites = true},
    [TN_STEP_TRACK] = {"track", "", .only_rewrites = true},
    [TN_STEP_UNSWITCH] = {"unswitch", "", .only_rewrites = true},
    [TN_STEP_SKEW] = {"skew", "l", .only_rewrites = true},
    [TN_STEP_NARROW] = {"narrow", "", .only_rewrites = true},
    [TN_STEP_ABSORB] = {"absorb", "t", .joins = true, .only_rewrites = true},
    [TN_STEP_PAIR] = {"pair", "t", .result_count = 1, .joins = true, .only_rewrites = true},
    [TN_STEP_SHARE] = {"share", "t", .result_count = 1, .joins = true, .only_rewrites = true},
    [TN_STEP_EMBED] = {"embed", "t", .joins = true, .only_rewrites = true},
    [TN_STEP_CONDENSE] = {"condense", "", .only_rewrites = true},
    [TN_STEP_SQUEEZE] = {"squeeze", "l", .only_rewrites = true},
    [TN_STEP_DISTRIBUTE] = {"distribute", "l#", .edits_kernel = true},
    [TN_STEP_RENAME] = {"rename", "", .edits_kernel = true},
    [TN_STEP_WEAVE] = {"weave", "", .edits_kernel = true},
    [TN_STEP_EXPAND] = {"expand", "", .edits_kernel = true},
    [TN_STEP_ENCLOSE] = {"enclose", "tln", .edits_kernel = true},
    [TN_STEP_ADVANCE] = {"advance", "ln", .edits_kernel = true},
    [TN_STEP_DEFER] = {"defer", "ln", .edits_kernel = true},
};

static bool same_name(const char *a, const char *b) {
    return a && b ? !strcmp(a, b) : a == b;
}

static bool same_step(const tn_step *a, const tn_step *b) {
    bool is_same = a->kind == b->kind && a->amount == b->amount && same_name(a->stage, b->stage) &&
                   same_name(a->other, b->other) && same_name(a->results[0], b->results[0]) &&
                   same_name(a->results[1], b->results[1]) && a->loops.count == b->loops.count;
    TN_EACH (loop, a->loops)
        is_same = is_same && same_name(loop, b->loops.items[loop_at]);
    return is_same;
}

bool tn_steps_equal(tn_steps a, tn_steps b) {
    for (int i = 0; a.count == b.count && i < a.count; i++)
        if (!same_step(&a.items[i], &b.items[i]))
            return false;
    return a.count == b.count;
}

void tn_step_print(tn_context *c, tn_text *text, const tn_step *step) {
    const tn_step_form *form = &tn_step_forms[step->kind];
    if (step->results[1])
        tn_append(c, text, "%s, %s = ", step->results[0], step->results[1]);
    else if (step->results[0])
        tn_append(c, text, "%s = ", step->results[0]);
    if (step->stage)
        tn_append(c, text, "%s.", step->stage);
    tn_append(c, text, "%s(", form->name);
    const char *comma = "";
    for (const char *argument = form->arguments; *argument; argument++) {
        if (*argument == 'n' || (*argument == '#' && step->amount))
            tn_append(c, text, "%s%" PRId64, comma, step->amount);
        else if (*argument == 't' || *argument == 'i' || *argument == 'p')
            tn_append(c, text, "%s%s", comma, step->other);
        else if (*argument != '#')
            TN_EACH (loop, step->loops)
                tn_append(c, text, "%s%s", loop_at ? ", " : comma, loop);
        comma = *argument == '?' && !step->loops.count ? comma : ", ";
    }
    tn_append(c, text, ")");
}
