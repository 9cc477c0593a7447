"""ONNX Runtime's QLinearMatMul and QLinearConv, with constant weights and bound buffers."""

import timeit
from functools import partial

import numpy as np
import onnxruntime
from harness.case import Problem, Settings
from harness.race import Contender
from onnx import TensorProto, helper, numpy_helper


def contenders(problem: Problem, settings: Settings) -> list[Contender]:
    if problem.operation != "qlinear":
        return []
    x, w, zero, multiplier, y = (np.asarray(tensor) for tensor in problem.tensors)
    one, x_zero, y_zero = np.float32(1), *(np.uint8(value) for value in problem.sizes.values())
    constants = {"x_scale": one, "x_zero": x_zero, "w": w, "w_scale": multiplier, "w_zero": zero}
    constants |= {"y_scale": one, "y_zero": y_zero}
    names = ["x", *constants]
    node = {
        "matmul": helper.make_node("QLinearMatMul", names, ["y"]),
        "nchw": helper.make_node("QLinearConv", names, ["y"], pads=[1] * 4),
        "nhwc": helper.make_node(
            "QLinearConv", names, ["y"], domain="com.microsoft", pads=[1] * 4, channels_last=1
        ),
    }[problem.type]
    graph = helper.make_graph(
        [node],
        "qlinear",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.UINT8, y.shape)],
        [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.uint8, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.uint8, y.shape, y.ctypes.data)
    timer = timeit.Timer(partial(session.run_with_iobinding, binding))
    return [Contender("ONNX", "", timer.timeit, pool="ONNX")]
