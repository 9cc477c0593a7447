"""The suites: each one's target, its peers and the names of its cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from drawn.catalogue import drawn_names, einsum_names

from . import fresh, targets
from .families.functions import FUNCTIONS
from .fresh import Shapes
from .linked import FORMS
from .native import LIBRARIES


@dataclass(frozen=True)
class Suite:
    goal: str
    peers: tuple[str, ...]
    fixed: str  # names, of which {a,b} makes two
    large: str = ""  # left out of a quick run
    fresh: Callable[[Shapes], list[str]] = lambda _: []
    suffix: str = ""  # for every name
    verdicts: tuple[targets.Target, ...] = ()

    def names(self, seed: int, quick: bool) -> list[str]:
        patterns = (self.fixed + " " + ("" if quick else self.large)).split()
        names = [name for pattern in patterns for name in expand(pattern)]
        return [name + self.suffix for name in names + self.fresh(Shapes(seed))]


def expand(pattern: str) -> list[str]:
    """Braces as in a shell: `a-{b,c}` gives `a-b` and `a-c`."""
    before, brace, rest = pattern.partition("{")
    options, _, after = rest.partition("}")
    if not brace:
        return [pattern]
    return [before + option + tail for option in options.split(",") for tail in expand(after)]


MOVE = Suite(
    "mean 2x, none below 1x, and 60% of the copy",
    LIBRARIES,
    """transpose-{u8,f16,f32,f64}-{64x64,255x257,1024x1024}
    convert-f32-{NCHW-NHWC,NHWC-NCHW,NCHW-NCHW16c,NCHW16c-NCHW,NHWC-NCHW16c,NCHW16c-NHWC}-8x64x56x56
    convert-u8-{HWC-CHW,CHW-HWC}-3x1080x1920 convert-f32-{HWC-CHW,CHW-HWC}-3x224x224
    pack1xw-{u8,f16,f32}-1024x1024 pack1xw-f32-w64-1024x1024 pack1xw-f32-1001x1003
    interleave-{u8,f32}-1024x1024""",
    "transpose-{u8,f16,f32,f64}-4096x4096 transpose-{u8,f32}-3001x2999",
    fresh.moves,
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
    fresh.dense,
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
    fresh.awkward,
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
        fresh.gemm,
    ),
    "open": Suite(
        "run-time sizes and strides: none below 0.95x",
        ("fixed",),
        "gemm-f32-{256x256x256,512x512x512,1023x769x515} gemm-f64-512x512x512",
        "gemm-f32-{1000x1000x1000,2048x2048x2048}",
        fresh.gemm,
        suffix="-open-strided",
    ),
    "fused": Suite(
        "bias and ReLU: none below 0.97x",
        ("unfused",),
        "gemm-f32-{256x256x256,512x512x512,1023x769x515,128x3072x768}",
        "gemm-f32-1024x1024x1024",
        fresh.gemm,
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
        fresh.narrow,
    ),
    "quantized": Suite(
        "blocks at 70% of the limit; with zero points at 85%, and ahead of ONNX Runtime",
        ("ONNX",),
        """blocks-{Q8_0,Q4_0,Q4_K}-{128x1536x512,512x1024x1024,128x1536x512-open}
        qlinear-matmul-{u8,i8}-{128x3072x768,512x768x3072}
        qlinear-{nhwc,nchw}-{u8,i8}-{56x56x64x64,28x28x128x128,14x14x256x256}""",
        fresh=fresh.quantized,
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
        fresh=fresh.edges,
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
        lambda d: fresh.dense(d)[:7:3] + fresh.awkward(d)[1::3],
    ),
    "tvm": Suite(
        "mean 2x",
        ("TVM",),
        "gemm-f32-512x512x512",
        "conv-nhwc-1x28x28x128x128-r3 softmax-1024x1024",
    ),
}
