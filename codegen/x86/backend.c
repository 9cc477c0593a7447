/* The x86-64 back end: SSE2, AVX2 and AVX-512. */
#include "codegen/builder.h"
#include "codegen/x86/x86.h"

#include <llvm-c/Target.h>
#include <string.h>

enum { YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

static const tn_feature features[] = {
    {.name = "sse"},
    {.name = "sse2", .implies = "sse"},
    {"sse3", "sse2", TN_CPU_BIT(LEAF_1_ECX, 0)},
    {"ssse3", "sse3", TN_CPU_BIT(LEAF_1_ECX, 9)},
    {"sse4.1", "ssse3", TN_CPU_BIT(LEAF_1_ECX, 19)},
    {"sse4.2", "sse4.1", TN_CPU_BIT(LEAF_1_ECX, 20)},
    {"crc32", NULL, TN_CPU_BIT(LEAF_1_ECX, 20)},
    {"popcnt", NULL, TN_CPU_BIT(LEAF_1_ECX, 23)},
    {"pclmul", "sse2", TN_CPU_BIT(LEAF_1_ECX, 1)},
    {"aes", "sse2", TN_CPU_BIT(LEAF_1_ECX, 25)},
    {"sha", "sse2", TN_CPU_BIT(LEAF_7_EBX, 29)},
    {"gfni", "sse2", TN_CPU_BIT(LEAF_7_ECX, 8)},
    {"movbe", NULL, TN_CPU_BIT(LEAF_1_ECX, 22)},
    {"lzcnt", NULL, TN_CPU_BIT(EXTENDED_ECX, 5)},
    {"bmi", NULL, TN_CPU_BIT(LEAF_7_EBX, 3)},
    {"bmi2", NULL, TN_CPU_BIT(LEAF_7_EBX, 8)},
    {"avx", "sse4.2", {{[LEAF_1_ECX] = 1U << 28, [SAVED_STATE] = YMM_STATE}}},
    {"f16c", "avx", TN_CPU_BIT(LEAF_1_ECX, 29)},
    {"fma", "avx", TN_CPU_BIT(LEAF_1_ECX, 12)},
    {"avx2", "avx", TN_CPU_BIT(LEAF_7_EBX, 5)},
    {"vaes", "avx2+aes", TN_CPU_BIT(LEAF_7_ECX, 9)},
    {"vpclmulqdq", "avx+pclmul", TN_CPU_BIT(LEAF_7_ECX, 10)},
    {"avxvnni", "avx2", TN_CPU_BIT(LEAF_7_1_EAX, 4)},
    {"avxifma", "avx2", TN_CPU_BIT(LEAF_7_1_EAX, 23)},
    {"avxvnniint8", "avx2", TN_CPU_BIT(LEAF_7_1_EDX, 4)},
    {"avxvnniint16", "avx2", TN_CPU_BIT(LEAF_7_1_EDX, 10)},
    {"avxneconvert", "avx2", TN_CPU_BIT(LEAF_7_1_EDX, 5)},
    /* The core of AVX-512 comes as one: LLVM's 512-bit code for bytes and masks needs all of it. */
    {"avx512f",
     "avx2+fma+f16c+avx512cd+avx512dq+avx512bw+avx512vl",
     {{[LEAF_7_EBX] = 1U << 16, [SAVED_STATE] = ZMM_STATE}}},
    {"avx512cd", "avx512f", TN_CPU_BIT(LEAF_7_EBX, 28)},
    {"avx512dq", "avx512f", TN_CPU_BIT(LEAF_7_EBX, 17)},
    {"avx512bw", "avx512f", TN_CPU_BIT(LEAF_7_EBX, 30)},
    {"avx512vl", "avx512f", TN_CPU_BIT(LEAF_7_EBX, 31)},
    {"avx512ifma", "avx512f", TN_CPU_BIT(LEAF_7_EBX, 21)},
    {"avx512vbmi", "avx512bw", TN_CPU_BIT(LEAF_7_ECX, 1)},
    {"avx512vbmi2", "avx512bw", TN_CPU_BIT(LEAF_7_ECX, 6)},
    {"avx512vnni", "avx512f", TN_CPU_BIT(LEAF_7_ECX, 11)},
    {"avx512bitalg", "avx512bw", TN_CPU_BIT(LEAF_7_ECX, 12)},
    {"avx512vpopcntdq", "avx512f", TN_CPU_BIT(LEAF_7_ECX, 14)},
    {"avx512bf16", "avx512bw", TN_CPU_BIT(LEAF_7_1_EAX, 5)},
    {"avx512fp16", "avx512f", TN_CPU_BIT(LEAF_7_EDX, 23)},
};

#define ICE_LAKE "avx512vnni+avx512ifma+avx512vbmi+avx512vbmi2+avx512bitalg+avx512vpopcntdq+gfni"

static const tn_cpu cpus[] = {
    {"x86-64", NULL, "sse2", 32, 256, 8192, "x86-64"},
    {"x86-64-v2", "x86-64", "sse4.2+crc32+popcnt", 32, 256, 8192, "x86-64-v2"},
    {"x86-64-v3", "x86-64-v2", "avx2+fma+f16c+bmi+bmi2+lzcnt+movbe", 32, 512, 8192, "x86-64-v3"},
    {"x86-64-v4", "x86-64-v3", "avx512f", 32, 1024, 16384, "x86-64-v4"},
    {"k8", "x86-64", NULL, 64, 512, 512, NULL},
    {"core2", "x86-64", "ssse3", 32, 2048, 2048, NULL},
    {"penryn", "x86-64", "sse4.1", 32, 3072, 3072, NULL},
    {"nehalem", "x86-64-v2", NULL, 32, 256, 8192, NULL},
    {"westmere", "x86-64-v2", NULL, 32, 256, 8192, NULL},
    {"silvermont", "x86-64-v2", "movbe", 24, 1024, 1024, NULL},
    {"goldmont", "silvermont", NULL, 24, 1024, 1024, NULL},
    {"tremont", "silvermont", "gfni", 32, 1536, 4096, NULL},
    {"sandybridge", "x86-64-v2", "avx", 32, 256, 8192, NULL},
    {"ivybridge", "sandybridge", "f16c", 32, 256, 8192, NULL},
    {"haswell", "x86-64-v3", NULL, 32, 256, 8192, NULL},
    {"broadwell", "x86-64-v3", NULL, 32, 256, 8192, NULL},
    {"skylake", "x86-64-v3", NULL, 32, 256, 8192, NULL},
    {"alderlake", "x86-64-v3", "avxvnni+gfni", 48, 1280, 24576, NULL},
    {"raptorlake", "alderlake", NULL, 48, 2048, 24576, NULL},
    {"meteorlake", "alderlake", NULL, 48, 2048, 24576, NULL},
    {"sierraforest", "alderlake", "avxifma+avxvnniint8+avxneconvert", 32, 1024, 32768, NULL},
    {"arrowlake", "sierraforest", NULL, 48, 3072, 24576, NULL},
    {"lunarlake", "sierraforest", "avxvnniint16", 48, 2560, 12288, NULL},
    {"skylake-avx512", "x86-64-v4", NULL, 32, 1024, 16384, NULL},
    {"cascadelake", "x86-64-v4", "avx512vnni", 32, 1024, 16384, NULL},
    {"cooperlake", "cascadelake", "avx512bf16", 32, 1024, 16384, NULL},
    {"icelake-client", "x86-64-v4", ICE_LAKE, 48, 512, 8192, NULL},
    {"icelake-server", "icelake-client", NULL, 48, 1280, 32768, NULL},
    {"tigerlake", "icelake-client", NULL, 48, 1280, 12288, NULL},
    {"rocketlake", "icelake-client", NULL, 48, 512, 16384, NULL},
    {"sapphirerapids", "icelake-client", "avxvnni+avx512bf16+avx512fp16", 48, 2048, 32768, NULL},
    {"emeraldrapids", "sapphirerapids", NULL, 48, 2048, 32768, NULL},
    {"graniterapids", "sapphirerapids", NULL, 48, 2048, 32768, NULL},
    {"znver1", "x86-64-v3", NULL, 32, 512, 8192, NULL},
    {"znver2", "x86-64-v3", NULL, 32, 512, 16384, NULL},
    {"znver3", "x86-64-v3", NULL, 32, 512, 32768, NULL},
    {"znver4", "x86-64-v4", ICE_LAKE "+avx512bf16", 32, 1024, 32768, NULL},
    {"znver5", "znver4", "avxvnni", 48, 1024, 32768, NULL},
};

static const char *const variants[] = {
    "x86-64-v4+avx512vnni+avx512bf16+avx512vbmi",
    "x86-64-v4+avx512vnni",
    "x86-64-v4",
    "x86-64-v3+avxvnni",
    "x86-64-v3",
    "x86-64",
};

static const tn_instruction instructions[] = {
    {"vpdpbusd_512", "llvm.x86.avx512.vpdpbusd.512", "cab", "avx512vnni", TN_U8, TN_I8, TN_I32, 1,
     16, .depth = 4},
    {"vpdpbusd_512_swapped", "llvm.x86.avx512.vpdpbusd.512", "cba", "avx512vnni", TN_I8, TN_U8,
     TN_I32, 1, 16, .depth = 4},
    {"vpdpbusd_256_swapped", "llvm.x86.avx512.vpdpbusd.256", "cba", "avxvnni", TN_I8, TN_U8, TN_I32,
     1, 8, .depth = 4},
    {"vpdpbusd_256", "llvm.x86.avx512.vpdpbusd.256", "cab", "avxvnni", TN_U8, TN_I8, TN_I32, 1, 8,
     .depth = 4},
    {"vpdpwssd_512", "llvm.x86.avx512.vpdpwssd.512", "cab", "avx512vnni", TN_I16, TN_I16, TN_I32, 1,
     16, .depth = 2},
    {"vpdpwssd_256", "llvm.x86.avx512.vpdpwssd.256", "cab", "avxvnni", TN_I16, TN_I16, TN_I32, 1, 8,
     .depth = 2},
    {"vdpbf16ps_512", "llvm.x86.avx512bf16.dpbf16ps.512", "cab", "avx512bf16", TN_BF16, TN_BF16,
     TN_F32, 1, 16, 2, .is_relaxed = true},
    {"pmaddwd_512", "llvm.x86.avx512.pmaddw.d.512", "ab", "avx512bw", TN_I16, TN_I16, TN_I32, 1, 16,
     .depth = 2},
    {"pmaddubsw_256", "llvm.x86.avx2.pmadd.ub.sw", "ab", "avx2", TN_U8, TN_I8, TN_I32, 1, 8, 4,
     .joiner = "llvm.x86.avx2.pmadd.wd"},
    {"pmaddubsw_256_swapped", "llvm.x86.avx2.pmadd.ub.sw", "ba", "avx2", TN_I8, TN_U8, TN_I32, 1, 8,
     4, .joiner = "llvm.x86.avx2.pmadd.wd"},
    {"pmaddwd_256", "llvm.x86.avx2.pmadd.wd", "ab", "avx2", TN_I16, TN_I16, TN_I32, 1, 8,
     .depth = 2},
    {"pmaddwd_128", "llvm.x86.sse2.pmadd.wd", "ab", "sse2", TN_I16, TN_I16, TN_I32, 1, 4,
     .depth = 2},
};

static const tn_instruction distances[] = {
    {"psadbw_512", "llvm.x86.avx512.psad.bw.512", "ab", "avx512bw", TN_U8, TN_U8, TN_I64, 1, 8,
     .depth = 8},
    {"psadbw_256", "llvm.x86.avx2.psad.bw", "ab", "avx2", TN_U8, TN_U8, TN_I64, 1, 4, .depth = 8},
    {"psadbw_128", "llvm.x86.sse2.psad.bw", "ab", "sse2", TN_U8, TN_U8, TN_I64, 1, 2, .depth = 8},
};

static void initialize_llvm(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
}

static bool is_zen(const tn_target *target) {
    return !strncmp(target->cpu, "znver", strlen("znver"));
}

static void describe(tn_target *target) {
    target->has_masks = tn_target_has(target, "avx512f");
    target->has_fma = tn_target_has(target, "fma");
    target->vector_bytes = target->has_masks ? 64 : tn_target_has(target, "avx") ? 32 : 16;
    target->vector_registers = target->has_masks ? 32 : 16;
    /* Intel's cores have a vector pipe less for 512 bits. */
    target->rates.operations = is_zen(target) ? 4 : target->has_masks ? 2 : 3;
    target->rates.shuffles = is_zen(target) ? 2 : 1;
    target->rates.gathering = target->has_masks && !is_zen(target) ? 2 : target->rates.gathering;
}

static tn_abilities abilities(const tn_target *target) {
    int masked_with_avx = tn_target_has(target, "avx") ? 4 : 0;
    int window_bytes = target->has_masks ? 128 * tn_target_has(target, "avx512vbmi")
                                         : 32 * tn_target_has(target, "avx2");
    return (tn_abilities){
        .rounds = tn_target_has(target, "sse4.1"),
        .converts_f16 = tn_target_has(target, "f16c"),
        .gathers = target->has_masks,
        .gathers_slowly = is_zen(target),
        .permutes_bytes = tn_target_has(target, "avx512vbmi"),
        .window_bytes = window_bytes,
        .least_masked_bytes = target->has_masks ? 1 : masked_with_avx,
    };
}

static void emit_fence(tn_emitter *e) {
    tn_llvm_intrinsic(e, "llvm.x86.sse.sfence", TN_NO_TYPES, NULL, 0);
}

static LLVMValueRef emit_permute(tn_emitter *e, LLVMValueRef window, LLVMValueRef picks) {
    int half = tn_llvm_lanes(window) / 2;
    LLVMValueRef halves[] = {tn_llvm_slice(e, window, 0, half),
                             tn_llvm_slice(e, window, half, half)};
    if (e->target->has_masks)
        return tn_llvm_intrinsic(e, "llvm.x86.avx512.vpermi2var.qi.512", TN_NO_TYPES,
                                 TN_VALUES(halves[0], picks, halves[1]));
    /* AVX2 picks only within each half of a register. */
    for (int i = 0; i < 2; i++)
        halves[i] = tn_llvm_intrinsic(e, "llvm.x86.avx2.pshuf.b", TN_NO_TYPES,
                                      TN_VALUES(tn_llvm_join(e, halves[i], halves[i]), picks));
    return tn_llvm_select(e, tn_llvm_compare_to(e, LLVMIntSGE, picks, half), halves[1], halves[0]);
}

const tn_backend tn_backend_x86 = {
    .name = "x86-64",
    .triple = "x86_64-unknown-linux-gnu",
    .intrinsic_prefix = "llvm.x86.",
    .assembly_prologue = "",
    .vector_constraint = "v",
    .tuning = "",
    .unused_features = "amx-tile+amx-int8+amx-bf16+amx-fp16",
    .features = features,
    .feature_count = TN_COUNT(features),
    .cpus = cpus,
    .cpu_count = TN_COUNT(cpus),
    .variants = variants,
    .variant_count = TN_COUNT(variants),
    .instructions = instructions,
    .instruction_count = TN_COUNT(instructions),
    .distances = distances,
    .distance_count = TN_COUNT(distances),
    .protection = {.module_flags = {"cf-protection-branch", "cf-protection-return"}},
    .initialize_llvm = initialize_llvm,
    .describe = describe,
    .abilities = abilities,
    .read_cpu = tn_x86_read_cpu,
    .emit_read_cpu = tn_x86_emit_read_cpu,
    .emit_fence = emit_fence,
    .emit_permute = emit_permute,
    .emit_scale = tn_x86_emit_scale,
    .emit_split = tn_x86_emit_split,
    .emit_rough_rsqrt = tn_x86_emit_rough_rsqrt,
    .emit_lookup = tn_x86_emit_lookup,
};
