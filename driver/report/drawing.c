/* A stage as a drawing: what it computes at a time, then each block of that in turn, down to the
 * tile and its vectors. */
#include "driver/report/measure.h"
#include "driver/report/page.h"

#include <math.h>

/* In pixels: a rectangle's longer side, a panel's width, and the room above and below it. */
enum { SIDE = 120, PANEL = 190, TOP = 32, CAPTION = 40 };
enum { MOST_CELLS = 24, MOST_PANELS = 5 };

/* A rectangle of elements, cut into cells. */
typedef struct panel {
    const char *title, *note;
    double rows, columns, cell_rows, cell_columns;
    bool shows_order; /* of the cells in memory */
} panel;

typedef TN_LIST(panel) panels;

/* Height over width. The square root keeps long, thin shapes readable. */
static double aspect_of(panel p) {
    return fmin(fmax(sqrt(p.rows / p.columns), 0.15), 4);
}

static void draw_panel(tn_context *c, tn_text *page, panel p, int left, bool is_last) {
    double down = fmin(ceil(p.rows / p.cell_rows), MOST_CELLS);
    double across = fmin(ceil(p.columns / p.cell_columns), MOST_CELLS);
    double aspect = aspect_of(p);
    double width = SIDE / fmax(aspect, 1), height = SIDE * fmin(aspect, 1);
    double x = across < MOST_CELLS ? width * fmin(p.cell_columns / p.columns, 1) : width / across;
    double y = down < MOST_CELLS ? height * fmin(p.cell_rows / p.rows, 1) : height / down;
    /* Whole numbers, since a locale could give fractions a comma. They are tenths of a pixel. */
    tn_append(c, page,
              "<g transform='translate(%d %d)'><text y='-9'>%s</text><g transform='scale(.1)'>"
              "<rect class='all' width='%.0f' height='%.0f'/><rect class='cell' width='%.0f' "
              "height='%.0f'/><path class='grid' d='",
              left, TOP, tn_html_text(c, p.title), 10 * width, 10 * height, 10 * x, 10 * y);
    for (int i = 1; i < across; i++)
        tn_append(c, page, "M%.0f 0V%.0f", 10 * i * x, 10 * height);
    for (int i = 1; i < down; i++)
        tn_append(c, page, "M0 %.0fH%.0f", 10 * i * y, 10 * width);
    tn_append(c, page, "'/><path class='order' d='");
    for (int i = 0; p.shows_order && i < down && i < 4; i++)
        tn_append(c, page, "%c%.0f %.0fH%.0f", i ? 'L' : 'M', 5 * x, 10 * (i + 0.5) * y,
                  10 * width - 5 * x);
    tn_append(c, page,
              "'/></g><text y='%d'>%.0f &#215; %.0f</text><text class='dim' y='%d'>%s</text>",
              (int)height + 16, p.rows, p.columns, (int)height + 32, tn_html_text(c, p.note));
    if (!is_last)
        tn_append(c, page, "<text class='dim' x='%d' y='14'>&#8594;</text>",
                  (SIDE + PANEL) / 2 - 6);
    tn_append(c, page, "</g>");
}

/* A pack lies in memory as panels, each a row after a row. */
static panels pack_panels(tn_values *v, const tn_bounded_stage *b) {
    double count = 1, rows = 1, columns = 1;
    const tn_loop *last = NULL;
    TN_EACH (extent, b->memory.shape) {
        double n = tn_extent_number(v, extent);
        const tn_loop *axis = b->stage->result_axes.items[extent_at]->packed;
        while (axis && axis->parent)
            axis = axis->parent;
        /* Neighbouring parts of one axis make one side. */
        if (n <= 1 || (axis && axis == last)) {
            columns *= fmax(n, 1);
            continue;
        }
        last = axis;
        count *= rows;
        rows = columns;
        columns = n;
    }
    panels all = {0};
    if (count > 1)
        TN_PUSH(v->c, all,
                (panel){"the pack", tn_format(v->c, "%.0f panels", count), rows, count * columns,
                        rows, columns, false});
    TN_PUSH(v->c, all,
            (panel){count > 1 ? "one panel" : "the pack", "contiguous, row by row", rows, columns,
                    1, 1, true});
    return all;
}

/* How many values of an axis the loops from `position` inwards cover. */
static double covered(tn_values *v, const tn_bounded_stage *b, const tn_loop *axis, int position) {
    if (!axis)
        return 1;
    tn_context *c = v->c;
    const tn_index *value = tn_index_substitute(c, axis->var->index, b->values);
    tn_interval range = tn_index_interval(c, value, (tn_ranges){0}, b->depth + position);
    double whole = fmax(tn_extent_number(v, tn_bounded_loop_of(b, axis)->span), 1);
    return range.lower && range.upper
               ? fmax(
                     fmin(tn_index_number(v, tn_index_sub(c, range.upper, range.lower)) + 1, whole),
                     1)
               : whole;
}

