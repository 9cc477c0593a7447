"""Operations on 8-bit images: gray, planar and interleaved."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..draw import Draw, Drawing, own
from ..tensors import Tensor
from ..terms import Term, Value, axis, call, combine, select, term

LAYOUTS = {"gray": "hwc>hw", "planar": "hwc>chw", "rgb": "hwc", "rgba": "hwc"}
BORDERS = {"pad": "BORDER_CONSTANT", "clamp": "BORDER_REPLICATE", "reflect": "BORDER_REFLECT_101"}
h, w, c = map(axis, "hwc")


class Image:
    """Draws a layout and a size, and declares the input."""

    def __init__(
        self, d: Draw, layouts: str = "gray gray rgb rgb rgba planar", cost: int = 1
    ) -> None:
        self.d, self.layout = d, d.pick(layouts)
        self.axes = LAYOUTS[self.layout]
        width = d.size(128, 2048 / math.sqrt(cost), d.choice((4, 32)))
        d.set(h=round(width * d.choice((9 / 16, 3 / 4, 1)) / 4) * 4, w=width)
        d.set(c=4 if self.layout == "rgba" else 3)
        self.pixels = d.input("In", "u8", self.axes)

    def drawing(
        self, bodies: dict[str, Term], opencv: Callable[..., Any], **extents: Value
    ) -> Drawing:
        """OpenCV gets a planar image a plane at a time."""

        def by_planes(cv: Any, *images: Any) -> None:
            for plane in range(3):
                opencv(cv, *(x[plane] if x.ndim == 3 else x for x in images))

        out = self.d.output("Out", next(iter(bodies.values())).type, self.axes, **extents)
        return Drawing(
            out.spellings(bodies), opencv=by_planes if self.layout == "planar" else opencv
        )

    def separable(
        self,
        operation: str,
        side: int,
        border: str,
        weigh: Callable[[Term, Value], Term],
        fill: int = 0,
    ) -> dict[str, Term]:
        """A window as two passes, each of which applies `weigh` to a pixel and its place."""
        d, radius = self.d, side // 2
        d.fix(r=side, s=side)

        def down(x: Tensor, fold: Callable[..., Term]) -> Term:
            return fold(
                operation, "r", lambda r: weigh(x.at(border, h + (r - radius), w, c, fill=fill), r)
            )

        def across(x: Tensor, fold: Callable[..., Term]) -> Term:
            return fold(
                operation, "s", lambda s: weigh(x.at(border, h, w + (s - radius), c, fill=fill), s)
            )

        bodies = {
            label: across(d.stage("Down", self.axes, down(self.pixels, fold)), fold)
            for label, fold in d.folds(7, "r").items()
        }
        bodies["rows first"] = down(
            d.stage("Across", self.axes, across(self.pixels, d.fold)), d.fold
        )
        return bodies


def window(d: Draw, sides: tuple[int, ...]) -> int:
    side = d.choice(sides)
    d.tell(f"side{side}")
    return side


def box(d: Draw) -> Drawing:
    side, border = window(d, (3, 3, 5, 7, 11)), d.pick("clamp reflect pad")
    image = Image(d, cost=side // 3)
    sums = image.separable("sum", side, border, lambda x, _: x.to("u16"))
    return image.drawing(
        {label: ((x + side**2 // 2) / side**2).to("u8") for label, x in sums.items()},
        lambda cv, x, out: cv.blur(x, (side, side), out, borderType=getattr(cv, BORDERS[border])),
    )


def gaussian(d: Draw) -> Drawing:
    side, border = window(d, (3, 5, 5, 7)), d.pick("clamp reflect reflect")
    taps = {3: [1, 2, 1], 5: [1, 4, 6, 4, 1], 7: [2, 7, 14, 18, 14, 7, 2]}[side]
    kind, scale = "i32" if side == 7 else "u16", sum(taps) ** 2
    image, table = Image(d), d.table("Taps", kind, taps)
    sums = image.separable("sum", side, border, lambda x, r: table[r] * x.to(kind))
    return image.drawing(
        {label: ((x + scale // 2) >> scale.bit_length() - 1).to("u8") for label, x in sums.items()},
        lambda cv, x, out: cv.GaussianBlur(
            x, (side, side), 0, out, borderType=getattr(cv, BORDERS[border])
        ),
    )


def morphology(d: Draw) -> Drawing:
    what, side = d.pick("erode dilate"), window(d, (3, 3, 5, 7))
    border, image = d.pick("pad clamp"), Image(d)
    operation, fill = ("min", 255) if what == "erode" else ("max", 0)
    bodies = image.separable(operation, side, border, lambda x, _: x, fill)
    if side == 3:
        bodies["one window"] = d.fold(
            operation,
            "rs",
            lambda r, s: image.pixels.at(border, h + r - 1, w + s - 1, c, fill=fill),
        )
    ones = np.ones((side, side), "u1")
    return image.drawing(bodies, lambda cv, x, out: getattr(cv, what)(x, ones, out))


def sobel(d: Draw) -> Drawing:
    is_across, border, image = d.pick("dx dy") == "dx", d.pick("clamp reflect pad"), Image(d)

    def read(x: Tensor, along: int, aside: int) -> Term:
        down, right = (aside, along) if is_across else (along, aside)
        return x.at(border, h + down, w + right, c).to("i16")

    def smooth(x: Tensor, along: int) -> Term:
        return read(x, along, -1) + 2 * read(x, along, 0) + read(x, along, 1)

    x = image.pixels
    wide, smoothed = (
        d.stage("Wide", image.axes, own(x).to("i16")),
        d.stage("Smooth", image.axes, smooth(x, 0)),
    )
    bodies = {
        "casts in place": smooth(x, 1) - smooth(x, -1),
        "cast first": smooth(wide, 1) - smooth(wide, -1),
        "two passes": read(smoothed, 1, 0) - read(smoothed, -1, 0),
    }
    orders = (1, 0) if is_across else (0, 1)
    return image.drawing(
        bodies,
        lambda cv, x, out: cv.Sobel(
            x, cv.CV_16S, *orders, out, borderType=getattr(cv, BORDERS[border])
        ),
    )


def middle(three: list[Term]) -> Term:
    first, second, third = three
    return call("max", call("min", first, second), call("min", call("max", first, second), third))


def median(d: Draw) -> Drawing:
    """Of 3 by 3 pixels, from the least, middle and greatest of each column."""
    image = Image(d, cost=2)
    ranks: dict[str, Callable[[list[Term]], Term]] = {
        "Low": lambda x: combine("min", x),
        "Middle": middle,
        "High": lambda x: combine("max", x),
    }

    def column(s: int) -> list[Term]:
        reads = (image.pixels.at("clamp", h + r, w + s, c) for r in (-1, 0, 1))
        return [x.named(f"p{r}{s + 1}") for r, x in enumerate(reads)]

    def result(ranked: Callable[[str, int], Term]) -> Term:
        pairs = zip(ranks, reversed(ranks.values()), strict=True)
        return middle(
            [pick([ranked(x, s) for s in (-1, 0, 1)]).named(x.lower()) for x, pick in pairs]
        )

    stored = {name: d.stage(name, image.axes, rank(column(0))) for name, rank in ranks.items()}
    bodies = {
        "columns first": result(lambda name, s: stored[name].at("clamp", h, w + s, c)),
        "one statement": result(lambda name, s: ranks[name](column(s))),
    }
    return image.drawing(bodies, lambda cv, x, out: cv.medianBlur(x, 3, out))


def to_gray(d: Draw) -> Drawing:
    image, table = Image(d, "rgb rgb rgba"), d.table("Share", "i32", [9798, 19235, 3735])
    d.fix(k=3)
    bodies = {
        label: (
            (fold("sum", "k", lambda k: table[k] * image.pixels[h, w, k].to("i32")) + 16384) >> 15
        ).to("u8")
        for label, fold in d.folds(3, "k").items()
    }
    code = f"COLOR_{image.layout.upper()}2GRAY"
    return Drawing(
        d.output("Out", "u8", "hw").spellings(bodies),
        opencv=lambda cv, x, out: cv.cvtColor(x, getattr(cv, code), out),
    )


def colour(d: Draw) -> Drawing:
    what, image = d.pick("swap alpha matrix"), Image(d, "rgb")
    x = image.pixels
    if what == "swap":
        bodies = {"": x[h, w, d["c"] - 1 - c]}
        return image.drawing(bodies, lambda cv, x, out: cv.cvtColor(x, cv.COLOR_RGB2BGR, out))
    if what == "alpha":
        bodies = {
            "select": select(c < d["c"], own(x), 255),
            "pad": x.at("pad", h, w, c.named("c"), fill=255),
        }
        return image.drawing(
            bodies, lambda cv, x, out: cv.cvtColor(x, cv.COLOR_RGB2RGBA, out), c=d["c"] + 1
        )
    mix = d.input("Mix", "f32", "ck", lambda g, shape: g.random(shape) * 0.7, k=d["c"])
    total = d.sum("k", lambda k: mix[c, k] * x[h, w, k].to("f32"), k=d["c"])
    drawing = image.drawing(
        {"": (total + 0.5).saturated("u8")}, lambda cv, x, mix, out: cv.transform(x, mix, out)
    )
    return replace(drawing, is_rounded=True)


def pointwise(
    d: Draw, image: Image, body: Callable[..., Term], opencv: Callable[..., Any]
) -> Drawing:
    """`body` takes a pixel of each image. A twin sees the images as vectors."""
    images = [x for x in d.inputs if "h" in x.letters]
    drawing = image.drawing({"separate axes": body(*map(own, images))}, opencv)
    count = d.flat_extent("".join(image.pixels.extents))
    value = body(*(own(d.view(x, "i", i=count)) for x in images))
    drawing.spellings["flattened"] = [d.view(d.outputs[0], "i", i=count).store(value)]
    return drawing


def threshold(d: Draw) -> Drawing:
    return pointwise(
        d,
        Image(d),
        lambda x: select(x > 100, term(255, "u8"), 0),
        lambda cv, x, out: cv.threshold(x, 100, 255, cv.THRESH_BINARY, out),
    )


def blend(d: Draw) -> Drawing:
    image = Image(d)
    d.input("Other", "u8", image.axes)
    drawing = pointwise(
        d,
        image,
        lambda x, y: (0.3 * x.to("f32") + 0.7 * y.to("f32") + 0.5).saturated("u8"),
        lambda cv, x, y, out: cv.addWeighted(x, 0.3, y, 0.7, 0, out),
    )
    return replace(drawing, is_rounded=True)


def lookup(d: Draw) -> Drawing:
    image, table = Image(d), d.input("Table", "u8", "v", v=256)
    return pointwise(d, image, lambda x: table[x], lambda cv, x, table, out: cv.LUT(x, table, out))


KINDS = [box, gaussian, morphology, sobel, median, to_gray, colour, threshold, blend, lookup]
