"""Races SmolLM2-135M-Instruct against llama.cpp, on the same GGUF file."""

import ctypes
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness.case import BUILD, CACHE, SOURCES, Array, CaseError, Settings, require_agreement
from harness.race import LIMIT, TENON, Contender, race
from harness.report import Row
from peers import gcc

from .llama_file import FORMATS, Model, Tensor

GOAL = "prefill at 3x in Q8_0 and Q4_0; decoding at 85% of a read; at most 1.1 times the file"
PUBLISHED = "HuggingFaceTB/SmolLM2-135M-Instruct"
HERE = SOURCES / "models"
PEER = "llama.cpp"
# The format of most weights, and of those whose rows are whole blocks of 256.
FILES = {
    "Q8_0": ("Q8_0", "Q8_0"),
    "Q4_0": ("Q4_0", "Q4_0"),
    "Q4_K": ("Q4_0", "Q4_K"),
    "F16": ("F16", "F16"),
}
# The tokens of the prompt, and those that are decoded after it.
CASES = {"prefill-128": (128, 0), "prefill-512": (512, 0), "decode": (16, 32)}
# Token by token, as the vocabulary spells them: Ġ is a space, and Ċ a line break.
PROMPT = "<|im_start|> user Ċ What Ġis Ġthe Ġcapital Ġof ĠFrance ? <|im_end|> Ċ"
PROMPT += " <|im_start|> ass istant Ċ"
MODULES = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
SETTINGS = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "block_count": "num_hidden_layers",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "vocab_size": "vocab_size",
}
READ_LOOP = """
long read_all(const long *words, long count, int threads) {
    long total = 0;
#pragma omp parallel for simd reduction(+ : total) num_threads(threads)
    for (long i = 0; i < count; i++)
        total += words[i];
    return total;
}
"""


def fetch(name: str) -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(PUBLISHED, name))


