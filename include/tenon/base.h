/* Types that every part of Tenon's API shares. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TN_API extern "C" __attribute__((visibility("default")))
#else
#define TN_API __attribute__((visibility("default")))
#endif

/* Element types. TN_BOOL is the type of a test, which no tensor has. */
typedef enum tn_type {
    TN_NO_TYPE,
    TN_F16,
    TN_BF16,
    TN_F32,
    TN_F64,
    TN_I8,
    TN_I16,
    TN_I32,
    TN_I64,
    TN_U8,
    TN_U16,
    TN_U32,
    TN_U64,
    TN_BOOL,
} tn_type;

/* What a compiled kernel returns. On an error it has touched no output. Generated headers declare
 * it too, under the same guard. */
#ifndef TN_RESULT_DEFINED
#define TN_RESULT_DEFINED
typedef enum tn_result {
    TN_OK,
    TN_ERROR_SIZE,      /* an extent is negative, or some index overflows */
    TN_ERROR_BOUNDS,    /* these sizes or scalars would go out of bounds */
    TN_ERROR_OVERLAP,   /* an output overlaps itself or another argument */
    TN_ERROR_ALIGNMENT, /* a pointer breaks its align() promise */
    TN_ERROR_MEMORY,    /* no memory for temporaries */
    TN_ERROR_CPU,       /* the code was built for a newer CPU */
    TN_ERROR_ARGUMENT,  /* a checked call was given the wrong tensor */
} tn_result;
#endif

/* A position in a source file. Calls in C have no column, and give 0. */
typedef struct tn_place {
    const char *file;
    int line, column;
} tn_place;

typedef struct tn_kernel tn_kernel;

/* "f32", "u8", ... */
TN_API const char *tn_type_name(tn_type type);
/* The size of one element in bytes. */
TN_API int tn_type_size(tn_type type);

#endif
