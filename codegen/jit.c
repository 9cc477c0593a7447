/* Loads objects into this process through one ORC session. Each image has a library to itself, so
 * names never clash, and one mapping, so that its code can always reach its data. Nothing in it is
 * written after linking, so all of it gets one protection. Linux then merges neighbouring images,
 * and they hardly count against its limit on mappings. */
#include "codegen/machine.h"
#include "codegen/object.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tenon/runtime.h>
#include <unistd.h>

#define MAPPINGS_HINT "  hint: free some modules, or raise vm.max_map_count"

/* ORC cannot destroy a library through its C API, so an emptied one waits to be used again. */
typedef struct library {
    LLVMOrcJITDylibRef orc;
    struct library *next_spare;
} library;

struct tn_image {
    library *library;
    uint8_t *mapping, *text;
    size_t bytes, used;
    int function_count;
    tn_object_function functions[]; /* the exported ones, followed by their names */
};

static struct {
    pthread_mutex_t lock;
    LLVMOrcLLJITRef jit;
    LLVMOrcExecutionSessionRef orc;
    library *spare;
    unsigned library_count;
    tn_image *loading;
    char complaint[512];
    atomic_bool is_exiting;
} session = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Each section starts a cache line, so that code lies alike in every image. */
static uint8_t *place(uintptr_t size, unsigned alignment) {
    tn_image *image = session.loading;
    size_t unit = alignment > TN_BUFFER_ALIGNMENT ? alignment : TN_BUFFER_ALIGNMENT;
    size_t start = (image->used + unit - 1) / unit * unit;
    if (start + size > image->bytes)
        return NULL;
    image->used = start + size;
    return image->mapping + start;
}

static uint8_t *place_code(void *unused, uintptr_t size, unsigned alignment, unsigned id,
                           const char *name) {
    (void)unused, (void)id, (void)name;
    return session.loading->text = place(size, alignment);
}

static uint8_t *place_data(void *unused, uintptr_t size, unsigned alignment, unsigned id,
                           const char *name, LLVMBool is_constant) {
    (void)unused, (void)id, (void)name, (void)is_constant;
    return place(size, alignment);
}

/* Left to make_executable: after a failure here, ORC would not withdraw the unwind tables. */
static LLVMBool protect_later(void *unused, char **message) {
    (void)unused, (void)message;
    return false;
}

static void *no_context(void *unused) {
    return unused;
}

static void do_nothing(void *unused) {
    (void)unused;
}

static LLVMOrcObjectLayerRef create_linker(void *unused, LLVMOrcExecutionSessionRef orc,
                                           const char *triple) {
    (void)triple;
    LLVMOrcObjectLayerRef linker =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
            orc, unused, no_context, do_nothing, place_code, place_data, protect_later, do_nothing);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker,
                                                            LLVMCreateGDBRegistrationListener());
    return linker;
}

static void note_complaint(void *unused, LLVMErrorRef error) {
    (void)unused;
    char *message = LLVMGetErrorMessage(error);
    if (!*session.complaint)
        snprintf(session.complaint, sizeof session.complaint, "%s", message);
    LLVMDisposeErrorMessage(message);
}

/* Runs before LLVM's link to the debugger is destroyed; an image freed later must not use it. */
static void note_exit(void) {
    session.is_exiting = true;
}

static void start_session(tn_context *c) {
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, NULL);
    tn_machine_check(c, "cannot start the JIT", LLVMOrcCreateLLJIT(&session.jit, builder));
    session.orc = LLVMOrcLLJITGetExecutionSession(session.jit);
    LLVMOrcExecutionSessionSetErrorReporter(session.orc, note_complaint, NULL);
    atexit(note_exit);
}

static library *take_library(tn_context *c) {
    library *taken = session.spare;
    if (taken) {
        session.spare = taken->next_spare;
        return taken;
    }
    const char *name = tn_format(c, "image %u", session.library_count++);
    if (!(taken = malloc(sizeof *taken)))
        tn_fail(c, TN_NOWHERE, "out of memory");
    taken->orc = LLVMOrcExecutionSessionCreateBareJITDylib(session.orc, name);
    return taken;
}

