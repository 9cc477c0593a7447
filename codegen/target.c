/* Targets by name, from the tables of the back ends. */
#include "codegen/backend.h"
#include "ir/integer.h"

#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const tn_backend *const tn_backends[TN_BACKEND_COUNT] = {&tn_backend_x86, &tn_backend_aarch64};

typedef uint64_t feature_set; /* by position in the back end's table */
typedef TN_LIST(const char *) names;

enum { LARGEST_L3_SLICE = 32 << 20 };

/* Found once, as a hypervisor makes it slow to ask. */
static struct {
    const tn_backend *backend;
    tn_cpu_bits bits;
    char cpu[64];
    long line_bytes, l1_bytes, l2_bytes, l3_bytes;
} host;

static void examine_host(void) {
    for (int i = 0; i < TN_BACKEND_COUNT; i++)
        if (tn_backends[i]->read_cpu) {
            host.backend = tn_backends[i];
            host.bits = host.backend->read_cpu();
        }
    char *cpu = LLVMGetHostCPUName();
    (void)snprintf(host.cpu, sizeof host.cpu, "%s", cpu);
    LLVMDisposeMessage(cpu);
    host.line_bytes = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
    host.l1_bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    host.l2_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    /* The figure is that of the whole socket, of which a core reaches one slice at speed. */
    host.l3_bytes = tn_smaller(sysconf(_SC_LEVEL3_CACHE_SIZE), LARGEST_L3_SLICE);
}

static const tn_backend *host_backend(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, examine_host);
    return host.backend;
}

/* The back end of this process's architecture; fails if there is none. */
static const tn_backend *backend_of_host(tn_context *c) {
    if (!host_backend())
        tn_fail(c, TN_NOWHERE, "there is no back end for this machine; name a target");
    return host.backend;
}

bool tn_cpu_bits_cover(tn_cpu_bits bits, tn_cpu_bits needed) {
    for (int i = 0; i < TN_CPU_WORDS; i++)
        if (needed.words[i] & ~bits.words[i])
            return false;
    return true;
}

static tn_cpu_bits bits_of(const tn_backend *backend, feature_set features) {
    tn_cpu_bits bits = {0};
    for (int i = 0; i < backend->feature_count; i++)
        for (int word = 0; features >> i & 1 && word < TN_CPU_WORDS; word++)
            bits.words[word] |= backend->features[i].bits.words[word];
    return bits;
}

tn_cpu_bits tn_target_bits(const tn_target *target) {
    feature_set features = 0;
    for (int i = 0; i < target->backend->feature_count; i++)
        if (tn_target_has(target, target->backend->features[i].name))
            features |= (feature_set)1 << i;
    return bits_of(target->backend, features);
}

const char *tn_target_architecture(const tn_target *target) {
    return target->backend->name;
}

bool tn_target_runs_here(const tn_target *target) {
    return target->backend == host_backend() &&
           tn_cpu_bits_cover(host.bits, tn_target_bits(target));
}

static const char *text_before(tn_context *c, const char *text, const char *stops) {
    return tn_format(c, "%.*s", (int)strcspn(text, stops), text);
}

static void list_features(tn_context *c, const tn_backend *backend, names *known) {
    for (int i = 0; i < backend->feature_count; i++)
        TN_PUSH(c, *known, backend->features[i].name);
}

void tn_feature_check(tn_context *c, tn_place where, const char *name) {
    names known = {0};
    for (int b = 0; b < TN_BACKEND_COUNT; b++) {
        list_features(c, tn_backends[b], &known);
        for (char *unused = tn_format(c, "%s", tn_backends[b]->unused_features); unused;)
            TN_PUSH(c, known, strsep(&unused, "+"));
    }
    TN_EACH (feature, known)
        if (!strcmp(feature, name))
            return;
    tn_fail(c, where,
            "unknown feature '%s'%s\n  hint: `tenon targets --target T` lists a target's features",
            name, tn_suggest(c, name, known.items, known.count));
}

