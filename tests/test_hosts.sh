#!/bin/bash
# Kernels in programs that unload them, fork, change floating-point modes or are short of threads.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

# Sanitizers take over thread creation and the address space.
[[ -z ${TENON_SANITIZE:-} ]] || exit 77
export OMP_NUM_THREADS=2
hosts=$TENON_SOURCE_DIR/tests/hosts
flags=(-Wall -Wextra -Werror -D_GNU_SOURCE -I"$TENON_SOURCE_DIR/include")

passes() {
    "$@" || fail "$* fails with $?"
}

cat >halve.tn <<'END'
kernel halve(X: f32[N]) -> (Y: f32[N]) { Y[i] = X[i] * 0.5 }
schedule halve { o, v = Y.split(i, 16); Y.vectorize(v); Y.parallel(o) }
END
sed 's/halve/halve_on_three/' halve.tn >three.tn
expect 0 "" build halve.tn -o halve.o
expect 0 "" build three.tn -o three.o --threads 3

"$CC" "${flags[@]}" "$hosts/caller.c" halve.o three.o "$TENON_RUNTIME" -fopenmp -lm -o caller
for case in modes team few-threads little-memory; do
    passes ./caller $case
done
OMP_STACKSIZE=50M passes ./caller little-memory

if can_emulate_aarch64; then
    cat halve.tn three.tn >both.tn
    expect 0 "" build both.tn -o cross.o --target aarch64
    aarch64-linux-gnu-gcc "${flags[@]}" -I"$TENON_SOURCE_DIR" "$hosts/caller.c" cross.o \
        "$TENON_SOURCE_DIR"/runtime/*.c -fopenmp -lm -o cross
    passes qemu-aarch64 -L /usr/aarch64-linux-gnu ./cross modes
fi

# Tenon's own shared library, and the user's with each kind of runtime.
expect 0 "" build halve.tn -o own.so
echo '#include <tenon/runtime.h>
    int count_threads(void) { return tn_thread_count(); }' >count.c
library=("$CC" "${flags[@]}" -shared -fPIC count.c halve.o)
"${library[@]}" "$TENON_RUNTIME" -fopenmp -lm -o static.so
"${library[@]}" -L"$TENON_BUILD_DIR" -ltenon-runtime -Wl,-rpath,"$TENON_BUILD_DIR" -o shared.so
"$CC" "${flags[@]}" "$hosts/loader.c" -o loader
for file in own static shared; do
    passes ./loader unload ./$file.so
done
passes ./loader jit "$TENON_BUILD_DIR/libtenon.so"
for file in static shared; do
    passes ./loader fork ./$file.so
    passes ./loader fork ./$file.so ./own.so
done
