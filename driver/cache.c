/* An entry is one file, named after the hash of its key. It holds a checksum of the rest, the key
 * itself with a zero after it, and the object. Files appear by renaming, so there are no locks. */
#include "driver/cache.h"

#include "driver/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SUFFIX ".tenon"
#define UNFINISHED ".XXXXXX"

enum { DEFAULT_BYTES = 64 << 20, HASH_DIGITS = 32, ABANDONED_SECONDS = 3600 };

struct tn_cache {
    const char *folder, *path;
    tn_bytes key;
    int64_t limit;
};

const tn_cache *tn_cache_open(tn_compilation *compilation, const tn_request *request) {
    tn_context *c = &compilation->context;
    const tn_options *options = &compilation->options;
    const char *folder = options->cache;
    if (!folder || !*folder)
        return NULL;
    if (!tn_make_folders(c, folder))
        tn_fail(c, TN_NOWHERE, "cannot make the cache folder '%s': %s", folder, strerror(errno));
    const char *key = tn_cache_key(compilation, request);
    size_t key_bytes = strlen(key) + 1;
    XXH128_hash_t hash = XXH3_128bits(key, key_bytes);
    const char *path =
        tn_format(c, "%s/%016" PRIx64 "%016" PRIx64 SUFFIX, folder, hash.high64, hash.low64);
    return TN_MAKE(c, tn_cache, folder, path, {key, key_bytes},
                   options->cache_bytes ? options->cache_bytes : DEFAULT_BYTES);
}

/* Code that another user could have written is never run. */
static bool is_trusted(const struct stat *file) {
    return S_ISREG(file->st_mode) && file->st_uid == geteuid() &&
           !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/* The file system's own clock is too coarse to order entries. */
static void mark_used(int descriptor) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(descriptor, times);
}

static bool read_entry(tn_context *c, const tn_cache *cache, tn_bytes *entry) {
    struct stat file;
    if (lstat(cache->path, &file) || !is_trusted(&file) || file.st_size > cache->limit)
        return false;
    size_t size = (size_t)file.st_size;
    char *bytes = tn_allocate(c, size + 1);
    int descriptor = open(cache->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return false;
    bool is_whole = !fstat(descriptor, &file) && is_trusted(&file) &&
                    read(descriptor, bytes, size + 1) == (ssize_t)size;
    if (is_whole)
        mark_used(descriptor);
    close(descriptor);
    *entry = (tn_bytes){bytes, size};
    return is_whole;
}

bool tn_cache_fetch(tn_context *c, const tn_cache *cache, tn_bytes *object) {
    tn_bytes entry;
    XXH128_hash_t checksum;
    size_t object_at = sizeof checksum + cache->key.size;
    if (!read_entry(c, cache, &entry) || entry.size <= object_at)
        return false;
    const char *rest = entry.data + sizeof checksum;
    checksum = XXH3_128bits(rest, entry.size - sizeof checksum);
    if (memcmp(entry.data, &checksum, sizeof checksum) != 0 ||
        memcmp(rest, cache->key.data, cache->key.size) != 0)
        return false;
    size_t size = entry.size - object_at;
    *object = (tn_bytes){tn_duplicate(c, entry.data + object_at, size + 1), size};
    return true;
}

typedef struct resident {
    const char *name;
    int64_t bytes;
    struct timespec used;
} resident;

static int compare_use(const void *a, const void *b) {
    struct timespec x = ((const resident *)a)->used, y = ((const resident *)b)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? -1 : 1;
    return (x.tv_nsec > y.tv_nsec) - (x.tv_nsec < y.tv_nsec);
}

static bool is_entry_name(const char *name, const char *suffix) {
    return strspn(name, "0123456789abcdef") == HASH_DIGITS &&
           !strncmp(name + HASH_DIGITS, SUFFIX, strlen(SUFFIX)) &&
           strlen(name + HASH_DIGITS) == strlen(suffix);
}

static void close_folder(void *folder) {
    closedir(folder);
}

/* Touches only files that are named as entries are. */
static void evict(tn_compilation *compilation, const tn_cache *cache) {
    tn_context *c = &compilation->context;
    void **held = tn_hold(compilation, close_folder);
    DIR *folder = *held = opendir(cache->folder);
    int descriptor = folder ? dirfd(folder) : -1;
    if (descriptor < 0)
        return;
    TN_LIST(resident) residents = {0};
    int64_t total = 0;
    for (const struct dirent *found; (found = readdir(folder));) {
        const char *name = found->d_name;
        struct stat file;
        bool is_unfinished = is_entry_name(name, SUFFIX UNFINISHED);
        if ((!is_unfinished && !is_entry_name(name, SUFFIX)) ||
            fstatat(descriptor, name, &file, AT_SYMLINK_NOFOLLOW))
            continue;
        if (!is_unfinished) {
            TN_PUSH(c, residents, (resident){tn_format(c, "%s", name), file.st_size, file.st_mtim});
            total += file.st_size;
        } else if (time(NULL) - file.st_mtime > ABANDONED_SECONDS) {
            unlinkat(descriptor, name, 0);
        }
    }
    if (!residents.count || total <= cache->limit)
        return;
    qsort(residents.items, (size_t)residents.count, sizeof(resident), compare_use);
    for (int i = 0; i < residents.count && total > cache->limit; i++)
        if (!unlinkat(descriptor, residents.items[i].name, 0) || errno == ENOENT)
            total -= residents.items[i].bytes;
}

void tn_cache_store(tn_compilation *compilation, const tn_cache *cache, tn_bytes object) {
    tn_context *c = &compilation->context;
    XXH128_hash_t checksum;
    size_t size = sizeof checksum + cache->key.size + object.size;
    char *entry = tn_allocate(c, size), *rest = entry + sizeof checksum;
    memcpy(mempcpy(rest, cache->key.data, cache->key.size), object.data, object.size);
    checksum = XXH3_128bits(rest, size - sizeof checksum);
    memcpy(entry, &checksum, sizeof checksum);

    char *unfinished = tn_format(c, "%s" UNFINISHED, cache->path);
    int descriptor = (int64_t)size <= cache->limit ? mkostemp(unfinished, O_CLOEXEC) : -1;
    if (descriptor >= 0) {
        bool is_written = tn_write_all(descriptor, (tn_bytes){entry, size});
        mark_used(descriptor);
        if (close(descriptor) || !is_written || rename(unfinished, cache->path))
            unlink(unfinished);
    }
    evict(compilation, cache);
}
