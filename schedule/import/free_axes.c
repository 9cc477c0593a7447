/* Free axes: those of a temporary that have no extents. The survey gives each a huge range. The
 * second import gives it that of the temporary's footprint, which footprint.c has found. */
#include "schedule/import/importer.h"

/* The survey's axes around the statement, as those of the present import. */
static tn_bindings outer_values(const tn_importer *im, const tn_finding *finding) {
    return tn_bind_axes(im->c, finding->outer_axes, tn_axis_indices(im->c, im->scope.axes));
}

void tn_import_needs(tn_importer *im, tn_stage *stage, const tn_definition *definition) {
    const tn_finding *finding = tn_finding_of(im, definition);
    for (int i = 0; !stage->is_unbounded && i < finding->footprint.needs.count; i++) {
        const tn_index *need = tn_index_substitute(im->c, finding->footprint.needs.items[i],
                                                   outer_values(im, finding));
        bool is_implied = false;
        TN_EACH (axis, im->scope.axes)
            is_implied |= axis->var->upper == need;
        if (!is_implied)
            tn_import_limit(im, stage, need, NULL);
    }
}

tn_imported_axis tn_import_free_axis(tn_importer *im, tn_stage *stage,
                                     const tn_definition *definition, int at) {
    tn_context *c = im->c;
    const tn_symbol *symbol = definition->axes.items[at];
    const tn_finding *finding = tn_finding_of(im, definition);
    tn_imported_axis axis = {0};
    if (im->is_survey) {
        tn_interval everywhere = {tn_index_constant(c, -TN_FAR), tn_index_constant(c, TN_FAR)};
        axis = tn_import_range(im, stage, symbol, (tn_loop){0}, everywhere, false);
    } else if (finding->footprint.is_unbounded) {
        stage->is_unbounded = true;
        axis.loop = tn_stage_add_axis(c, stage, symbol->name, NULL, false);
        axis.range = (tn_dimension_range){axis.loop->var, .origin = tn_index_constant(c, 0)};
        im->axes[symbol->id] = axis.loop->var->index;
    } else {
        tn_bindings outer = outer_values(im, finding);
        tn_interval box = finding->footprint.box[at];
        tn_interval range = {tn_index_substitute(c, box.lower, outer),
                             tn_index_plus(c, tn_index_substitute(c, box.upper, outer), 1)};
        axis = tn_import_range(im, stage, symbol, (tn_loop){0}, range, true);
    }
    axis.range.start = axis.range.end = NULL;
    return axis;
}
