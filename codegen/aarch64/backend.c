/* The AArch64 back end: NEON, with its dot-product and matrix extensions. */
#include "codegen/builder.h"

#include <llvm-c/Target.h>
#include <string.h>
#include <sys/auxv.h>

/* The words of tn_cpu_bits are the low halves of Linux's capability words. */
enum { HWCAP, HWCAP2 };

static const tn_feature features[] = {
    {.name = "fp-armv8"},
    {.name = "neon", .implies = "fp-armv8"},
    {"aes", "neon", TN_CPU_BIT(HWCAP, 3)},
    {"sha2", "neon", TN_CPU_BIT(HWCAP, 6)},
    {"crc", NULL, TN_CPU_BIT(HWCAP, 7)},
    {"fullfp16", "neon", TN_CPU_BIT(HWCAP, 10)},
    {"rdm", "neon", TN_CPU_BIT(HWCAP, 12)},
    {"complxnum", "neon", TN_CPU_BIT(HWCAP, 14)},
    {"sha3", "sha2", TN_CPU_BIT(HWCAP, 17)},
    {"dotprod", "neon", TN_CPU_BIT(HWCAP, 20)},
    {"fp16fml", "fullfp16", TN_CPU_BIT(HWCAP, 23)},
    {"i8mm", "neon", TN_CPU_BIT(HWCAP2, 13)},
    {"bf16", "neon", TN_CPU_BIT(HWCAP2, 14)},
};

static const tn_cpu cpus[] = {
    {"generic", NULL, "neon", 64, 512, 4096, "aarch64"},
    {"cortex-a53", "generic", "crc", 32, 512, 512, NULL},
    {"cortex-a57", "cortex-a53", NULL, 32, 1024, 1024, NULL},
    {"cortex-a72", "cortex-a53", NULL, 32, 1024, 1024, NULL},
    {"cortex-a73", "cortex-a53", NULL, 64, 1024, 1024, NULL},
    {"a64fx", "cortex-a53", "fullfp16+rdm+complxnum", 64, 1024, 8192, NULL},
    {"cortex-a55", "cortex-a53", "fullfp16+rdm+dotprod", 32, 128, 2048, NULL},
    {"cortex-a75", "cortex-a55", NULL, 64, 256, 2048, NULL},
    {"cortex-a76", "cortex-a55", NULL, 64, 512, 2048, NULL},
    {"cortex-a77", "cortex-a55", NULL, 64, 512, 4096, NULL},
    {"cortex-a78", "cortex-a55", NULL, 64, 512, 4096, NULL},
    {"cortex-x1", "cortex-a55", NULL, 64, 1024, 8192, NULL},
    {"neoverse-n1", "cortex-a55", NULL, 64, 1024, 32768, NULL},
    {"apple-m1", "cortex-a55", "fp16fml+complxnum", 128, 3072, 8192, NULL},
    {"apple-m2", "apple-m1", "i8mm+bf16", 128, 4096, 8192, NULL},
    {"apple-m3", "apple-m2", NULL, 128, 4096, 8192, NULL},
    {"apple-m4", "apple-m2", NULL, 128, 4096, 8192, NULL},
    {"ampere1", "cortex-a55", "complxnum+i8mm+bf16", 64, 2048, 16384, NULL},
    {"neoverse-v1", "cortex-a55", "fp16fml+complxnum+i8mm+bf16", 64, 1024, 32768, NULL},
    {"neoverse-v2", "neoverse-v1", NULL, 64, 1024, 32768, NULL},
    {"neoverse-v3", "neoverse-v1", NULL, 64, 2048, 32768, NULL},
    {"neoverse-n2", "neoverse-v1", NULL, 64, 1024, 32768, NULL},
    {"neoverse-n3", "neoverse-v1", NULL, 64, 1024, 32768, NULL},
    {"cortex-a510", "neoverse-v1", NULL, 32, 128, 4096, NULL},
    {"cortex-a520", "neoverse-v1", NULL, 32, 128, 4096, NULL},
    {"cortex-a710", "neoverse-v1", NULL, 64, 512, 8192, NULL},
    {"cortex-a715", "neoverse-v1", NULL, 64, 512, 8192, NULL},
    {"cortex-a720", "neoverse-v1", NULL, 64, 512, 8192, NULL},
    {"cortex-x2", "neoverse-v1", NULL, 64, 1024, 8192, NULL},
    {"cortex-x3", "neoverse-v1", NULL, 64, 1024, 8192, NULL},
    {"cortex-x4", "neoverse-v1", NULL, 64, 2048, 8192, NULL},
};

static const char *const variants[] = {"aarch64+dotprod+i8mm+bf16", "aarch64+dotprod", "aarch64"};

#define NEON "llvm.aarch64.neon."

