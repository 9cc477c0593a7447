/* What the parts that write the page share. */
#ifndef TN_DRIVER_REPORT_PAGE_H
#define TN_DRIVER_REPORT_PAGE_H

#include "driver/report/report.h"

/* Text that is safe between tags and in a quoted attribute. All of the user's goes through here. */
const char *tn_html_text(tn_context *c, const char *text);

/* Appends an SVG figure of the stage's blocks and tiles or, for a pack, of its order in memory. */
void tn_draw_stage(tn_text *page, const tn_case_cost *cost, const tn_stage_cost *stage);

#endif
