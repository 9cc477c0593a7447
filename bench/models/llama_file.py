"""Writes a Llama decoder as a GGUF file, and computes its logits with NumPy."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# A format's number, and the elements and the bytes of a block.
FORMATS = {
    "F32": (0, 1, 4),
    "F16": (1, 1, 2),
    "Q4_0": (2, 32, 18),
    "Q8_0": (8, 32, 34),
    "Q4_K": (12, 256, 144),
}


@dataclass
class Tensor:
    format: str
    rows: Array  # of bytes

    def floats(self) -> Array:
        if self.format in ("F32", "F16"):
            return self.rows.view("f4" if self.format == "F32" else "f2").astype(np.float32)
        blocks = self.rows.reshape(-1, FORMATS[self.format][2])
        scale = blocks[:, :2].view("f2").astype(np.float32)
        if self.format == "Q8_0":
            values = scale * blocks[:, 2:].view(np.int8)
        elif self.format == "Q4_0":
            values = scale * (np.hstack([blocks[:, 2:] & 15, blocks[:, 2:] >> 4]).view(np.int8) - 8)
        else:
            first, second, rest = blocks[:, 4:8], blocks[:, 8:12], blocks[:, 12:16]
            scales = scale * np.hstack([first & 63, rest & 15 | first >> 6 << 4])
            least = blocks[:, 2:4].view("f2").astype(np.float32)
            least = least * np.hstack([second & 63, rest >> 4 | second >> 6 << 4])
            pairs = blocks[:, 16:].reshape(-1, 4, 1, 32)
            parts = np.concatenate([pairs & 15, pairs >> 4], axis=2).reshape(-1, 8, 32)
            values = scales[..., None] * parts - least[..., None]
        return np.asarray(values).reshape(len(self.rows), -1)

    def product(self, x: Array) -> Array:
        """Beside quantized weights, each block of 32 floats is rounded to bytes first."""
        if self.format != "F16":
            blocks = x.reshape(len(x), -1, 32)
            step = np.abs(blocks).max(axis=2, keepdims=True) / np.float32(127)
            x = (np.rint(blocks * (1 / np.where(step > 0, step, 1))) * step).reshape(x.shape)
        return np.asarray(x @ self.floats().T)


def random_tensor(generator: np.random.Generator, form: str, rows: int, columns: int) -> Tensor:
    """Made-up weights, whose product with a row is about as large as that row's elements."""
    _, elements, size = FORMATS[form]
    if elements == 1:
        values = generator.standard_normal((rows, columns)) / (columns**0.5 if rows > 1 else 1)
        return Tensor(form, values.astype(f"f{size}").view(np.uint8))
    blocks = generator.integers(256, size=(rows * columns // elements, size), dtype=np.uint8)
    typical = {"Q8_0": 64, "Q4_0": 4, "Q4_K": 256}[form] * columns**0.5
    scales = generator.uniform(0.5, 1, (len(blocks), 2 if form == "Q4_K" else 1)) / typical
    blocks[:, : 2 * scales.shape[1]] = scales.astype(np.float16).view(np.uint8)
    return Tensor(form, blocks.reshape(rows, -1))


@dataclass
class Model:
    settings: dict[str, int | float]  # by their keys, less "llama."
    tensors: dict[str, Tensor]  # by their names, less ".weight"

    def write(self, path: Path) -> None:
        def text(words: str) -> bytes:
            return struct.pack("<Q", len(words)) + words.encode()

        names = {"general.architecture": "llama", "tokenizer.ggml.model": "no_vocab"}
        head = struct.pack("<4sIQQ", b"GGUF", 3, len(self.tensors), len(self.settings) + 2)
        head += b"".join(text(key) + struct.pack("<I", 8) + text(x) for key, x in names.items())
        for key, x in self.settings.items():
            head += text(f"llama.{key}")
            head += struct.pack("<II", 4, x) if isinstance(x, int) else struct.pack("<If", 6, x)
        data = bytearray()
        for name, tensor in self.tensors.items():
            number, elements, size = FORMATS[tensor.format]
            shape = [tensor.rows.shape[1] // size * elements, len(tensor.rows)]
            shape = shape[:1] if tensor.format == "F32" else shape
            head += text(f"{name}.weight")
            head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, number, len(data))
            data += tensor.rows.tobytes() + bytes(-tensor.rows.size % 32)
        path.write_bytes(head + bytes(-len(head) % 32) + data)

    def normalize(self, x: Array, name: str) -> Array:
        epsilon = np.float32(self.settings["attention.layer_norm_rms_epsilon"])
        scale = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) + epsilon)
        return np.asarray(x * scale * self.tensors[name].floats())

    def attend(self, x: Array, block: str) -> Array:
        count, heads = len(x), int(self.settings["attention.head_count"])
        width = x.shape[1] // heads
        q, k, v = (
            self.tensors[f"{block}attn_{name}"].product(x).reshape(count, -1, width)
            for name in "qkv"
        )
        rates = self.settings["rope.freq_base"] ** (-np.arange(0, width, 2) / width)
        turn = np.exp(1j * np.arange(count)[:, None, None] * rates).astype(np.complex64)
        q, k = ((y.view(np.complex64) * turn).view(np.float32) for y in (q, k))
        k, v = (np.repeat(y, heads // y.shape[1], axis=1) for y in (k, v))
        scores = np.einsum("the,she->hts", q, k) / np.float32(np.sqrt(width))
        scores[:, *np.triu_indices(count, 1)] = -np.inf
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        context = np.einsum("hts,she->the", weights / weights.sum(axis=2, keepdims=True), v)
        return self.tensors[f"{block}attn_output"].product(context.reshape(count, -1))

    def logits(self, tokens: Array) -> Array:
        """For the token after the last."""
        words = self.tensors["token_embd"]
        x = Tensor(words.format, words.rows[tokens]).floats()
        for number in range(int(self.settings["block_count"])):
            block = f"blk.{number}."
            x = x + self.attend(self.normalize(x, f"{block}attn_norm"), block)
            normal = self.normalize(x, f"{block}ffn_norm")
            gate, up = (self.tensors[f"{block}ffn_{y}"].product(normal) for y in ("gate", "up"))
            with np.errstate(over="ignore"):
                x = x + self.tensors[f"{block}ffn_down"].product(gate / (1 + np.exp(-gate)) * up)
        return np.asarray(words.product(self.normalize(x[-1:], "output_norm"))[0])
