#!/bin/bash
# The command's usage, and its verbs but for build and check.
# shellcheck source=tests/support/command.sh
source "$TENON_SOURCE_DIR/tests/support/command.sh"

# npy FILE SHAPE VALUE...: writes an array of u8.
npy() {
    local file=$1 shape=$2
    shift 2
    printf '\x93NUMPY\x01\x00\x76\x00%-117s\n' \
        "{'descr': '|u1', 'fortran_order': False, 'shape': ($shape), }" >"$file"
    (($# == 0)) || printf '%b' "$(printf '\\x%02x' "$@")" >>"$file"
}

expect_npy() {
    local file=$1
    shift
    npy wanted.npy "$@"
    cmp -s "$file" wanted.npy || fail "$file is not ($*): $(od -An -tu1 -j128 "$file")"
}

cat >k.tn <<'END'
kernel blur(X: u8[N + 2], gain: u8) -> (Y: u8[N]) { Y[i] = gain * (X[i] + X[i + 2]) }
kernel tally(X: u8[M, N] strides(1, ldx)) -> (S: u8[M] strides(step), T: u8[N, M]) {
  S[i] += sum(X[i, j] for j in N)
  T[j, i] = X[i, j]
}
kernel block(X: u8[C]) -> (Y: u8[C] layout(C -> C4c)) { Y[c] = X[c] }
kernel unblock(C: u8[C] layout(C -> C4c)) -> (Y: u8[C]) { Y[c] = C[c] }
kernel shift(X: u8[N], by: i32) -> (Y: u8[2]) { Y[i] = X[i + i64(by)] }
END

# Usage
expect 0 "usage: tenon build" --help
expect 0 "(LLVM " --version
expect 2 "no command is given"
expect 2 "unknown command 'biuld'; did you mean 'build'?" biuld k.tn
expect 2 "unknown option '--targte'; did you mean '--target'?" check k.tn --targte host
expect 2 "unknown option '-x'" check k.tn -x
expect 2 "--kernel needs a value" check k.tn --kernel
expect 2 "run needs a file" run
expect 2 "OUT ends in .o, .a, .so, .s or .ll" build k.tn -o k.exe
expect 2 "show takes one of" show k.tn --loops --asm
expect 2 "check does not take --seconds" check k.tn --seconds 1
expect 2 "--threads takes a number from 0" check k.tn --threads -1
expect 0 "schedule blur" show k.tn --schedule --threads 0
expect 2 "-D takes a whole number" check k.tn -D N=1.5
expect 2 "expected NAME=VALUE, not 'x.npy'" run k.tn x.npy
expect 1 "cannot read 'absent.tn': No such file" check absent.tn
expect 1 "cannot read '.': Is a directory" check .
expect 1 "cannot define 'ldy': no size has that name; did you mean 'ldx'?" check k.tn -D ldy=1
expect 0 "schedule blur" show k.tn --schedule -D ldy=1 --ignore-unknown-sizes
expect 1 "cannot load a library: ./k.tn" check k.tn --link k.tn
expect 1 "no kernel named 'blurr'; did you mean 'blur'?" check k.tn --kernel blurr
expect 1 "k.tn has 5 kernels; choose one" run k.tn
fill='kernel f() -> (Y: f32[N]) { Y[i] = 1 }'
printf '%s\n' "$fill" 'schedule f when(N > 1 and has("avx512ff")) { Y.parallel(i) }' >when.tn
expect 1 "when.tn:2:27: error: unknown feature 'avx512ff'; did you mean 'avx512f'?" show when.tn --loops
printf '%s\n' "$fill" 'schedule f when(has("sve") or has("dotprod")) { o, chosen = Y.split(i, 3) }' >when.tn
expect 0 "schedule f" show when.tn --schedule --target x86-64
lacks out chosen
expect 0 chosen show when.tn --schedule --target aarch64:neoverse-n1
echo 'kernel f(X: f32[2]) -> (Y: f32[2]) { Y[i] = Z[i] }' >bad.tn
expect 1 "bad.tn:1:45: error: " show bad.tn --loops

# targets and show
expect 0 "aarch64:neoverse-v2" targets
for name in x86-64-v3 aarch64:portable multiply_tile vpdpbusd_512 smmla; do has out "$name"; done
expect 0 "intrinsic vpdpbusd_512(a: u8[4], b: i8[16, 4])" targets --target x86-64:znver4
expect 0 "schedule shift" show k.tn --schedule -D M=40
cat k.tn out >scheduled.tn
expect 0 "@tally(" show k.tn --llvm -D M=40 --kernel tally
mv out automatic.ll
expect 0 "@tally(" show scheduled.tn --llvm -D M=40 --kernel tally
cmp out automatic.ll || fail "the printed schedule gives other code"
! "$TENON" targets >/dev/full 2>err || fail "a full disk went unnoticed"

# run
npy x.npy "5," 1 2 3 4 5
expect 0 "" run k.tn --kernel blur X=x.npy gain=3 Y=y.npy
expect_npy y.npy "3," 12 18 24
npy m.npy "2, 3" 1 2 3 4 5 6
npy s.npy "2," 100 200
expect 0 "" run k.tn --kernel tally X=m.npy S=s.npy T=t.npy
expect 0 "" run k.tn --kernel tally X=m.npy S=s.npy T=t.npy ldx=-7 -D step=-2
expect_npy s.npy "2," 112 230
expect_npy t.npy "3, 2" 1 4 2 5 3 6
expect 0 "" run k.tn --kernel block X=x.npy Y=blocked.npy
expect_npy blocked.npy "2, 4" 1 2 3 4 5 0 0 0
expect 0 "" run k.tn --kernel unblock C=blocked.npy C=6 Y=y.npy
expect_npy y.npy "6," 1 2 3 4 5 0
npy none.npy "0,"
expect 0 "" run k.tn --kernel block X=none.npy Y=empty.npy
expect_npy empty.npy "0, 4"
LC_ALL=C sed 's/|u1/|b1/' none.npy >mask.npy
expect 0 "" run k.tn --kernel block X=mask.npy Y=empty.npy
echo 'kernel whole(X: bf16[N]) -> (Y: u8[N]) { Y[i] = u8(f32(X[i])) }' >whole.tn
npy bytes.npy "2," 0x40 0x40 0xc8 0x42
for type in '<V2' '<u2'; do
    LC_ALL=C sed "s/|u1/$type/" bytes.npy >halves.npy
    expect 0 "" run whole.tn X=halves.npy Y=whole.npy
    expect_npy whole.npy "2," 3 100
done
printf 'PK\3\4' >x.npz
expect 1 "x.npz: this is a zip archive, such as an .npz" run whole.tn X=x.npz Y=y.npy

expect 1 "the size 'C' has no value" run k.tn --kernel unblock C=blocked.npy Y=y.npy
expect 1 "'gain' is not given" run k.tn --kernel blur X=x.npy Y=y.npy
expect 1 "'gain' takes a value of type u8, not '256'" run k.tn --kernel blur X=x.npy gain=256 Y=y.npy
expect 1 "no scalar or size named 'gian'; did you mean 'gain'?" run k.tn --kernel blur gian=1
expect 1 "no tensor named 'Z'" run k.tn --kernel blur Z=x.npy
expect 1 "m.npy: blur: argument 'X' must have rank 1" run k.tn --kernel blur X=m.npy gain=1 Y=y.npy
expect 1 "has extent 5 in dimension 0, but must have 6" \
    run k.tn --kernel blur X=x.npy gain=1 Y=y.npy -D N=4
expect 1 "k.tn: not a .npy file" run k.tn --kernel blur X=k.tn gain=1 Y=y.npy
expect 1 "/dev/zero: not a .npy file" run k.tn --kernel blur X=/dev/zero gain=1 Y=y.npy
expect 1 "for the read of X; here by = 4, N = 5" run k.tn --kernel shift X=x.npy by=4 Y=y.npy
expect 1 "elements in one place that differ" run k.tn --kernel tally X=m.npy S=s.npy T=t.npy ldx=0
expect 1 "two outputs would be written to 's.npy'" run k.tn --kernel tally X=m.npy S=s.npy T=s.npy
expect 1 "cannot write 'absent/t.npy'" run k.tn --kernel tally X=m.npy S=s.npy T=absent/t.npy
expect_npy s.npy "2," 112 230
expect_npy y.npy "6," 1 2 3 4 5 0
[[ -z $(compgen -G '.tenon-*') ]] || fail "a draft was left behind"

# An output that is read, or stored in part, starts from its file, or else from zeros.
expect 0 "" run k.tn --kernel tally X=m.npy S=new.npy T=t.npy
expect_npy new.npy "2," 6 15
cat >programs.tn <<'END'
kernel append(X: u8[T], at: i64) -> (Cache: u8[S]) { Cache[t in at..at + T] = X[t - at] }
kernel scan(X: u8[N]) -> (Y: u8[N]) { Y[i] = X[i]  for j in 1..N { Y[j] += Y[j - 1] } }
kernel repeat(X: u8[N], steps: i64) -> (Y: u8[N]) { for t in steps { Y[i] = X[i] } }
END
npy pair.npy "2," 7 8
expect 1 "the size 'S' has no value" run programs.tn --kernel append X=pair.npy at=0 Cache=cache.npy
expect 0 "" run programs.tn --kernel append X=pair.npy at=0 Cache=cache.npy S=5
expect 0 "" run programs.tn --kernel append X=pair.npy at=3 Cache=cache.npy
expect 1 "for the store to Cache" run programs.tn --kernel append X=pair.npy at=4 Cache=cache.npy
expect_npy cache.npy "5," 7 8 0 7 8
expect 0 "" run programs.tn --kernel repeat X=x.npy steps=0 Y=cache.npy
expect_npy cache.npy "5," 7 8 0 7 8
expect 0 "" run programs.tn --kernel scan X=pair.npy Y=cache.npy
expect_npy cache.npy "2," 7 15
expect 0 "" build programs.tn -o programs.o
has programs.h "It may store to only a part of Cache"
lacks programs.h "values that Cache has"
lacks programs.h "values that Y has"
expect 0 "" build k.tn --kernel tally -o tally.o
has tally.h "It may read the values that S has on entry."
lacks tally.h "a part of"

# Temporaries
cat >steps.tn <<'END'
kernel steps(X: u8[N]) -> (Y: u8[N]) {
  Twice[i in N] = 2 * X[i]
  Open[i] = Twice[i] + 1
  for t in 1 { Brief[i in N] = Open[i]  Y[i] = Brief[i] }
}
END
expect 0 "" run steps.tn X=pair.npy Twice=twice.npy Y=last.npy
expect_npy twice.npy "2," 14 16
expect_npy last.npy "2," 15 17
lacks err note
rm last.npy
echo 'schedule steps { Twice.inline() }' >>steps.tn
expect 0 "" run steps.tn X=x.npy Twice=twice.npy Y=last.npy
expect_npy twice.npy "5," 2 4 6 8 10
has err "the automatic one is used"
expect 1 "steps.tn:3:3: error: cannot save 'Open'" run steps.tn X=pair.npy Open=t.npy Y=last.npy
expect 1 "only one iteration of its 'for'" run steps.tn X=pair.npy Brief=t.npy Y=last.npy
expect 1 "did you mean 'Twice'?" run steps.tn X=pair.npy Twise=t.npy Y=last.npy
expect 1 "'Twice' is given twice" run steps.tn X=pair.npy Twice=a.npy Twice=b.npy Y=last.npy
expect_npy last.npy "5," 3 5 7 9 11

# bench and tune
cat >two.tn <<'END'
kernel two(A: f32[N, N]) -> (Y: f32[N]) {
  Square[i in N, j in N] = sum(A[i, k] * A[k, j] for k in N)
  Y[i] = Square[i, 0]
}
END
expect 1 "the size 'N' has no value" bench two.tn
cp two.tn plain.tn
echo 'schedule two { Square.compute_root() Y.compute_root() }' >>plain.tn
expect 0 "two N=48 on host, with up to 1 thread" bench plain.tn N=48 --seconds 0.1 --threads 1
for part in GFLOP/s "of the f32 FMA peak" GB/s; do has out "$part"; done
grep -qE '(9.|100)\..% .* Square' out || fail "Square does not take most of the time: $(cat out)"
cat >fused.tn <<'END'
kernel fused(A: f32[N, N]) -> (Y: f32[N]) {
  Row[i in N] = sum(exp(A[i, k]) for k in N)
  Y[i] = Row[i] + 1
}
schedule fused { Row.compute_at(Y, i) }
END
expect 0 "  Y" bench fused.tn N=200 --seconds 0.05 --threads 1
grep -qE '([89].|100)\..% .* Row, in loop i of Y' out || fail "Row does not take most of the time: $(cat out)"

cat >heat.tn <<'END'
kernel heat(steps: i64) -> (U: f32[N]) {
  for t in steps { U[i in 1..N - 1] = (U[i - 1] + U[i] + U[i + 1]) / 3 }
}
END
expect 0 "heat steps=4 N=99 on host" bench heat.tn N=99 steps=4 --seconds 0.05
expect 0 "schedule heat {" tune heat.tn N=99 steps=4 --seconds 0.3
lacks err "results differed"
cat heat.tn out >tuned.tn
expect 0 "heat: ok" check tuned.tn N=99

# A job in the background would ignore the signal until the command has set its handler.
"$TENON" tune two.tn -D N=64 --seconds 200 --threads 1 >best 2>progress &
tuner=$!
until [[ -s progress ]] || ! kill -0 "$tuner"; do sleep 0.02; done
kill -INT "$tuner" || true
wait "$tuner" || fail "tune failed on Ctrl-C: $(cat progress)"
has progress "timed; best"
has best "schedule two when(N == 64) {"
cat two.tn best >tuned.tn
expect 0 "two: ok" check tuned.tn -D N=64
