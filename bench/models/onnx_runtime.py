"""ONNX Runtime with all its optimisations, speaking the protocol of main.c.

Usage: onnx_runtime.py MODEL.onnx INPUTS THREADS
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime


def read_inputs(folder: Path) -> dict[str, Any]:
    if (folder / "image").exists():
        image = np.fromfile(folder / "image", np.float32).reshape(1, 224, 224, 3)
        return {"image": image.transpose(0, 3, 1, 2).copy()}
    names = {"input_ids": "ids", "attention_mask": "mask", "token_type_ids": "types"}
    return {name: np.fromfile(folder / file, np.int64)[None] for name, file in names.items()}


def load_and_try(model: str, folder: Path, threads: int) -> tuple[Any, Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, values in read_inputs(folder).items():
        binding.bind_cpu_input(name, values)
    binding.bind_output(session.get_outputs()[0].name)
    ctypes.CDLL(None).malloc_trim(0)
    session.run_with_iobinding(binding)
    binding.copy_outputs_to_cpu()[0].tofile(folder / "result")
    return session, binding


def main(model: str, folder: Path, threads: int) -> None:
    print(0, flush=True)
    session = binding = None
    for line in sys.stdin:
        if session is None:
            session, binding = load_and_try(model, folder, threads)
        start = time.perf_counter()
        for _ in range(int(line)):
            session.run_with_iobinding(binding)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
