"""Images at other sizes and angles."""

import math
from dataclasses import replace
from typing import Any

from ..draw import Draw, Drawing
from ..terms import Term, Value, call
from .images import Image, c, h, w


def nearest(d: Draw) -> Drawing:
    way, image = d.pick("double quadruple half"), Image(d, cost=4)
    x, factor = image.pixels, 4 if way == "quadruple" else 2
    if way == "half":
        body, extents = x[2 * h, 2 * w, c], {a: d[a] / 2 for a in "hw"}
    else:
        body, extents = x[h / factor, w / factor, c], {a: factor * d[a] for a in "hw"}
    return image.drawing(
        {"": body},
        lambda cv, x, out: cv.resize(x, out.shape[1::-1], out, interpolation=cv.INTER_NEAREST),
        **extents,
    )


def between(first: Term, second: Term, share: Term) -> Term:
    return first * (1 - share) + second * share


def place(position: Term, name: str) -> tuple[Term, Term]:
    """The pixel before a position, and how far past it the position is."""
    position = position.named(f"{name}_exact")
    floor = call("floor", position)
    return floor.to("i32").to("i64").named(name), (position - floor).named(f"{name}_share")


def interpolated(image: Image, border: str, y: Term, x: Term) -> Term:
    (top, down), (left, right) = place(y, "top"), place(x, "left")

    def row(r: int) -> Term:
        first, second = (image.pixels.at(border, top + r, left + s, c).to("f32") for s in (0, 1))
        return between(first, second, right)

    return (between(row(0), row(1), down) + 0.5).saturated("u8")


def bilinear(d: Draw) -> Drawing:
    scale = d.choice((0.4, 2 / 3, 0.75, 1.25, 1.5, 2))
    d.tell("up" if scale > 1 else "down")
    image = Image(d, cost=max(2, round(3 * scale**2)))
    d.set(p=round(scale * int(d["h"])), q=round(scale * int(d["w"])))
    y = (h.to("f32") + 0.5) * (d["h"].to("f32") / d["p"].to("f32")) - 0.5
    x = (w.to("f32") + 0.5) * (d["w"].to("f32") / d["q"].to("f32")) - 0.5
    (top, down), (left, right) = place(y, "top"), place(x, "left")
    pixels = [image.pixels.at("clamp", h, left + s, c).to("f32") for s in (0, 1)]
    rows = d.stage("Rows", image.axes, between(pixels[0], pixels[1], right), w=d["q"])
    passes = between(rows.at("clamp", top, w, c), rows.at("clamp", top + 1, w, c), down)
    drawing = image.drawing(
        {
            "direct": interpolated(image, "clamp", y, x),
            "rows first": (passes + 0.5).saturated("u8"),
        },
        lambda cv, x, out: cv.resize(x, out.shape[1::-1], out, interpolation=cv.INTER_LINEAR),
        h=d["p"],
        w=d["q"],
    )
    return replace(drawing, is_rounded=True)


def pyramid(d: Draw) -> Drawing:
    """The next level down."""
    image, taps = Image(d), d.table("Taps", "u16", [1, 4, 6, 4, 1])
    d.fix(r=5, s=5)

    def two_passes(fold: Any) -> Term:
        def row(r: Value) -> Term:
            return taps[r] * image.pixels.at("reflect", 2 * h + (r - 2), w, c).to("u16")

        down = d.stage("Down", image.axes, fold("sum", "r", row), h=d["h"] / 2)
        return fold("sum", "s", lambda s: taps[s] * down.at("reflect", h, 2 * w + (s - 2), c))

    return image.drawing(
        {label: ((two_passes(x) + 128) >> 8).to("u8") for label, x in d.folds(5, "r").items()},
        lambda cv, x, out: cv.pyrDown(x, out),
        h=d["h"] / 2,
        w=d["w"] / 2,
    )


def warp(d: Draw) -> Drawing:
    border, image, angle = d.pick("pad clamp"), Image(d, cost=4), d.uniform(-0.4, 0.4)
    rotation = [[math.cos(angle), -math.sin(angle), 7.3], [math.sin(angle), math.cos(angle), -4.6]]
    m = d.input("Map", "f32", "ij", lambda *_: rotation, i=2, j=3)
    x, y = (m[i, 0] * w.to("f32") + m[i, 1] * h.to("f32") + m[i, 2] for i in (0, 1))

    def opencv(cv: Any, x: Any, m: Any, out: Any) -> None:
        mode = cv.BORDER_CONSTANT if border == "pad" else cv.BORDER_REPLICATE
        cv.warpAffine(x, m, out.shape[1::-1], out, cv.INTER_LINEAR | cv.WARP_INVERSE_MAP, mode)

    return replace(image.drawing({"": interpolated(image, border, y, x)}, opencv), is_rounded=True)


KINDS = [nearest, bilinear, pyramid, warp]
