"""Whole networks, against ONNX Runtime and llama.cpp."""
