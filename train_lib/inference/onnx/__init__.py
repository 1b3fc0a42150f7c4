"""Translates a JAX function of images to ONNX. It needs the `onnx` package."""

from randms.train_lib.inference.onnx.tracing import to_onnx

__all__ = ["to_onnx"]
