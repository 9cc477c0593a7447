/* A *version* is the kernel compiled for one shape: one value of each open size. Versions lie in a
 * hash table and stay until the module is freed, so a call finds its own without a lock. Only a
 * call that finds none tries the lock, to count its shape, and it never waits. */
#include "driver/specializer.h"

#include "driver/clock.h"
#include "frontend/printer/printer.h"
#include "ir/integer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/dsl.h>
#include <tenon/text.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A shape is compiled once it has had this many calls, which together took this long. */
enum { FEWEST_CALLS = 3, WATCHED_SHAPES = 64 };
static const double least_seconds = 0.005;

typedef struct version {
    tn_module *module; /* null if the kernel does not compile for these sizes */
    int64_t sizes[];
} version;

typedef struct watched {
    uint64_t hash;
    int64_t calls;
    double seconds;
} watched;

typedef struct tn_specializer {
    const tn_module *general;
    int size_count;
    uint64_t mask;             /* the size of the table, less one */
    _Atomic(version *) *table; /* at most half full */
    atomic_int room;           /* how many more versions may be added */
    atomic_int made;           /* how many versions have a module */
    tn_image *forwarder;

    pthread_mutex_t lock; /* over the rest */
    watched shapes[WATCHED_SHAPES];
    const char *text; /* of the kernel, which its owner may change or free */
    tn_options options;
    tn_define *defines; /* those of the options, and then one for each open size */
} tn_specializer;

/* Moves `at` to the entry for the sizes, which is empty if this gives null. */
static const version *find(const tn_specializer *s, const int64_t *sizes, uint64_t *at) {
    for (;; ++*at) {
        const version *v = atomic_load_explicit(&s->table[*at & s->mask], memory_order_acquire);
        int same = 0;
        while (v && same < s->size_count && v->sizes[same] == sizes[same])
            same++;
        if (!v || same == s->size_count)
            return v;
    }
}

static void add_version(tn_specializer *s, const int64_t *sizes, uint64_t hash) {
    size_t bytes = (size_t)s->size_count * sizeof *sizes;
    version *v = find(s, sizes, &hash) || !s->room ? NULL : malloc(sizeof *v + bytes);
    if (!v)
        return;
    memcpy(v->sizes, sizes, bytes);
    for (int i = 0; i < s->size_count; i++)
        s->defines[s->options.define_count - s->size_count + i].value = sizes[i];
    tn_kernel *kernel = tn_kernel_parse(s->text);
    v->module = tn_jit(kernel, &s->options);
    tn_kernel_free(kernel);
    s->made += v->module != NULL;
    s->room--;
    atomic_store_explicit(&s->table[hash & s->mask], v, memory_order_release);
}

/* Two shapes may hash to one record. Each call of the newcomer then takes half its own time off the
 * record, which it gets once that is used up. So a rare shape does not evict a frequent one. */
static void note_call(tn_specializer *s, const int64_t *sizes, uint64_t hash, double seconds) {
    watched *shape = &s->shapes[hash % WATCHED_SHAPES];
    if (shape->hash != hash && shape->seconds > seconds) {
        shape->seconds -= seconds / 2;
        return;
    }
    if (shape->hash != hash)
        *shape = (watched){.hash = hash};
    shape->seconds += seconds;
    if (++shape->calls >= FEWEST_CALLS && shape->seconds >= least_seconds) {
        add_version(s, sizes, hash);
        *shape = (watched){0};
    }
}

__attribute__((noinline)) static int call_and_watch(tn_specializer *s, void *const *arguments,
                                                    const int64_t *sizes, uint64_t hash) {
    double start = tn_now();
    int result = tn_module_call_general(s->general, arguments);
    double seconds = tn_now() - start;
    if (result == TN_OK && !pthread_mutex_trylock(&s->lock)) {
        note_call(s, sizes, hash, seconds);
        pthread_mutex_unlock(&s->lock);
    }
    return result;
}

int tn_specializer_call(tn_specializer *s, void *const *arguments) {
    int64_t sizes[s->size_count];
    for (int i = 0; i < s->size_count; i++)
        memcpy(&sizes[i], arguments[s->general->signature.parameter_count + i], sizeof *sizes);
    uint64_t hash = XXH3_64bits(sizes, sizeof sizes);
    const version *v = find(s, sizes, &(uint64_t){hash});
    if (v)
        return tn_module_call_general(v->module ? v->module : s->general, arguments);
    if (!atomic_load_explicit(&s->room, memory_order_relaxed))
        return tn_module_call_general(s->general, arguments);
    return call_and_watch(s, arguments, sizes, hash);
}

