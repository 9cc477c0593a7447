/* Ready-made kernels that move a tensor from one layout to another.
 *
 * A call that fails returns null or false, and writes the reason to `error`, which may be null. */
#ifndef TENON_CONVERT_H
#define TENON_CONVERT_H

#include <tenon/compile.h>
#include <tenon/layout.h>

/* In the shape of a conversion: an extent that is passed at run time. */
#define TN_RUN_TIME_EXTENT INT64_MIN

/* Compiles `int convert(const void *source, void *destination, int64_t run_time_extents...)`.
 * `shape` has an extent for each capital of `from`, or else is the source's stored shape. */
TN_API tn_module *tn_convert_compile(tn_type type, int rank, const int64_t *shape, const char *from,
                                     const char *to, const tn_options *options,
                                     char error[TN_MESSAGE_BYTES]);
/* The same as a kernel, to show or build. Its errors come through tn_error(). */
TN_API tn_kernel *tn_convert_kernel(const char *name, tn_type type, int rank, const int64_t *shape,
                                    const char *from, const char *to);

enum { TN_INFO_MAX_RANK = 12 };

/* A dense row-major tensor: [batch dimensions..., rows, columns], or one row. All zero is empty. */
typedef struct tn_tensor_info {
    tn_type type;
    int rank;
    int64_t shape[TN_INFO_MAX_RANK];
} tn_tensor_info;

/* A compiled Transpose1xW or Interleave4x4. Many threads may run it at once. */
typedef struct tn_packer tn_packer;

/* Transpose1xW sends [y][x] to [x / W][y * W + x % W], with zero bytes past the last column.
 * `width` is W, a multiple of 16 bytes' worth of elements; 0 means 16 bytes' worth.
 * Validation compiles nothing. It accepts an empty destination, which _new fills in. */
TN_API bool tn_transpose1xw_shape(const tn_tensor_info *source, tn_tensor_info *destination,
                                  int width, char error[TN_MESSAGE_BYTES]);
TN_API bool tn_transpose1xw_validate(const tn_tensor_info *source,
                                     const tn_tensor_info *destination, int width,
                                     char error[TN_MESSAGE_BYTES]);
TN_API tn_packer *tn_transpose1xw_new(const tn_tensor_info *source, tn_tensor_info *destination,
                                      int width, const tn_options *options,
                                      char error[TN_MESSAGE_BYTES]);

/* Interleave4x4 sends [y][x] to [y / 4][4 * x + y % 4], with zero bytes past the last row. */
TN_API bool tn_interleave4x4_shape(const tn_tensor_info *source, tn_tensor_info *destination,
                                   char error[TN_MESSAGE_BYTES]);
TN_API bool tn_interleave4x4_validate(const tn_tensor_info *source,
                                      const tn_tensor_info *destination,
                                      char error[TN_MESSAGE_BYTES]);
TN_API tn_packer *tn_interleave4x4_new(const tn_tensor_info *source, tn_tensor_info *destination,
                                       const tn_options *options, char error[TN_MESSAGE_BYTES]);

/* A window on the source: from `begin` up to `end` in each of its dimensions. Each bound is a
 * multiple of `step`, or the end of the dimension. */
typedef struct tn_subrange {
    int64_t begin, end, step;
} tn_subrange;

typedef struct tn_subwindow {
    tn_subrange ranges[TN_INFO_MAX_RANK];
} tn_subwindow;

/* The whole source. The step is W or 4 where blocks are cut, and else 1. */
TN_API tn_subwindow tn_packer_window(const tn_packer *packer);
/* Share number `part` of `parts` nearly equal ones. Empty if there is no such share. */
TN_API tn_subrange tn_subrange_part(tn_subrange range, int part, int parts);

/* Moves the elements in `window` on the calling thread, and touches no others; or, for a null
 * window, all of them, with the threads that the options allow. The pointers are those of the whole
 * tensors. Returns a tn_result: TN_ERROR_BOUNDS for a window outside the source or off
 * its steps. */
TN_API int tn_packer_run(const tn_packer *packer, const void *source, void *destination,
                         const tn_subwindow *window);
TN_API void tn_packer_free(tn_packer *packer);

#endif
