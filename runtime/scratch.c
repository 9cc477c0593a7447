/* Scratch memory. Blocks are kept between calls, because faulting in fresh pages can take longer
 * than the kernel that uses them. There is no lock, and so nothing for a fork to leave held. */
#include <tenon/runtime.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, HUGE_PAGE_BYTES = 2 << 20, SLOT_COUNT = 64, MOST_KEPT_BYTES = 1 << 30 };

/* Stands just before the memory that is handed out. */
typedef struct block {
    _Alignas(ALIGNMENT) size_t bytes;
} block;

/* Only whoever has taken a block out of its slot may look into it; others go by `bytes`, which may
 * be out of date. */
static struct slot {
    _Atomic(block *) kept;
    atomic_size_t bytes;
} slots[SLOT_COUNT];
static atomic_size_t kept_bytes;
static atomic_uint next_victim;

static block *take(struct slot *slot) {
    block *taken = atomic_exchange(&slot->kept, NULL);
    if (taken)
        kept_bytes -= taken->bytes;
    return taken;
}

static bool keep(block *spare) {
    size_t bytes = spare->bytes;
    if (atomic_fetch_add(&kept_bytes, bytes) + bytes <= MOST_KEPT_BYTES)
        for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++) {
            block *empty = NULL;
            if (!slot->kept && atomic_compare_exchange_strong(&slot->kept, &empty, spare)) {
                atomic_store_explicit(&slot->bytes, bytes, memory_order_relaxed);
                return true;
            }
        }
    kept_bytes -= bytes;
    return false;
}

/* A block suits a request of at least about half its size. A smaller one might hold on to it for
 * long, while large requests have to allocate. */
static bool suits(size_t bytes, size_t wanted) {
    return bytes >= wanted && bytes / 2 <= wanted + ALIGNMENT;
}

static block *reuse(size_t bytes) {
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++) {
        block *taken = slot->kept && suits(slot->bytes, bytes) ? take(slot) : NULL;
        if (taken && suits(taken->bytes, bytes))
            return taken;
        free(taken);
    }
    return NULL;
}

/* Drops a block that is a little too small, so that growing sizes leave no trail of them. */
static void evict_outgrown(size_t bytes) {
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++)
        if (slot->kept && suits(bytes, slot->bytes)) {
            free(take(slot));
            return;
        }
}

static block *allocate(size_t bytes) {
    size_t total = sizeof(block) + bytes, huge = total / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE_BYTES : ALIGNMENT, total))
        return NULL;
    if (huge)
        madvise(memory, huge, MADV_HUGEPAGE);
    block *fresh = memory;
    fresh->bytes = bytes;
    return fresh;
}

void *tn_scratch_acquire(size_t bytes) {
    if (bytes > SIZE_MAX / 4)
        return NULL;

    block *found = reuse(bytes);
    if (!found) {
        evict_outgrown(bytes);
        found = allocate(bytes);
    }
    if (!found) {
        tn_scratch_trim();
        found = allocate(bytes);
    }
    return found ? found + 1 : NULL;
}

void tn_scratch_release(void *memory) {
    if (!memory)
        return;
    block *spare = (block *)memory - 1;
    for (int tries = 0; spare->bytes <= MOST_KEPT_BYTES && tries <= SLOT_COUNT; tries++) {
        if (keep(spare))
            return;
        free(take(&slots[next_victim++ % SLOT_COUNT]));
    }
    free(spare);
}

__attribute__((destructor)) void tn_scratch_trim(void) {
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++)
        free(take(slot));
}
