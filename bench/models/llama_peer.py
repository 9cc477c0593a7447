"""llama.cpp with flash attention, speaking the protocol of decoder.c.

Usage: llama_peer.py MODEL.gguf FOLDER THREADS
"""

import sys
import time
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np

QUIET = llama_cpp.llama_log_callback(lambda *_: None)


def advance(context: Any, tokens: list[int], words: int) -> Any:
    batch = (llama_cpp.llama_token * len(tokens))(*tokens)
    if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(batch, len(tokens))):
        sys.exit("llama.cpp could not decode")
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (words,))


def main(path: str, folder: Path, threads: int) -> None:
    llama_cpp.llama_log_set(QUIET, None)
    llama_cpp.llama_backend_init()
    defaults = llama_cpp.llama_model_default_params()
    model = llama_cpp.llama_model_load_from_file(path.encode(), defaults)
    options = llama_cpp.llama_context_default_params()
    options.n_ctx, options.n_batch, options.n_ubatch = 1024, 512, 512
    options.n_threads = options.n_threads_batch = threads
    options.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED
    context = llama_cpp.llama_init_from_model(model, options)
    words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))
    print(0, 0, flush=True)
    for line in sys.stdin:
        length, more = map(int, line.split())
        prompt = np.fromfile(folder / "prompt", np.int64)[:length].tolist()
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        start = time.perf_counter()
        logits = advance(context, prompt, words)
        middle = time.perf_counter()
        for _ in range(more):
            logits = advance(context, [int(logits.argmax())], words)
        end = time.perf_counter()
        logits.tofile(folder / "logits")
        print(middle - start, end - middle, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
