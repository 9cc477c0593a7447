"""Races SmolLM2-135M-Instruct against llama.cpp, on the same GGUF file."""

import ctypes
import json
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

from .llama_file import Model
from .process import Process
from .smollm2_weights import convert, fetch

GOAL = "prefill at 3x in Q8_0 and Q4_0; decoding at 85% of a read; at most 1.1 times the file"
HERE = SOURCES / "models"
PEER = "llama.cpp"
# The format of most weights, and of those whose rows are whole blocks of 256.
FILES = {
    "Q8_0": ("Q8_0", "Q8_0"),
    "Q4_0": ("Q4_0", "Q4_0"),
    "Q4_K": ("Q4_0", "Q4_K"),
    "F16": ("F16", "F16"),
}
DECODED = 32
# The tokens of the prompt, and those that are decoded after it.
CASES = {"prefill-128": (128, 0), "prefill-512": (512, 0), "decode": (16, DECODED)}
# Token by token, as the vocabulary spells them: Ġ is a space, and Ċ a line break.
PROMPT = "<|im_start|> user Ċ What Ġis Ġthe Ġcapital Ġof ĠFrance ? <|im_end|> Ċ"
PROMPT += " <|im_start|> ass istant Ċ"
READ_LOOP = """
long read_all(const long *words, long count, int threads) {
    long total = 0;
#pragma omp parallel for simd reduction(+ : total) num_threads(threads)
    for (long i = 0; i < count; i++)
        total += words[i];
    return total;
}
"""


class Runner(Process):
    """Speaks the protocol of decoder.c."""

    def __init__(self, stack: ExitStack, command: list[object], folder: Path) -> None:
        super().__init__(stack, command)
        self.folder = folder
        self.compile_seconds, self.prepared_bytes = self.answer()

    def run(self, length: int, more: int) -> float:
        """The seconds for each decoded token; if there is none, for each of the prompt."""
        prefill, decoding = self.ask(length, more)
        return decoding / more if more else prefill / length

    def logits(self, length: int) -> Array:
        self.run(length, 0)
        return np.fromfile(self.folder / "logits", np.float32)

    def contender(self, name: str, length: int, more: int) -> Contender:
        def seconds(count: int) -> float:
            return sum(self.run(length, more) for _ in range(count)) * (more or length)

        return replace(self.timed_by(name, "", seconds), share=more or length)


def read_loop(size: int, settings: Settings) -> Contender:
    """The limit of decoding, which reads all the weights for each token."""
    library = gcc.library(READ_LOOP, ["-fopenmp"], settings)
    words = np.ones(size // 8, np.int64)
    arguments = ctypes.c_void_p(words.ctypes.data), ctypes.c_long(len(words)), settings.threads

    def seconds(count: int, _kept: Array = words) -> float:
        start = time.perf_counter()
        for _ in range(DECODED * count):
            library.read_all(*arguments)
        return time.perf_counter() - start

    return Contender(LIMIT, "a plain read", seconds, share=DECODED)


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
