/* From a kernel to its pipeline. */
#ifndef TN_SCHEDULE_IMPORT_PIPELINE_H
#define TN_SCHEDULE_IMPORT_PIPELINE_H

#include "schedule/pipeline.h"

/* Fails unless each read is in bounds, or can be shown to be by a condition on entry. */
const tn_pipeline *tn_pipeline_new(tn_context *c, const tn_kernel *kernel, const tn_target *target,
                                   const tn_define *defines, int define_count);

/* The same kernel with the same fixed sizes, under the premises. It may lie in another context. */
const tn_pipeline *tn_pipeline_under(tn_context *c, const tn_pipeline *general,
                                     tn_premises premises);

/* What steps have made of the kernel, over the same variables. It makes the same reads and stores,
 * so it has the same conditions. */
const tn_pipeline *tn_pipeline_edited(const tn_pipeline *general, const tn_kernel *edited);

/* An integer term that reads no tensor, given the value of each axis by its id; or null. */
const tn_index *tn_pipeline_index(const tn_pipeline *pipeline, const tn_index **axes,
                                  const tn_term *term);

/* The test of a schedule's `when`. */
const tn_node *tn_pipeline_test(const tn_pipeline *pipeline, const tn_term *test);

/* Marks, by symbol id, the sizes in the extents of the parameters, and perhaps in their strides. */
bool *tn_sizes_in(tn_context *c, const tn_kernel *kernel, bool only_const, bool with_strides);

#endif