static _Noreturn void refuse_feature(tn_context *c, const tn_backend *backend, const char *name) {
    names known = {0};
    list_features(c, backend, &known);
    tn_fail(c, TN_NOWHERE, "unknown %s feature '%s'%s", backend->name, name,
            tn_suggest(c, name, known.items, known.count));
}

/* Adds those in `list`, and all that they imply. */
static feature_set add_features(tn_context *c, const tn_backend *backend, feature_set features,
                                const char *list) {
    while (list) {
        size_t length = strcspn(list, "+");
        int i = 0;
        while (i < backend->feature_count &&
               (strncmp(backend->features[i].name, list, length) != 0 ||
                backend->features[i].name[length]))
            i++;
        if (i == backend->feature_count)
            refuse_feature(c, backend, text_before(c, list, "+"));
        if (!(features >> i & 1))
            features = add_features(c, backend, features | (feature_set)1 << i,
                                    backend->features[i].implies);
        list = list[length] ? list + length + 1 : NULL;
    }
    return features;
}

static const tn_cpu *cpu_named(const tn_backend *backend, const char *name) {
    for (int i = 0; name && i < backend->cpu_count; i++)
        if (!strcmp(backend->cpus[i].name, name))
            return &backend->cpus[i];
    return NULL;
}

/* Those of most cores since 2015. A back end changes what it knows better. */
static const tn_rates TYPICAL_RATES = {.instructions = 5,
                                       .operations = 3,
                                       .multiplies = 2,
                                       .shuffles = 1,
                                       .loads = 2,
                                       .stores = 1,
                                       .gathering = 3,
                                       .latency = 4,
                                       .window = 200,
                                       .streams = 16,
                                       .bytes = {36, 20, 10},
                                       .startup = {0, 12, 40}};

static tn_target *make_target(tn_context *c, const char *name, const tn_backend *backend,
                              const tn_cpu *cpu, feature_set features) {
    const char *suffix = strchr(name, '+');
    features = add_features(c, backend, features, suffix ? suffix + 1 : NULL);
    tn_text text = {0};
    for (int i = 0; i < backend->feature_count; i++)
        if (features >> i & 1)
            tn_append(c, &text, "%s+%s", text.count ? "," : "", backend->features[i].name);
    tn_target *target = TN_MAKE(
        c, tn_target, .name = tn_format(c, "%s", name), .backend = backend, .cpu = cpu->name,
        .features = text.items, .line_bytes = 64, .l1_bytes = (int64_t)cpu->l1_kib << 10,
        .l2_bytes = (int64_t)cpu->l2_kib << 10, .l3_bytes = (int64_t)cpu->l3_kib << 10);
    target->rates = TYPICAL_RATES;
    backend->describe(target);
    for (int b = 0; b < TN_BACKEND_COUNT; b++)
        for (int i = 0; i < tn_backends[b]->instruction_count; i++)
            TN_PUSH(c, target->known_instructions, &tn_backends[b]->instructions[i]);
    for (int i = 0; i < backend->instruction_count; i++)
        if (tn_target_has(target, backend->instructions[i].feature))
            TN_PUSH(c, target->instructions, &backend->instructions[i]);
    for (int i = 0; i < backend->distance_count && !target->distance; i++)
        if (tn_target_has(target, backend->distances[i].feature))
            target->distance = &backend->distances[i];
    return target;
}

static const tn_target *cpu_target(tn_context *c, const char *name, const tn_backend *backend,
                                   const tn_cpu *cpu) {
    feature_set features = 0;
    for (const tn_cpu *older = cpu; older; older = cpu_named(backend, older->base))
        features = add_features(c, backend, features, older->features);
    return make_target(c, name, backend, cpu, features);
}