/* The two axes to draw: those with the innermost loops. Either may be null. */
static void choose_axes(const tn_bounded_stage *b, const tn_loop **down, const tn_loop **across) {
    *down = *across = NULL;
    for (int p = b->nest.count - 1; p >= 0; p--)
        for (int a = b->stage->all_axes.count - 1; a >= 0; a--) {
            const tn_loop *axis = b->stage->all_axes.items[a];
            const tn_bounded_loop *loop = b->nest.items[p];
            if (!*down && axis != *across && loop->counter && tn_loop_descends(loop->loop, axis) &&
                (!axis->reduces || loop->kind == TN_LOOP_VECTOR))
                *(*across ? down : across) = axis;
        }
}

/* The position of the first loop that is unrolled, vectorized or an intrinsic's, or the end. */
static int tile_start(const tn_bounded_stage *b) {
    TN_EACH (loop, b->nest)
        if (tn_loop_is_tiled(loop) || (b->schedule->pattern && loop_at >= b->vector_start))
            return loop_at;
    return b->nest.count;
}

/* From the outside in: each panel shows one cell of the panel before it. */
static panels tile_panels(tn_values *v, const tn_stage_cost *stage) {
    tn_context *c = v->c;
    const tn_bounded_stage *b = stage->b;
    const tn_loop *down, *across;
    choose_axes(b, &down, &across);
    panel p = {tn_format(c, "%s%s%s", down ? down->name : "", down ? " by " : "",
                         across ? across->name : "one element"),
               .rows = covered(v, b, down, 0), covered(v, b, across, 0)};
    panels all = {0};
    int tile = tile_start(b);
    const char *loops = NULL; /* the names of those that cut `p` into cells */
    for (int at = 0; at < tile; at++) {
        const tn_bounded_loop *loop = b->nest.items[at];
        double rows = covered(v, b, down, at + 1), columns = covered(v, b, across, at + 1);
        if (loops && rows == p.cell_rows && columns == p.cell_columns)
            continue;
        if (!loops && rows == p.rows && columns == p.columns)
            continue;
        /* A panel shows one cut of each axis. */
        bool cuts_again = loops && ((rows < p.cell_rows && p.cell_rows < p.rows) ||
                                    (columns < p.cell_columns && p.cell_columns < p.columns));
        if (cuts_again && all.count < MOST_PANELS - 2) {
            TN_PUSH(c, all, p);
            p = (panel){"block", .rows = p.cell_rows, p.cell_columns};
            loops = NULL;
        }
        loops = tn_format(c, "%s%s%s%s", loops ? loops : "", loops ? ", " : "",
                          tn_loop_is_threaded(loop) ? "parallel " : "", loop->name);
        p.note = loops;
        p.cell_rows = rows;
        p.cell_columns = columns;
    }
    if (loops) {
        TN_PUSH(c, all, p);
        p = (panel){"tile", .rows = p.cell_rows, p.cell_columns};
    }
    if (loops && tile == b->nest.count)
        return all;
    bool is_extern = tn_pattern_is_extern(b->schedule->pattern);
    p.cell_rows = is_extern ? p.rows : 1;
    p.cell_columns = is_extern ? p.columns : ceil(stage->used_lanes);
    p.note = is_extern               ? "one call"
             : stage->used_lanes > 1 ? tn_format(c, "vectors of %.0f", p.cell_columns)
                                     : "scalars";
    TN_PUSH(c, all, p);
    return all;
}

void tn_draw_stage(tn_text *page, const tn_case_cost *cost, const tn_stage_cost *stage) {
    tn_values v = tn_values_new(cost->lowered->plan->pipeline, cost->sizes);
    tn_context *c = v.c;
    panels all =
        stage->b->stage->kind == TN_STAGE_PACK ? pack_panels(&v, stage->b) : tile_panels(&v, stage);
    int width = all.count * PANEL, height = 0;
    TN_EACH (p, all)
        height = (int)fmax(height, TOP + SIDE * fmin(aspect_of(p), 1) + CAPTION);
    tn_append(c, page,
              "<svg role='img' aria-label='The loops of %s' width='%d' viewBox='0 0 %d %d'>",
              tn_html_text(c, stage->b->stage->name), width, width, height);
    TN_EACH (p, all)
        draw_panel(c, page, p, p_at * PANEL + 2, p_at == all.count - 1);
    tn_append(c, page, "</svg>\n");
}
