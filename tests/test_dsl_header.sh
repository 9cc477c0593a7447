#!/usr/bin/env bash
# The DSL compiles without a warning as C and as C++, and nested calls expand linearly.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

nested=i
for _ in $(seq 16); do
    nested="tn_add(tn_at(X, $nested), 1)"
done

cat >"$work/user.c" <<END
#include <tenon/tenon.h>

static void function(int unused) { (void)unused; }
enum { ROWS = 8 };

int main(void) {
    tn_kernel *k = tn_kernel_new("f"), *tile = tn_intrinsic_new("tile");
    tn_tensor X = tn_input(k, "X", TN_I64, ROWS), s = tn_input(k, "s", TN_F32);
    const tn_axis i = tn_axis_new(k, "i", sizeof(double));
    tn_tensor Y = tn_output(k, "Y", TN_AXES(i), $nested);
    tn_temporary(k, "T", TN_AXES(), tn_sum(tn_clamp(tn_at(s), 0.5F, 2U), i));
    tn_extern(tile, function);
    tn_llvm(tile, "llvm.x", X, 1);
    tn_reorder(Y, tn_split(Y, i, 2).inner, i);
    tn_inline(tn_pack(Y, X));
    tn_epilogue(tn_window(Y, X, i), Y);
    tn_tensorize(Y, i, tile);
    tn_tensorize(Y, i, "sdot");
    return tn_error(k) != NULL;
}
END

flags=(-I"$TENON_SOURCE_DIR/include" -Wall -Wextra -Wconversion -Wshadow -pedantic -Werror)
"$CC" -std=c11 -fsyntax-only "${flags[@]}" "$work/user.c"
"$CXX" -std=c++11 -xc++ -fsyntax-only "${flags[@]}" "$work/user.c"
if command -v clang-19 >/dev/null; then
    for language in "-xc -std=c11" "-xc++ -std=c++20"; do
        read -ra options <<<"$language"
        clang-19 "${options[@]}" -fbracket-depth=1024 -fsyntax-only "${flags[@]}" "$work/user.c"
    done
fi
test "$("$CC" -E -P "${flags[@]}" "$work/user.c" | wc -c)" -lt 200000