/* Linked here, so they resolve even if the process does not export them. */
#define LINK(function) {#function, (tn_function_pointer)(function)}
static const tn_link own_links[] = {
    LINK(tn_thread_count),
    LINK(tn_parallel_for),
    LINK(tn_scratch_acquire),
    LINK(tn_scratch_release),
    LINK(aligned_alloc),
    LINK(free),
    LINK(memcpy),
};

tn_function_pointer tn_link_address(const tn_link *links, int count, const char *symbol) {
    for (int i = 0; i < count; i++)
        if (links[i].address && links[i].symbol && !strcmp(links[i].symbol, symbol))
            return links[i].address;
    return NULL;
}

typedef struct loading {
    tn_context *c;
    tn_bytes bytes;
    const tn_link *links;
    int link_count;
    tn_object object;
    tn_image *image;
    uintptr_t *addresses; /* of the object's imports */
} loading;

static uintptr_t resolve(const loading *job, const char *symbol) {
    tn_function_pointer address = tn_link_address(job->links, job->link_count, symbol);
    address = address ? address : tn_link_address(own_links, TN_COUNT(own_links), symbol);
    address = address ? address : (tn_function_pointer)dlsym(RTLD_DEFAULT, symbol);
    if (!address && strcmp(symbol, "_GLOBAL_OFFSET_TABLE_") != 0)
        tn_fail(job->c, TN_NOWHERE,
                "unresolved symbol '%s'\n  hint: give its address, or link the library that has it",
                symbol);
    return (uintptr_t)address;
}

static void define_imports(const loading *job) {
    size_t count = (size_t)job->object.imports.count;
    LLVMOrcCSymbolMapPair *pairs = TN_NEW(job->c, LLVMOrcCSymbolMapPair, count);
    for (size_t i = 0; i < count; i++)
        pairs[i] = (LLVMOrcCSymbolMapPair){
            LLVMOrcExecutionSessionIntern(session.orc, job->object.imports.items[i]),
            {job->addresses[i], {LLVMJITSymbolGenericFlagsExported, 0}}};
    LLVMOrcMaterializationUnitRef imports = LLVMOrcAbsoluteSymbols(pairs, count);
    LLVMErrorRef error = LLVMOrcJITDylibDefine(job->image->library->orc, imports);
    if (error)
        LLVMOrcDisposeMaterializationUnit(imports);
    tn_machine_check(job->c, "cannot load the compiled code", error);
}

static void note_lookup(LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, size_t count,
                        void *unused) {
    (void)found, (void)count;
    if (error)
        note_complaint(unused, error);
}

/* ORC links an object, on this thread, when one of its symbols is first looked up. The lookup takes
 * over the reference to the name. */