static const char *keep(tn_context *c, const char *text) {
    return text ? tn_format(c, "%s", text) : NULL;
}

typedef struct attachment {
    tn_module *module;
    const tn_request *request;
    tn_links links;
    const char *text;
} attachment;

static void copy_options(tn_context *c, tn_specializer *s, const attachment *a) {
    const tn_options *given = &a->request->compilation->options;
    const tn_call_signature *signature = &a->module->signature;
    TN_LIST(tn_define) defines = {0};
    for (int i = 0; i < a->request->define_count; i++)
        TN_PUSH(c, defines,
                (tn_define){keep(c, a->request->defines[i].name), a->request->defines[i].value});
    for (int i = signature->parameter_count; i < signature->slots.count; i++)
        TN_PUSH(c, defines, (tn_define){.name = signature->slots.items[i].argument.name});
    tn_links links = {0};
    TN_EACH (link, a->links)
        TN_PUSH(c, links, (tn_link){keep(c, link.symbol), link.address});
    tn_names libraries = {0};
    for (int i = 0; i < given->library_count; i++)
        TN_PUSH(c, libraries, keep(c, given->libraries[i]));
    s->defines = defines.items;
    s->options = (tn_options){.target = keep(c, given->target),
                              .threads = given->threads,
                              .defines = defines.items,
                              .define_count = defines.count,
                              .links = links.items,
                              .link_count = links.count,
                              .libraries = libraries.items,
                              .library_count = libraries.count,
                              .cache = keep(c, given->cache),
                              .cache_bytes = given->cache_bytes};
}

static void make_specializer(void *data) {
    const attachment *a = data;
    tn_context *c = &a->module->arena;
    const tn_call_signature *signature = &a->module->signature;
    int most = a->request->compilation->options.specializations,
        entries = tn_power_of_two(2 * (int64_t)most);
    tn_specializer *s =
        TN_MAKE(c, tn_specializer, .general = a->module,
                .size_count = signature->slots.count - signature->parameter_count,
                .mask = (uint64_t)entries - 1, .table = TN_NEW(c, _Atomic(version *), entries),
                .room = most, .lock = PTHREAD_MUTEX_INITIALIZER, .text = keep(c, a->text));
    copy_options(c, s, a);
    a->module->specializer = s;
}

/* A function with the kernel's own parameters, which passes them on as an array. */
static void load_forwarder(tn_context *c, const tn_target *target, tn_module *module) {
    tn_function *function =
        TN_MAKE(c, tn_function, .name = module->signature.name, .body = tn_statement_nothing());
    TN_EACH (slot, module->signature.slots) {
        tn_argument a = slot.argument;
        bool is_tensor = tn_argument_is_tensor(&a);
        TN_PUSH(c, function->parameters,
                (tn_function_parameter){
                    is_tensor ? tn_buffer_new(c, a.name, a.type, TN_STORAGE_ARGUMENT, NULL) : NULL,
                    is_tensor ? NULL : tn_var_typed(c, a.name, a.type)});
    }
    tn_unit unit = {function->name, .is_jit = true,
                    .forward = {(tn_function_pointer)tn_specializer_call, module->specializer}};
    TN_PUSH(c, unit.variants, (tn_variant){target, {(const tn_function **)&function, 1, 1}});
    module->specializer->forwarder = tn_image_load(c, tn_emit(c, &unit, TN_EMIT_OBJECT), NULL, 0);
    module->typed[TN_ENTRY_MAIN] = tn_image_find(c, module->specializer->forwarder, function->name);
}

void tn_specializer_attach(tn_compilation *compilation, const tn_request *request, tn_links links,
                           tn_module *module) {
    tn_context *c = &compilation->context;
    tn_text text = {0};
    tn_kernel_print(c, &text, request->kernel);
    if (!tn_try(&module->arena, make_specializer,
                &(attachment){module, request, links, text.items}))
        tn_fail(c, TN_NOWHERE, "%s", module->arena.error);
    load_forwarder(c, request->target, module);
}

void tn_specializer_free(tn_specializer *s) {
    for (uint64_t i = 0; s && i <= s->mask; i++) {
        version *v = s->table[i];
        tn_module_free(v ? v->module : NULL);
        free(v);
    }
    tn_image_free(s ? s->forwarder : NULL);
}

int tn_module_specializations(const tn_module *module) {
    return module && module->specializer ? module->specializer->made : 0;
}
