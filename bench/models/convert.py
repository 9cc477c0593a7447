"""Downloads a model, and writes its weights for main.c and its graphs for ONNX Runtime.

Usage: convert.py minilm|resnet18 FOLDER
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.numpy import load_file

Weights = dict[str, NDArray[Any]]

# A module of a published encoder layer, and what minilm.tn calls its weight and its bias.
ENCODER_LAYER = {
    "attention.self.query": ("Wq", "bq"),
    "attention.self.key": ("Wk", "bk"),
    "attention.self.value": ("Wv", "bv"),
    "attention.output.dense": ("Wo", "bo"),
    "attention.output.LayerNorm": ("scale1", "shift1"),
    "intermediate.dense": ("Wup", "bup"),
    "output.dense": ("Wdown", "bdown"),
    "output.LayerNorm": ("scale2", "shift2"),
}
EMBEDDINGS = {
    "words": "word_embeddings.weight",
    "positions": "position_embeddings.weight",
    "segments": "token_type_embeddings.weight",
    "scale": "LayerNorm.weight",
    "shift": "LayerNorm.bias",
}


def download(model: str) -> Weights:
    return dict(load_file(hf_hub_download(model, "model.safetensors")))


def minilm(folder: Path) -> None:
    """ONNX Runtime gets the published export, as it is and after its own transformer optimizer."""
    weights = download("sentence-transformers/all-MiniLM-L6-v2")
    for name, published in EMBEDDINGS.items():
        weights[f"embeddings.{published}"].tofile(folder / f"0.{name}")
    for layer in range(6):
        for module, names in ENCODER_LAYER.items():
            for kind, name in zip(("weight", "bias"), names, strict=True):
                weights[f"encoder.layer.{layer}.{module}.{kind}"].tofile(
                    folder / f"{layer + 1}.{name}"
                )
    export = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copy(export, folder / "exported.onnx")
    fused = optimize_model(export, "bert", num_heads=12, hidden_size=384, opt_level=0)
    fused.save_model_to_file(str(folder / "fused.onnx"))


class ResNet:
    """Builds the graph with its batch normalisations, and writes them folded for Tenon."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.layer = folder, 0
        self.weights = download("timm/resnet18.a1_in1k")
        self.nodes: list[onnx.NodeProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def save(self, suffix: str, weight: NDArray[Any], bias: NDArray[Any]) -> None:
        weight.astype(np.float32).tofile(self.folder / f"{self.layer}.W{suffix}")
        bias.astype(np.float32).tofile(self.folder / f"{self.layer}.b{suffix}")

    def conv(self, x: str, conv: str, norm: str, stride: int, suffix: str) -> str:
        statistics = [f"{norm}.{x}" for x in ("weight", "bias", "running_mean", "running_var")]
        scale, shift, mean, variance = (self.weights[name].astype(float) for name in statistics)
        weight, factor = self.weights[f"{conv}.weight"], scale / np.sqrt(variance + 1e-5)
        self.save(suffix, weight * factor[:, None, None, None], shift - mean * factor)
        pads = [weight.shape[-1] // 2] * 4
        x = self.node("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=pads)
        return self.node("BatchNormalization", x, *statistics, epsilon=1e-5)

    def block(self, x: str, name: str) -> str:
        self.layer += 1
        shrinks = f"{name}.downsample.0.weight" in self.weights
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1", 2 if shrinks else 1, "1")
        y = self.conv(self.node("Relu", y), f"{name}.conv2", f"{name}.bn2", 1, "2")
        if shrinks:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", 2, "skip")
        return self.node("Relu", self.node("Add", y, x))

    def graph(self) -> onnx.GraphProto:
        x = self.node("Relu", self.conv("image", "conv1", "bn1", 2, "1"))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for group, block in np.ndindex(4, 2):
            x = self.block(x, f"layer{group + 1}.{block}")
        self.layer += 1
        self.save("1", self.weights["fc.weight"], self.weights["fc.bias"])
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        x = self.node("Gemm", x, "fc.weight", "fc.bias", transB=1)
        return helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(v, name) for name, v in self.weights.items() if v.ndim],
        )


def resnet18(folder: Path) -> None:
    versions = [helper.make_opsetid("", 17)]
    model = helper.make_model(ResNet(folder).graph(), opset_imports=versions, ir_version=8)
    onnx.save(model, folder / "built.onnx")


def main(model: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        unfinished = Path(temporary, model)
        unfinished.mkdir()
        {"minilm": minilm, "resnet18": resnet18}[model](unfinished)
        unfinished.rename(folder)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
