"""The names that each suite draws from the seed, so that no schedule can be fitted to its cases."""

from drawn.draw import Draw


class Shapes(Draw):
    """Draws the parts of names."""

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


def gemm(d: Shapes) -> list[str]:
    return [f"gemm-{kind}-{d.shape(3, 256, 1400)}" for kind in ("f32", "f32", "f64", "f64")]


def moves(d: Shapes) -> list[str]:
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


def narrow(d: Shapes) -> list[str]:
    return [f"gemm-{kind}-{d.shape(3, 64, 1500)}" for kind in ("u8i8", "i8i8", "bf16")]


def quantized(d: Shapes) -> list[str]:
    def shape() -> str:
        return f"{d.size(32, 512)}x{d.size(256, 2048)}x{d.size(256, 2048, 256)}"

    return [
        *(f"blocks-{form}-{shape()}" for form in ("Q8_0", "Q4_0", "Q4_K")),
        f"qlinear-matmul-{d.word('u8 i8')}-{shape()}",
        f"qlinear-nhwc-{d.word('u8 i8')}-{d.image()}x{d.size(32, 256, 16)}x{d.size(32, 256, 16)}",
    ]


def dense(d: Shapes) -> list[str]:
    def conv(layout: str) -> str:
        channels = f"{d.size(32, 256, 16)}x{d.size(32, 256, 16)}"
        return f"conv-{layout}-1x{d.image()}x{channels}-{d.word('r1 r3 r3 r3-s2 r5 r3-d2')}"

    return [
        *(f"gemm-f32-{d.word('nn nt tn tt')}-{d.shape(3, 32, 1000)}" for _ in range(4)),
        f"gemm-f32-nt-const-bias-{d.size(32, 512)}x{d.size(256, 2048, 64)}x{d.size(256, 2048, 64)}",
        *(conv(layout) for layout in ("nhwc", "nhwc", "nchw", "nchw16c")),
    ]


def awkward(d: Shapes) -> list[str]:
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


def edges(d: Shapes) -> list[str]:
    rows, columns = d.size(50, 2000), d.size(5, 300)
    pad = f"pad-{rows}x{columns}x{columns + d.size(8, 400)}-l{d.randrange(8)}"
    names = [pad, f"rowsum-{d.shape(2, 20, 1000)}", f"gemm-f32-{d.shape(3, 5, 90)}"]
    return [name + suffix for name in names for suffix in ("", "-open")]