def quantize(weights: Array, form: str) -> Tensor:
    """With llama.cpp's own quantizer."""
    from llama_cpp import llama_cpp

    number, elements, size = FORMATS[form]
    weights = np.ascontiguousarray(weights, np.float32)
    rows = np.empty((len(weights), weights.shape[1] // elements * size), np.uint8)
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in (weights, rows)]
    sizes = [ctypes.c_int64(x) for x in (0, *weights.shape)]
    llama_cpp._lib.ggml_quantize_chunk(number, *pointers, *sizes, None)
    return Tensor(form, rows)


def convert(usual: str, wide: str) -> Model:
    from safetensors import deserialize

    config = json.loads(Path(fetch("config.json")).read_text())
    published = {
        name: (np.frombuffer(x["data"], np.uint16).astype(np.uint32) << 16)
        .view(np.float32)
        .reshape(-1, x["shape"][-1])
        for name, x in deserialize(Path(fetch("model.safetensors")).read_bytes())
    }
    names = {"token_embd": "embed_tokens", "output_norm": "norm"}
    for n in range(config["num_hidden_layers"]):
        names |= {f"blk.{n}.{ours}": f"layers.{n}.{theirs}" for ours, theirs in MODULES.items()}
    tensors = {}
    for ours, theirs in names.items():
        x = published[f"model.{theirs}.weight"]
        if ours.endswith(("attn_q", "attn_k")):  # GGUF has the two that turn together side by side
            half = config["hidden_size"] // config["num_attention_heads"] // 2
            x = x.reshape(-1, 2, half, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        tensors[ours] = quantize(x, "F32" if len(x) == 1 else usual if x.shape[1] % 256 else wide)
    settings = {ours: config[theirs] for ours, theirs in SETTINGS.items()}
    return Model(settings | {"rope.freq_base": float(config["rope_theta"])}, tensors)


class Runner:
    """A process that speaks the protocol of decoder.c."""

    def __init__(self, stack: ExitStack, command: list[object], folder: Path) -> None:
        pipe, self.folder = subprocess.PIPE, folder
        self.process = stack.enter_context(
            subprocess.Popen([str(word) for word in command], stdin=pipe, stdout=pipe, text=True)
        )
        self.compile_seconds, self.prepared_bytes = self.answer()

    def answer(self) -> list[float]:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return [float(word) for word in line.split()]
        raise CaseError(f"the runner ended with status {self.process.wait()}")

    def run(self, length: int, more: int) -> float:
        """The seconds for each decoded token; if there is none, for each of the prompt."""
        print(length, more, file=self.process.stdin, flush=True)
        prefill, decoding = self.answer()
        return decoding / more if more else prefill / length

    def logits(self, length: int) -> Array:
        self.run(length, 0)
        return np.fromfile(self.folder / "logits", np.float32)

    def contender(self, name: str, length: int, more: int) -> Contender:
        def seconds(count: int) -> float:
            return sum(self.run(length, more) for _ in range(count)) * (more or length)

        pid = self.process.pid
        return Contender(name, "", seconds, pool=str(pid), process=pid, share=more or length)


def read_loop(size: int, settings: Settings) -> Contender:
    library = gcc.library(READ_LOOP, ["-fopenmp"], settings)
    words = np.ones(size // 8, np.int64)
    arguments = ctypes.c_void_p(words.ctypes.data), ctypes.c_long(len(words)), settings.threads

    def seconds(count: int, _kept: Array = words) -> float:
        start = time.perf_counter()
        for _ in range(32 * count):
            library.read_all(*arguments)
        return time.perf_counter() - start

    return Contender(LIMIT, "a plain read", seconds, share=32)


def check(model: Model, tenon: Runner, peer: Runner, folder: Path) -> str:
    """A byte that rounds the other way changes all that follows, so quantized logits lie apart."""
    numbers = json.loads(Path(fetch("tokenizer.json")).read_text())["model"]["vocab"]
    prompt = np.array([numbers[token] for token in PROMPT.split()], np.int64)
    np.resize(prompt, 512).tofile(folder / "prompt")
    right = model.logits(prompt)
    is_exact = model.tensors["token_embd"].format == "F16"
    own = require_agreement(tenon.logits(len(prompt)), right, 1e-4 if is_exact else 0.1)
    other = require_agreement(peer.logits(len(prompt)), right, 0.1)
    tenon.run(len(prompt), 6)
    spellings = {number: token for token, number in numbers.items()}
    text = "".join(spellings[number] for number in np.fromfile(folder / "tokens", np.int64))
    text = text.replace("Ġ", " ").replace("Ċ", "\n")
    return f"from NumPy's logits by {own:.0e}, and {PEER} by {other:.0e}; says {text!r}"


def contest(name: str, cases: list[str], settings: Settings, stack: ExitStack) -> Iterator[Row]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE)))
    model, file = convert(*FILES[name]), folder / "model.gguf"
    model.write(file)
    command = [BUILD / "bench-decoder", HERE, file, folder, settings.threads, settings.target]
    tenon = Runner(stack, command, folder)
    script = [sys.executable, HERE / "llama_peer.py", file, folder, settings.threads]
    peer = Runner(stack, script, folder)
    note = f"prepared in {tenon.prepared_bytes / file.stat().st_size:.2f} of the file; differs "
    note += check(model, tenon, peer, folder)
    for case in cases:
        contenders = [tenon.contender(TENON, *CASES[case]), peer.contender(PEER, *CASES[case])]
        if CASES[case][1]:
            contenders.append(read_loop(file.stat().st_size, settings))
        for one in contenders:
            one.measure(1)
        race(contenders, replace(settings, seconds=10 * settings.seconds))
        own, other, *limit = contenders
        row = Row(f"smollm2-{name}-{case}", "token/s", 1 / own.best, {PEER: (1 / other.best, "")})
        row.compile_ms, row.note, note = 1e3 * tenon.compile_seconds, note, ""
        row.share = limit[0].best / own.best if limit else None
        yield row


def rows(settings: Settings, word: str) -> Iterator[Row]:
    for name in FILES:
        cases = [case for case in CASES if word in f"smollm2-{name}-{case}"]
        try:
            with ExitStack() as stack:
                yield from contest(name, cases, settings, stack) if cases else ()
        except (ImportError, OSError) as error:
            print(f"smollm2-{name} is left out: {error}")
        except CaseError as error:
            yield Row(f"smollm2-{name}", error=str(error))
