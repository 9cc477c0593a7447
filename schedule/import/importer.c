/* The importer's bookkeeping: names, stages, scopes, versions and the survey's findings. */
#include "schedule/import/importer.h"

#include "schedule/names.h"

const char *tn_import_fresh_name(tn_importer *im, const char *owner, const char *suffix) {
    const tn_kernel *kernel = im->pipeline->kernel;
    if (!im->names.count) {
        TN_EACH (array, kernel->arrays)
            tn_name_intern(im->c, &im->names, array->name, NULL);
        TN_EACH (definition, kernel->definitions)
            tn_name_intern(im->c, &im->names, definition->name ? definition->name : "", NULL);
    }
    return tn_name_fresh(im->c, &im->names, owner, suffix);
}

tn_stage *tn_import_new_stage(tn_importer *im, const char *name, tn_stage_kind kind, tn_type type,
                              tn_place where) {
    tn_stage *stage = tn_stage_new(im->c, im->pipeline->stages.count, name, kind, type, where);
    tn_stage_set_home(stage, im->scope.home);
    TN_PUSH(im->c, im->pipeline->stages, stage);
    return stage;
}

void tn_import_finish(tn_importer *im, const tn_stage *stage) {
    TN_PUSH(im->c, im->pipeline->order, stage->id);
    *tn_map_slot(im->c, &im->scopes, stage, NULL) =
        tn_duplicate(im->c, &im->scope, sizeof im->scope);
}

void tn_import_set_scope(tn_importer *im, tn_scope scope) {
    /* With no spare capacity, a push cannot overwrite the lists of the scope that ends here. */
    TN_UNSHARE(scope.axes);
    TN_UNSHARE(scope.limits);
    im->scope = scope;
}

void tn_import_overwrite(tn_importer *im, tn_stage *stage, const tn_array *array) {
    tn_array_history *state = &im->arrays[array->id];
    stage->old = state->latest;
    stage->tensor = state->latest ? state->latest->tensor : stage->tensor;
    state->latest = stage;
}

tn_finding *tn_finding_of(tn_importer *im, const tn_definition *definition) {
    const void **finding = tn_map_slot(im->c, im->findings, definition, NULL);
    if (!*finding)
        *finding = TN_NEW(im->c, tn_finding, 1);
    return (tn_finding *)*finding;
}
