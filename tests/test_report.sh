#!/bin/bash
# What `show` tells people: the report, the page, and loops that fit a screen.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

product='kernel mm(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) {
  C[i, j] = sum(A[i, k] * B[k, j] for k in K)
}'
chain='kernel chain(X: f32[66, 64]) -> (Y: f32[64, 64]) {
  T[y in 66, x in 64] = exp(X[y, x])
  Y[y, x] = T[y, x] + T[y + 1, x] + T[y + 2, x]
}'
fixed=(-D M=512 -D K=512 -D N=512)

# show VIEW KERNEL STEPS TEXT [OPTION...]
show() {
    local name=${2#kernel }
    printf '%s\nschedule %s {\n%s\n}\n' "$2" "${name%%(*}" "$3" >k.tn
    expect 0 "$4" show k.tn "$1" --target x86-64-v3 "${@:5}"
}

matches() {
    grep -qE -- "$1" out || fail "no '$1' in: $(cat out)"
}

# 512^3 multiply-adds, 16 in a cycle, take 8.4M cycles.
show --report "$product" "" "a pack of B" "${fixed[@]}" --threads 1
matches 'estimate +(8\.[4-9]|9\..|1[0-2])M cycles'
lacks out "!"
lacks out "by hand"
expect 0 "schedule mm" show k.tn --schedule --target x86-64-v3 "${fixed[@]}" --threads 1
show --report "$product" "$(sed '1d;$d' out)" "about as fast as the automatic" "${fixed[@]}" --threads 1

show --report "$product" "C.parallel(i)" "! lanes     1 of 8" "${fixed[@]}" --threads 4
matches '^! by hand +about [5-9][0-9] times slower'
for part in "such as C, gets no automatic" "remove its steps" "! latency" "on 4 threads"; do has out "$part"; done

scale='kernel scale(X: f32[1024, 1024]) -> (Y: f32[1024, 1024]) { Y[i, j] = 2 * X[i, j] }'
rows="jo, ji = Y.split(j, 8); Y.vectorize(ji)"
show --report "$scale" "$rows; Y.reorder(jo, i, ji)" "! order     with jo inside i"
show --report "$scale" "$rows" "8 of 8"
lacks out order
# The last block of a pack is shorter than the others.
show --report "$product" "jo, ji = C.split(j, 96); C.reorder(jo, i, k, ji); C.pack(B, jo)" "a pack of B" \
    -D M=100 -D K=100 -D N=100
lacks out repeats

tile() {
    echo "io, ii = C.split(i, $1); jo, ji = C.split(j, $2); C.reorder(io, jo, k, ii, ji); C.unroll(ii); C.vectorize(ji)"
}
show --report "$product" "$(tile 6 16)" "8 of 8; the tile is 6 unrolled ii x 16 vector ji" "${fixed[@]}"
for part in spills latency "the lanes of"; do lacks out "$part"; done
show --report "$product" "$(tile 8 16)" "! spills    about 19 vectors are live in 16" "${fixed[@]}"
show --report "$product" "io, ii = C.split(i, 4); C.reorder(io, j, k, ii); C.vectorize(ii)" \
    "! lanes     4 of 8" -D M=8 -D K=24 -D N=40
has out "the lanes of A lie 24 elements apart along ii"
has out "the lanes of C lie 40 elements apart along ii"
lacks out "the lanes of B"
show --report 'kernel f(X: f32[99], I: i32[8]) -> (Y: f32[8]) { Y[i] = X[clamp(I[i], 0, 98)] }' \
    "Y.vectorize(i)" "the lanes of X lie unevenly"
lacks out "the lanes of I"

# 64 rows that each need 3, of 66.
show --report "$chain" "T.compute_at(Y, y)" "! repeats   each element is computed 2.9 times"
has out "T: in loop y of Y"
has out "scratch   768 bytes"
show --report "$chain" "o, n = Y.split(y, 64); T.compute_at(Y, n); T.store_at(Y, o)" "sliding within loop o"
lacks out repeats
show --report "$chain" "T.compute_root()" "scratch   16 KiB"
show --report "$chain" "T.inline()" "T, whose elements are each computed up to 3 times"
show --report "${product/B: /B: const }" "" "once, in prepare" "${fixed[@]}"
show --report 'kernel f(n: i64) -> (Y: f32[8]) { for t in n { Y[i] = Y[i] * Y[i] } }' "" "taken to run 64 times"

arms="when(M == 1) { C.parallel(j) } else when(N < 8) { C.parallel(i) } else { C.reorder(i, k, j) }"
show --report "$product" "$arms" "== when M == 1; estimated at M=1 K=512 N=512"
has out "== otherwise; estimated at M=512 K=512 N=512"
show --report "$product" "C.reorder(i, k, j)" "no loop is vectorized" "${fixed[@]}"
lacks out latency
show --report 'kernel f(X: f32[64], P: i64[9]) -> (Y: f32[8]) { Y[i] = sum(pad(X[p], 0) for p in P[i]..P[i + 1]) }' \
    "Y.parallel(i)" "taken to run 64 times"
lacks out "by hand"

if [[ -n ${TENON_CBLAS:-} ]]; then
    show --report "$chain" "partition(cblas)" "! partition partition(cblas) on line 6 takes no stage" --link "$TENON_CBLAS"
    show --report "$product" "partition(cblas)" "  calls " --link "$TENON_CBLAS" "${fixed[@]}"
    lacks out "takes no stage"
fi

# The page: each link has its one target, and each arm has only its own steps.
show --html "$product" "$arms" "<svg"
grep -o "href='#[^']*'" out | cut -d"'" -f2 | sort -u | while read -r target; do
    [[ $(grep -o "id='${target#\#}'" out | wc -l) == 1 ]] || fail "$target does not lead to one place"
done
matches "href='#step1-3-0'>parallel i in M:"
matches "id='step1-3-0'>C.parallel\(i\) .*href='#line5'"
[[ $(grep -o "id='step" out | wc -l) == 3 ]] || fail "an arm shows another's steps"
show --html "$product" "$(tile 6 16); P = C.pack(B, io)" ">6 &#215; 16<" "${fixed[@]}"
for part in "32 panels" ">512 &#215; 16<" "vectors of 8"; do has out "$part"; done

# The source and its name stay text.
name="<img src=x onerror='a'>&\".tn"
printf '# </pre><script>alert(1)</script> &amp; \xc3\xa9 \x1b\n%s\n' "$chain" >"$name"
expect 0 "&#60;/pre&#62;&#60;script&#62;alert(1)&#60;/script&#62; &#38;amp; "$'\xc3\xa9'" &#xfffd;" show "$name" --html
has out "&#60;img src=x onerror=&#39;a&#39;&#62;&#38;&#34;.tn"
for part in "<script" "<img"; do lacks out "$part"; done
printf '%s\n' "$product" "$chain" >both.tn
expect 1 "both.tn has 2 kernels; choose one" show both.tn --html

# Loops
wide='kernel wide(X: f32[H, W]) -> (Y: f32[H, W]) {
  T[y in H, x in W] = pad(X[y - 1, x - 1], 0) + pad(X[y + 1, x + 1], 0) + X[clamp(y + 2, 0, H - 1), x]
  Y[y, x] = pad(T[y - 1, x], 0) + pad(T[y, x + 1], 0)
}'
show --loops "$wide" "o, n = Y.split(y, 8); T.compute_at(Y, x); T.store_at(Y, o)" "T.computed += ["
! grep -qE '.{121}' out || fail "a line is too long: $(cat out)"
lacks out "T.computed["
matches '^ +[$]1 = '
