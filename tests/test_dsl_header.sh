#!/usr/bin/env bash
# The headers compile without a warning as C and as C++, nested calls expand linearly, a mistake
# gives a short error, and C++'s operators mean what the text form's do.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"
include=$TENON_SOURCE_DIR/include

nested=i
for _ in $(seq 16); do
    nested="tn_add(tn_at(X, $nested), 1)"
done

cat >user.c <<END
$(cd "$include" && printf '#include <%s>\n' tenon/*.h)

#if TN_VERSION < 100
#error "TN_VERSION is no number for the preprocessor"
#endif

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
    tn_tensorize(Y, tile);
#ifndef __cplusplus
    unsigned types[] = {TN_F32, TN_I8};
    tn_cast(types[1], i);
#endif
    const tn_type type = tn_parameter_at(k, 0)->type;
    tn_cast(type, tn_saturate(ROWS > 4 ? TN_U8 : TN_I8, tn_as((tn_type)3, tn_scalar(k, "a", type))));
    const tn_layout layout = tn_layout_parse("NCHW");
    int sum = 0;
    TN_LAYOUT_EACH(part, &layout) sum += part->factor;
    TN_LAYOUT_EACH_REVERSED(part, &layout) sum -= part->factor;
    return sum || tn_error(k) != NULL;
}
END

# A system header hides its warnings, so they are also looked for in a copy that is none.
mkdir plain
cp -r "$include/tenon" plain
sed -i '/^#pragma GCC system_header/d' plain/tenon/*.h

warnings=(-Wall -Wextra -Wconversion -pedantic -Werror)
"$CC" -std=c11 -fsyntax-only -I"$include" "${warnings[@]}" -Wshadow user.c
"$CC" -std=c11 -fsyntax-only -Iplain "${warnings[@]}" user.c
"$CXX" -std=c++11 -xc++ -fsyntax-only -Iplain "${warnings[@]}" -Wshadow user.c
if command -v clang-19 >/dev/null; then
    for language in "-xc -std=c11" "-xc++ -std=c++20"; do
        read -ra options <<<"$language"
        clang-19 "${options[@]}" -fbracket-depth=1024 -fsyntax-only -Iplain "${warnings[@]}" \
            -Wshadow user.c
    done
fi
test "$("$CC" -E -P -I"$include" user.c | wc -c)" -lt 200000

# Clang always shows up to six macros for each error.
most_lines=15
if "$CC" --version | grep -q clang; then most_lines=30; fi

# expect_refusal LANGUAGE STATEMENT MESSAGE: with no -Werror, and in a few lines.
expect_refusal() {
    local compiler=$CC output
    [[ $1 == c ]] || compiler=$CXX
    printf '#include <tenon/tenon.h>\nenum { M = 4 };\n%s {\n%s;\n}\n' \
        'void f(tn_kernel *k, tn_tensor A, tn_axis i, tn_axis r)' "$2" >mistake.c
    if output=$(LC_ALL=C "$compiler" -x"$1" -fsyntax-only -I"$include" mistake.c 2>&1); then
        fail "this compiles as $1: $2"
    fi
    [[ $output == *mistake.c:4:* && $output == *"$3"* && $(grep -c 'error:' <<<"$output") == 1 &&
        $(wc -l <<<"$output") -le $most_lines ]] || fail "expected just '$3' for $2:" "$output"
}

deep() {
    echo "tn_output(k, \"C\", TN_AXES(i), tn_sum(tn_mul($1, tn_at(A, r, i)), r))"
}

expect_refusal c "$(deep 'tn_at(A, i + 1, r)')" "invalid operands"
expect_refusal c "$(deep 'tn_at(A, j, r)')" "undeclared"
expect_refusal c "$(deep 'tn_at(i, r)')" "incompatible type"
expect_refusal c "$(deep 'tn_at(A, "i", r)')" "not a string"
expect_refusal c 'tn_axis_new(k, "j", "M")' "not a string"
for language in c c++; do
    expect_refusal $language 'tn_input(k, "B", TN_F32, "M", 4)' "not a string"
done
expect_refusal c++ 'tn_input(k, "B", 4, 4)' "tn_type"
for statement in 'tn_input(k, "B", 4, 4)' 'tn_declare_output(k, "B", M, M)' 'tn_scalar(k, "s", 3)' \
    'tn_table(k, "G", 3, "", 1)' 'tn_cast(3, i)' 'tn_saturate(8, i)' 'tn_as(3.0, i)'; do
    expect_refusal c "$statement" "expected a type"
done

# run_cxx FILE
run_cxx() {
    "$CXX" -std=c++11 -xc++ "$1" -I"$include" -Wall -Wextra -Werror -o program \
        ${TENON_SANITIZE:+"-fsanitize=$TENON_SANITIZE"} \
        -L"$TENON_BUILD_DIR" -Wl,-rpath,"$TENON_BUILD_DIR" -ltenon
    ./program
}

awk '/^```/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$TENON_SOURCE_DIR/README.md" >readme.c
[[ $(run_cxx readme.c) == "4 5 10 11" ]] || fail "the README's example is wrong as C++"

version=$(run_cxx "$TENON_SOURCE_DIR/tests/operators.cpp")
[[ $("$TENON" --version) == "tenon $version "* ]] || fail "the headers have version $version"
