"""Our recurrences against Keras's own layer. tests/test_jax.py runs this file on JAX too."""

import sys

import keras
import numpy as np
import pytest
from helpers import RELEASED, tiny_run
from keras import ops

import qa_zoo
from qa_zoo.layers import BidirectionalRNN


def output_and_gradients(layer, x, mask, direction):
    """The output, and the gradients of its product with `direction` for inputs and weights."""
    if keras.backend.backend() == "jax":
        import jax

        def objective(x, weights):
            y, _ = layer.stateless_call(weights, layer.non_trainable_variables, x, mask)
            return (y.astype("float32") * direction).sum(), y

        weights = [variable.value for variable in layer.trainable_variables]
        gradients, y = jax.grad(objective, (0, 1), has_aux=True)(x, weights)
    else:
        import tensorflow as tf

        @tf.function
        def graph(x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = layer(x, mask, training=True)
                total = tf.reduce_sum(tf.cast(y, tf.float32) * direction)
            return tape.gradient(total, [x, layer.trainable_variables]), y

        gradients, y = graph(x)
    return [np.asarray(ops.cast(value, "float32")) for value in keras.tree.flatten([y, gradients])]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize(
    ("lengths", "dtype", "tolerance"),
    [([9, 4, 1, 7], "float32", 1e-5), ([1], "float32", 1e-5), ([9, 4], "mixed_bfloat16", 0.04)],
)
def test_tuned_layer_has_the_stock_outputs_and_gradients(cell, lengths, dtype, tolerance):
    random = np.random.default_rng(0)
    mask = np.arange(max(lengths)) < np.c_[lengths]
    x = random.normal(size=(*mask.shape, 5)).astype(np.float32)
    direction = random.normal(size=(*mask.shape, 12)).astype(np.float32)
    stock, tuned = BidirectionalRNN(6, cell, "stock"), BidirectionalRNN(6, cell, dtype=dtype)
    stock.build(x.shape)
    tuned.build(x.shape)
    stock.set_weights([random.normal(scale=0.4, size=w.shape) for w in stock.weights])
    tuned.set_weights(stock.get_weights())
    tuned.stock.call = None  # the default must not reach Keras's layer

    found, expected = (output_and_gradients(rnn, x, mask, direction) for rnn in (tuned, stock))
    assert len(found) == 8
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * max(np.abs(theirs).max(), 1))


on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="the operators are TensorFlow's"
)


@pytest.mark.slow
@on_tensorflow
@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("mixed_bfloat16", 0.04)])
@pytest.mark.parametrize(  # on both sides of the sizes of a vector, a tile, a block and a sum
    ("rows", "tokens", "units"), [(1, 1, 1), (32, 8, 16), (33, 9, 31), (70, 19, 32), (5, 17, 100)]
)
def test_native_layer_has_the_tuned_outputs_and_gradients(
    cell, dtype, tolerance, rows, tokens, units, monkeypatch
):
    random = np.random.default_rng(0)
    mask = np.arange(tokens) < np.c_[[tokens, *random.integers(tokens + 1, size=rows - 1)]]
    x = random.normal(size=(rows, tokens, 5)).astype(np.float32)
    direction = random.normal(size=(rows, tokens, 2 * units)).astype(np.float32)
    tuned = BidirectionalRNN(units, cell, "tuned")
    native = BidirectionalRNN(units, cell, "native", dtype=dtype)
    tuned.build(x.shape)
    native.build(x.shape)
    tuned.set_weights([random.normal(scale=0.15, size=w.shape) for w in tuned.weights])
    native.set_weights(tuned.get_weights())

    expected = output_and_gradients(tuned, x, mask, direction)
    monkeypatch.setattr("qa_zoo.layers.recurrence_tf.bidirectional", None)
    found = output_and_gradients(native, x, mask, direction)
    assert not found[0][~mask].any() and not found[1][~mask].any()
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.mark.slow
@on_tensorflow
def test_a_run_may_change_its_recurrence_and_answers_without_a_compiler(tmp_path, monkeypatch):
    def train(name, recurrence, steps):
        settings = {"recurrence": recurrence, "max_steps": steps, "precision": "float32"}
        return qa_zoo.train(tiny_run(tmp_path / name, "bidaf_gru", **settings))

    train("mixed", "tuned", 2)
    folders = train("mixed", "native", 4), train("tuned", "tuned", 4)
    monkeypatch.setattr("qa_zoo.layers.native.prepare", None)
    mixed, tuned = (qa_zoo.load_model(f, weights="final").get_weights() for f in folders)
    for ours, theirs in zip(mixed, tuned, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@on_tensorflow
@pytest.mark.parametrize(
    ("compiler", "cause"),
    [("no-such-compiler", "No such file"), (f"{sys.executable} -c 'exit(3)'", "exit status 3")],
)
def test_without_a_working_compiler_native_says_what_to_do(compiler, cause, monkeypatch):
    from qa_zoo.layers.native.compiling import operators

    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(qa_zoo.InputError, match=f"{cause}.*--recurrence=auto"):
        operators.__wrapped__()


def test_native_refuses_what_it_cannot_compute():
    cause = "float32 or mixed_bfloat16" if keras.backend.backend() == "tensorflow" else "on JAX"
    with pytest.raises(qa_zoo.InputError, match=cause):
        qa_zoo.build_model(qa_zoo.Config(recurrence="native", precision="mixed_float16"))


@pytest.fixture
def gpu(monkeypatch):
    """Our layer and Keras's both see a GPU. A graph can then be traced, though not run."""
    if keras.backend.backend() != "tensorflow":
        pytest.skip("only TensorFlow reaches cuDNN")
    monkeypatch.setattr("qa_zoo.layers.recurrence_tf.PREFER_STOCK", True)
    monkeypatch.setattr("keras.src.backend.tensorflow.rnn._is_gpu_available", lambda: True)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_on_a_gpu_the_default_layer_uses_cudnn(gpu, cell):
    import tensorflow as tf

    layer = BidirectionalRNN(2, cell)
    layer.build((None, None, 3))
    specs = tf.TensorSpec([None, None, 3]), tf.TensorSpec([None, None], tf.bool)
    graph = tf.function(layer, autograph=False).get_concrete_function(*specs).graph
    assert b"CudnnRNN" in graph.as_graph_def().SerializeToString()


def test_on_a_gpu_native_is_refused(gpu):
    with pytest.raises(qa_zoo.InputError, match="is for a CPU"):
        qa_zoo.build_model(qa_zoo.Config(recurrence="native"))


@pytest.mark.slow
def test_a_saved_model_made_on_a_gpu_holds_no_cudnn(gpu, run, tmp_path):
    run("export", f"--run_dir={RELEASED / 'run'}", f"--output_dir={tmp_path}")
    assert b"CudnnRNN" not in (tmp_path / "saved_model.pb").read_bytes()
