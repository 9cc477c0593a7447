"""Downloads SmolLM2-135M-Instruct, and quantizes it."""

import ctypes
import json
from pathlib import Path

import numpy as np

from .llama_file import FORMATS, Array, Model, Tensor

PUBLISHED = "HuggingFaceTB/SmolLM2-135M-Instruct"
# GGUF's names, and the published ones.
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
    """Matrices get the format `wide` if their rows are whole blocks of 256, and else `usual`."""
    from safetensors import deserialize

    config = json.loads(Path(fetch("config.json")).read_text())
    published = {  # from bf16, which NumPy lacks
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
        if ours.endswith(("attn_q", "attn_k")):
            # RoPE turns pairs of rows: half a head apart as published, and neighbours in GGUF.
            half = config["hidden_size"] // config["num_attention_heads"] // 2
            x = x.reshape(-1, 2, half, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        tensors[ours] = quantize(x, "F32" if len(x) == 1 else usual if x.shape[1] % 256 else wide)
    settings = {ours: config[theirs] for ours, theirs in SETTINGS.items()}
    return Model(settings | {"rope.freq_base": float(config["rope_theta"])}, tensors)
