"""Who is timed. Each is a module with a `VERSION` and `spellings(job)`, and gets a process."""

COPY = "copy_limit"
RESTRIDE = "restride"
EAGER_PEERS = ("numpy", "torch", "onnxruntime")
PEERS = (*EAGER_PEERS, "jax_jit", "torch_compile", "opencv")

TITLES = {
    COPY: "copy limit",
    RESTRIDE: "restride",
    "numpy": "NumPy",
    "torch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "jax_jit": "jax.jit",
    "torch_compile": "torch.compile",
    "opencv": "OpenCV",
}
