"""The cases: fixed ones, and fresh ones drawn from a seed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from drawn import draw
from drawn.catalogue import drawn_names, einsum_names

from . import targets
from .functions import FUNCTIONS
from .linked import FORMS
from .native import LIBRARIES


class Draw(draw.Draw):
    def shape(self, rank: int, low: int, high: int) -> str:
        return "x".join(str(self.size(low, high)) for _ in range(rank))

    def word(self, words: str) -> str:
        return self.choice(words.split())

    def image(self) -> str:
        """Height and width."""
        side = self.size(7, 64)
        return f"{side}x{side + self.randrange(8)}"

    def permutation(self, rank: int) -> str:
        order = list(range(rank))
        while order == sorted(order):
            self.shuffle(order)
        side = self.size(2**17, 2**22) ** (1 / rank)
        shape = self.shape(rank, round(side / 1.6), round(side * 1.6))
        return f"permute-{self.word('f32 f32 f64 f16 u8')}-{shape}-o{''.join(map(str, order))}"


@dataclass(frozen=True)
class Suite:
    goal: str
    peers: tuple[str, ...]
    fixed: str  # names, of which {a,b} makes two
    large: str = ""  # left out of a quick run
    fresh: Callable[[Draw], list[str]] = lambda _: []
    suffix: str = ""  # for every name
    verdicts: tuple[targets.Target, ...] = ()

    def names(self, seed: int, quick: bool) -> list[str]:
        patterns = (self.fixed + " " + ("" if quick else self.large)).split()
        names = [name for pattern in patterns for name in expand(pattern)]
        return [name + self.suffix for name in names + self.fresh(Draw(seed))]


def expand(pattern: str) -> list[str]:
    before, brace, rest = pattern.partition("{")
    options, _, after = rest.partition("}")
    if not brace:
        return [pattern]
    return [before + option + tail for option in options.split(",") for tail in expand(after)]


def fresh_gemm(d: Draw) -> list[str]:
    return [f"gemm-{kind}-{d.shape(3, 256, 1400)}" for kind in ("f32", "f32", "f64", "f64")]


def fresh_moves(d: Draw) -> list[str]:
    channels, image = d.size(32, 256, 16), d.image()
    layouts = d.word("NCHW-NHWC NHWC-NCHW NCHW-NCHW16c NCHW16c-NHWC")
    planes = f"{d.word('HWC-CHW CHW-HWC')}-{d.word('2 3 4')}"
    return [
        *(f"transpose-{kind}-{d.shape(2, 64, 3000)}" for kind in ("u8", "f16", "f32", "f64")),
        *(d.permutation(rank) for rank in (3, 3, 4, 4, 5, 6)),
        f"convert-f32-{layouts}-2x{channels}x{image}",
        f"convert-{d.word('u8 f32')}-{planes}x{d.shape(2, 200, 1200)}",
        f"{d.word('pack1xw interleave')}-{d.word('u8 f16 f32')}-{d.shape(2, 200, 2000)}",
    ]


def fresh_narrow(d: Draw) -> list[str]:
    return [f"gemm-{kind}-{d.shape(3, 64, 1500)}" for kind in ("u8i8", "i8i8", "bf16")]


def fresh_quantized(d: Draw) -> list[str]:
    def shape() -> str:
        return f"{d.size(32, 512)}x{d.size(256, 2048)}x{d.size(256, 2048, 256)}"

    return [
        *(f"blocks-{form}-{shape()}" for form in ("Q8_0", "Q4_0", "Q4_K")),
        f"qlinear-matmul-{d.word('u8 i8')}-{shape()}",
        f"qlinear-nhwc-{d.word('u8 i8')}-{d.image()}x{d.size(32, 256, 16)}x{d.size(32, 256, 16)}",
    ]


def fresh_dense(d: Draw) -> list[str]:
    def conv(layout: str) -> str:
        channels = f"{d.size(32, 256, 16)}x{d.size(32, 256, 16)}"
        return f"conv-{layout}-1x{d.image()}x{channels}-{d.word('r1 r3 r3 r3-s2 r5 r3-d2')}"

    return [
        *(f"gemm-f32-{d.word('nn nt tn tt')}-{d.shape(3, 32, 1000)}" for _ in range(4)),
        f"gemm-f32-nt-const-bias-{d.size(32, 512)}x{d.size(256, 2048, 64)}x{d.size(256, 2048, 64)}",
        *(conv(layout) for layout in ("nhwc", "nhwc", "nchw", "nchw16c")),
    ]


def fresh_awkward(d: Draw) -> list[str]:
    channels = d.size(32, 512, 8)
    return [
        f"gemm-f32-{d.shape(3, 3, 24)}",
        f"gemm-f32-{d.size(64, 2048)}x{d.shape(3, 3, 32)}",
        f"gemm-f32-{d.size(2, 16)}x{d.shape(2, 256, 3000)}",
        f"gemm-f32-{d.size(256, 3000)}x{d.size(2, 24)}x{d.size(256, 3000)}",
        f"conv-nhwc-dw-1x{d.image()}x{channels}x{channels}-{d.word('r3 r3-s2 r5')}",
        f"softmax-{d.shape(2, 40, 2000)}",
        f"layernorm-{d.shape(2, 100, 2000)}",
        f"attention-{d.size(4, 16)}x{d.size(40, 600)}x{d.word('32 64 80 128')}",
    ]


def fresh_edges(d: Draw) -> list[str]:
    rows, columns = d.size(50, 2000), d.size(5, 300)
    pad = f"pad-{rows}x{columns}x{columns + d.size(8, 400)}-l{d.randrange(8)}"
    return expand(f"{{{pad},rowsum-{d.shape(2, 20, 1000)},gemm-f32-{d.shape(3, 5, 90)}}}{{,-open}}")


MOVE = Suite(
    "mean 2x, none below 1x, and 60% of the copy",
    LIBRARIES,
    """transpose-{u8,f16,f32,f64}-{64x64,255x257,1024x1024}
    convert-f32-{NCHW-NHWC,NHWC-NCHW,NCHW-NCHW16c,NCHW16c-NCHW,NHWC-NCHW16c,NCHW16c-NHWC}-8x64x56x56
    convert-u8-{HWC-CHW,CHW-HWC}-3x1080x1920 convert-f32-{HWC-CHW,CHW-HWC}-3x224x224
    pack1xw-{u8,f16,f32}-1024x1024 pack1xw-f32-w64-1024x1024 pack1xw-f32-1001x1003
    interleave-{u8,f32}-1024x1024""",
    "transpose-{u8,f16,f32,f64}-4096x4096 transpose-{u8,f32}-3001x2999",
    fresh_moves,
)
DENSE = Suite(
    "mean 1x, none below 0.9x",
    LIBRARIES,
    """gemm-f32-{32x32x32,64x64x64,128x128x128} gemm-f32-{nt,tn,tt}-64x64x64
    gemm-f32-{nn,nt,tn,tt}-512x512x512 gemm-f32-128x3072x768
    gemm-f32-nt-const-bias-{128x3072x768,128x768x3072,512x384x384}
    conv-nhwc-{1x56x56x64x64,1x28x28x128x128,1x14x14x256x256,1x7x7x512x512}-r3
    conv-nhwc-1x224x224x3x64-r7-s2 conv-nhwc-1x56x56x64x128-r3-s2 conv-nhwc-1x56x56x64x256-r1
    conv-nhwc-1x28x28x128x128-r3-d2 conv-nhwc-1x28x28x256x256-r3-g8
    conv-{nchw,nchw16c}-{1x56x56x64x64,1x14x14x256x256}-r3""",
    "gemm-f32-1024x1024x1024",
    fresh_dense,
)
AWKWARD = Suite(
    "mean 1.5x (the goal is 2x), none below 0.95x",
    LIBRARIES,
    """gemm-f32-{4x4x4,8x8x8,16x16x16,23x23x23} gemm-f32-{4096x8x8x8,512x20x9x20,64x32x32x32}
    gemm-f32-8x4096x1024 gemm-f32-{1x1024x1024,1024x1x1024}
    conv-nhwc-dw-{1x112x112x32x32,1x14x14x512x512}-r3 conv-nhwc-dw-1x56x56x144x144-r3-s2
    conv-nchw-dw-1x56x56x128x128-r3
    softmax-{1024x1024,4096x77} layernorm-{1024x768,128x384} attention-{12x512x64,12x128x32}""",
    "gemm-f32-4096x16x4096 gemm-f32-{1x4096x4096,4096x1x4096}",
    fresh_awkward,
)
IMAGES = "blur-1536x2560 unsharp-1024x1536"
POLYBENCH = """gemm-M200-N220-K240 gemver-N400 gesummv-N250 symm-M200-N240 {syrk,syr2k}-N240-K200
    trmm-M200-N240 mm2-M180-N220-K210-P190 mm3-M180-N210-K200-P190-Q220 {atax,bicg}-M390-N410
    doitgen-M50-N40-P60 {mvt,cholesky,durbin}-N400 gramschmidt-M240-N200 {lu,ludcmp,trisolv}-N400
    {covariance,correlation}-M260-N240 deriche-H480-W720 {floyd_warshall,nussinov}-N300
    adi-N200-steps20 fdtd_2d-H200-W240-T50 heat_3d-N40-steps40 jacobi_1d-N2000-steps500
    jacobi_2d-N250-steps50 seidel_2d-N200-steps10"""
LOOPS = """cumsum_{down,along}-M1000-N1000 {integral,histogram}-H1080-W1920 biquad-T4000-C128
    segment_ids-N16384-D64-S256 segment_runs-N16384-D64-S1024{,-skewed}
    csr_vector-M20000-K20000-Z400000{,-skewed} csr_matrix-M4000-K4000-N64-Z64000{,-skewed}
    triangle_{product,solve}-M384-N384 cholesky-N{16,64} heat_1d-N4000-steps500
    heat_2d-H500-W500-steps20 append-H8-T16-D128-L{1024,32768}-at500"""
DRAWN = Suite(
    "",
    ("C", "fastC", "NumPy", "XLA", "OpenCV"),
    "",
    fresh=drawn_names,
    verdicts=targets.DRAWN,
)

SUITES = {
    "gemm": Suite(
        "none below 0.95x on one thread, or 0.9x on two; compiles in about 25 ms",
        ("oneDNN", "OpenBLAS", "BLIS", "hand"),
        "gemm-{f32,f64}-{256x256x256,512x512x512,1023x769x515}",
        "gemm-{f32,f64}-{1000x1000x1000,1024x1024x1024,2048x2048x2048}",
        fresh_gemm,
    ),
    "open": Suite(
        "run-time sizes and strides: none below 0.95x",
        ("fixed",),
        "gemm-f32-{256x256x256,512x512x512,1023x769x515} gemm-f64-512x512x512",
        "gemm-f32-{1000x1000x1000,2048x2048x2048}",
        fresh_gemm,
        suffix="-open-strided",
    ),
    "fused": Suite(
        "bias and ReLU: none below 0.97x",
        ("unfused",),
        "gemm-f32-{256x256x256,512x512x512,1023x769x515,128x3072x768}",
        "gemm-f32-1024x1024x1024",
        fresh_gemm,
        suffix="-bias-relu",
    ),
    "tile": Suite(
        "a user's micro-kernel: none below 0.9x",
        ("built-in",),
        """gemm-f32-{64x64x64,100x100x100,256x256x256,1023x769x515,100x100x100-open}
        gemm-f32-{nt,tn}-512x512x512 gemm-f32-nt-const-bias-128x768x3072 gemm-f32-500x500x500-open
        conv-{nhwc,nchw}-{1x56x56x64x64,1x14x14x256x256}-r3""",
        "gemm-f32-1000x1000x1000",
        lambda d: [f"gemm-f32-{d.shape(3, 20, 1500)}" for _ in range(6)],
        suffix="-tile",
    ),
    "move": MOVE,
    "move-malloc": replace(MOVE, suffix="-malloc"),
    "move-open": replace(MOVE, suffix="-open"),
    "narrow": Suite(
        "mean 1x, none below 0.9x",
        ("oneDNN",),
        """gemm-{u8i8,i8i8,bf16}-{64x64x64,256x256x256,1024x1024x1024}
        gemm-{u8i8,i8i8,bf16}-const-{128x768x768,128x3072x768,512x768x3072}""",
        "gemm-{u8i8,i8i8,bf16}-2048x2048x2048",
        fresh_narrow,
    ),
    "quantized": Suite(
        "blocks at 70% of the limit; with zero points at 85%, and ahead of ONNX Runtime",
        ("ONNX",),
        """blocks-{Q8_0,Q4_0,Q4_K}-{128x1536x512,512x1024x1024,128x1536x512-open}
        qlinear-matmul-{u8,i8}-{128x3072x768,512x768x3072}
        qlinear-{nhwc,nchw}-{u8,i8}-{56x56x64x64,28x28x128x128,14x14x256x256}""",
        fresh=fresh_quantized,
    ),
    "causal": Suite(
        "twice the speed of full attention",
        ("full",),
        "attention-{9x128x64-g3,9x512x64-g3,8x1024x128-g4,12x512x64}{,-open}",
        suffix="-causal",
    ),
    "dense": DENSE,
    "awkward": AWKWARD,
    "forms": Suite(
        "the slowest of JIT, .o and .so: none below 0.9x of the fastest",
        FORMS,
        """pad-128x100x512{,-l20}{,-open} rowsum-2000x{7,100}{,-open} softmax-4096x77{,-open}
        layernorm-128x100{,-open} gemm-f32-{23x23x23,255x257x100,1024x1x100}{,-open}
        conv-nchw-1x14x14x32x32-r3-noconst{,-open} conv-nchw-dw-1x28x28x32x32-r3-noconst{,-open}
        transpose-{u8,f32}-255x257{,-open} blur-100x100{,-open}""",
        fresh=fresh_edges,
    ),
    "math": Suite(
        "level with the better of the two",
        ("libmvec", "NumPy"),
        " ".join(f"apply-{name}-{{f32,f64}}-32x1024" for name in FUNCTIONS),
    ),
    "polybench": Suite(
        "all right",
        ("NumPy", "SciPy", "C"),
        " ".join(f"polybench-{name}{{,-open}}" for name in POLYBENCH.split()),
    ),
    "loops": Suite(
        "all right; an append costs what its rows cost",
        ("NumPy", "SciPy", "OpenCV", "XLA", "C", "hand"),
        " ".join(f"loops-{name}" for name in LOOPS.split()),
    ),
    "drawn": DRAWN,
    "drawn-open": replace(
        DRAWN, peers=("fixed", "C", "hinted", "specialized", "portable"), suffix="-open"
    ),
    "einsum": Suite(
        "",
        ("NumPy",),
        " ".join(einsum_names("small")),
        " ".join(einsum_names("large")),
        verdicts=targets.EINSUM,
    ),
    "halide": Suite(
        "mean 2x",
        ("Halide",),
        f"""gemm-f32-{{64x64x64,512x512x512}} gemm-f32-nt-512x512x512
        gemm-f32-nt-const-bias-128x3072x768 conv-{{nhwc,nchw}}-1x56x56x64x64-r3
        gemm-f32-{{8x8x8,4096x8x8x8,8x4096x1024,1024x1x1024}} conv-nhwc-dw-1x112x112x32x32-r3
        softmax-1024x1024 layernorm-1024x768 attention-12x512x64 {IMAGES}""",
        """gemm-f32-1024x1024x1024 gemm-f32-tn-512x512x512 conv-nhwc-1x14x14x256x256-r3
        conv-nhwc-1x224x224x3x64-r7-s2 gemm-f32-512x20x9x20 softmax-4096x77""",
        lambda d: fresh_dense(d)[:7:3] + fresh_awkward(d)[1::3],
    ),
    "tvm": Suite(
        "mean 2x",
        ("TVM",),
        "gemm-f32-512x512x512",
        "conv-nhwc-1x28x28x128x128-r3 softmax-1024x1024",
    ),
}
