/* What the schedules for moving data share. */
#ifndef TN_AUTOSCHEDULE_MOVE_MOVE_H
#define TN_AUTOSCHEDULE_MOVE_MOVE_H

#include "autoschedule/view.h"

/* streaming.c */

enum { TN_NEVER = -1, TN_TYPICAL_L3_BYTES = 32 << 20 };

/* The least size of the output at which to store past the cache, or TN_NEVER. `aliases` says that
 * its rows would evict each other. */
int64_t tn_streamed_bytes(const tn_stage_view *v, bool aliases);
void tn_stream_above(const tn_stage_view *v, int64_t bytes);
/* Whether each row of the output starts at the same place in a cache line. */
bool tn_is_line_aligned(const tn_stage_view *v);

/* tile.c. A tile is a width for each plain dimension. */

int64_t *tn_unit_widths(const tn_stage_view *v);
int64_t tn_count_tile(const tn_stage_view *v, const int64_t *widths);
/* The elements that half of the registers hold. */
int64_t tn_tile_room(const tn_stage_view *v);
/* Widens the tile along an access's innermost dimensions until it covers `wanted` elements of it.
 * Unless `is_tile`, the widths are those of a block of tiles, which may go by guessed extents. */
void tn_cover(const tn_stage_view *v, int access, int64_t wanted, int64_t *widths, bool is_tile);
/* Tensorizes the loops inside the parallel ones with the micro-kernel `name`, if the stage fits it.
 * They become a function, which equal copies share. It needs that many `vector_loops` innermost. */
void tn_name_micro_kernel(tn_stage_view *v, const char *name, int vector_loops);

#endif
