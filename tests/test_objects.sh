#!/bin/bash
# What objects promise to the linker and the system, and how they read the CPU.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"
[[ $(uname -m) == x86_64 ]] || exit 77

# It has a dispatcher, variants and a parallel task, which are all reached through pointers.
cat >k.tn <<'END'
kernel product(A: i8[N, 64], B: i8[16, 64]) -> (C: i32[N, 16]) {
  C[i, j] = sum(i32(A[i, k]) * i32(B[j, k]) for k in 64)
}
END

# covered OBJECT: each function has an entry in the unwind tables.
covered() {
    [[ $(readelf -sW "$1" | grep -c ' FUNC ') == $(readelf -wf "$1" | grep -c ' FDE ') ]] ||
        fail "$1 has functions that cannot be unwound"
}

expect 0 "" build k.tn -o x86.o --target x86-64:portable
covered x86.o
# The system's own objects may lack the marks, so only the request for them can be seen in a library.
printf '#!/bin/sh\necho "$@" >%s/flags\nexec %s "$@"\n' "$PWD" "$CC" >noting-cc
chmod +x noting-cc
expect 0 "" build k.tn -o x86.so --cc ./noting-cc
has flags " -fcf-protection=full"
for file in x86.o "$TENON_RUNTIME"; do
    readelf -n "$file" >notes
    has notes "x86 feature: IBT, SHSTK"
done
objdump -d --no-show-raw-insn x86.o |
    grep -A1 -E '<product(|\.choose|\.body[.0-9]*|.*\.parallel[.0-9]*)>:' >starts
for name in '<product>' .choose .body .parallel; do has starts "$name"; done
[[ $(grep -c '>:' starts) == $(grep -c endbr64 starts) ]] || fail "no endbr64 in: $(cat starts)"

expect 0 "" build k.tn -o arm.o --target aarch64:portable
covered arm.o
readelf -n arm.o >notes
has notes "AArch64 feature: BTI, PAC"
# qemu enforces both in a library that has the marks. The system's start files may lack them.
if can_emulate_aarch64; then
    cat >main.c <<'END'
#include "arm.h"
int main(void) {
    enum { N = 4096 };
    static int8_t a[N][64], b[16][64];
    static int32_t c[N][16];
    a[N - 1][5] = 3, b[15][5] = -7;
    return product(*a, *b, *c, N) || product(*a, *b, *c, N) || c[N - 1][15] != -21;
}
END
    aarch64-linux-gnu-gcc -shared -nostartfiles arm.o -o arm.so
    readelf -n arm.so >notes
    has notes "AArch64 feature: BTI, PAC"
    aarch64-linux-gnu-gcc -D_GNU_SOURCE -I"$TENON_SOURCE_DIR"{,/include} -fopenmp main.c \
        "$TENON_SOURCE_DIR"/runtime/*.c ./arm.so -lm -ldl -o arm
    OMP_NUM_THREADS=2 qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu max,pauth-impdef=on ./arm ||
        fail "the code is not valid under BTI and PAC"
fi

# An assembler macro plays a CPU that sets every bit, and whose last subleaf of leaf 7 is LAST.
# AVX-VNNI is in subleaf 1.
cat >cpu.s <<'END'
.macro cpuid
    cmp $7, %eax
    mov $-1, %eax
    jne 1f
    test %ecx, %ecx
    jne 1f
    mov $LAST, %eax
1:  mov $-1, %ebx
    mov $-1, %ecx
    mov $-1, %edx
.endm
.macro xgetbv
    mov $-1, %eax
.endm
END
echo 'kernel one() -> (Y: i8[1]) { Y[i] = 1 }' >one.tn
echo 'int one(char *); int main(void) { char y; return one(&y); }' >one.c
expect 0 "" build one.tn -o one.s --target x86-64+avxvnni --threads 1
cat cpu.s one.s >played.s
for last in 0 1; do
    "$CC" -Wa,--defsym,LAST=$last one.c played.s -o one
    status=0
    ./one || status=$?
    ((status == (last ? 0 : 6))) || fail "status $status with $last as the last subleaf"
done
