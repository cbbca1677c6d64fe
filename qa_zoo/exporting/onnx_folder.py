"""An ONNX export: a run folder with `model.onnx` in place of the trainable weights."""

import json
import logging
from pathlib import Path

import onnx
import safetensors.numpy
from onnxruntime.quantization import QuantType, quantize_dynamic

from qa_zoo.answering.engine_keras import load_model
from qa_zoo.exporting.compact import write_description
from qa_zoo.exporting.onnx_graph import to_onnx
from qa_zoo.storage.runs import ONNX_FILE, TABLE, VECTORS_FILE, Run
from qa_zoo.storage.tensors import SCALE, quantized, write_arrays
from qa_zoo.system.writing import write_bytes


def write_onnx(source: Run, weights: str | None, folder: Path, int8: bool) -> None:
    model = load_model(source, weights)
    stored = source.path / VECTORS_FILE
    if stored.exists():
        table = safetensors.numpy.load_file(stored)
    else:
        table = {TABLE: model.get_layer("embedding").table.numpy()}
    if int8 and TABLE + SCALE not in table:
        table = quantized(TABLE, table[TABLE])
    write_arrays(folder / VECTORS_FILE, table)

    proto = to_onnx(model, table)
    if int8:
        proto = _quantize(proto, folder / ONNX_FILE)
    _point_at_vectors(proto.graph, folder / VECTORS_FILE)
    write_bytes(folder / ONNX_FILE, proto.SerializeToString())
    write_description(source, weights, folder)


def _quantize(proto: onnx.ModelProto, scratch: Path) -> onnx.ModelProto:
    """Weights of LSTMs and dense layers in int8. ONNX Runtime has no int8 GRU."""
    # The quantizer cannot take an LSTM's weights twice, so each use of the encoder gets a copy.
    shared = {tensor.name: tensor for tensor in proto.graph.initializer}
    for node in (node for node in proto.graph.node if node.op_type == "LSTM"):
        for index in (1, 2):
            copy = proto.graph.initializer.add()
            copy.CopyFrom(shared[node.input[index]])
            copy.name = node.input[index] = f"{node.name}/{index}"
    # The last projections cost nothing, and their rounding would go straight into the logits.
    narrow = {tensor.name for tensor in proto.graph.initializer if tensor.dims[-1:] == [1]}
    logging.disable(logging.WARNING)  # it advises, on the root logger, a step that we don't need
    try:
        quantize_dynamic(
            proto,
            scratch,
            op_types_to_quantize=["LSTM", "MatMul"],
            per_channel=True,
            reduce_range=True,  # full-range products overflow on x86 without VNNI
            weight_type=QuantType.QInt8,
            nodes_to_exclude=[node.name for node in proto.graph.node if narrow & set(node.input)],
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
    return onnx.load(scratch)


def _point_at_vectors(graph: onnx.GraphProto, path: Path) -> None:
    """Turn the table from an input into external data that lies within the safetensors file.

    Keras and ONNX Runtime then read one copy, and ONNX Runtime maps it instead of loading it.
    """
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    for value in [value for value in graph.input if value.name in header]:
        begin, end = header[value.name]["data_offsets"]
        tensor = graph.initializer.add(
            name=value.name,
            data_type=value.type.tensor_type.elem_type,
            dims=header[value.name]["shape"],
            data_location=onnx.TensorProto.EXTERNAL,
        )
        place = {"location": path.name, "offset": data_start + begin, "length": end - begin}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        graph.input.remove(value)
