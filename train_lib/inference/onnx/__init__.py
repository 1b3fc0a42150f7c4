"""Translates a JAX function of images to ONNX. It needs the `onnx` package.

No library does this for us. jax2onnx pins an Orbax older than ours, and imports `flax.nnx`, which
fails on jax 0.12. jax2tf with tf2onnx has been broken since jax 0.4.36.
"""

from randms.train_lib.inference.onnx.tracing import to_onnx

__all__ = ["to_onnx"]
