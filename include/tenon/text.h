/* The text form: kernels, intrinsics and schedules as strings. */
#ifndef TENON_TEXT_H
#define TENON_TEXT_H

#include <tenon/base.h>

/* The most text that one call parses. */
enum { TN_MAX_SOURCE_BYTES = 4 << 20 };

/* The kernels and intrinsics of one text. Its functions and tables have been expanded in them. */
typedef struct tn_program tn_program;

/* Keeps a copy of the text, and of `file`, which names it in errors and may be null. Returns null
 * only when there is no memory, and every call accepts that. */
TN_API tn_program *tn_parse(const char *text, size_t size, const char *file);
/* Frees the program with its kernels and intrinsics. */
TN_API void tn_program_free(tn_program *program);
/* The error that stopped parsing, or null. A program with an error has no kernels. */
TN_API const char *tn_program_error(const tn_program *program);

/* In order of declaration. An unknown name or index gives null. */
TN_API int tn_program_kernel_count(const tn_program *program);
TN_API tn_kernel *tn_program_kernel_at(const tn_program *program, int index);
TN_API tn_kernel *tn_program_kernel(const tn_program *program, const char *name);
TN_API int tn_program_intrinsic_count(const tn_program *program);
TN_API tn_kernel *tn_program_intrinsic_at(const tn_program *program, int index);
TN_API tn_kernel *tn_program_intrinsic(const tn_program *program, const char *name);

/* The only kernel of a text, or its only intrinsic if it has no kernel. Errors come through
 * tn_error(); the caller frees it with tn_kernel_free(). */
TN_API tn_kernel *tn_kernel_parse(const char *text);

/* Adds `schedule` blocks, with any intrinsics that they need, after the kernel's other schedules.
 * The text may instead be bare steps, which join its latest schedule. False on an error. */
TN_API bool tn_add_schedule(tn_kernel *kernel, const char *text);

/* A complete kernel with its schedules and the intrinsics they use, as text that parses to the same
 * kernel. The kernel owns the text. Null on an error. */
TN_API const char *tn_kernel_text(tn_kernel *kernel);

#endif
