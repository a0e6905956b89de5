"""The case as an ONNX model, with every graph optimisation on."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ..case import Array
from ..graph import Node
from ..spelling import UnsupportedError
from ..timing import repeated
from .job import THREADS, Job, Spelling

VERSION = ort.__version__


def _carrier(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Sessions take no bfloat16 arrays. As float16 they move, and change sign, the same way."""
    return np.dtype(np.float16) if dtype.name == "bfloat16" else dtype


def _tensor_type(node: Node) -> int:
    return helper.np_dtype_to_tensor_dtype(_carrier(node.dtype))


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, op: str, inputs: list[str], *lists: Sequence[int], **attributes: Any) -> str:
        for values in lists:
            inputs = [*inputs, f"constant{len(self.constants)}"]
            self.constants.append(numpy_helper.from_array(np.array(values, np.int64), inputs[-1]))
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def roll(self, x: list[str], shift: int, axis: int) -> list[str]:
        tail = self.add("Slice", x, [-shift], [2**62], [axis])
        head = self.add("Slice", x, [0], [-shift], [axis])
        return [self.add("Concat", [tail, head], axis=axis)]

    def build(self, node: Node) -> str:
        x = [self.build(operand) for operand in node.operands]
        match node.op, node.arguments:
            case "input", (name, _):
                return str(name)
            case "concat", (axis,):
                return self.add("Concat", x, axis=axis)
            case "stack", (axis,):
                return self.add(
                    "Concat", [self.add("Unsqueeze", [p], [axis]) for p in x], axis=axis
                )
            case "slice", ranges:
                shape = node.operands[0].shape
                cuts = [
                    (r.start, r.stop if r.stop >= 0 else -(2**62), axis, r.step)
                    for axis, r in enumerate(ranges)
                    if r != range(shape[axis])
                ]
                return self.add("Slice", x, *zip(*cuts, strict=True))
            case "pad", (widths, mode) if mode != "symmetric":
                return self.add("Pad", x, np.transpose(widths).ravel().tolist(), mode=mode)
            case "roll", (shifts, axes):
                for shift, axis in zip(shifts, axes, strict=True):
                    x = self.roll(x, shift, axis)
                return x[0]
            case "neg", _:
                return self.add("Neg", x)
            case "astype", _:
                return self.add("Cast", x, to=_tensor_type(node))
            case "reshape", _:
                return self.add("Reshape", x, node.shape)
            case "broadcast_to", _:
                return self.add("Expand", x, node.shape)
            case "transpose", (axes,):
                return self.add("Transpose", x, perm=axes)
            case "tile", (counts,):
                return self.add("Tile", x, counts)
        raise UnsupportedError(f"no spelling for {node.op}{node.arguments}")


def _model(root: Node) -> ModelProto:
    def declare(name: str, node: Node) -> Any:
        return helper.make_tensor_value_info(name, _tensor_type(node), node.shape)

    builder = _Builder()
    output = declare(builder.build(root), root)
    inputs = {n.arguments[0]: declare(n.arguments[0], n) for n in root.walk() if n.op == "input"}
    graph = helper.make_graph(
        builder.nodes, "case", [*inputs.values()], [output], builder.constants
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 21)])


def _feeds(job: Job) -> Iterator[tuple[str, Array]]:
    arguments = job.converted(lambda x: x.view(_carrier(x.dtype)))
    for name, argument in zip(job.case.inputs, arguments, strict=True):
        if type(argument) is list:
            yield from ((f"{name}[{i}]", x) for i, x in enumerate(argument))
        else:
            yield name, argument


def spellings(job: Job) -> Iterator[Spelling]:
    model = _model(job.root)
    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    source = ", ".join(node.op_type for node in model.graph.node)
    feeds, names = dict(_feeds(job)), [model.graph.output[0].name]
    yield job.plain(
        source, repeated(session.run, names, feeds), lambda: session.run(names, feeds)[0]
    )

    binding = session.io_binding()
    for name, array in feeds.items():
        binding.bind_cpu_input(name, array)
    out = job.out
    binding.bind_output(names[0], "cpu", 0, _carrier(out.dtype), out.shape, out.ctypes.data)
    yield job.into(
        f"{source}  # with bound inputs and output", repeated(session.run_with_iobinding, binding)
    )
