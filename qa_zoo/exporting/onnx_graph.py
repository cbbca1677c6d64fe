"""A Keras model as an ONNX graph whose recurrences are ONNX's own LSTM and GRU operators.

The model is traced with a placeholder in place of each recurrence, each look-up in the vector table
and each search for distinct words. tf2onnx converts the rest, and the placeholders are then filled
in. There is no second copy of any architecture, and a new layer of `keras.ops` exports as it is.
"""

import logging
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx import helper, numpy_helper

from qa_zoo.layers import BidirectionalRNN, CharacterCNN, WordEmbedding
from qa_zoo.layers.base import Tensor
from qa_zoo.models.builder import tf_signature
from qa_zoo.storage.runs import TABLE
from qa_zoo.storage.tensors import SCALE

_OPSET = 18
_PLACEHOLDER = "PyFuncStateless"  # an operator that nothing else uses, with a name and any inputs
_DISTINCT = "distinct"
_OUTPUTS = ("start_logits", "end_logits")
_GATES = {"lstm": [0, 3, 1, 2], "gru": [0, 1, 2]}  # Keras's i, f, c, o are ONNX's i, o, f, c


def to_onnx(model: keras.Model, table: dict[str, Any]) -> onnx.ModelProto:
    """Converts `model`, which is of no use afterwards. `table` maps the names of the vector table,
    and of its scales if it is quantized, to their arrays; they become inputs of the graph."""
    embedding = model.get_layer("embedding")
    embedding.look_up = lambda ids: _placeholder(TABLE, [ids], (*ids.shape, embedding.size))
    rnns = {layer.name: layer for layer in model.layers if isinstance(layer, BidirectionalRNN)}
    for layer in rnns.values():
        layer.call = _recurrence_placeholder(layer)  # type: ignore[method-assign]
    for layer in model.layers:
        if isinstance(layer, WordEmbedding | CharacterCNN):
            layer.call = _once_for_each_word(layer.call)  # type: ignore[assignment]

    signature = tf_signature(model)

    def forward(*inputs: Tensor) -> Any:
        return model(dict(zip(signature, inputs, strict=True)))

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    proto, _ = tf2onnx.convert.from_function(
        tf.function(forward, autograph=False),
        list(signature.values()),
        opset=_OPSET,
        custom_ops={_PLACEHOLDER: ""},
    )
    graph, nodes = proto.graph, []
    for node in graph.node:
        if node.op_type != _PLACEHOLDER:
            nodes.append(node)
        elif (name := helper.get_node_attr_value(node, "token").decode()) == TABLE:
            nodes += _look_up(node, quantized=TABLE + SCALE in table)
        elif name == _DISTINCT:
            results = [node.output[0], "", node.output[1]]
            nodes.append(helper.make_node("Unique", node.input, results, axis=0, sorted=0))
        else:
            nodes += _recurrence(node, rnns[name], graph)

    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in table.items()
    ]
    for name, spec in signature.items():
        shape = ["batch", f"{name.split('_')[0]}_tokens", *spec.shape[2:]]
        inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.INT32, shape))
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", "context_tokens"])
        for name in _OUTPUTS
    ]
    graph = helper.make_graph(nodes, model.name, inputs, outputs, graph.initializer)
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="qa_zoo")


def _placeholder(name: str, inputs: list[Tensor], shape: tuple[int | None, ...]) -> Tensor:
    [output] = tf.raw_ops.PyFuncStateless(input=inputs, token=name, Tout=[tf.float32])
    output.set_shape(shape)
    return output


def _once_for_each_word(call: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """For a layer that reads each token's pieces or characters alone. Most tokens are repeats."""

    def call_distinct(tokens: Tensor) -> Tensor:
        if tokens.shape.rank == 2:  # a plain look-up gains nothing
            return call(tokens)
        rows = tf.reshape(tokens, (-1, tokens.shape[2]))
        words, word_of = tf.raw_ops.PyFuncStateless(
            input=[tf.cast(rows, tf.int64)], token=_DISTINCT, Tout=[tf.int64, tf.int64]
        )
        words.set_shape(rows.shape)
        vectors = tf.squeeze(call(tf.cast(words, tf.int32)[None]), 0)
        return tf.gather(vectors, tf.reshape(word_of, tf.shape(tokens)[:2]))

    return call_distinct


def _recurrence_placeholder(layer: BidirectionalRNN) -> Callable[..., Tensor]:
    def call(sequence: Tensor, sequence_mask: Tensor, training: bool = False) -> Tensor:
        lengths = tf.reduce_sum(tf.cast(sequence_mask, tf.int32), axis=1)
        inputs = [tf.transpose(sequence, (1, 0, 2)), lengths]
        states = _placeholder(layer.name, inputs, (None, 2, None, layer.units))  # (T, 2, B, h)
        shape = (tf.shape(sequence)[0], -1, 2 * layer.units)
        return tf.reshape(tf.transpose(states, (2, 0, 1, 3)), shape)

    return call


def _recurrence(
    node: onnx.NodeProto, layer: BidirectionalRNN, graph: onnx.GraphProto
) -> list[onnx.NodeProto]:
    def reorder(array: np.ndarray) -> np.ndarray:
        gates = np.split(array, len(_GATES[layer.cell]), axis=-1)
        return np.concatenate([gates[index] for index in _GATES[layer.cell]], axis=-1)

    names = [f"{layer.name}/{part}" for part in "WRB"]
    if not any(tensor.name in names for tensor in graph.initializer):  # the encoder is used twice
        directions = (layer.stock.forward_layer, layer.stock.backward_layer)
        pairs = zip(*(direction.get_weights() for direction in directions), strict=True)
        kernel, recurrent_kernel, bias = (reorder(np.stack(pair)) for pair in pairs)
        if layer.cell == "lstm":  # ONNX has a bias for the inputs and another for the state
            bias = np.stack([bias, np.zeros_like(bias)], axis=1)
        arrays = kernel.swapaxes(1, 2), recurrent_kernel.swapaxes(1, 2), bias.reshape(2, -1)
        graph.initializer.extend(map(numpy_helper.from_array, arrays, names))
    sequence, lengths = node.input
    options: dict[str, Any] = {"direction": "bidirectional", "hidden_size": layer.units}
    if layer.cell == "gru":
        options["linear_before_reset"] = 1
    inputs = [sequence, *names, lengths]
    return [helper.make_node(layer.cell.upper(), inputs, node.output, node.name, **options)]


def _look_up(node: onnx.NodeProto, quantized: bool) -> list[onnx.NodeProto]:
    [ids], [vectors] = node.input, node.output
    if not quantized:
        return [helper.make_node("Gather", [TABLE, ids], [vectors])]
    rows, widened, scales = (f"{vectors}/{step}" for step in ("rows", "widened", "scales"))
    return [
        helper.make_node("Gather", [TABLE, ids], [rows]),
        helper.make_node("Cast", [rows], [widened], to=onnx.TensorProto.FLOAT),
        helper.make_node("Gather", [TABLE + SCALE, ids], [scales]),
        helper.make_node("Mul", [widened, scales], [vectors]),
    ]