static const tn_instruction instructions[] = {
    {"smmla", NEON "smmla.v4i32.v16i8", "cab", "i8mm", TN_I8, TN_I8, TN_I32, 2, 2, .depth = 8},
    {"ummla", NEON "ummla.v4i32.v16i8", "cab", "i8mm", TN_U8, TN_U8, TN_I32, 2, 2, .depth = 8},
    {"usmmla", NEON "usmmla.v4i32.v16i8", "cab", "i8mm", TN_U8, TN_I8, TN_I32, 2, 2, .depth = 8},
    {"bfmmla", NEON "bfmmla", "cab", "bf16", TN_BF16, TN_BF16, TN_F32, 2, 2, 4, .is_relaxed = true},
    /* Only the last operand of these can come from a single lane, and `a` is the repeated one. */
    {"sdot", NEON "sdot.v4i32.v16i8", "cba", "dotprod", TN_I8, TN_I8, TN_I32, 1, 4, .depth = 4},
    {"udot", NEON "udot.v4i32.v16i8", "cba", "dotprod", TN_U8, TN_U8, TN_I32, 1, 4, .depth = 4},
    {"usdot", NEON "usdot.v4i32.v16i8", "cab", "i8mm", TN_U8, TN_I8, TN_I32, 1, 4, .depth = 4},
    {"bfdot", NEON "bfdot.v4f32.v8bf16", "cba", "bf16", TN_BF16, TN_BF16, TN_F32, 1, 4, 2,
     .is_relaxed = true},
};

static void initialize_llvm(void) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static void describe(tn_target *target) {
    target->vector_bytes = 16;
    target->vector_registers = 32;
    target->has_fma = true;
    target->has_lane_fma = true;
    bool is_apple = starts_with(target->cpu, "apple");
    bool is_wide =
        is_apple || starts_with(target->cpu, "neoverse-v") || starts_with(target->cpu, "cortex-x");
    target->rates.operations = target->rates.multiplies = target->rates.shuffles = is_wide ? 4 : 2;
    target->rates.loads = is_wide ? 3 : 2;
    target->rates.instructions = is_wide ? 8 : 4;
    target->line_bytes = is_apple ? 128 : target->line_bytes;
}

static tn_abilities abilities(const tn_target *target) {
    (void)target;
    return (tn_abilities){
        .rounds = true,
        .converts_f16 = true,
        .propagates_nan = true,
        .saturates_casts = true,
        .permutes_bytes = true,
        .steps_pointers = true,
        .streams_unaligned = true,
        .window_bytes = 64,
    };
}

/* LLVM's model of the N1 moves loads so early that a full tile spills. The A76 is the same core. */
static const char *tuned_as(const char *cpu) {
    return strcmp(cpu, "neoverse-n1") ? cpu : "cortex-a76";
}

#ifdef __aarch64__
static tn_cpu_bits read_capabilities(void) {
    return (tn_cpu_bits){{(uint32_t)getauxval(AT_HWCAP), (uint32_t)getauxval(AT_HWCAP2)}};
}
#else
#define read_capabilities NULL
#endif

static LLVMValueRef emit_capabilities(tn_emitter *e, int entry) {
    LLVMValueRef word = tn_llvm_library(e, "getauxval", e->i64, TN_VALUES(tn_llvm_i64(e, entry)));
    return LLVMBuildTrunc(e->b, word, e->i32, "");
}

static void emit_read_cpu(tn_emitter *e, LLVMValueRef words[TN_CPU_WORDS]) {
    words[HWCAP] = emit_capabilities(e, AT_HWCAP);
    words[HWCAP2] = emit_capabilities(e, AT_HWCAP2);
}

static LLVMValueRef emit_permute(tn_emitter *e, LLVMValueRef window, LLVMValueRef picks) {
    LLVMValueRef operands[5] = {[4] = picks};
    for (int i = 0; i < 4; i++)
        operands[i] = tn_llvm_slice(e, window, 16 * i, 16);
    return tn_llvm_operation(e, "llvm.aarch64.neon.tbl4", operands, TN_COUNT(operands));
}

const tn_backend tn_backend_aarch64 = {
    .name = "aarch64",
    .triple = "aarch64-unknown-linux-gnu",
    .intrinsic_prefix = "llvm.aarch64.",
    .assembly_prologue = "\t.arch armv8.6-a+fp16+fp16fml+aes+sha3\n",
    .vector_constraint = "w",
    /* A paired load of vectors takes more micro-operations than two single ones. */
    .tuning = ",+disable-ldp",
    .unused_features = "sve+sve2+sme+sme2",
    .features = features,
    .feature_count = TN_COUNT(features),
    .cpus = cpus,
    .cpu_count = TN_COUNT(cpus),
    .variants = variants,
    .variant_count = TN_COUNT(variants),
    .instructions = instructions,
    .instruction_count = TN_COUNT(instructions),
    /* BTI, PAC and GCS. The first two add only hints, which older CPUs pass over. */
    .protection = {{"branch-target-enforcement", "sign-return-address", "guarded-control-stack"},
                   {{"branch-target-enforcement", ""},
                    {"sign-return-address", "non-leaf"},
                    {"sign-return-address-key", "a_key"},
                    {"guarded-control-stack", ""}}},
    .initialize_llvm = initialize_llvm,
    .describe = describe,
    .abilities = abilities,
    .tuned_as = tuned_as,
    .read_cpu = read_capabilities,
    .emit_read_cpu = emit_read_cpu,
    .emit_permute = emit_permute,
};
