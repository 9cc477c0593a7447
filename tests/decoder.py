"""The checks of test_decoder.sh."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from models import llama_file
from models.llama_file import Model, random_tensor

WIDTH, HIDDEN, WORDS = 64, 256, 37
SETTINGS: dict[str, int | float] = {
    "embedding_length": WIDTH,
    "feed_forward_length": HIDDEN,
    "block_count": 2,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "attention.layer_norm_rms_epsilon": 1e-5,
    "rope.freq_base": 100.0,
}
ROWS = {"attn_q": WIDTH, "attn_k": WIDTH // 2, "attn_v": WIDTH // 2, "attn_output": WIDTH}
ROWS |= {"ffn_gate": HIDDEN, "ffn_up": HIDDEN}
generator = np.random.default_rng(1)


def make_up(usual: str, down: str) -> Model:
    shapes = {"token_embd": (usual, WORDS, WIDTH), "output_norm": ("F32", 1, WIDTH)}
    for block in ("blk.0.", "blk.1."):
        shapes |= {block + name: (usual, rows, WIDTH) for name, rows in ROWS.items()}
        shapes |= {block + name: ("F32", 1, WIDTH) for name in ("attn_norm", "ffn_norm")}
        shapes[block + "ffn_down"] = (down, WIDTH, HIDDEN)
    return Model(SETTINGS, {name: random_tensor(generator, *x) for name, x in shapes.items()})


def run(folder: Path, request: str) -> subprocess.CompletedProcess[str]:
    sources = Path(llama_file.__file__).parent
    command = [sys.argv[1], str(sources), str(folder / "model"), str(folder), "2", "host"]
    return subprocess.run(command, input=request, capture_output=True, text=True, check=False)


def check_logits(folder: Path, model: Model, tolerance: float) -> None:
    model.write(folder / "model")
    prompt = generator.integers(WORDS, size=21)
    prompt.tofile(folder / "prompt")
    result = run(folder, "21 3\n")
    assert result.returncode == 0, result.stderr
    tokens = np.fromfile(folder / "tokens", np.int64)
    found = np.fromfile(folder / "logits", np.float32)
    right = model.logits(np.append(prompt, tokens[:-1]))
    assert tokens[-1] == found.argmax()
    assert np.abs(found - right).max() <= tolerance * np.abs(right).max(), (found, right)


def check_damage(folder: Path) -> None:
    """Each file lacks a tensor or a number, so none gets as far as compiling."""
    words = random_tensor(generator, "Q8_0", 2, 32)
    Model(SETTINGS, {"token_embd": words}).write(folder / "model")
    whole = (folder / "model").read_bytes()
    for _ in range(150):
        damaged = bytearray(whole[: generator.integers(2 * len(whole))])
        for at in generator.integers(len(damaged), size=3) if damaged else ():
            damaged[at] = generator.choice([0, 1, 9, 128, 255])
        (folder / "model").write_bytes(damaged)
        result = run(folder, "")
        assert result.returncode == 1 and str(folder / "model") in result.stderr, result


with tempfile.TemporaryDirectory() as temporary:
    check_logits(Path(temporary), make_up("F16", "F16"), 1e-4)
    # A byte that rounds the other way moves a product by a part in 127 of one term.
    check_logits(Path(temporary), make_up("Q8_0", "Q4_K"), 3e-2)
    check_logits(Path(temporary), make_up("Q4_0", "Q4_0"), 3e-2)
    check_damage(Path(temporary))
