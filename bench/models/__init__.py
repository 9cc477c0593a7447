"""Whole networks, against ONNX Runtime."""