static void link_now(const loading *job) {
    LLVMOrcCJITDylibSearchOrderElement where = {job->image->library->orc,
                                                LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcCLookupSetElement what = {
        LLVMOrcExecutionSessionIntern(session.orc, job->image->functions[0].name),
        LLVMOrcSymbolLookupFlagsRequiredSymbol};
    session.loading = job->image;
    *session.complaint = 0;
    LLVMOrcExecutionSessionLookup(session.orc, LLVMOrcLookupKindStatic, &where, 1, &what, 1,
                                  note_lookup, NULL);
    session.loading = NULL;
    if (*session.complaint || !job->image->text)
        tn_fail(job->c, TN_NOWHERE, "cannot load the compiled code: %s", session.complaint);
}

static void add_to_session(void *data) {
    loading *job = data;
    if (!session.jit)
        start_session(job->c);
    job->image->library = take_library(job->c);
    if (job->object.imports.count)
        define_imports(job);
    LLVMMemoryBufferRef copy =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(job->bytes.data, job->bytes.size, "kernel");
    tn_machine_check(job->c, "cannot load the compiled code",
                     LLVMOrcLLJITAddObjectFile(session.jit, job->image->library->orc, copy));
    link_now(job);
}

static void add_under_lock(void *data) {
    loading *job = data;
    pthread_mutex_lock(&session.lock);
    bool succeeded = tn_try(job->c, add_to_session, job);
    pthread_mutex_unlock(&session.lock);
    if (!succeeded)
        tn_rethrow(job->c);
}

/* perf reads this file to name code that is in no library. It is written only on request. */
static void tell_perf(const loading *job) {
    const char *wanted = secure_getenv("TENON_PERF_MAP");
    if (!wanted || !*wanted || !strcmp(wanted, "0"))
        return;
    int file = open(tn_format(job->c, "/tmp/perf-%d.map", getpid()),
                    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    TN_EACH (function, job->object.functions)
        dprintf(file, "%zx %zx %s\n", (size_t)(job->image->text + function.offset),
                (size_t)function.size, function.name);
    close(file);
}

static tn_image *new_image(tn_context *c, tn_object object) {
    size_t count = 0, bytes = sizeof(tn_image);
    TN_EACH (function, object.functions)
        if (function.is_exported) {
            count++;
            bytes += sizeof function + strlen(function.name) + 1;
        }
    if (!count)
        tn_fail(c, TN_NOWHERE, "cannot load the compiled code: it has no function");
    tn_image *image = calloc(1, bytes);
    if (!image)
        tn_fail(c, TN_NOWHERE, "out of memory");
    char *names = (char *)(image->functions + count);
    TN_EACH (function, object.functions)
        if (function.is_exported) {
            image->functions[image->function_count++] =
                (tn_object_function){names, function.offset, function.size, true};
            names = stpcpy(names, function.name) + 1;
        }
    return image;
}

/* Changing a mapping takes no memory, but it may split one in two. */
static void make_executable(tn_context *c, const tn_image *image) {
    __builtin___clear_cache((char *)image->mapping, (char *)image->mapping + image->used);
    if (mprotect(image->mapping, image->bytes, PROT_READ | PROT_EXEC))
        tn_fail(c, TN_NOWHERE, "cannot load the compiled code: %s",
                errno == ENOMEM ? "the process has too many memory mappings\n" MAPPINGS_HINT
                                : "the system does not let this process make memory executable");
}

static void load(void *data) {
    loading *job = data;
    job->addresses = TN_NEW(job->c, uintptr_t, job->object.imports.count);
    for (int i = 0; i < job->object.imports.count; i++)
        job->addresses[i] = resolve(job, job->object.imports.items[i]);
    /* Twice the object leaves room for padding and for a stub at each relocation. Pages that stay
     * untouched cost nothing. */
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = (2 * job->bytes.size / page + 2) * page;
    void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        tn_fail(
            job->c, TN_NOWHERE,
            "cannot load the compiled code: out of memory, or of memory mappings\n" MAPPINGS_HINT);
    job->image->mapping = mapping;
    job->image->bytes = bytes;
    if (!tn_machine_try(job->c, add_under_lock, job))
        tn_rethrow(job->c);
    make_executable(job->c, job->image);
    tell_perf(job);
}

tn_image *tn_image_load(tn_context *c, tn_bytes object, const tn_link *links, int link_count) {
    loading job = {c, object, links, link_count, .object = tn_object_read(c, object)};
    job.image = new_image(c, job.object);
    if (!tn_try(c, load, &job)) {
        tn_image_free(job.image);
        tn_rethrow(c);
    }
    return job.image;
}

tn_function_pointer tn_image_find(tn_context *c, tn_image *image, const char *symbol) {
    for (int i = 0; i < image->function_count; i++)
        if (!strcmp(image->functions[i].name, symbol))
            return (tn_function_pointer)(image->text + image->functions[i].offset);
    tn_fail(c, TN_NOWHERE, "the compiled code has no function '%s'", symbol);
}

static void return_library(void *data) {
    library *emptied = data;
    pthread_mutex_lock(&session.lock);
    LLVMErrorRef error = LLVMOrcJITDylibClear(emptied->orc);
    if (error)
        LLVMConsumeError(error);
    LLVMOrcSymbolStringPoolClearDeadEntries(
        LLVMOrcExecutionSessionGetSymbolStringPool(session.orc));
    emptied->next_spare = session.spare;
    session.spare = emptied;
    pthread_mutex_unlock(&session.lock);
}

void tn_image_free(tn_image *image) {
    if (!image)
        return;
    /* At exit the mapping stays, as the unwinder still has the address of its tables. */
    bool stays = session.is_exiting;
    if (image->library && !stays)
        stays = !tn_machine_try(&(tn_context){0}, return_library, image->library);
    if (image->mapping && !stays)
        munmap(image->mapping, image->bytes);
    free(image);
}
