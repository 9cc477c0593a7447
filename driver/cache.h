/* The JIT's objects, kept in a folder that many processes may share. */
#ifndef TN_DRIVER_CACHE_H
#define TN_DRIVER_CACHE_H

#include "driver/translation.h"

/* The place of one request in the cache. */
typedef struct tn_cache tn_cache;

/* Null if the options name no folder. Makes the folder, or fails. */
const tn_cache *tn_cache_open(tn_compilation *compilation, const tn_request *request);

/* False unless there is a whole entry for exactly this request, which this user wrote. */
bool tn_cache_fetch(tn_context *c, const tn_cache *cache, tn_bytes *object);

/* Adds the entry if it can, and removes the least recently used ones that no longer fit. */
void tn_cache_store(tn_compilation *compilation, const tn_cache *cache, tn_bytes object);

/* Text that holds everything on which the code depends, for the kernel's own schedules. */
const char *tn_cache_key(tn_compilation *compilation, const tn_request *request);

#endif
