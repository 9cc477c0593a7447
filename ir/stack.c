#include "ir/stack.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
    STACK_BYTES = 64 << 20, /* only the pages that are touched cost memory */
    /* At both ends. Valgrind takes a move of over 2 MB for a change of stacks. */
    GUARD_BYTES = 2 << 20,
    MAPPED_BYTES = GUARD_BYTES + STACK_BYTES + GUARD_BYTES,
    SPARE_STACKS = 16,
};

/* It lies at the top of the stack that it describes. */
typedef struct stack {
    _Alignas(16) char *bottom;
    void *fake_stack; /* AddressSanitizer's */
    void (*job)(void *data);
    void *data;
} stack;

/* Without a lock, so that a forked child can use them whatever other threads were doing. */
static _Atomic(stack *) spares[SPARE_STACKS];
static _Thread_local uintptr_t current_bottom;

/* Calls function(top) with the stack pointer at `top`. To an unwinder or a shadow stack it is a
 * plain call. swapcontext would cut backtraces short, make AddressSanitizer warn, and make three
 * system calls, which take longer than a DSL call. */
__attribute__((visibility("hidden"))) void tn_stack_switch(stack *top, void (*function)(stack *));

__asm__(".pushsection .text\n"
        ".globl tn_stack_switch\n"
        ".hidden tn_stack_switch\n"
        ".type tn_stack_switch, %function\n"
        ".p2align 4\n"
        "tn_stack_switch:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdi, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
#elif defined(__aarch64__)
        "hint 34\n" /* bti c, for a call through a linker's veneer */
        "stp x29, x30, [sp, -16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "mov sp, x0\n"
        "blr x1\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], 16\n"
        ".cfi_def_cfa sp, 0\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
#else
#error "Tenon runs on x86-64 and AArch64"
#endif
        "ret\n"
        ".cfi_endproc\n"
        ".size tn_stack_switch, . - tn_stack_switch\n"
        ".popsection");

/* AddressSanitizer has to be told, even where only the application is built with it. */
__attribute__((weak, visibility("default"))) void
__sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
__attribute__((weak, visibility("default"))) void
__sanitizer_finish_switch_fiber(void *fake_stack, const void **old_bottom, size_t *old_size);

__attribute__((no_sanitize("address"))) static void run(stack *s) {
    const void *old_bottom = NULL;
    size_t old_size = 0;
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(s->fake_stack, &old_bottom, &old_size);
    s->job(s->data);
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&s->fake_stack, old_bottom, old_size);
}

static stack *map_stack(void) {
    char *mapped = mmap(NULL, MAPPED_BYTES, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    char *bottom = mapped + GUARD_BYTES;
    if (mprotect(bottom, STACK_BYTES, PROT_READ | PROT_WRITE)) {
        munmap(mapped, MAPPED_BYTES);
        return NULL;
    }
    /* Clearing a huge page would take longer than a hit in the disk cache. */
    madvise(bottom, STACK_BYTES, MADV_NOHUGEPAGE);
    stack *s = (stack *)(bottom + STACK_BYTES) - 1;
    s->bottom = bottom;
    return s;
}

static void unmap_stack(stack *s) {
    munmap(s->bottom - GUARD_BYTES, MAPPED_BYTES);
}

static stack *take_spare(void) {
    for (int i = 0; i < SPARE_STACKS; i++) {
        stack *s = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
        if (s)
            return s;
    }
    return NULL;
}

static void give_back(stack *s) {
    for (int i = 0; i < SPARE_STACKS; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(stack *){NULL}, s))
            return;
    unmap_stack(s);
}

__attribute__((destructor)) static void unmap_spares(void) {
    for (stack *s; (s = take_spare());)
        unmap_stack(s);
}

bool tn_on_large_stack(void (*job)(void *data), void *data) {
    /* The address decides, since a callback may have left for a coroutine of its own. */
    uintptr_t outer_bottom = current_bottom;
    if (outer_bottom && (uintptr_t)__builtin_frame_address(0) - outer_bottom < STACK_BYTES) {
        job(data);
        return true;
    }
    stack *s = take_spare();
    if (!s && !(s = map_stack()))
        return false;
    s->job = job;
    s->data = data;
    current_bottom = (uintptr_t)s->bottom;
    void *fake_stack = NULL;
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(&fake_stack, s->bottom, STACK_BYTES);
    tn_stack_switch(s, run);
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
    current_bottom = outer_bottom;
    give_back(s);
    return true;
}
