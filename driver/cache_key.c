/* Everything that a kernel's machine code depends on, as text. */
#include "driver/cache.h"
#include "driver/provider.h"
#include "frontend/printer/printer.h"

#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static XXH128_hash_t build_hash;

static const void *start_of(const struct dl_phdr_info *file, const ElfW(Phdr) * segment) {
    return (const void *)(file->dlpi_addr + segment->p_vaddr); // NOLINT(performance-no-int-to-ptr)
}

static bool holds_tenon(const struct dl_phdr_info *file) {
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)holds_tenon - (uintptr_t)start_of(file, segment) < segment->p_memsz)
            return true;
    }
    return false;
}

static bool has_build_id(const struct dl_phdr_info *file, const ElfW(Phdr) * segment) {
    const char *notes = start_of(file, segment);
    size_t mask = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) < segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        if (note->n_type == NT_GNU_BUILD_ID)
            return true;
        at = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        at = (at + note->n_descsz + mask) & ~mask;
    }
    return false;
}

/* The linker's build ID stands for the file that holds Tenon. Without one, its code does. */
static int hash_file(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size, (void)data;
    if (!holds_tenon(file))
        return 0;
    int id_segment = -1;
    for (int i = 0; i < file->dlpi_phnum; i++)
        if (has_build_id(file, &file->dlpi_phdr[i]))
            id_segment = i;
    for (int i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *s = &file->dlpi_phdr[i];
        bool is_read_only = s->p_type == PT_LOAD && (s->p_flags & (PF_R | PF_W)) == PF_R;
        if (id_segment >= 0 ? i == id_segment : is_read_only)
            build_hash = XXH3_128bits_withSeed(start_of(file, s), s->p_filesz, build_hash.low64);
    }
    return 1;
}

static void hash_build(void) {
    dl_iterate_phdr(hash_file, NULL);
}

static void append_compiler(tn_context *c, tn_text *key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hash_build);
    tn_append(c, key, "tenon %s %016" PRIx64 "%016" PRIx64 " llvm %s\n", TENON_VERSION,
              build_hash.high64, build_hash.low64, tn_llvm_version(c));
}

/* The target's other fields follow from these, in one build of Tenon. */
static void append_target(tn_context *c, tn_text *key, const tn_target *target) {
    tn_append(c, key, "target %s %s %s\ncaches %d %" PRId64 " %" PRId64 " %" PRId64 "\n",
              target->name, target->cpu, target->features, target->line_bytes, target->l1_bytes,
              target->l2_bytes, target->l3_bytes);
}

const char *tn_cache_key(tn_compilation *compilation, const tn_request *request) {
    tn_context *c = &compilation->context;
    tn_text key = {0};
    append_compiler(c, &key);
    append_target(c, &key, request->target);
    tn_append(c, &key, "threads %d of %d\n", request->threads, request->target->cores);
    for (int i = 0; i < request->define_count; i++)
        tn_append(c, &key, "define %s %" PRId64 "\n", request->defines[i].name,
                  request->defines[i].value);
    TN_EACH (size, request->kernel->sizes)
        tn_append(c, &key, "size %s\n", size->name);
    tn_kernel_print(c, &key, request->kernel);
    TN_EACH (schedule, request->schedules)
        TN_EACH (step, schedule.steps)
            if (step.kind == TN_STEP_PARTITION) {
                const char *text =
                    tn_find_provider(compilation, step.other, step.where)->intrinsics();
                tn_append(c, &key, "provider %s\n%s\n", step.other, text ? text : "");
            }
    return key.items;
}