static const tn_target *host_target(tn_context *c, const char *name) {
    const tn_backend *backend = backend_of_host(c);
    feature_set features = 0;
    for (int i = 0; i < backend->feature_count; i++) {
        feature_set more = add_features(c, backend, features, backend->features[i].name);
        if (tn_cpu_bits_cover(host.bits, bits_of(backend, more)))
            features = more;
    }
    const tn_cpu *cpu = cpu_named(backend, host.cpu);
    tn_target *target = make_target(c, name, backend, cpu ? cpu : backend->cpus, features);
    target->cpu = host.cpu;
    target->cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
    target->line_bytes = host.line_bytes > 0 ? (int)host.line_bytes : target->line_bytes;
    target->l1_bytes = host.l1_bytes > 0 ? host.l1_bytes : target->l1_bytes;
    target->l2_bytes = host.l2_bytes > 0 ? host.l2_bytes : target->l2_bytes;
    target->l3_bytes = host.l3_bytes > 0 ? host.l3_bytes : target->l3_bytes;
    return target;
}

static const tn_backend *backend_named(tn_context *c, const char *name) {
    names known = {0};
    for (int i = 0; i < TN_BACKEND_COUNT; i++) {
        if (!strcmp(tn_backends[i]->name, name))
            return tn_backends[i];
        TN_PUSH(c, known, tn_backends[i]->name);
    }
    tn_fail(c, TN_NOWHERE, "unknown architecture '%s'%s", name,
            tn_suggest(c, name, known.items, known.count));
}

static const tn_target *named_cpu_target(tn_context *c, const char *name, const char *cpu_name) {
    const tn_backend *backend = backend_named(c, text_before(c, name, ":"));
    const tn_cpu *cpu = cpu_named(backend, cpu_name);
    if (cpu)
        return cpu_target(c, name, backend, cpu);
    names known = {0};
    for (int i = 0; i < backend->cpu_count; i++)
        TN_PUSH(c, known, backend->cpus[i].name);
    tn_fail(c, TN_NOWHERE, "unknown target '%s': '%s' is not a known %s CPU%s", name, cpu_name,
            backend->name, tn_suggest(c, cpu_name, known.items, known.count));
}

const tn_target *tn_target_find(tn_context *c, const char *name) {
    const char *base = text_before(c, name, "+"), *colon = strchr(base, ':');
    if (!strcmp(base, "host"))
        return host_target(c, name);
    if (colon)
        return named_cpu_target(c, name, colon + 1);
    names known = {0};
    TN_PUSH(c, known, "host");
    for (int b = 0; b < TN_BACKEND_COUNT; b++)
        for (int i = 0; i < tn_backends[b]->cpu_count; i++) {
            const tn_cpu *cpu = &tn_backends[b]->cpus[i];
            if (cpu->level && !strcmp(cpu->level, base))
                return cpu_target(c, name, tn_backends[b], cpu);
            if (cpu->level)
                TN_PUSH(c, known, cpu->level);
            else if (!strcmp(cpu->name, base))
                tn_fail(c, TN_NOWHERE, "unknown target '%s'; did you mean '%s:%s'?", name,
                        tn_backends[b]->name, name);
        }
    tn_fail(c, TN_NOWHERE, "unknown target '%s'%s", name,
            tn_suggest(c, base, known.items, known.count));
}

const tn_target *tn_baseline_target(tn_context *c, const tn_backend *backend) {
    return tn_target_find(c, backend->cpus[0].level);
}

tn_targets tn_target_variants(tn_context *c, const char *architecture) {
    const tn_backend *backend = architecture ? backend_named(c, architecture) : backend_of_host(c);
    tn_targets targets = {0};
    for (int i = 0; i < backend->variant_count; i++)
        TN_PUSH(c, targets, tn_target_find(c, backend->variants[i]));
    return targets;
}

tn_targets tn_target_list(tn_context *c) {
    tn_targets targets = {0};
    for (int b = 0; b < TN_BACKEND_COUNT; b++)
        for (int i = 0; i < tn_backends[b]->cpu_count; i++) {
            const tn_cpu *cpu = &tn_backends[b]->cpus[i];
            const char *name =
                cpu->level ? cpu->level : tn_format(c, "%s:%s", tn_backends[b]->name, cpu->name);
            TN_PUSH(c, targets, cpu_target(c, name, tn_backends[b], cpu));
        }
    return targets;
}
