/* Reads a GGUF file of version 3 in place. Each function ends the program on a bad file. */
#ifndef BENCH_GGUF_H
#define BENCH_GGUF_H

#include <stddef.h>
#include <stdint.h>

typedef struct gguf_file {
    const char *path;
    const unsigned char *bytes;
    size_t size;
    size_t pairs, tensors, data; /* where each part starts */
    uint64_t pair_count, tensor_count;
} gguf_file;

typedef struct gguf_tensor {
    const char *format; /* "F32", "F16", "Q8_0", "Q4_0" or "Q4_K" */
    int64_t rows, row_bytes;
    const void *data;
} gguf_tensor;

gguf_file gguf_open(const char *path);

/* The value of a key that holds a u32 or an f32. */
double gguf_number(const gguf_file *file, const char *key);

gguf_tensor gguf_find(const gguf_file *file, const char *name);

#endif
